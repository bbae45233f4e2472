"""What was delivered in an interval, held against a guarantee's objective."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction

from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.delivery.assessments import Assessment, Promise
from quartermaster.model.delivery.guarantees import Availability
from quartermaster.model.delivery.status import Lapse
from quartermaster.model.time.instants import MICROSECOND, SECOND, Span, joined, length, to_instant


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
class Finding:
    measured: float
    fulfilled: bool


def measure(assessment: Assessment, evidence: Evidence) -> Finding | None:
    """Of the part that fared worst. None if the interval holds nothing to measure."""
    by_part: dict[str, list[Promise]] = {}
    for promise in assessment.promises:
        by_part.setdefault(promise.part.name, []).append(promise)
    records = [_Record(name, promises, evidence) for name, promises in by_part.items()]
    objective = assessment.guarantee.objective
    if isinstance(objective, Availability):
        shares = [
            share for record in records if (share := record.share(assessment.end)) is not None
        ]
        # In exact fractions, since meeting the objective exactly fulfils it.
        target = Fraction(str(objective.at_least))
        return Finding(float(min(shares)), min(shares) >= target) if shares else None
    waits = [wait for record in records for wait in record.waits()]
    patience = objective.at_most // MICROSECOND
    return Finding(max(waits) / SECOND, max(waits) <= patience) if waits else None


class _Record:
    """When one part was short, and when nothing could be held against the site."""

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
        owed, kept = (
            length(promised + away) - length(away) for away in (self._excused, self._short)
        )
        return Fraction(kept, owed) if owed else None

    def waits(self) -> Iterator[int]:
        for promise in self._promises:
            start = promise.start
            if start == promise.opens and _end_of(self._excused, start) == start:
                yield min(_end_of(self._waiting, start), promise.closes, self._until) - start


def _span(stretch: Lapse | Cut) -> Span:
    return to_instant(stretch.start), to_instant(stretch.end)


def _is_spared(promise: Promise, cut: Cut, units: Mapping[str, str]) -> bool:
    """A long cut also spans times in which the part needs no more than is left."""
    quantity = promise.quantity
    return (
        isinstance(quantity, Constant)
        and not promise.part.spikes
        and quantity.units in (None, units.get(promise.part.placed_in))
        and quantity.value <= cut.left
    )


def _end_of(spans: Sequence[Span], instant: int) -> int:
    """Of the span that holds the instant; the instant itself if none does."""
    nth = bisect_right(spans, instant, key=lambda span: span[0])
    return max(instant, spans[nth - 1][1]) if nth else instant
