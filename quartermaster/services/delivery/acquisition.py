"""Acquiring and releasing capacity between the floor and the peak of a running part."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.agreements.shortfalls import NoCapacity, Shortfall
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.tracking import Acquisition, round_amount
from quartermaster.model.errors import InvalidRequest, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import format_time
from quartermaster.model.units import format_amount
from quartermaster.services.agreements.queries import own_agreement, tenant_to_lock
from quartermaster.services.capacity.free_capacity import FreeCapacity, auction_size, even_share
from quartermaster.services.delivery.schedules import FOREVER, Schedule, TimedLevel
from quartermaster.services.delivery.status import deliveries_in, schedules_of
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories


@dataclass(frozen=True)
class _Allocated:
    """What one agreement has allocated, for as long as none of its parts changes level."""

    start: datetime
    end: datetime
    # For each running part, its amount and what one unit takes of each dimension.
    amounts: list[tuple[float, Mapping[str, float]]]


# A cache by pool: the last call's allocations, keyed by all that they were derived from.
_cache: dict[str, dict[Hashable, _Allocated]] = {}


def acquire(
    site: Site, caller: Account, key: str, part: str | None, amount: float, now: datetime
) -> Delivery:
    """Give a part that much more, in the pool's units, until it is released or the period ends."""
    _check_amount(amount)
    with site.snapshot() as records:
        # Fill the cache first, so that few terms are left to read while the pool is locked.
        agreement = own_agreement(records, caller, key, now)
        unallocated_capacity(records, _schedule(records, agreement, part).pool, now)
    return _adjust(site, caller, key, part, amount, now)


def release(
    site: Site, caller: Account, key: str, part: str | None, amount: float, now: datetime
) -> Delivery:
    _check_amount(amount)
    return _adjust(site, caller, key, part, -amount, now)


def unallocated_capacity(records: Repositories, pool: Pool, now: datetime) -> FreeCapacity:
    """Return what the auction, the floors and acquisitions leave. Clean-up time counts as taken.

    It needs the pool's lock or a snapshot, and reads only the terms that it has not seen.
    """
    room = FreeCapacity(pool, records.maintenance.current(now), now)
    room.take(auction_size(records, pool, now), even_share(pool))
    acquired: dict[str, dict[str, Acquisition]] = defaultdict(dict)
    for (key, part), acquisition in records.allotments.acquisitions.in_pool(pool.name).items():
        acquired[key][part] = acquisition
    known, seen = _cache.get(pool.name, {}), dict[Hashable, _Allocated]()
    for key, version in records.allotments.watches.begun(pool.name, now).items():
        source = key, version, frozenset(acquired[key].values())
        allocated = known.get(source)
        if allocated is None or not allocated.start <= now < allocated.end:
            if (agreement := records.agreements.get(key, now)) is None:
                continue
            allocated = _allocated(agreement, pool, acquired[key], now)
        seen[source] = allocated
        for amount, each in allocated.amounts:
            room.take(amount, each)
    _cache[pool.name] = seen
    return room


def _allocated(
    agreement: Agreement, pool: Pool, acquired: Mapping[str, Acquisition], now: datetime
) -> _Allocated:
    end, amounts = FOREVER, list[tuple[float, Mapping[str, float]]]()
    for part in (part for part in agreement.parts if part.pool == pool.name):
        schedule = Schedule(agreement, part, pool)
        if (period := schedule.next_period(now)) is None:
            continue
        level, held = period.level_at(now), acquired.get(part.name)
        end = min(end, level.end if period.start <= now else period.start)
        if period.start <= now:
            extra = level.extra(schedule.acquired(held, now))
            amounts.append((level.floor + extra, schedule.each))
    return _Allocated(now, end, amounts)


def _check_amount(amount: float) -> None:
    if not (math.isfinite(amount) and round_amount(amount) > 0):
        raise InvalidRequest(f"The amount is {amount:g}; it must be a number above 0.")


def _adjust(
    site: Site, caller: Account, key: str, part: str | None, change: float, now: datetime
) -> Delivery:
    with site.transaction(now, tenant_to_lock(site, caller, key, now)) as work:
        records = work.records
        records.pools.lock(own_agreement(records, caller, key, now).pools)
        # Read again, since it may have been degraded before the pools were locked.
        agreement = own_agreement(records, caller, key, now)
        schedule = _schedule(records, agreement, part)
        name, pool = schedule.part.name, schedule.pool
        level = _running_level(schedule, now)
        earlier = records.allotments.acquisitions.of_agreement(agreement.key).get(name)
        before = level.extra(schedule.acquired(earlier, now))
        after = round_amount(before + change)
        _check_bounds(schedule, level, before, after)
        if change > 0:
            _check_room(records, schedule, level, change, now)
        records.allotments.acquisitions.put(
            Acquisition(agreement=key, part=name, pool=pool.name, amount=after, at=now)
        )
        action = "agreement.acquire" if change > 0 else "agreement.release"
        work.audit(caller.name, action, key, f"{format_amount(abs(change))} {pool.units} in {name}")
        delivery = next(d for d in deliveries_in(records, agreement, now) if d.part == name)
        work.commit()
        return delivery


def _schedule(records: Repositories, agreement: Agreement, part: str | None) -> Schedule:
    if agreement.state is not State.OBSERVED:
        raise InvalidRequest(
            f"The agreement is {agreement.state}; only one that is Observed can acquire or release."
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


def _check_room(
    records: Repositories, schedule: Schedule, level: TimedLevel, more: float, now: datetime
) -> None:
    pool = schedule.pool
    if (most := unallocated_capacity(records, pool, now).most(schedule.each)) < round_amount(more):
        raise NoCapacity(
            Shortfall(
                part=schedule.part.name,
                pool=pool.name,
                units=pool.units,
                start=now,
                end=level.end if level.end < FOREVER else None,
                short_by=round_amount(more - most),
                largest_fit=most,
                probability=None,
                assurance=pool.assurance,
            )
        )
