"""Choosing the parts that give way in an overloaded pool, and computing their cuts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from quartermaster.model import limits
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Quantity
from quartermaster.model.time.deviations import Skip
from quartermaster.model.time.instants import DAY, NEVER, Span, joined, to_end, to_instant, to_time
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.units import conversion
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.overload.load_table import Lack, LoadTable
from quartermaster.planner.probability.points import capped_at
from quartermaster.planner.timeline.demands import Rival

# Each cut makes the part slower to plan. Past this many, they are widened and joined.
_CUTS = 8
# A part that still lacks room so much later is taken to lack it for good.
_FOR_GOOD = 3650 * DAY
_WIDENINGS, _WIDENING = 4, 8


@dataclass(frozen=True)
class Claimant:
    id: int
    owner: str
    tenant: str
    part: Part
    rival: Rival | None
    # The lowest gives way first.
    rank: tuple[float, ...]
    calibrated: bool = False


def has_demand(part: Part, start: datetime, end: datetime | None) -> bool:
    first = next(occurrences(part, start), None)
    return first is not None and (end is None or first.start < end)


class OverloadedPool:
    """Questions about a ledger, answered from a table of its overload wherever that can tell."""

    def __init__(self, ledger: Ledger, table: LoadTable | None = None) -> None:
        self.ledger, self._table = ledger, table

    def make_room(
        self, ranked: Sequence[int], read: Callable[[Sequence[int]], list[Claimant]], now: datetime
    ) -> list[Claimant]:
        """Remove entries, the lowest rank first, until the rest fit. May return too many."""
        if self._table is None:
            return _make_room(self.ledger, read(ranked), now)
        removed = []
        for id in ranked:
            if self._table.is_in_the_way(id):
                self.ledger.remove(id)
                removed.append(id)
                if not self._table.is_overloaded:
                    break
        return read(removed)

    @property
    def may_lack_room(self) -> bool:
        return self._table is None or self._table.is_overloaded

    def room(self, part: Part, tenant: str, since: datetime) -> float | None:
        """Return the largest level that fits where the part lacks most, or None if it fits."""
        if self._table is None:
            return self.ledger.room(part, tenant, since)
        if (lack := self._table.lack(part, tenant, to_instant(since))) is None or lack.settled:
            return lack.room if lack else None
        doubtful, start = _in_doubt(part, lack)
        return self.ledger.room(doubtful, tenant, start)

    def fits(self, part: Part, tenant: str, since: datetime) -> bool:
        return self.room(part, tenant, since) is None

    def cuts_for(
        self, part: Part, tenant: str, now: datetime, windows: Sequence[Span], known: Sequence[Cut]
    ) -> tuple[Cut, ...]:
        """Return the spans in which the part does not fit, each with the amount that does.

        The search starts from the `known` cuts, and drops those that are no longer needed. Cuts may
        widen to the maintenance `windows`, which are their likely causes.
        """
        first, last = to_instant(max(part.start, now)), to_instant(part.end)
        spans = [(to_instant(cut.start), to_instant(cut.end)) for cut in known]
        cuts = []
        for start, end in self._spans(part, tenant, now, windows, spans) or [(first, last)]:
            cut = Cut(to_time(max(start, first)), to_end(min(end, last)), 0)
            inside = _without(part, [(-NEVER, start), (end, NEVER)])
            if inside and (room := self.room(inside, tenant, now)) is not None:
                cuts.append(replace(cut, left=self._left(part, tenant, cut) if room else 0))
        # A safe bound may refuse the whole part and none of its pieces.
        return tuple(cuts) or (Cut(to_time(first), to_end(last), 0),)

    def _spans(
        self, part: Part, tenant: str, now: datetime, windows: Sequence[Span], known: list[Span]
    ) -> list[Span] | None:
        """Return spans without which the part fits, or None if that takes the whole part."""
        if not (lack := self._table and self._table.lack(part, tenant, to_instant(now))):
            return _search_spans(self.ledger, part, tenant, now, windows, known)
        if not lack.settled:
            doubtful, since = _in_doubt(part, lack)
            found = _search_spans(self.ledger, doubtful, tenant, since, windows, known)
            return found or joined([*known, (lack.spans[0][0], lack.spans[-1][1])])
        spans = joined([*known, *lack.spans])
        if len(spans) > _CUTS:
            met = (w for w in windows if any(w[0] < end and start < w[1] for start, end in spans))
            spans = joined([*spans, *met])
        if len(spans) <= _CUTS:
            return spans
        start, end = spans[0][0], spans[-1][1]
        return [(start, end if end < NEVER and has_demand(part, to_time(end), None) else NEVER)]

    def _left(self, part: Part, tenant: str, cut: Cut) -> float:
        left, units = self.ledger.pool.capacity, self.ledger.pool.units
        for _ in range(_CUTS):
            piece = _within(part, replace(cut, left=left), units)
            if piece is None or (room := self.room(piece, tenant, cut.start)) is None:
                return left
            # With a spike or a trend on top, the cap must be below the room.
            if not (left := room if room < left else left // 2):
                break
        return 0


@contextmanager
def overloaded_in(ledger: Ledger, spans: Sequence[Span]) -> Iterator[OverloadedPool]:
    """Follow the changes to a ledger whose entries all fit outside these spans."""
    if spans and (table := LoadTable.of(ledger, spans)):
        with ledger.watched_by(table.update):
            yield OverloadedPool(ledger, table)
    else:
        yield OverloadedPool(ledger)


def fits_during(ledger: Ledger, part: Part, tenant: str, spans: Sequence[Span]) -> bool:
    """Whether the part fits from the first to the last of the spans in which it has demand."""
    met = [(start, end) for start, end in spans if has_demand(part, to_time(start), to_end(end))]
    so_far = _without(part, [(met[-1][1], NEVER)]) if met else None
    return not (so_far and ledger.shortfall(so_far, tenant, to_time(met[0][0])))


def _in_doubt(part: Part, lack: Lack) -> tuple[Part, datetime]:
    """Return the part up to its last stretch in doubt, and the start of the first."""
    return _without(part, [(lack.spans[-1][1], NEVER)]) or part, to_time(lack.spans[0][0])


def _make_room(ledger: Ledger, claimants: Iterable[Claimant], now: datetime) -> list[Claimant]:
    removed: list[Claimant] = []
    staying, batch = sorted(claimants, key=lambda c: c.rank), 1
    while staying and (bottleneck := ledger.overload(now)):
        met = (c for c in staying if has_demand(c.part, bottleneck.start, bottleneck.end))
        # With nobody in the worst stretch, maintenance overloads it alone and hides any other.
        going = [claimant for claimant, _ in zip(met, range(batch), strict=False)] or staying
        for claimant in going:
            ledger.remove(claimant.id)
        gone = {claimant.id for claimant in going}
        staying = [claimant for claimant in staying if claimant.id not in gone]
        removed, batch = removed + going, batch * 2
    return removed


def remainder(part: Part, cuts: Sequence[Cut], units: str) -> list[Part]:
    """Return parts that together demand at least what a degraded part is still assured of."""
    pieces = [outside(part, cuts), *(_within(part, cut, units) for cut in cuts if cut.left)]
    return [piece for piece in pieces if piece]


def outside(part: Part, cuts: Sequence[Cut]) -> Part | None:
    return _without(part, [(to_instant(cut.start), to_instant(cut.end)) for cut in cuts])


def _search_spans(
    ledger: Ledger,
    part: Part,
    tenant: str,
    now: datetime,
    windows: Sequence[Span],
    spans: list[Span],
) -> list[Span] | None:
    """Return spans without which the part fits, or None if that takes the whole part."""
    for attempt in range(2 * _CUTS + _WIDENINGS):
        rest = _without(part, spans)
        if rest is None or (shortfall := ledger.shortfall(rest, tenant, now)) is None:
            return spans
        start, end = to_instant(shortfall.start), to_instant(shortfall.end)
        if rest.end is None and ledger.shortfall(rest, tenant, to_time(start + _FOR_GOOD)):
            end = NEVER
        spans = joined([*spans, (start, end)])
        if attempt >= _CUTS:
            spans = joined([*spans, *(w for w in windows if w[0] < end and start < w[1])])
        if len(spans) > _CUTS:
            spans = [(spans[0][0], spans[-1][1])]
        if attempt >= 2 * _CUTS - 1:
            opens, closes = spans[0][0], spans[-1][1]
            spans = [(opens, min(opens + _WIDENING * (closes - opens), NEVER))]
    return None


def _within(part: Part, cut: Cut, units: str) -> Part | None:
    def capped(quantity: Quantity) -> Quantity:
        return capped_at(quantity, cut.left / float(conversion(quantity.units, units)))

    inside = _without(part, [(-NEVER, to_instant(cut.start)), (to_instant(cut.end), NEVER)])
    return inside and replace(
        inside,
        intervals=tuple(replace(i, quantity=capped(i.quantity)) for i in inside.intervals),
        spikes=tuple(replace(s, quantity=capped(s.quantity)) for s in inside.spikes),
        trend=inside.trend if inside.trend and inside.trend.per_month > 0 else None,
    )


def _without(part: Part, spans: Sequence[Span]) -> Part | None:
    """Return the part with the spans skipped (whole if past the limit), or None if none is left."""
    first, last = to_instant(part.start), to_instant(part.end)
    spans = joined((max(start, first), min(end, last)) for start, end in spans)
    if spans and spans[-1][1] == last:
        last = spans.pop()[0]
    if last == first:
        return None
    edges = [first, *(edge for span in spans for edge in span), last]
    kept = list(zip(edges[::2], edges[1::2], strict=True))
    spikes = tuple(
        replace(spike, start=to_time(start), end=to_time(end))
        for spike in part.spikes
        for opens, closes in kept
        if (start := max(opens, to_instant(spike.start)))
        < (end := min(closes, to_instant(spike.end)))
    )
    skips = (*part.skips, *(Skip(to_time(start), to_time(end)) for start, end in spans))
    if len(skips) + len(spikes) > limits.DEVIATIONS:
        return part
    return replace(part, end=to_end(last), skips=skips, spikes=spikes)
