"""Rewriting the offsets that a period does not reach, so that a calendar can be read literally.

A booked calendar skips any offset that its period lacks. An offer means more: a release that a
short month lacks comes at the month's end, and a night runs on into the next day.
"""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from quartermaster.model import limits
from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant, is_zero
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.calendars import calendar_of
from quartermaster.model.time.deviations import Skip
from quartermaster.model.time.instants import LAST_INSTANT, MICROSECOND, to_instant, to_time
from quartermaster.model.time.text import describe_length
from quartermaster.model.time.zones import zone_named

_DAY = timedelta(days=1)
# Each length that a period can have, shortest first.
_LENGTHS = {
    Recurrence.HOURLY: [timedelta(hours=1)],
    Recurrence.DAILY: [_DAY],
    Recurrence.WEEKLY: [7 * _DAY],
    Recurrence.MONTHLY: [days * _DAY for days in (28, 29, 30, 31)],
    Recurrence.YEARLY: [days * _DAY for days in (365, 366)],
}


def as_meant(part: Part, booked: Part | None, now: datetime) -> Part:
    """Spell out an offered part, unless it keeps the offsets of one that was sold literally."""
    if booked and _offsets(booked) == _offsets(part) and not is_spelt_out(booked, now):
        return part
    return spelt_out(part, now)


def _offsets(part: Part) -> tuple[object, ...]:
    return part.recurrence, *(interval.offset for interval in part.intervals)


def is_spelt_out(part: Part, now: datetime) -> bool:
    """Whether the part means the same as an offer and as a booking."""
    try:
        return spelt_out(part, now) == part
    except InvalidOffer:
        return False


def spelt_out(part: Part, now: datetime) -> Part:
    """Return terms that, read literally, hold what the offered part asks for from `now` on."""
    lengths, last = _LENGTHS.get(part.recurrence), part.intervals[-1].offset
    if lengths is None or last <= lengths[0]:
        return part
    return _wrapped(part, lengths) if last > lengths[-1] else _released(part, lengths, now)


def _wrapped(part: Part, lengths: list[timedelta]) -> Part:
    """Count the offsets past the period from the next boundary."""
    period, first, last = lengths[-1], part.intervals[0].offset, part.intervals[-1].offset
    if len(lengths) > 1 or first >= period or last - first >= period:
        raise InvalidOffer(
            f'Part "{part.name}": the offset {describe_length(last)} is past the end of the '
            f"{part.recurrence} period, {describe_length(period)}. A level lasts across the "
            "boundary, so count that offset from the next one, or use a longer recurrence."
        )
    wrapped = (replace(interval, offset=interval.offset % period) for interval in part.intervals)
    return replace(part, intervals=tuple(wrapped))


def _released(part: Part, lengths: list[timedelta], now: datetime) -> Part:
    """Make a release that a short period lacks come at that period's end."""
    intervals = part.intervals
    release = max((i.offset for i in intervals if is_zero(i.quantity)), default=timedelta(0))

    def ends_busy(length: timedelta) -> bool:
        reached = [interval for interval in intervals if interval.offset <= length]
        return not is_zero((reached or intervals)[-1].quantity)

    busy = [length for length in lengths if ends_busy(length)]
    # An offset of zero sets the level at every boundary already.
    if not intervals[0].offset or not busy or busy[0] >= release:
        return part
    if busy[-1] < release:
        return replace(part, intervals=(Interval(timedelta(0), Constant(0)), *intervals))
    # Long periods carry a level across their end, so only skips can release the short ones.
    short = {length // MICROSECOND for length in busy if length < release}
    return replace(part, skips=tuple({*part.skips, *_skips_after(part, short, now)}))


def _skips_after(part: Part, short: set[int], now: datetime) -> list[Skip]:
    """Return a skip from the end of each period of a `short` length to the next setting."""
    calendar, zone = calendar_of(part), zone_named(part.time_zone)
    cycle, start, end = calendar.cycle, to_instant(part.start), to_instant(part.end)
    if part.duration or end > min(start + limits.DEVIATIONS * cycle.length, LAST_INSTANT):
        raise InvalidOffer(
            f'Part "{part.name}" is released at the end of short periods, but holds a level across '
            f"the end of long ones. Give it an end within {limits.DEVIATIONS} periods and no "
            "window, or book the two stretches as two parts."
        )
    times = np.array([zone.to_wall(start), zone.to_wall(end)], "datetime64[us]")
    first, last = times.astype(f"datetime64[{cycle.period}]")
    walls = np.arange(first, last + 1).astype(times.dtype).astype(np.int64)
    skips = []
    for length, boundary in zip(walls[1:] - walls[:-1], zone.from_wall(walls[1:]), strict=True):
        if length in short and start < boundary < end:
            # A common year can be followed by seven more in which nothing is set.
            ahead = cycle.settings(calendar.offsets, boundary, boundary + 9 * cycle.length)[0]
            if (closes := to_time(ahead[ahead > boundary][0])) > now:
                skips.append(Skip(to_time(boundary), closes))
    return skips
