"""What the operator sees of enforcement and meters."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.delivery.meters import MeterHealth
from quartermaster.model.delivery.status import PoolHealth
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.services.delivery.meters import meter_health
from quartermaster.services.delivery.status import is_lacking, pool_health
from quartermaster.services.site import Site


@dataclass(frozen=True, kw_only=True)
class AllotmentStatus:
    """An allotment that needs looking at. Amounts are in its pool's units."""

    name: str
    tenant: str
    agreement: str
    part: str
    state: Literal["lacking", "quarantined", "failing", "left"]
    owed: float
    delivered: float
    held: float
    problem: str | None
    retry_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class PoolStatus(PoolHealth):
    pool: str
    # Of its back end, or "none" if it only has a meter.
    kind: str
    allotments: list[AllotmentStatus]
    meter: MeterHealth | None = None
    # The windows that stand for lost nodes, now and later.
    losses: list[Maintenance] = field(default_factory=list)


def statuses(site: Site, now: datetime) -> list[PoolStatus]:
    found, healths = [], pool_health(site, now)
    meters = meter_health(site, now)
    with site.reading() as records:
        store, setups = records.allotments, records.settings.get().enforcement
        losses = [window for window in records.maintenance.current(now) if window.is_automatic]
        for name, health in healths.items():
            known = store.pools.get(name)
            if setup := setups.get(name) or (known.setup if known else None):
                rows = store.troubled(name) if name in setups else store.in_pool(name)
                every = (_status_of(row, now) for row in rows)
                shown = [each for each in every if each.state != "left" or name not in setups]
                found.append(
                    PoolStatus(
                        pool=name,
                        kind=setup.kind,
                        allotments=shown,
                        losses=[window for window in losses if window.pool == name],
                        meter=meters.pop(name, None),
                        **vars(health),
                    )
                )
    blank = vars(PoolHealth(checked_at=None, problem=None, lacking=0, quarantined=0))
    return found + [
        PoolStatus(pool=name, kind="none", allotments=[], meter=meter, **blank)
        for name, meter in meters.items()
    ]


def _status_of(row: TrackedAllotment, now: datetime) -> AllotmentStatus:
    shown = AllotmentStatus.__dataclass_fields__.keys() - {"state"}
    values = {name: getattr(row, name) for name in shown}
    if row.phase is Phase.QUARANTINED:
        return AllotmentStatus(state="quarantined", **values)
    if is_lacking(row, now):
        return AllotmentStatus(state="lacking", **values)
    return AllotmentStatus(state="failing" if row.problem else "left", **values)
