"""A part's calendar with its trend, skips and spikes applied."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count, pairwise, takewhile
from zoneinfo import ZoneInfo

import numpy as np
from isodate import Duration
from numpy.typing import NDArray

from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.quantities import Quantity, is_zero, scaled
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.calendars import ONCE, Calendar, calendar_of
from quartermaster.model.time.deviations import Skip, Spike
from quartermaster.model.time.instants import (
    LAST_INSTANT,
    MICROSECOND,
    NEVER,
    Span,
    joined,
    to_end,
    to_instant,
    to_time,
)
from quartermaster.model.time.text import format_time
from quartermaster.model.time.zones import zone_named

# So many cycles show all that a calendar does, leap years included. A fixed period needs four.
_TELLING_CYCLES: dict[object, int] = {"M": 56, "Y": 18}


@dataclass(frozen=True)
class Occurrence:
    start: datetime
    end: datetime | None
    quantity: Quantity


def months_later(time: datetime, months: int, zone: str) -> datetime:
    """Add months on the zone's wall clock. The 31st becomes the last day of a shorter month."""
    try:
        later: datetime = time.astimezone(ZoneInfo(zone)) + Duration(months=months)
    except (ValueError, OverflowError):
        return to_time(LAST_INSTANT)
    return later


def segments(part: Part, since: datetime | None = None) -> list[tuple[Calendar, float]]:
    """Split the calendar from `since` on at skips and trend steps, each piece with its growth."""
    calendar = calendar_of(part)
    if since is not None:
        calendar = calendar.between(to_instant(since), NEVER)
    if not (part.trend or part.skips):
        return [(calendar, 1.0)] if calendar.start < calendar.end else []
    steps, growth = [], 1.0
    if part.trend:
        last = min(calendar.end, to_instant(part.trend.until) + 1, LAST_INSTANT)
        months = (to_instant(months_later(part.start, n, part.time_zone)) for n in count(1))
        steps, growth = list(takewhile(lambda step: step < last, months)), 1 + part.trend.per_month
    skips = [(to_instant(skip.start), to_instant(skip.end)) for skip in part.skips]
    cuts = sorted({-NEVER, NEVER, *steps, *(edge for skip in skips for edge in skip)})
    pieces = [
        (calendar.between(start, end), growth ** sum(step <= start for step in steps))
        for start, end in pairwise(cuts)
        if not any(opens <= start < closes for opens, closes in skips)
    ]
    return [(piece, factor) for piece, factor in pieces if piece.start < piece.end]


def occurrences(part: Part, after: datetime | None = None) -> Iterator[Occurrence]:
    """Yield each stretch in which the part has one quantity above zero, from `after` on.

    A spike is an occurrence of its own, beside the one that it adds to.
    """
    regular = (o for piece in segments(part, after) for o in _occurrences_in(part, *piece))
    since = after or part.start
    spikes = [
        Occurrence(max(s.start, since), s.end, s.quantity) for s in part.spikes if s.end > since
    ]
    return heapq.merge(regular, spikes, key=lambda occurrence: occurrence.start)


def _occurrences_in(part: Part, calendar: Calendar, growth: float) -> Iterator[Occurrence]:
    quantities = [
        None if is_zero(i.quantity) else scaled(i.quantity, growth) for i in part.intervals
    ]
    quantities.append(None)
    position = calendar.start
    distinct = {quantities[level] for level in calendar.levels}
    if len(distinct) == 1:
        if only := distinct.pop():
            yield Occurrence(to_time(position), to_end(calendar.end), only)
        return
    opened, current = position, None
    while position < min(calendar.end, LAST_INSTANT):
        until = min(position + 16 * calendar.cycle.length, calendar.end, LAST_INSTANT)
        for instant, level in zip(*calendar.steps(position, until), strict=True):
            if quantities[level] != current:
                if current:
                    yield Occurrence(to_time(opened), to_time(instant), current)
                opened, current = instant, quantities[level]
        position = until
    if current:
        yield Occurrence(to_time(opened), to_end(calendar.end), current)


def longest_stretch(part: Part) -> timedelta:
    """Return the longest time above zero without a break. A clock change makes none longer."""
    busy = np.array([not is_zero(interval.quantity) for interval in part.intervals] + [False])
    spikes = [
        (to_instant(s.start), to_instant(s.end)) for s in part.spikes if not is_zero(s.quantity)
    ]
    spans = list(spikes)
    for calendar, _ in segments(part):
        if calendar.cycle == ONCE or busy[calendar.levels].all():
            spans += _busy_spans(calendar, busy, calendar.start, calendar.end)
            continue
        reach = _TELLING_CYCLES.get(calendar.cycle.period, 4) * calendar.cycle.length
        edges = {calendar.start, calendar.end, *(edge for spike in spikes for edge in spike)}
        for near in joined((edge - reach, edge + reach) for edge in edges if edge < NEVER):
            spans += _busy_spans(calendar, busy, *near)
    stretches, wall = joined(spans), zone_named(part.time_zone).to_wall
    if stretches and stretches[-1][1] >= NEVER:
        return timedelta.max
    lengths = (min(end - start, wall(end) - wall(start)) for start, end in stretches)
    return max(lengths, default=0) * MICROSECOND


def _busy_spans(calendar: Calendar, busy: NDArray[np.bool_], start: int, end: int) -> list[Span]:
    if busy[calendar.levels].all():
        return [(start, end)]
    instants, levels = calendar.steps(start, end)
    turns = np.flatnonzero(np.diff(busy[levels], prepend=False, append=False))
    edges = np.append(instants, min(end, calendar.end))[turns].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def unskipping(part: Part, start: datetime) -> Part:
    """Return the part with the skipped occurrence that starts at this time restored."""
    nearby = occurrences(replace(part, skips=(), spikes=()), start - MICROSECOND)
    found = next((occurrence for occurrence in nearby if occurrence.start >= start), None)
    # A skip can also begin in the middle of an occurrence.
    ends = [skip.end for skip in part.skips if skip.start == start]
    end = found.end if found and found.start == start else max(ends, default=None)
    undone = [skip for skip in part.skips if end and skip.start < end and start < skip.end]
    if end is None or not undone:
        raise InvalidOffer(f'Part "{part.name}" skips nothing that starts at {format_time(start)}.')
    before = (Skip(skip.start, start) for skip in undone if skip.start < start)
    after = (Skip(end, skip.end) for skip in undone if end < skip.end)
    return replace(part, skips=(*(s for s in part.skips if s not in undone), *before, *after))


def skipping(part: Part, start: datetime) -> Part:
    """Return the part without the occurrence that starts at this time."""
    return _without(part, start)[0]


def is_one_off(part: Part) -> bool:
    """Return whether the part is a single occurrence, from its start to its end."""
    if part.recurrence is not Recurrence.NONE or part.spikes or part.skips or part.end is None:
        return False
    first = next(occurrences(part), None)
    return first is not None and (first.start, first.end) == (part.start, part.end)


def moving(part: Part, start: datetime, new_start: datetime) -> Part:
    """Return the part with only the occurrence that starts at `start` moved to `new_start`.

    A part that is one occurrence moves as a whole.
    """
    rest, moved = _without(part, start)
    if is_one_off(part):
        return replace(part, start=new_start, end=new_start + (moved.end - moved.start))
    spike = Spike(new_start, new_start + (moved.end - moved.start), moved.quantity)
    return replace(rest, spikes=(*rest.spikes, spike))


def _without(part: Part, start: datetime) -> tuple[Part, Spike]:
    for nth, spike in enumerate(part.spikes):
        if spike.start == start:
            return replace(part, spikes=part.spikes[:nth] + part.spikes[nth + 1 :]), spike
    # One that is under way just before is cut to start there, so it is told apart.
    nearby = occurrences(replace(part, spikes=()), start - timedelta(microseconds=1))
    found = next((occurrence for occurrence in nearby if occurrence.start >= start), None)
    if found is None or found.start != start or found.end is None:
        hint = f" The next starts at {format_time(found.start)}." if found and found.end else ""
        raise InvalidOffer(
            f'Part "{part.name}" has no occurrence with an end that starts at '
            f"{format_time(start)}.{hint}"
        )
    rest = replace(part, skips=(*part.skips, Skip(start, found.end)))
    return rest, Spike(start, found.end, found.quantity)
