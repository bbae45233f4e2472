"""The intervals in which a guarantee is judged, and the time that was promised in each."""

import heapq
from bisect import insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, count, groupby

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Quantity
from quartermaster.model.delivery.guarantees import Guarantee, Months, StartDelay
from quartermaster.model.time.instants import (
    LAST_INSTANT,
    MICROSECOND,
    NEVER,
    SECOND,
    to_instant,
    to_time,
)
from quartermaster.model.time.occurrences import months_later, occurrences

# An interval closes early once it holds this many, which bounds the work of judging one.
PROMISES = 10_000


@dataclass(frozen=True)
class Promise:
    """An occurrence, as far as it lay in one version of the agreement. Times are instants."""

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
    """The first interval after `since` in which anything is promised before `stop`.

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
    """The next one by the clock. Intervals follow each other from `origin` on."""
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
        patience = guarantee.objective.at_most // MICROSECOND + SECOND
        ready = max(end, *(min(each.opens + patience, each.closes) for each in promises))
    return Assessment(guarantee, end, promises, min(ready, stop))
