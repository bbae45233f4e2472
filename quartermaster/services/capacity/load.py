"""How full each pool is now, read without a database lock."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.time.instants import to_instant, to_time
from quartermaster.services.capacity.free_capacity import FreeCapacity
from quartermaster.services.delivery.lapses import GRACE
from quartermaster.services.delivery.running_parts import PoolView
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

# A measurement counts as current for this long, on top of the time between a meter's polls.
_CURRENT_FOR = timedelta(minutes=1)


@dataclass(frozen=True, kw_only=True)
class PoolLoad:
    """Amounts are in the pool's units."""

    # The capacity that maintenance leaves.
    usable: float
    # The sum of the peaks, and the least capacity that keeps the assurance.
    booked: float
    needed: float
    # None if nothing measures it now.
    used: float | None
    # Assured demand that is not served.
    short: float
    best_effort: float
    # Whether all of its uncertain demand is known.
    is_measured: bool


def pool_loads(site: Site, names: list[str], now: datetime) -> dict[str, PoolLoad]:
    loads = {}
    for name in names:
        with site.snapshot() as records:
            if load := _load(records, site.view_of(name, PoolView), name, now):
                loads[name] = load
    return loads


def _load(records: Repositories, view: PoolView, name: str, now: datetime) -> PoolLoad | None:
    # The first read is under the lock, since a snapshot older than the view would reload it.
    with view.lock:
        pool = next((pool for pool in records.pools.all() if pool.name == name), None)
        if pool is None:
            return None
        totals = view.totals(records, pool, now, to_instant(now) + 1)
    usable = FreeCapacity(pool, records.maintenance.current(now), now).left[None]
    # The ledger has maintenance as a floor.
    booked, needed = (
        max(round_amount(float(amounts[0]) - (pool.capacity - usable)), 0)
        for amounts in (totals.peaks, totals.needs)
    )
    shared, meter = records.bursts.of_pool(name)[1], records.settings.get().meters.get(name)
    age = now - to_time(shared.seen_at) - (meter.every if meter else timedelta(0))
    is_current = age <= _CURRENT_FOR and not (meter and shared.meter_problem)
    is_measured = is_current and shared.measured_since is not None
    return PoolLoad(
        usable=usable,
        booked=booked,
        needed=needed,
        used=round_amount(shared.used) if is_current else None,
        short=round_amount(records.statistics.short_in(name, now - GRACE)),
        best_effort=shared.best_effort.get("", 0),
        is_measured=is_measured,
    )
