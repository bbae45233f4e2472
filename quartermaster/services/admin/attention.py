"""What needs an operator's attention, from the readings that the metrics export."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from quartermaster.model.agreements.agreement import State, Summary
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.pools import Pool
from quartermaster.model.units import describe_amount
from quartermaster.services.capacity.calibration_status import calibration_status
from quartermaster.services.capacity.load import pool_loads
from quartermaster.services.delivery.meters import meter_health
from quartermaster.services.delivery.status import pool_health
from quartermaster.services.site import Site

# Maintenance that begins within this time is shown.
_SOON = timedelta(days=7)
# A notice that has waited this long is not just on its way.
_OVERDUE = timedelta(minutes=15)


@dataclass(frozen=True)
class PoolProblem:
    kind: Literal["short", "lost", "enforcement", "meter", "calibration"]
    pool: str
    text: str


@dataclass(frozen=True)
class Unsent:
    """The notices that wait on one route, of which the oldest is overdue."""

    # None for the messages to subscribers' addresses.
    route: str | None
    count: int
    since: datetime


@dataclass(frozen=True, kw_only=True)
class Attention:
    approvals: list[Summary]
    degraded: list[Summary]
    queued: list[Summary]
    problems: list[PoolProblem]
    unsent: list[Unsent]
    # Under way, or beginning soon.
    maintenance: list[Maintenance]


def awaits_approval(agreement: Summary) -> bool:
    return agreement.state is State.PENDING and not agreement.place


def needing_attention(site: Site, now: datetime) -> Attention:
    with site.reading() as records:
        pools, known = records.pools.all(), records.agreements.known_to(None, now)
        windows = records.maintenance.current(now)
        backlog, routes = records.statistics.backlog(), records.personal_outbox.unsent()
    unsent = [Unsent(route, *waiting) for route, waiting in sorted(routes.items())]
    if backlog.oldest:
        unsent.append(Unsent(None, backlog.messages, backlog.oldest))
    return Attention(
        approvals=list(filter(awaits_approval, known)),
        degraded=[each for each in known if each.degraded and each.state.holds_capacity],
        queued=sorted((each for each in known if each.place), key=lambda each: each.place or 0),
        problems=[*_of_capacity(site, pools, now), *_of_delivery(site, pools, now)],
        unsent=[each for each in unsent if now - each.since > _OVERDUE],
        maintenance=[w for w in windows if not w.is_automatic and w.start <= now + _SOON],
    )


def _of_capacity(site: Site, pools: list[Pool], now: datetime) -> Iterator[PoolProblem]:
    loads = pool_loads(site, [pool.name for pool in pools], now)
    for pool in (pool for pool in pools if pool.name in loads):
        load = loads[pool.name]
        if (lack := round_amount(load.needed - load.usable)) > 0:
            text = f"It is {describe_amount(lack, pool.units)} short of what is promised for now."
            yield PoolProblem("short", pool.name, text)
        if load.short:
            text = f"Assured demand of {describe_amount(load.short, pool.units)} is not served."
            yield PoolProblem("short", pool.name, text)
        if status := calibration_status(site, pool, now):
            if status.warning:
                yield PoolProblem("short", pool.name, status.warning)
            if status.has_lapsed:
                yield PoolProblem("calibration", pool.name, status.rests_on)


def _of_delivery(site: Site, pools: list[Pool], now: datetime) -> Iterator[PoolProblem]:
    units = {pool.name: pool.units for pool in pools}
    for name, health in pool_health(site, now).items():
        if health.lost:
            lost = describe_amount(health.lost, units[name])
            yield PoolProblem("lost", name, f"It has {lost} out of service.")
        if health.problem:
            yield PoolProblem("enforcement", name, health.problem)
        for count, what in ((health.lacking, "short"), (health.quarantined, "in quarantine")):
            if count:
                are = "1 allotment is" if count == 1 else f"{count} allotments are"
                text = f"{are} {what}. `quartermaster enforcement` says why."
                yield PoolProblem("enforcement", name, text)
    for name, meter in meter_health(site, now).items():
        if meter.problem:
            yield PoolProblem("meter", name, meter.problem)
