"""Assessing a guarantee: its intervals, the time promised in each, and what was delivered."""

import heapq
from bisect import bisect_right, insort
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import chain, count, groupby

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Quantity
from quartermaster.model.delivery.guarantees import Availability, Guarantee, Months, StartDelay
from quartermaster.model.delivery.status import Lapse
from quartermaster.model.time.instants import (
    LAST_INSTANT,
    MICROSECOND,
    NEVER,
    SECOND,
    Span,
    joined,
    length,
    to_instant,
    to_time,
)
from quartermaster.model.time.occurrences import months_later, occurrences

# An interval closes early once it holds this many, which bounds the work of judging one.
PROMISES = 10_000


@dataclass(frozen=True)
class Promise:
    """The piece of an occurrence that lay in one version of the agreement. Times are instants."""

    part: Part
    quantity: Quantity
    start: int
    end: int
    # Those of the whole occurrence. Its start may be given as too late, but is then before ours.
    opens: int
    closes: int


@dataclass(frozen=True)
class Assessment:
    guarantee: Guarantee
    # Exclusive. The promises start before it, and may last longer.
    end: int
    promises: Sequence[Promise]
    # From when all that bears on the verdict is known.
    ready: int


def next_assessment(
    versions: Sequence[Agreement], term: str, since: datetime, stop: datetime | None
) -> Assessment | None:
    """Return the first interval after `since` in which anything is promised before `stop`.

    A term is judged as it stood at the time: changing or removing it closes its interval.
    """
    starts = [to_instant(version.changed_at or version.created_at) for version in versions]
    ends = (min(end, to_instant(stop)) for end in (*starts[1:], NEVER))
    tenures = zip(versions, starts, ends, strict=True)
    for guarantee, group in groupby(tenures, lambda each: guarantees_in(each[0].foreign).get(term)):
        run = list(group)
        if guarantee is None:
            continue
        promises = chain.from_iterable(
            _promises(_scope(version, guarantee), max(start, to_instant(since)), end)
            for version, start, end in run
        )
        if first := next(promises, None):
            (version, start, _), (_, _, last) = run[0], run[-1]
            parts = _scope(version, guarantee) or version.parts
            origin = max(start, min(to_instant(part.start) for part in parts))
            end = min(_boundary(guarantee.interval, origin, first.start), last)
            return _assessment(guarantee, chain([first], promises), end, to_instant(stop))
    return None


def _scope(agreement: Agreement, guarantee: Guarantee) -> list[Part]:
    return [part for part in agreement.parts if part.name in guarantee.parts or not guarantee.parts]


def _promises(parts: Sequence[Part], since: int, until: int) -> Iterator[Promise]:
    def of(part: Part) -> Iterator[Promise]:
        # One that is under way just before is cut to start there, so it is told apart.
        for occurrence in occurrences(part, to_time(since - 1)):
            opens, closes = to_instant(occurrence.start), to_instant(occurrence.end)
            if opens >= until:
                return
            if closes > since:
                start, end = max(opens, since), min(closes, until)
                yield Promise(part, occurrence.quantity, start, end, opens, closes)

    if since < until:
        yield from heapq.merge(*map(of, parts), key=lambda promise: promise.start)


def _boundary(interval: timedelta | Months | int, origin: int, after: int) -> int:
    """Return the first interval boundary after `after`, counting intervals from `origin`."""
    if isinstance(interval, timedelta):
        length = interval // MICROSECOND
        return after + length - (after - origin) % length
    if isinstance(interval, Months):
        steps = count(interval.months, interval.months)
        later = (to_instant(months_later(to_time(origin), months, "UTC")) for months in steps)
        return next(instant for instant in later if instant > after or instant >= LAST_INSTANT)
    return NEVER


def _assessment(guarantee: Guarantee, stream: Iterator[Promise], end: int, stop: int) -> Assessment:
    counted = guarantee.interval if isinstance(guarantee.interval, int) else None
    promises: list[Promise] = []
    # Occurrences of several parts that end together count as one.
    endings: list[int] = []
    for promise in stream:
        if len(promises) >= PROMISES and promise.start > promises[-1].start:
            end = min(end, promise.start)
        if promise.start >= end:
            break
        promises.append(promise)
        if counted and promise.end == promise.closes and promise.end not in endings:
            insort(endings, promise.end)
            del endings[counted:]
            end = min(end, endings[-1]) if len(endings) == counted else end
    ready = end
    if isinstance(guarantee.objective, StartDelay):
        # A wait that began just before the end has yet to show whether it is too long.
        max_delay = guarantee.objective.at_most // MICROSECOND + SECOND
        ready = max(end, *(min(each.opens + max_delay, each.closes) for each in promises))
    return Assessment(guarantee, end, promises, min(ready, stop))


@dataclass(frozen=True, kw_only=True)
class Evidence:
    lapses: Sequence[Lapse]
    # A lapse is dated when it is noticed, which can be this long after it began.
    lag: timedelta
    # With the name of the part.
    cuts: Sequence[tuple[str, Cut]]
    # A preemptible agreement was sold as one that may be cut.
    cuts_are_excused: bool
    # By pool.
    units: Mapping[str, str]
    # An instant. What lies beyond it has not happened.
    until: int


@dataclass(frozen=True)
class Measurement:
    measured: float
    fulfilled: bool


def measure(assessment: Assessment, evidence: Evidence) -> Measurement | None:
    """Measure the part that fared worst. None if the interval holds nothing to measure."""
    by_part: dict[str, list[Promise]] = {}
    for promise in assessment.promises:
        by_part.setdefault(promise.part.name, []).append(promise)
    records = [_Record(name, promises, evidence) for name, promises in by_part.items()]
    objective = assessment.guarantee.objective
    if isinstance(objective, Availability):
        shares = [s for record in records if (s := record.share(assessment.end)) is not None]
        # In exact fractions, since meeting the objective exactly fulfils it.
        target = Fraction(str(objective.at_least))
        return Measurement(float(min(shares)), min(shares) >= target) if shares else None
    waits = [wait for record in records for wait in record.waits()]
    max_delay = objective.at_most // MICROSECOND
    return Measurement(max(waits) / SECOND, max(waits) <= max_delay) if waits else None


class _Record:
    """The spans in which one part was short, and those of them that are excused."""

    def __init__(self, name: str, promises: Sequence[Promise], evidence: Evidence) -> None:
        self._promises, self._until = promises, evidence.until
        lapses = [_span(lapse) for lapse in evidence.lapses if lapse.part == name]
        cuts = [
            (max(start, promise.start), min(end, promise.closes))
            for part, cut in evidence.cuts
            if part == name
            for start, end in [_span(cut)]
            for promise in promises
            if start < promise.closes and promise.start < end
            if not _is_spared(promise, cut, evidence.units)
        ]
        self._short = joined(lapses + cuts)
        lag = evidence.lag // MICROSECOND
        self._waiting = joined([(start - lag, end) for start, end in lapses] + cuts)
        self._excused = joined(cuts) if evidence.cuts_are_excused else []

    def share(self, end: int) -> Fraction | None:
        promised = [(promise.start, min(promise.end, end)) for promise in self._promises]
        owed = length(promised + self._excused) - length(self._excused)
        kept = length(promised + self._short) - length(self._short)
        return Fraction(kept, owed) if owed else None

    def waits(self) -> Iterator[int]:
        for promise in self._promises:
            start = promise.start
            if start == promise.opens and _end_of(self._excused, start) == start:
                yield min(_end_of(self._waiting, start), promise.closes, self._until) - start


def _span(stretch: Lapse | Cut) -> Span:
    return to_instant(stretch.start), to_instant(stretch.end)


def _is_spared(promise: Promise, cut: Cut, units: Mapping[str, str]) -> bool:
    """Whether the occurrence needs no more than the cut leaves, so that it loses nothing."""
    quantity = promise.quantity
    return (
        isinstance(quantity, Constant)
        and not promise.part.spikes
        and quantity.units in (None, units.get(promise.part.placed_in))
        and quantity.value <= cut.left
    )


def _end_of(spans: Sequence[Span], instant: int) -> int:
    """Return the end of the span that holds the instant, or the instant itself if none does."""
    nth = bisect_right(spans, instant, key=lambda span: span[0])
    return max(instant, spans[nth - 1][1]) if nth else instant
