"""Scanning time in order, for free capacity and for the first opening."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from quartermaster.model.time.instants import DAY, NEVER, Ints
from quartermaster.planner.probability.bounds import floors_of, peaks_of
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.timeline.lanes import LaneKey, Node
from quartermaster.planner.timeline.refining import Refiner
from quartermaster.planner.timeline.sweeps import Sweep, Sweeper, sweep_of
from quartermaster.planner.timeline.views import Candidate, Stretches, View

# How far the search for an opening goes: each view counts as this many stretches besides its own.
_STRETCHES_BUDGET = 400_000
_COST_OF_A_VIEW = 500
# How many stretches of a sweep are read at a time.
_BATCH = 2_000
# A question about a span this short sweeps only that span, and not the years around it.
_SHORT = 32 * DAY


class DemandTotals(NamedTuple):
    """All demand in each stretch from `starts` on, in units. Maintenance counts as a floor."""

    starts: Ints
    end: int
    floors: Floats
    # The least capacity that keeps the assurance.
    needs: Floats
    peaks: Floats

    def between(self, start: int, end: int) -> "DemandTotals":
        first, last = self.starts.searchsorted([start + 1, max(end, start + 1)])
        some = slice(first - 1, last)
        starts = np.maximum(self.starts[some], start)
        return DemandTotals(starts, end, self.floors[some], self.needs[some], self.peaks[some])


class Scan:
    def __init__(
        self, lanes: Mapping[LaneKey, Node], sweeper: Sweeper, candidate: Candidate, cache: SumCache
    ) -> None:
        self._lanes, self._sweeper, self._candidate, self._cache = lanes, sweeper, candidate, cache
        self._refiner = Refiner(lanes, candidate, cache)

    def batches(
        self, start: int, end: int, *, in_full: bool = True
    ) -> Iterator[tuple[Stretches, View | None]]:
        """Yield the stretches of a span in order, each batch with its view unless it was swept.

        Unless `in_full`, a span in which the candidate surely fits may come as one stretch.
        """
        cache, spans, may_sweep = self._cache, [(start, end)], True
        is_short = in_full and end - start <= _SHORT
        own: Sweep | None = None
        while spans:
            start, end = spans.pop()
            if sweep := own or self._sweeper.at(start, cache):
                ahead = int(sweep.edges.searchsorted(start, "right")) + _BATCH
                until = min(end, int(sweep.edges[min(ahead, len(sweep.rows))]))
                cache.budget.spend(1 + 5 * sweep.steps_to_read(start, until))
                yield sweep.stretches(self._candidate, start, until), None
                spans += [(until, end)] * (until < end)
                continue
            view = View(self._lanes, self._candidate, cache, (start, end))
            if not in_full and cache.bounds.enough(row := view.worst_row()) <= cache.scale.capacity:
                yield Stretches(np.array([start]), np.array([end]), row[None]), view
            elif is_short and view.split_for_unrolling():
                own = sweep_of(self._lanes, start, end, cache)
                spans, is_short = [*spans, (start, end)], False
            elif may_sweep and view.is_scattered:
                self._sweeper.around(start, self._lanes, cache)
                spans, may_sweep = [*spans, (start, end)], False
            elif split_at := view.split_for_unrolling():
                spans += [(split_at, end), (start, split_at)]
            else:
                yield view.unrolled(), view

    def needs(self, start: int, end: int, *, exact: bool) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield the starts, ends and needed capacities of stretches, in batches.

        Unless `exact`, a need is only sure to be on the right side of the capacity.
        """
        bounds, scale = self._cache.bounds, self._cache.scale
        for stretches, view in self.batches(start, end, in_full=exact):
            rows = stretches.rows
            needs = bounds.enough(rows)
            loose = ~bounds.is_tight(rows)
            if not exact:
                loose &= (needs > scale.capacity) & (bounds.at_least(rows) <= scale.capacity)
            needs[loose] = self._refiner.needs(stretches.starts[loose], rows[loose], view)[0]
            yield stretches.starts, stretches.ends, needs

    def refined(self, instants: Ints, rows: Ints) -> tuple[Ints, bool]:
        """Return the needs of rows that include the candidate's, and whether all are exact."""
        return self._refiner.needs(instants, rows, None)

    def highest_floor(self, start: int, end: int) -> float:
        """Return a quick upper bound on the sum of the floors in a span, in units."""
        view = View(self._lanes, self._candidate, self._cache, (start, end))
        return self._cache.scale.to_units(int(floors_of(view.worst_row())))

    def totals(self, start: int, end: int, *, exact: bool) -> DemandTotals:
        """Return the totals of a span. Unless `exact`, needs are only safe bounds."""
        bounds, batches = self._cache.bounds, []
        for stretches, view in self.batches(start, end):
            rows, needs = stretches.rows, bounds.enough(stretches.rows)
            loose = ~bounds.is_tight(rows) & exact
            needs[loose] = self._refiner.needs(stretches.starts[loose], rows[loose], view)[0]
            batches.append((stretches.starts, floors_of(rows), needs, peaks_of(rows)))
        starts, *ticks = map(np.concatenate, zip(*batches, strict=True))
        per_unit = float(self._cache.scale.ticks_per_unit)
        return DemandTotals(starts, end, *(column / per_unit for column in ticks))

    def first_opening(self, start: int, length: int, latest: int) -> int | None:
        """Return the earliest time, `start` to `latest`, at which the candidate fits `length`."""
        opened, position, reach, budget = start, start, max(4 * length, 4 * DAY), _STRETCHES_BUDGET
        while position < NEVER:
            until = min(position + reach, NEVER)
            for starts, ends, needs in self.needs(position, until, exact=False):
                blocked = needs > self._cache.scale.capacity
                opens = np.append(opened, ends[blocked])
                closes = np.append(starts[blocked], ends[-1])
                long_enough = np.flatnonzero(closes - opens >= length)
                opened = int(opens[long_enough[0] if len(long_enough) else -1])
                budget -= len(starts) + _COST_OF_A_VIEW
                if len(long_enough) or opened > latest or budget < 0:
                    return opened if len(long_enough) and opened <= latest else None
            position, reach = until, reach * 8
        return None
