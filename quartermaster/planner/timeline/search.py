"""The admission test: find the stretch in which a candidate is furthest above the capacity.

Branch and bound over time: a view of a span can only overstate demand, so a view that fits
clears its whole span, and the fullest view is split until it overstates nothing.
"""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from quartermaster.model.time.instants import NEVER, Ints
from quartermaster.planner.probability.bounds import CANDIDATE, kinds_of
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.timeline.lanes import LaneKey, Node
from quartermaster.planner.timeline.views import Candidate, View

# How many pieces of a span that does not fold are unrolled before its bound decides.
_UNFOLDED_LOOKS = 4
# How many totals one search may convolve before the bounds decide.
_TOTALS_BUDGET = 30_000
# A view that overstates and is this full will be split anyway, so its totals are not worth it.
_HOPELESS = 1.5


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
        self, lanes: Mapping[LaneKey, Node], candidate: Candidate, cache: SumCache, capacity: int
    ) -> None:
        self._lanes, self._candidate, self._cache = lanes, candidate, cache
        self._capacity = capacity
        self._totals_left = _TOTALS_BUDGET

    def worst(self, since: int, until: int = NEVER) -> Bottleneck | None:
        calendar = self._candidate.demand.calendar
        queue = self._bottlenecks((max(calendar.start, since), min(calendar.end, until)))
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

    def _bottlenecks(self, *spans: tuple[int, int]) -> list[Bottleneck]:
        views = (View(self._lanes, self._candidate, self._cache, s) for s in spans if s[0] < s[1])
        return [bottleneck for view in views if (bottleneck := self._bottleneck_in(view))]

    def _bottleneck_in(self, view: View) -> Bottleneck | None:
        bounds = self._cache.bounds
        if bounds.enough(view.worst_row()) <= self._capacity:
            return None
        stretches = view.stretches()
        rows = stretches.rows
        enough = bounds.enough(rows)
        doubtful = np.flatnonzero((enough > self._capacity) & (rows[:, CANDIDATE] > 0))
        doubtful = doubtful[np.unique(kinds_of(rows[doubtful]), return_index=True)[1]]
        worst, most, exact = -1, self._capacity, True
        for index in doubtful[np.lexsort((doubtful, -enough[doubtful]))].tolist():
            if (enough[index], -index) < (most, -worst):
                break
            need, sure = self._need(view, int(stretches.starts[index]), rows[index], enough[index])
            if (need, -index) > (most, -worst):
                worst, most, exact = index, need, sure
        if worst < 0:
            return None
        start, end = int(stretches.starts[worst]), int(stretches.ends[worst])
        if not view.settled:
            return Bottleneck((-most, view.start), most, start, view.end, rows[worst], view, False)
        return Bottleneck((-most, start), most, start, end, rows[worst], view, exact)

    def _need(self, view: View, instant: int, row: Ints, enough: int) -> tuple[int, bool]:
        """Return the capacity needed in a stretch, and whether that is exact or a bound."""
        if self._cache.bounds.is_tight(row) and not view.unfolded:
            return int(enough), True
        hopeless = view.has_edges and enough > _HOPELESS * self._capacity
        if hopeless or not view.has_totals or not self._totals_left or view.leaves_to_bound(row):
            return int(enough), False
        self._totals_left -= 1
        return view.need(instant, row), True
