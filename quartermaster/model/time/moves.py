"""A series' skipped and moved occurrences: listing them, and carrying them over to new terms."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from quartermaster.model.agreements.parts import Part
from quartermaster.model.time.deviations import FOR_GOOD, Skip, Spike
from quartermaster.model.time.occurrences import Occurrence, is_one_off, occurrences

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Scheduled(Occurrence):
    """An occurrence of a part, booked or skipped."""

    part: Part
    is_skipped: bool = False
    is_whole_part: bool = False
    # For one that was moved, its start in the series.
    moved_from: datetime | None = None


def schedule_of(part: Part, after: datetime) -> Iterator[Scheduled]:
    """Yield the booked and the skipped occurrences from `after` on. A moved one comes once."""
    plain, unmatched, is_whole = (
        replace(part, skips=(), spikes=()),
        list(part.spikes),
        is_one_off(part),
    )
    # A series that was booked day by day has skips for the gaps between its days.
    has_gaps = any(skip.end == FOR_GOOD for skip in part.skips)
    origins: dict[tuple[datetime, datetime | None], datetime] = {}
    for skip in part.skips:
        was = next(_within(plain, skip.start, skip.end), None)
        copies = [spike for spike in unmatched if was and _is_copy(spike, was, part.end)]
        if was and copies and (was.start, was.end) == (skip.start, skip.end):
            moved = min(copies, key=lambda spike: abs(spike.start - skip.start))
            unmatched.remove(moved)
            origins[moved.start, moved.end] = skip.start
    booked = (
        Scheduled(
            each.start,
            each.end,
            each.quantity,
            part,
            is_whole_part=is_whole,
            moved_from=origins.get((each.start, each.end)),
        )
        for each in occurrences(part, after)
    )
    skipped = (
        Scheduled(each.start, each.end, each.quantity, part, is_skipped=True)
        for skip in sorted(part.skips, key=lambda skip: skip.start)
        if skip.end != FOR_GOOD and skip.start not in origins.values()
        for each in _within(plain, max(skip.start, after), skip.end)
        if not has_gaps or (each.start, each.end) == (skip.start, skip.end)
    )
    return heapq.merge(booked, skipped, key=lambda each: each.start)


def with_moves_of(old: Part, new: Part, now: datetime) -> Part:
    """Return `new` with the skips and spikes of `old`, fitted to its intervals and trend.

    The terms do not mark a moved occurrence: it is a spike with the length and the quantity of
    a skipped one. Other spikes, and whatever has ended, stay as they are.
    """
    before = replace(old, skips=(), spikes=())
    # An occurrence that was moved forward outlasts an end that is brought before its old time.
    after = replace(new, skips=(), spikes=(), end=old.end or new.end)
    unmatched, skips, spikes = list(old.spikes), list[Skip](), list[Spike]()
    for skip in old.skips:
        was = list(islice(_within(before, skip.start, skip.end), 2))
        if [(each.start, each.end) for each in was] != [(skip.start, skip.end)]:
            skips.append(skip)
            continue
        successors = _successors(before, after, skip)
        refitted = [Skip(each.start, each.end) for each in successors if skip.end > now]
        skips += refitted or [skip]
        copies = (spike for spike in unmatched if _is_copy(spike, was[0], old.end))
        if moved := min(copies, key=lambda spike: abs(spike.start - skip.start), default=None):
            unmatched.remove(moved)
            shift = moved.start - skip.start
            spikes += _shifted(successors, shift, new) if moved.end > now else [moved]
    kept = _shifted(unmatched, timedelta(0), new)
    return replace(new, skips=tuple(dict.fromkeys(skips)), spikes=(*kept, *spikes))


def _within(part: Part, start: datetime, end: datetime) -> Iterator[Spike]:
    """Yield the part's occurrences, cut to this span."""
    for each in takewhile(lambda each: each.start < end, occurrences(part, start)):
        yield Spike(each.start, min(each.end or end, end), each.quantity)


def _successors(before: Part, after: Part, skip: Skip) -> list[Spike]:
    """Return what takes a skipped occurrence's place: what overlaps it, or else starts that day."""
    reach = min(_DAY, 24 * (skip.end - skip.start))
    near = _within(after, skip.start - reach, skip.end + reach)
    # One that also covers a neighbour of the skipped occurrence must not be skipped whole.
    own = [each for each in near if _replaces_only(each, before, skip)]
    inside = list(_within(after, skip.start, skip.end))
    if not inside:
        zone = ZoneInfo(after.time_zone)
        day = skip.start.astimezone(zone).date()
        return [each for each in own if each.start.astimezone(zone).date() == day][:1]
    return [next((o for o in own if o.start <= cut.start < o.end), cut) for cut in inside]


def _replaces_only(occurrence: Spike, before: Part, skip: Skip) -> bool:
    covered = _within(before, occurrence.start, occurrence.end)
    return all(skip.start <= each.start < skip.end for each in covered)


def _is_copy(spike: Spike, skipped: Spike, end: datetime | None) -> bool:
    length, full = spike.end - spike.start, skipped.end - skipped.start
    is_cut_short = spike.end == end and length < full
    return spike.quantity == skipped.quantity and (length == full or is_cut_short)


def _shifted(spikes: list[Spike], shift: timedelta, part: Part) -> list[Spike]:
    """Return the spikes this much later, cut to the part's start and end."""
    spans = (
        (max(s.start + shift, part.start), min(s.end + shift, part.end or s.end + shift), s)
        for s in spikes
    )
    return [Spike(start, end, spike.quantity) for start, end, spike in spans if start < end]
