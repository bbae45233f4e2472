"""The admission test: find the stretch in which a candidate is furthest above the capacity.

Branch and bound over time: a view of a span can only overstate demand, so a view that fits
clears its whole span, and the fullest view is split until it overstates nothing. A span that
would need many splits is read from the register's sweep instead.
"""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from quartermaster.model.time.instants import NEVER, Ints, Span
from quartermaster.planner.probability.bounds import CANDIDATE, FLOOR, PEAK, kinds_of
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.timeline.lanes import LaneKey, Node
from quartermaster.planner.timeline.sampling import close_needs
from quartermaster.planner.timeline.sweeps import Sweep, Sweeper
from quartermaster.planner.timeline.views import Candidate, Stretches, View

# How many pieces of a span that does not fold are unrolled before its bound decides.
_UNFOLDED_LOOKS = 4
# How many totals one search may convolve before the bounds decide.
_TOTALS_BUDGET = 30_000
# A view that overstates and is this full will be split anyway, so its totals are not worth it.
_HOPELESS = 1.5
# A candidate with more settings than this in a span is folded instead of swept.
_SWEPT_SETTINGS = 50_000
# With more than a few totals to find, close bounds come first, for a batch at a time.
_FEW, _BATCH = 4, 64
# Close bounds visit each demand. In a larger pool that is not scattered, cached totals are quicker.
_QUICK_TO_SAMPLE = 5_000
# Within this share of the capacity, a close bound and a rounded total may disagree.
_NARROW = 0.005
# Among this many demands, close bounds always come first, and one above that share is a clash.
_MANY = 100


@dataclass(order=True)
class Bottleneck:
    """A stretch that needs more than the capacity. Ordered by greatest need, then by start."""

    rank: tuple[int, int]
    need: int = field(compare=False)
    start: int = field(compare=False)
    end: int = field(compare=False)
    row: Ints = field(compare=False)
    view: View = field(compare=False)
    exact: bool = field(compare=False)


class BottleneckSearch:
    def __init__(
        self,
        lanes: Mapping[LaneKey, Node],
        sweeper: Sweeper,
        candidate: Candidate,
        cache: SumCache,
        capacity: int,
    ) -> None:
        self._lanes, self._sweeper, self._candidate, self._cache = lanes, sweeper, candidate, cache
        self._capacity = capacity
        self._totals_left = _TOTALS_BUDGET

    def worst(self, since: int, until: int = NEVER) -> Bottleneck | None:
        calendar = self._candidate.demand.calendar
        queue = self._first_look(max(calendar.start, since), min(calendar.end, until))
        heapq.heapify(queue)
        looks_left = _UNFOLDED_LOOKS
        while queue:
            bottleneck = heapq.heappop(queue)
            view = bottleneck.view
            if view.split_at is None or not (looks_left or view.has_edges):
                # A shortfall that is certain tells the tenant more than a larger one that is not.
                certain = (each for each in queue if each.exact)
                return bottleneck if bottleneck.exact else min(certain, default=bottleneck)
            looks_left -= not view.has_edges
            for half in self._bottlenecks((view.start, view.split_at), (view.split_at, view.end)):
                heapq.heappush(queue, half)
        return None

    def clashes(self, since: int, *, latest_first: bool) -> Iterator[Span]:
        """Yield stretches that are short, at most one each time that the level is set.

        The fullest come first, or else the latest. Only a sweep is read, so there may be more.
        """
        calendar, bounds = self._candidate.demand.calendar, self._cache.bounds
        start = max(calendar.start, since)
        if start >= calendar.end or (sweep := self._sweep_at(start, calendar.end)) is None:
            return
        end = min(calendar.end, sweep.end)
        stretches = self._doubtful(sweep, start, end)
        enough = bounds.enough(stretches.rows)
        turns = self._candidate.steps(start, end)[0].searchsorted(stretches.starts, "right")
        order = np.lexsort((-enough, -turns * latest_first))
        order = order[enough[order] > self._capacity]
        is_short = bounds.at_least(stretches.rows) > self._capacity
        is_close, clashing = bounds.is_tight(stretches.rows), set()
        for nth, index in enumerate(order.tolist()):
            if turns[index] in clashing:
                continue
            if not (is_short[index] or is_close[index]):
                some = order[nth : nth + 4 * _BATCH]
                enough[some] = self._close_needs(stretches.starts[some], stretches.rows[some])
                is_close[some] = True
                if self._size >= _MANY:
                    is_short[some] |= enough[some] > (1 + _NARROW) * self._capacity
            opens, row = int(stretches.starts[index]), stretches.rows[index]
            if is_short[index] or (
                enough[index] > self._capacity
                and self._need(self._view_at(opens), opens, row, enough[index])[0] > self._capacity
            ):
                clashing.add(turns[index])
                yield opens, int(stretches.ends[index])

    def need_without_candidate(self, bottleneck: Bottleneck) -> int:
        own = self._candidate.rows[bottleneck.row[CANDIDATE] - 1]
        # A constant adds just its amount, whichever way the need was found.
        if bottleneck.exact and own[FLOOR] == own[PEAK] > 0:
            return bottleneck.need - int(own[PEAK])
        return bottleneck.view.need(bottleneck.start, bottleneck.row, with_candidate=False)

    def _first_look(self, start: int, end: int) -> list[Bottleneck]:
        if start >= end:
            return []
        if (sweep := self._sweep_at(start, end)) is None:
            view = self._view(start, end)
            if self._surely_fits(view):
                return []
            if view.is_scattered:
                self._sweeper.around(start, self._lanes, self._cache)
            if (sweep := self._sweep_at(start, end)) is None:
                return [bottleneck] if (bottleneck := self._bottleneck_in(view)) else []
        swept = self._fullest(self._doubtful(sweep, start, min(end, sweep.end)))
        return [*filter(None, [swept]), *self._bottlenecks((sweep.end, end))]

    def _sweep_at(self, start: int, end: int) -> Sweep | None:
        sweep = self._sweeper.at(start, self._cache)
        if sweep and self._candidate.settings_in(min(end, sweep.end) - start) <= _SWEPT_SETTINGS:
            return sweep
        return None

    def _doubtful(self, sweep: Sweep, start: int, end: int) -> Stretches:
        self._cache.budget.spend(1 + sweep.steps_to_read(start, end))
        return sweep.doubtful(self._candidate, start, end, self._capacity)

    def _view(self, start: int, end: int) -> View:
        return View(self._lanes, self._candidate, self._cache, (start, end))

    def _view_at(self, instant: int) -> View:
        return self._view(instant, instant + 1)

    def _surely_fits(self, view: View) -> bool:
        return bool(self._cache.bounds.enough(view.worst_row()) <= self._capacity)

    def _bottlenecks(self, *spans: Span) -> list[Bottleneck]:
        views = (self._view(start, end) for start, end in spans if start < end)
        found = (self._bottleneck_in(view) for view in views if not self._surely_fits(view))
        return [bottleneck for bottleneck in found if bottleneck]

    def _bottleneck_in(self, view: View) -> Bottleneck | None:
        found = self._fullest(view.stretches(), view)
        if found is None or view.settled:
            return found
        return replace(found, rank=(-found.need, view.start), end=view.end, exact=False)

    def _fullest(self, stretches: Stretches, whole: View | None = None) -> Bottleneck | None:
        """Return the worst of a view's stretches, or of a sweep's."""
        rows, starts, bounds = stretches.rows, stretches.starts, self._cache.bounds
        enough = bounds.enough(rows)
        doubtful = np.flatnonzero((enough > self._capacity) & (rows[:, CANDIDATE] > 0))
        if not len(doubtful):
            return None
        if is_real := whole is None or whole.settled:
            doubtful = doubtful[enough[doubtful] >= bounds.at_least(rows[doubtful]).max()]
        doubtful = doubtful[np.unique(kinds_of(rows[doubtful]), return_index=True)[1]]
        is_close = bounds.is_tight(rows[doubtful]) | (not is_real)
        may_batch = whole is None or self._size <= _QUICK_TO_SAMPLE
        if whole and whole.has_edges and self._size <= _QUICK_TO_SAMPLE and len(doubtful) > _FEW:
            # Splitting it is quicker than finding all these totals, which overstate anyway.
            index = int(doubtful[enough[doubtful].argmax()])
            need, start = int(enough[index]), int(starts[index])
            return Bottleneck((-need, start), need, start, whole.end, rows[index], whole, False)
        # Each is refined from the bound of its row to a close bound, and then to its exact need.
        found, worst, most, batch = None, -1, self._capacity, _BATCH
        while len(doubtful):
            order = np.lexsort((doubtful, -enough[doubtful]))
            doubtful, is_close = doubtful[order], is_close[order]
            index, loose = int(doubtful[0]), np.flatnonzero(~is_close)
            if not is_close[0] and may_batch and (len(loose) > _FEW or self._size >= _MANY):
                some = doubtful[loose[:batch]]
                enough[some] = self._close_needs(starts[some], rows[some])
                is_close[loose[:batch]], batch = True, batch * 4
            else:
                start, row = int(starts[index]), rows[index]
                view = whole or self._view_at(start)
                need, exact = self._need(view, start, row, enough[index])
                if not is_close[0] and 0 < need - self._capacity < _NARROW * self._capacity:
                    # A total may be rounded up, and what is shown as free must be admitted.
                    need = min(need, int(self._close_needs(starts[[index]], row[None])[0]))
                if (need, -index) > (most, -worst):
                    worst, most, end = index, need, int(stretches.ends[index])
                    found = Bottleneck((-need, start), need, start, end, row, view, exact)
                doubtful, is_close = doubtful[1:], is_close[1:]
            left = enough[doubtful] + (doubtful < worst) > most
            doubtful, is_close = doubtful[left], is_close[left]
        return found

    @cached_property
    def _size(self) -> int:
        return sum(root.size for root in self._lanes.values())

    def _close_needs(self, instants: Ints, rows: Ints) -> Ints:
        return close_needs(self._lanes, self._candidate.demand, self._cache, instants, rows)

    def _need(self, view: View, instant: int, row: Ints, enough: int) -> tuple[int, bool]:
        """Return the capacity needed in a stretch, and whether that is exact or a bound."""
        if self._cache.bounds.is_tight(row) and not view.unfolded:
            return int(enough), True
        hopeless = view.has_edges and enough > _HOPELESS * self._capacity
        if hopeless or not view.has_totals or not self._totals_left or view.leaves_to_bound(row):
            return int(enough), False
        self._totals_left -= 1
        return min(view.need(instant, row), int(enough)), True
