"""What each part really has now, and how each enforced pool fares."""

from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.bursts import BurstState
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.names import series_name, series_of
from quartermaster.model.delivery.status import Delivery, PoolHealth, ServiceState
from quartermaster.model.delivery.tracking import (
    EnforcedPool,
    Phase,
    TrackedAllotment,
    round_amount,
)
from quartermaster.model.time.instants import to_instant, to_time
from quartermaster.model.units import format_amount, format_with_units
from quartermaster.planner.bursts.declaration import declarations_since
from quartermaster.services.billing.bids import share_in
from quartermaster.services.capacity.free_capacity import auction_size
from quartermaster.services.delivery.bursts.accounts import BurstAccount, allowance_left
from quartermaster.services.delivery.schedules import Schedule
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

# With no pass for this long, no server is doing the pool's reconciling.
_SILENCE = timedelta(minutes=1)
# What begins the problem of a pool whose last pass did not finish.
FAILED_PASS = "The last pass failed"


def deliveries(site: Site, agreement: Agreement, now: datetime) -> list[Delivery]:
    with site.reading() as records:
        return deliveries_in(records, agreement, now)


def deliveries_in(records: Repositories, agreement: Agreement, now: datetime) -> list[Delivery]:
    enforced = records.settings.get().enforcement
    schedules = schedules_of(records, agreement) if agreement.state.holds_capacity else {}
    acquisitions = records.allotments.acquisitions.of_agreement(agreement.key)
    tracked = records.allotments.of_agreement(agreement.key)
    units = {pool.name: pool.units for pool in records.pools.all()}
    found = []
    for part in agreement.parts:
        delivery = Delivery(
            part=part.name,
            enforced=part.pool in enforced,
            state=_by_the_clock(agreement, part, now),
            floor=0,
            peak=0,
            acquired=0,
            delivered=0,
            units=units.get(part.placed_in, ""),
        )
        if agreement.state is State.OBSERVED and (schedule := schedules.get(part.name)):
            extra = schedule.acquired(acquisitions.get(part.name), now)
            if agreement.bid:
                extra = share_in(records, agreement, now).amount
            rows = [r for r in tracked if (r.part, r.pool, r.over) == (part.name, part.pool, False)]
            delivery = _observed(delivery, schedule, extra, rows, now)
            if not agreement.bid:
                delivery = _with_burst(records, delivery, schedule, now)
            if agreement.bid and delivery.peak:
                state = delivery.state if delivery.delivered else "NotReady"
                size = auction_size(records, schedule.pool, now)
                delivery = replace(delivery, state=state, peak=size)
        if isinstance(enforced.get(part.placed_in), SlurmSetup):
            delivery = replace(delivery, allotment=_reservation(agreement, part, delivery))
        found.append(delivery)
    return found


def _reservation(agreement: Agreement, part: Part, delivery: Delivery) -> str | None:
    """Name the Slurm reservation to submit to, which need not have been made yet."""
    if delivery.allotment and not series_of(delivery.allotment):
        return f"{delivery.allotment}.{part.pool}"
    if delivery.state == "Completed":
        return None
    return f"{series_name(agreement.key, part.name)}.{part.pool}"


def schedules_of(records: Repositories, agreement: Agreement) -> dict[str, Schedule]:
    """Return the schedules by part, for the parts whose pool still exists."""
    pools, setups = {p.name: p for p in records.pools.all()}, records.settings.get().enforcement
    return {
        part.name: Schedule(
            agreement,
            part,
            pools[name],
            setups[name].clean_up_time if name in setups else timedelta(0),
        )
        for part in agreement.parts
        if (name := part.placed_in) in pools
    }


def _by_the_clock(agreement: Agreement, part: Part, now: datetime) -> ServiceState:
    if not agreement.state.holds_capacity or (part.end is not None and part.end <= now):
        return "Completed"
    return "NotReady" if now < part.start or agreement.state is State.PENDING else "Ready"


def _observed(
    blank: Delivery, schedule: Schedule, extra: float, rows: list[TrackedAllotment], now: datetime
) -> Delivery:
    period = schedule.next_period(now)
    if period is None or now < period.start:
        if not blank.enforced:
            return blank
        # A short life can still be renewed, so only the part's own calendar completes it.
        renewed = replace(schedule, agreement=replace(schedule.agreement, termination_time=None))
        coming = next((row.name for row in rows if row.start > now), None)
        state: ServiceState = "NotReady" if period or renewed.next_period(now) else "Completed"
        return replace(blank, state=state, allotment=coming)
    level, degradation = period.level_at(now), schedule.degradation
    owed = round_amount(level.floor + level.extra(extra))
    cause = degradation.cause if degradation and degradation.left_at(now) is not None else None
    promised = replace(
        blank, floor=level.floor, peak=level.peak, acquired=level.extra(extra), problem=cause
    )
    if not blank.enforced:
        return replace(promised, delivered=owed)
    row = next((row for row in rows if row.runs_at(now)), None)
    delivered = row.delivered if row else 0
    if delivered < owed:
        amounts = f"{format_amount(delivered)} of {format_with_units(owed, blank.units)}"
        promised = replace(promised, problem=f"{amounts} are there. {_why_short(row, owed)}")
    ready = row is not None and level.peak > 0 and delivered >= level.floor
    state = "Ready" if ready else "NotReady"
    return replace(promised, state=state, delivered=delivered, allotment=row.name if row else None)


def _with_burst(
    records: Repositories, delivery: Delivery, schedule: Schedule, now: datetime
) -> Delivery:
    """Add the part's demand and allowance, and what it has above its floor."""
    agreement, pool, floor = schedule.agreement, schedule.pool, delivery.floor
    delivery = replace(delivery, demand=round_amount(floor + delivery.acquired), assured=floor)
    period = schedule.next_period(now)
    if period is None or (level := period.level_at(now)).peak == level.floor:
        return delivery
    at = to_instant(max(now, period.start))
    stored = records.bursts.of_agreement(agreement.key).get((delivery.part, pool.name))
    state = stored or BurstState(tenant=agreement.tenant, at=at)
    versions = records.agreements.all_versions(agreement)
    history = declarations_since(versions, delivery.part, pool, state.at)
    account = BurstAccount(state, history, pool.assurance)
    account.advance(at, 0 if state.is_stale else state.measured)
    debt = records.bursts.of_pool(pool.name)[1].debts.get(agreement.tenant, 0)
    account.allowance.repay(state.at, debt + account.overdraft)
    status = account.status()
    delivery = replace(delivery, allowance=tuple(allowance_left(status)))
    if now < period.start:
        return delivery
    assured = level.extra(status.height)
    delivery = replace(delivery, assured=round_amount(floor + assured))
    if stored is None or state.period_end <= at:
        return delivery
    granted, served = level.extra(state.granted), level.extra(state.served)
    delivered, problem = delivery.delivered, delivery.problem
    if not delivery.enforced:
        delivered = floor + granted
    elif state.used and delivered >= floor:
        delivered = max(delivered, floor + served)
    if granted < (wanted := level.extra(state.wanted)):
        amounts = f"{format_amount(delivered)} of {format_with_units(floor + wanted, pool.units)}"
        why = "The rest comes as soon as the pool has room for it."
        if granted >= assured:
            why = f"The rest is beyond its allowance. {state.barred or 'The pool cannot spare it.'}"
        problem = f"{amounts} are there. {why}"
    return replace(
        delivery,
        demand=round_amount(floor + max(wanted, delivery.acquired)),
        delivered=round_amount(delivered),
        best_effort=round_amount(max(served - assured, 0)),
        reclaim_at=to_time(state.reclaim_at) if state.reclaim_at else None,
        problem=problem,
    )


def _why_short(row: TrackedAllotment | None, owed: float) -> str:
    """Explain a lack to the tenant, never in the back end's words, which can name others."""
    if row is None or row.owed != owed:
        return "The rest is being set up."
    if row.problem:
        return "The site could not set up the rest, and keeps trying."
    return "The rest comes as soon as the pool has room for it and is in working order."


def pool_health(site: Site, now: datetime) -> dict[str, PoolHealth]:
    """Return the health of each pool that is enforced, or was and still has allotments."""
    with site.reading() as records:
        store = records.allotments
        names = sorted({*records.settings.get().enforcement, *store.pools.names()})
        lost = dict.fromkeys(names, 0.0)
        for window in records.maintenance.current(now):
            if window.is_automatic and window.start <= now:
                lost[window.pool] = window.amount or 0
        return {
            name: _health(store.pools.get(name), store.troubled(name), lost[name], now)
            for name in names
        }


def is_lacking(row: TrackedAllotment, now: datetime) -> bool:
    return row.runs_at(now) and row.delivered < row.owed


def _health(
    enforced: EnforcedPool | None, rows: list[TrackedAllotment], lost: float, now: datetime
) -> PoolHealth:
    if enforced is None or now - enforced.planned_at > _SILENCE:
        problem: str | None = "No server is reconciling this pool. Run `quartermaster serve`."
        if enforced and (enforced.problem or "").startswith(FAILED_PASS):
            problem = enforced.problem
    elif enforced.retiring and not enforced.problem:
        problem = "Its enforcement was removed from the site file, but it still has allotments."
    else:
        problem = enforced.problem
    return PoolHealth(
        checked_at=enforced.checked_at if enforced else None,
        problem=problem,
        lacking=sum(is_lacking(row, now) for row in rows),
        quarantined=sum(row.phase is Phase.QUARANTINED for row in rows),
        lost=lost,
    )
