"""Moving parts later, to the earliest time that the capacity and the quotas allow."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.time.calendars import calendar_of
from quartermaster.model.time.instants import (
    LAST_INSTANT,
    MICROSECOND,
    NEVER,
    WEEK,
    to_instant,
    to_time,
)
from quartermaster.model.time.occurrences import months_later
from quartermaster.planner.placement.context import PlanningContext

_JUMPS, _QUOTA_JUMPS = 200, 40
# How often a series is moved past its last known clash, before longer moves are looked for.
_QUICK_JUMPS = 60
# A part is moved no further to meet a quota.
_LONGEST_WAIT = timedelta(days=3650)
# No part is moved to end after this, and what does not fit even then is not looked for earlier.
_FAR = to_time(LAST_INSTANT) - timedelta(days=400 * 365)
_DAYS = {Recurrence.HOURLY: 1 / 24, Recurrence.DAILY: 1, Recurrence.WEEKLY: 7}
_MONTHS = {Recurrence.MONTHLY: 1, Recurrence.YEARLY: 12}


def earliest_permitted(
    context: PlanningContext,
    movers: Sequence[Part],
    others: Sequence[Part],
    latest: timedelta | None,
) -> list[Part] | None:
    """Like `earliest_fit`, at a time that the tenant's rules also allow beside the `others`."""
    shift = timedelta(0)
    for _ in range(_QUOTA_JUMPS):
        ahead = [shifted(part, shift) for part in movers]
        shift = ahead[0].start - movers[0].start
        if latest is not None and shift > latest:
            return None
        moved = earliest_fit(context, ahead, None if latest is None else latest - shift)
        if moved is None:
            return None
        if (refusal := context.refusal([*others, *moved])) is None:
            return moved
        shift = moved[0].start - movers[0].start + (refusal.wait or _LONGEST_WAIT)
        if shift >= _LONGEST_WAIT or max(part.end or part.start for part in moved).year > 9980:
            return None
    return None


def earliest_fit(
    context: PlanningContext, parts: Sequence[Part], latest: timedelta | None
) -> list[Part] | None:
    """Move all the parts by the least time, up to `latest`, at which they fit; else None."""
    most = _FAR - max(part.end or part.start for part in parts)
    most = max(most if latest is None else min(most, latest), timedelta(0))
    shift = timedelta(0)
    for jump in range(_JUMPS):
        if (shift := _past_known_clashes(context, parts, shift, most)) > most:
            return None
        moved = [shifted(part, shift) for part in parts]
        if (shortfall := context.first_shortfall(moved)) is None:
            return moved
        nth = [part.name for part in parts].index(shortfall.part)
        # A series has moved by whole cycles, which may be further than it was asked to.
        shift = moved[nth].start - parts[nth].start
        least_shift = _least_shift if _slides(parts[nth]) else _least_shift_of_series
        ahead = least_shift(context, moved[: nth + 1], shortfall, max(most - shift, timedelta(0)))
        if ahead is None or (shift := shift + ahead) > most:
            return None
        if (
            jump == 2
            and latest is None
            and context.first_shortfall([shifted(p, most) for p in parts])
        ):
            return None
    return None


def _past_known_clashes(
    context: PlanningContext, parts: Sequence[Part], shift: timedelta, most: timedelta
) -> timedelta:
    """Raise the shift until each series starts after the last clash that is quick to find."""
    for series in (part for part in parts if not _slides(part)):
        for _ in range(_QUICK_JUMPS):
            moved = shifted(series, shift)
            if (clash := next(context.clashes(moved, latest_first=True), None)) is None:
                break
            # Its levels stay where they are, so it has to start after this one was set.
            opens = max(stretch_at(moved, clash[0])[0], moved.start)
            if (shift := opens - series.start + MICROSECOND) > most:
                return shift
    return shift


def shifted(part: Part, shift: timedelta) -> Part:
    """Move a part later. A series on the wall clock moves by whole cycles, to keep its count."""
    if not shift:
        return part
    if _slides(part):
        return replace(part, start=part.start + shift, end=part.end and part.end + shift)
    cycles = max(_cycles_in(part, shift) - 1, 0)
    while _cycles_later(part, part.start, cycles) < part.start + shift:
        cycles += 1
    end = part.end and _cycles_later(part, part.end, cycles)
    return replace(part, start=_cycles_later(part, part.start, cycles), end=end)


def _slides(part: Part) -> bool:
    return part.recurrence in (Recurrence.NONE, Recurrence.PERIODIC)


def _cycles_in(part: Part, shift: timedelta) -> int:
    days = _DAYS.get(part.recurrence) or _MONTHS[part.recurrence] * 30.44
    return int(shift / timedelta(days=days))


def _cycles_later(part: Part, time: datetime, cycles: int) -> datetime:
    if part.recurrence in _MONTHS:
        return months_later(time, cycles * _MONTHS[part.recurrence], part.time_zone)
    if part.recurrence is Recurrence.HOURLY:
        return time + timedelta(hours=cycles)
    days = cycles * _DAYS[part.recurrence]
    return time.astimezone(ZoneInfo(part.time_zone)) + timedelta(days=days)


def _least_shift(
    context: PlanningContext, parts: Sequence[Part], shortfall: Shortfall, most: timedelta
) -> timedelta | None:
    """Return the least move that could end the last part's shortfall, or None if none can."""
    same_pool = [part for part in parts if part.pool == shortfall.pool]
    active = [p for p in same_pool if _slides(p) and p.start <= shortfall.start < (p.end or _FAR)]
    stretches = [stretch_at(part, shortfall.start) for part in active]
    opens = max((stretch[0] for stretch in stretches), default=shortfall.start)
    closes = min(filter(None, (stretch[1] for stretch in stretches)), default=None)
    past_it = shortfall.end - opens if shortfall.end else None
    steady = [
        _steady(part, level, opens)
        for part, (_, _, level) in zip(active, stretches, strict=True)
        if level
    ]
    if closes is None or past_it is None or not steady:
        return past_it
    ledger = context.ledgers[shortfall.pool]
    opening = ledger.first_opening(steady, context.tenant, closes - opens, opens + most)
    return max(opening - opens, past_it) if opening else None


def _least_shift_of_series(
    context: PlanningContext, parts: Sequence[Part], shortfall: Shortfall, most: timedelta
) -> timedelta | None:
    series = parts[-1]
    opens, closes, level = stretch_at(series, shortfall.start)
    # Its levels stay where they are, so it has to start after this one was set.
    past_it = opens - series.start + MICROSECOND
    if series.recurrence not in _DAYS or level is None or closes is None:
        return past_it
    # Wherever it starts, it needs that level again within a cycle, give or take a clock change.
    lead = timedelta(days=_DAYS[series.recurrence], hours=1) * 2
    if series.end and series.end - series.start < lead:
        return past_it
    steady, moment = _steady(series, level, opens), MICROSECOND
    ledger = context.ledgers[shortfall.pool]
    opening = ledger.first_opening([steady], context.tenant, moment, opens + most + lead)
    return max(opening - lead - series.start, past_it) if opening else None


def _steady(part: Part, level: Interval, start: datetime) -> Part:
    return replace(part, start=start, end=None, recurrence=Recurrence.NONE, intervals=(level,))


def stretch_at(part: Part, time: datetime) -> tuple[datetime, datetime | None, Interval | None]:
    """Return the start, the end and the level of the part's stretch that holds this time."""
    calendar, instant = calendar_of(part), to_instant(time)
    if instant < calendar.start:
        return part.start, to_time(calendar.start), None
    reach = min(2 * calendar.cycle.length + WEEK, NEVER)
    starts, levels = calendar.steps(instant - reach, min(instant + reach, NEVER))
    nth = int(starts.searchsorted(instant, "right")) - 1
    last = min(calendar.end, instant + reach)
    closes = int(starts[nth + 1]) if nth + 1 < len(starts) else last
    level = Interval(timedelta(0), part.intervals[levels[nth]].quantity)
    return to_time(starts[nth]), None if closes >= NEVER else to_time(closes), level
