"""Acquiring and releasing capacity between the floor and the peak of a running part."""

import math
from datetime import datetime

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.shortfalls import NoCapacity, Shortfall
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.tracking import Acquisition, round_amount
from quartermaster.model.errors import InvalidRequest, QuartermasterError, did_you_mean
from quartermaster.model.time.instants import to_instant
from quartermaster.model.time.text import format_time
from quartermaster.model.units import format_amount, format_with_units
from quartermaster.services.agreements.queries import own_agreement, tenant_to_lock
from quartermaster.services.capacity.refusals import noting_refusal
from quartermaster.services.delivery.bursts import Asked, BurstStep, decide
from quartermaster.services.delivery.running_parts import PoolView
from quartermaster.services.delivery.schedules import FOREVER, Schedule, TimedLevel
from quartermaster.services.delivery.status import deliveries_in, schedules_of
from quartermaster.services.repeats import check_unanswered, record_reply
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories


@noting_refusal("acquire")
def acquire(
    site: Site, caller: Account, key: str, part: str | None, amount: float, now: datetime
) -> Delivery:
    """Give a part that much more, in the pool's units, until it is released or the period ends."""
    _check_amount(amount)
    with site.snapshot() as records:
        # Fill the caches first, so that little is left to read while the pool is locked.
        pool = _schedule(records, own_agreement(records, caller, key, now), part).pool
        with (view := site.view_of(pool.name, PoolView)).lock:
            view.running(records, pool, now)
            view.totals(records, pool, now, to_instant(now + pool.grace))
    return _adjust(site, caller, key, part, amount, now)


def release(
    site: Site, caller: Account, key: str, part: str | None, amount: float, now: datetime
) -> Delivery:
    _check_amount(amount)
    return _adjust(site, caller, key, part, -amount, now)


def _check_amount(amount: float) -> None:
    if not (math.isfinite(amount) and round_amount(amount) > 0):
        raise InvalidRequest(f"The amount is {amount:g}; it must be a number above 0.")


def _adjust(
    site: Site, caller: Account, key: str, part: str | None, change: float, now: datetime
) -> Delivery:
    with site.transaction(now, tenant_to_lock(site, caller, key, now)) as work:
        records = work.records
        # The step spends every allowance in the pool up to now.
        records.clock.check()
        records.pools.lock(own_agreement(records, caller, key, now).pools)
        check_unanswered(records)
        # Read again, since it may have been degraded before the pools were locked.
        agreement = own_agreement(records, caller, key, now)
        schedule = _schedule(records, agreement, part)
        name, pool = schedule.part.name, schedule.pool
        level = _running_level(schedule, now)
        earlier = records.allotments.acquisitions.of_agreement(agreement.key).get(name)
        before = level.extra(schedule.acquired(earlier, now))
        after = round_amount(before + change)
        _check_bounds(schedule, level, before, after)
        view, asked = site.view_of(pool.name, PoolView), Asked(PartKey(key, name), after)
        step = decide(records, view, pool, now, asked=asked)
        if change > 0 and (refusal := _refusal(step, asked, schedule, level, before, now)):
            # As far as it is assured, what was refused is a shortfall from now on.
            asked = Asked(asked.key, before, refused=after)
            decide(records, view, pool, now, asked=asked).changes.write(records)
            work.commit()
            raise refusal
        step.changes.write(records)
        records.allotments.acquisitions.put(
            Acquisition(agreement=key, part=name, pool=pool.name, amount=after, at=now)
        )
        action = "agreement.acquire" if change > 0 else "agreement.release"
        work.audit(caller, action, key, f"{format_with_units(abs(change), pool.units)} in {name}")
        delivery = next(d for d in deliveries_in(records, agreement, now) if d.part == name)
        record_reply(records, delivery)
        work.commit()
        return delivery


def _schedule(records: Repositories, agreement: Agreement, part: str | None) -> Schedule:
    if agreement.state is not State.OBSERVED:
        raise InvalidRequest(
            f"The agreement is {agreement.state.in_words}; only a confirmed one can acquire "
            "or release."
        )
    if agreement.bid:
        raise InvalidRequest("A bid cannot acquire or release. For a larger share, add a bid.")
    schedules = schedules_of(records, agreement)
    if part is None and len(schedules) == 1:
        return schedules.popitem()[1]
    if part is not None and part in schedules:
        return schedules[part]
    choice = f" Name one of {', '.join(schedules)}."
    if part is None:
        raise InvalidRequest(f"The agreement has several parts.{choice}")
    hint = did_you_mean(part[:80], schedules) or choice
    raise InvalidRequest(f'The agreement has no part "{part[:80]}".{hint}')


def _running_level(schedule: Schedule, now: datetime) -> TimedLevel:
    period = schedule.next_period(now)
    idle = f'Part "{schedule.part.name}" is not running now.'
    if period is None:
        raise InvalidRequest(f"{idle} It has no time left.")
    if now < period.start:
        raise InvalidRequest(f"{idle} It next runs from {format_time(period.start)}.")
    return period.level_at(now)


def _check_bounds(schedule: Schedule, level: TimedLevel, before: float, after: float) -> None:
    opening = (
        f'Part "{schedule.part.name}" has {format_amount(round_amount(level.floor + before))} '
        f"{schedule.pool.units}, and its"
    )
    if after < 0:
        raise InvalidRequest(
            f"{opening} floor is {format_amount(level.floor)} now, so at most "
            f"{format_amount(before)} can be released. To go lower, change the agreement."
        )
    if level.extra(after) < after:
        raise InvalidRequest(
            f"{opening} peak is {format_amount(level.peak)} now, so at most "
            f"{format_amount(round_amount(level.peak - level.floor - before))} can be acquired. "
            "To go higher, change the agreement."
        )


def _refusal(
    step: BurstStep, asked: Asked, schedule: Schedule, level: TimedLevel, had: float, now: datetime
) -> QuartermasterError | None:
    state, pool = step.states[asked.key], schedule.pool
    # What it keeps only for a grace is no room to acquire into.
    if (lasting := step.lasting[asked.key]) >= asked.acquired:
        return None
    if lasting >= state.assured and asked.key in step.refusals:
        return step.refusals[asked.key]
    return NoCapacity(
        Shortfall(
            part=schedule.part.name,
            pool=pool.name,
            units=pool.units,
            start=now,
            end=level.end if level.end < FOREVER else None,
            short_by=round_amount(asked.acquired - max(lasting, had)),
            largest_fit=round_amount(max(lasting - had, 0)),
            probability=None,
            assurance=pool.assurance,
        )
    )
