"""A pool's demand and free capacity over time, as the worst of each bucket, for charts."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.time.calendars import ONCE
from quartermaster.model.time.instants import Ints, to_instant
from quartermaster.planner.probability import sums
from quartermaster.planner.probability.bounds import FORECAST, MEAN, kinds_of, peaks_of
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.timeline.folding import SETTINGS_BUDGET
from quartermaster.planner.timeline.lanes import LaneKey, Member, Node, Piece
from quartermaster.planner.timeline.loads import Load
from quartermaster.planner.timeline.refining import Refiner
from quartermaster.planner.timeline.views import Candidate, Stretches, View

# Past this many demands to convolve, the rows' bounds stand in.
_CONVOLUTIONS = 4_000
# After this many splits, a series that starts or ends within a bucket counts for all of it.
_SPLITS = 50
# With this many series starting or ending, a view wider than a bucket may stay coarse too.
_MANY_CHANGING = 200
# With this many series starting or ending, a view may overstate by this share of the capacity.
_SOME_CHANGING, _SLIGHT = 8, 0.005


@dataclass(frozen=True)
class Bucket:
    """The worst figures in one span, in the pool's units. Maintenance is not demand."""

    start: datetime
    end: datetime
    expected: float
    # The least capacity that keeps the assurance.
    needed: float
    peaks: float
    maintenance: float
    free: float
    # Otherwise demand may be overstated, and what is free understated.
    exact: bool
    # By how much the need is above what maintenance leaves. If not exact, at most that much.
    short: float = 0


def worst_of(buckets: Sequence[Bucket]) -> Bucket:
    """Merge buckets that follow each other."""
    return Bucket(
        buckets[0].start,
        buckets[-1].end,
        expected=max(bucket.expected for bucket in buckets),
        needed=max(bucket.needed for bucket in buckets),
        peaks=max(bucket.peaks for bucket in buckets),
        maintenance=max(bucket.maintenance for bucket in buckets),
        free=min(bucket.free for bucket in buckets),
        exact=all(bucket.exact for bucket in buckets),
        short=max(bucket.short for bucket in buckets),
    )


class Outlook:
    """Computes buckets within a budget of convolutions. Make a new one for each question."""

    def __init__(self, lanes: Mapping[LaneKey, Node], nothing: Candidate, cache: SumCache) -> None:
        self._lanes, self._nothing, self._cache = lanes, nothing, cache
        self._convolutions_left = _CONVOLUTIONS
        self._refiner = Refiner(lanes, nothing, cache)

    def buckets(self, times: Sequence[datetime], windows: Sequence[Maintenance]) -> list[Bucket]:
        """Return a bucket from each time to the next. `windows` must be those in the ledger."""
        scale = self._cache.scale
        edges = np.array([to_instant(time) for time in times])
        cuts = np.array([*edges, *(to_instant(t) for w in windows for t in (w.start, w.end))])
        worst = np.zeros((len(times) - 1, 7), np.int64)
        for view, is_exact in self._views(edges):
            stretches = view.unrolled()
            needs, bounded = self._needs(view, stretches, is_exact)
            starts = np.union1d(stretches.starts, cuts[(view.start < cuts) & (cuts < view.end)])
            at = stretches.starts.searchsorted(starts, "right") - 1
            closed = self._closed(starts, windows)
            # Nothing is promised beyond the capacity, whatever a bound may say.
            most = np.maximum(closed, scale.capacity)
            taken = np.where(bounded[at], np.minimum(needs[at], most), needs[at])
            means, peaks = stretches.rows[at, MEAN], peaks_of(stretches.rows)[at]
            figures = means - closed, taken - closed, peaks - closed, closed, taken, bounded[at]
            places, firsts = np.unique(edges.searchsorted(starts, "right") - 1, return_index=True)
            found = np.maximum.reduceat(np.column_stack([*figures, needs[at] - most]), firsts)
            worst[places] = np.maximum(worst[places], found)
        worst[:, 3] = np.minimum(worst[:, 3], scale.capacity)
        worst[:, 4] = np.maximum(scale.capacity - worst[:, 4], 0)
        amounts = (worst / float(scale.ticks_per_unit)).tolist()
        return [
            Bucket(start, end, expected, needed, peaks, closed, free, not bounded, short)
            for start, end, (expected, needed, peaks, closed, free, bounded, short) in zip(
                times, times[1:], amounts, strict=False
            )
        ]

    def _views(self, edges: Ints) -> Iterator[tuple[View, bool]]:
        """Yield views that cover the span, each with whether it is exact."""
        whole, width, splits = (int(edges[0]), int(edges[-1])), np.diff(edges).max(), 0
        changing = sum(_size(a.pieces) - _size(b.pieces) for a, b in self._series(*whole))
        slight = _SLIGHT * self._cache.scale.capacity if changing >= _SOME_CHANGING else -1
        # The views that overstate, as a heap: the one that overstates most is split first.
        coarse: list[tuple[float, int, int, View]] = []
        spans = [whole]
        while spans or coarse:
            if spans:
                span = spans.pop()
                view = View(self._lanes, self._nothing, self._cache, span)
                if split_at := view.split_for_unrolling():
                    heapq.heappush(coarse, (-self._excess(*span), view.start, split_at, view))
                else:
                    yield view, True
                continue
            rank, start, split_at, view = heapq.heappop(coarse)
            worth_splitting = changing < _MANY_CHANGING or math.isinf(rank)
            is_too_wide = view.end - start > width and worth_splitting
            if -rank <= slight or not (splits < _SPLITS or is_too_wide):
                yield view, False
                continue
            within = edges[(start < edges) & (edges < view.end)]
            if changing >= _MANY_CHANGING and len(within):
                split_at = int(within[len(within) // 2])
            spans, splits = [(start, split_at), (split_at, view.end)], splits + 1

    def _series(self, start: int, end: int) -> Iterator[tuple[Load, Load]]:
        """Yield two loads for each recurring lane: alive at some time in a span, and throughout."""
        for key, root in self._lanes.items():
            if key.cycle != ONCE and (load := Load(key, root, start, end, self._cache)).pieces:
                # Turned round, a span asks who began by its start and lasts to its end.
                yield load, Load(key, root, end - 1, start + 1, self._cache)

    def _excess(self, start: int, end: int) -> float:
        """Sum the peaks of the series that start or end in a span; inf if too long to unroll."""
        excess, settings = 0, 0.0
        for load, throughout in self._series(start, end):
            if _size(load.pieces) > _size(throughout.pieces):
                rest = sums.add([load.sum, -throughout.sum]) if throughout.pieces else load.sum
                excess += int((peaks_of(rest.rows) + rest.rows[:, FORECAST]).max())
            settings += load.settings_in(end - start)
        return excess if settings <= SETTINGS_BUDGET else math.inf

    def _needs(self, view: View, stretches: Stretches, is_exact: bool) -> tuple[Ints, Ints]:
        """Return the capacity needed in each stretch, and 1 where that is only a bound."""
        rows, bounds = stretches.rows, self._cache.bounds
        needs, loose = bounds.enough(rows), ~bounds.is_tight(rows)
        places = np.flatnonzero(loose)
        distinct = places[np.unique(kinds_of(rows[places]), return_index=True)[1]]
        if not (is_exact and self._affords(stretches.starts[distinct])):
            return needs, (loose | (not is_exact)).astype(np.int64)
        needs[loose], is_exact = self._refiner.needs(stretches.starts[loose], rows[loose], view)
        return needs, (loose & (not is_exact)).astype(np.int64)

    def _affords(self, instants: Ints) -> bool:
        """Charge the budget for convolving all that is alive at these instants, if it lasts."""
        for instant in instants.tolist():
            if self._convolutions_left < 0:
                return False
            pieces = (p for root in self._lanes.values() for p in root.alive(instant, instant + 1))
            self._convolutions_left -= _size(pieces)
        return self._convolutions_left >= 0 or not len(instants)

    def _closed(self, instants: Ints, windows: Sequence[Maintenance]) -> Ints:
        scale, closed = self._cache.scale, np.zeros_like(instants)
        for window in windows:
            during = (to_instant(window.start) <= instants) & (instants < to_instant(window.end))
            amount = scale.to_ticks(np.array([window.amount or np.inf]))
            closed[during] += np.minimum(amount, scale.capacity)
        return closed


def _size(pieces: Iterable[Piece]) -> int:
    return sum(1 if isinstance(piece, Member) else piece.size for piece in pieces)
