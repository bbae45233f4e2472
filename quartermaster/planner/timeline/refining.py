"""Refining the bounds of stretches into needs, for answers about what is free."""

from collections.abc import Mapping

import numpy as np

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.bounds import RIVALS, kinds_of
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.timeline.lanes import LaneKey, Node, members_of
from quartermaster.planner.timeline.sampling import close_needs
from quartermaster.planner.timeline.views import Candidate, View

# One question convolves PMFs of this many points in all. After that, close bounds stand in.
_POINTS = 6_000
# Below this risk, close bounds are little better than the rows', so convolving is worth more.
_TINY_RISK, _POINTS_AT_TINY_RISK = 5e-5, 200_000
# Close bounds visit each demand. In a larger pool, a few cached totals are quicker.
_LARGE, _FEW = 5_000, 24


class Refiner:
    """Finds needs that admission accepts too. Make a new one for each question."""

    def __init__(
        self, lanes: Mapping[LaneKey, Node], candidate: Candidate, cache: SumCache
    ) -> None:
        self._lanes, self._candidate, self._cache = lanes, candidate, cache
        self._points_left = float(
            _POINTS_AT_TINY_RISK if cache.scale.risk < _TINY_RISK else _POINTS
        )

    def needs(self, instants: Ints, rows: Ints, view: View | None) -> tuple[Ints, bool]:
        """Return the need at each instant, and whether all are exact. `view` must hold them all."""
        if not len(rows):
            return np.zeros(0, np.int64), True
        bounds = self._cache.bounds
        _, firsts, kinds = np.unique(kinds_of(rows), True, True)
        instants, rows = instants[firsts], rows[firsts]
        needs, judge = bounds.enough(rows), view or self._view_at(int(instants[0]))
        is_open = np.array([not judge.leaves_to_bound(row) for row in rows])
        # Where only rival holds keep a bound from being exact, nothing is convolved.
        unrivalled = rows.copy()
        unrivalled[:, RIVALS] = 0
        is_quick = bounds.is_tight(unrivalled)
        close = is_open & ~is_quick
        if close.any() and self._affords(instants[close]):
            close[:] = False
        for nth in np.flatnonzero(is_open & ~close).tolist():
            instant = int(instants[nth])
            needs[nth] = (view or self._view_at(instant)).need(instant, rows[nth])
        demand = self._candidate.demand
        needs[close] = close_needs(self._lanes, demand, self._cache, instants[close], rows[close])
        return needs[kinds], bool(is_open.all() and not close.any())

    def _view_at(self, instant: int) -> View:
        return View(self._lanes, self._candidate, self._cache, (instant, instant + 1))

    def _affords(self, instants: Ints) -> bool:
        """Return whether to convolve at these instants, and if so count it."""
        if sum(root.size for root in self._lanes.values()) > _LARGE:
            points = _POINTS / _FEW
        else:
            span = int(instants.min()), int(instants.max()) + 1
            pieces = (piece for root in self._lanes.values() for piece in root.alive(*span))
            demands = self._cache.demands_of(m for piece in pieces for m in members_of(piece))
            # Less the idle level and its one point.
            points = sum((len(d.values) - 1) / max(len(d.cuts) - 2, 1) for d in demands)
        if affords := points * len(instants) <= self._points_left:
            self._points_left -= points * len(instants)
        return affords
