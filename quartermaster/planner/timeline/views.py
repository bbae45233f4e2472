"""A view: all demand on one dimension of a pool during a span, with a candidate's added."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quartermaster.model.time.instants import DAY, WEEK, Ints, Span
from quartermaster.planner.probability import totals
from quartermaster.planner.probability.bounds import CANDIDATE, PEAK, RIVALS, TOGETHER, peaks_of
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.probability.sums import Sum, add_at_instants
from quartermaster.planner.probability.totals import DemandLevel, Total
from quartermaster.planner.timeline import folding
from quartermaster.planner.timeline.demands import Demand
from quartermaster.planner.timeline.lanes import LaneKey, Node, lane_key
from quartermaster.planner.timeline.loads import Load

# Up to this many settings, unrolling a span is quicker than folding it.
_SHORT_SETTINGS = 3_000
# A span longer than this is folded however few settings it has.
_LONG = 5000 * WEEK
# How much of a span that does not fold is split off at a time, to be looked at exactly.
_HEAD_SETTINGS = 20_000
# With fewer demands than this, convolving is always worth its time.
_LARGE = 2_000
# From this many starts and ends of series on, a span is swept instead of split.
_SCATTERED = 8


class Candidate:
    """The demand under test. It is judged where it can be above zero, or else `throughout`."""

    def __init__(self, demand: Demand, cache: SumCache, throughout: bool = False) -> None:
        cache.budget.spend(1 + len(demand.cuts) / 50 + len(demand.values) / 500)
        self.demand, self.key = demand, lane_key(demand)
        self.rows = cache.bounds.rows(demand)
        judged = (peaks_of(self.rows) > 0) | throughout
        self.rows[:, CANDIDATE] = np.arange(1, len(self.rows) + 1) * judged
        self.sum = Sum.of(demand.calendar, self.rows)

    def steps(self, start: int, end: int) -> tuple[Ints, Ints]:
        """Return when its row changes in a span within its life, and the level from then on."""
        instants, levels = self.demand.calendar.steps(start, end)
        rows = self.rows[levels]
        differs = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
        return instants[differs], levels[differs]

    def settings_in(self, length: int) -> float:
        """Estimate how many level changes a stretch of this length holds."""
        calendar = self.demand.calendar
        return len(calendar.offsets) * length / calendar.cycle.length


@dataclass(frozen=True)
class Stretches:
    """Stretches of time in which nothing changes, each with the sum of its bounds."""

    starts: Ints
    ends: Ints
    rows: Ints


class View:
    """The loads of one span. It overstates demand until `settled`; to refine it, split it."""

    def __init__(
        self, lanes: Mapping[LaneKey, Node], candidate: Candidate, cache: SumCache, span: Span
    ) -> None:
        self.start, self.end = span
        self._lanes, self._candidate, self._cache = lanes, candidate, cache
        # Where to split it for a more exact answer; set by `stretches`.
        self.split_at: int | None = None
        # True when it counts demands as alive throughout that are not.
        self.has_edges = False
        # True when calendars could not be folded, so that splitting may never end.
        self.unfolded = False
        # False when one-off demands were flattened: their worst is known only as a bound.
        self.has_totals = True

    @cached_property
    def _loads(self) -> list[Load]:
        lanes, candidate, span = self._lanes, self._candidate, (self.start, self.end)
        loads = {k: Load(k, lanes.get(k), *span, self._cache) for k in (*lanes, candidate.key)}
        loads[candidate.key].candidate = candidate.demand, candidate.sum
        present = [load for load in loads.values() if load.pieces or load.candidate]
        self._cache.budget.spend(1 + len(present) / 5 + sum(len(x.pieces) for x in present) / 50)
        return present

    @property
    def is_scattered(self) -> bool:
        """Whether so many series start or end in it that a sweep is quicker than splitting."""
        return len({e for load in self._loads if load.recurs for e in load.edges()}) >= _SCATTERED

    @property
    def settled(self) -> bool:
        return self.split_at is None and not self.unfolded

    def worst_row(self) -> Ints:
        row: Ints = np.add.reduce([load.worst_row for load in self._loads])
        return row

    def stretches(self) -> Stretches:
        parts = [self._unroll(*span) for span in self._spans()]
        return Stretches(*map(np.concatenate, zip(*parts, strict=True)))

    def split_for_unrolling(self) -> int | None:
        """Return where to split the span, or None if it can be unrolled whole and exactly."""
        recurring = [load for load in self._loads if load.recurs]
        if edges := sorted(edge for load in recurring for edge in load.edges()):
            return edges[len(edges) // 2]
        length = self.end - self.start
        long = folding.settings_in(recurring, length) > _SHORT_SETTINGS and length > DAY
        return self.start + length // 2 if long else None

    def unrolled(self) -> Stretches:
        return Stretches(*self._unroll(self.start, self.end))

    def _spans(self) -> list[Span]:
        recurring = [load for load in self._loads if load.recurs]
        edges = [edge for load in recurring for edge in load.edges()]
        spans = [(self.start, self.end)]
        span = self.end - self.start
        if folding.settings_in(recurring, span) > _SHORT_SETTINGS or (recurring and span > _LONG):
            for load in self._loads:
                if not load.recurs and (changes := load.edges()):
                    load.flat, self.has_totals = True, False
                    edges += changes
            spans = self._fold(recurring)
        if edges:
            self.has_edges, self.split_at = True, sorted(edges)[len(edges) // 2]
        elif self.unfolded:
            length = int(WEEK * _HEAD_SETTINGS / folding.settings_in(recurring, WEEK))
            self.split_at = self.start + length if 0 < length < span else None
        return spans

    def _fold(self, recurring: list[Load]) -> list[Span]:
        """Flatten the loads that fold worst, until the rest fold."""
        usual = [load for load in recurring if not folding.is_odd(load)]
        for kept in (recurring, usual, [load for load in usual if load.cycle.length <= WEEK], []):
            if spans := folding.fold(kept, self.start, self.end):
                break
            self.unfolded = True
            self._cache.budget.spend(10)
        for load in set(recurring) - set(kept):
            load.flat = True
        return spans or []

    def _unroll(self, start: int, end: int) -> tuple[Ints, Ints, Ints]:
        steps = [
            (np.array([start]), load.worst_row[None]) if load.flat else load.steps(start, end)
            for load in self._loads
        ]
        self._cache.budget.spend(len(steps) / 10 + sum(len(rows) for _, rows in steps) / 1000)
        starts, rows = steps[0]
        if len(steps) > 1:
            starts, changes = add_at_instants(
                np.concatenate([instants for instants, _ in steps]),
                np.concatenate([np.diff(rows, axis=0, prepend=0) for _, rows in steps]),
            )
            rows = changes.cumsum(axis=0)
        differs = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
        starts = starts[differs]
        # With nothing that recurs in sight, the span was cut short only to save work.
        if all(load.flat or len(load.sum.offsets) == 1 or not load.recurs for load in self._loads):
            end = self.end
        return starts, np.append(starts[1:], end), rows[differs]

    def leaves_to_bound(self, row: Ints) -> bool:
        close = self._cache.bounds.is_close(row)
        return close and sum(root.size for root in self._lanes.values()) >= _LARGE

    def need(self, instant: int, row: Ints, with_candidate: bool = True) -> int:
        """Return the capacity needed in the stretch that has this instant and row."""
        bounds = self._cache.bounds
        counted = row.copy() if with_candidate else self._booked(row)
        if counted[RIVALS] and bounds.risk_together < 1 and not self.unfolded:
            levels = self._levels_at(instant, with_candidate=False)
            counted[TOGETHER] -= totals.surplus(levels, bounds.risk_together)
            counted[RIVALS] = 0
        enough = int(bounds.enough(counted))
        if (bounds.is_tight(counted) and not self.unfolded) or self.leaves_to_bound(row):
            return enough
        total = self.total(instant, row) if with_candidate else self._booked_total(instant, row)
        declared = np.minimum(total.needed(self._cache.scale), counted[PEAK])
        return min(int(bounds.need(counted, declared)), enough)

    def total(self, instant: int, row: Ints) -> Total:
        if self.unfolded:
            return self._total_at(instant, with_candidate=True)

        def compute() -> Total:
            demand = self._candidate.demand
            # Rounding one demand after another would add up; the tree rounds only a few times.
            level = demand.level(row[CANDIDATE] - 1)
            if not demand.group:
                booked = self._booked_total(instant, row)
                if not (booked.apart.rounded and level.span):
                    return self._cache.add([booked, Total.of(level)])
            return self._total_at(instant, with_candidate=True)

        # Remembered under its row, this is the next candidate's booked total.
        return self._cache.total_with_row(row, compute)

    def _booked(self, row: Ints) -> Ints:
        """Return the row without the candidate. In an unfolded view it can only overstate."""
        booked: Ints = row - self._candidate.rows[row[CANDIDATE] - 1] * (not self.unfolded)
        return booked

    def _booked_total(self, instant: int, row: Ints) -> Total:
        if self.unfolded:
            return self._total_at(instant, with_candidate=False)
        return self._cache.total_with_row(self._booked(row), lambda: self._total_at(instant, False))

    def _levels_at(self, instant: int, with_candidate: bool) -> list[DemandLevel]:
        tied = (load for load in self._loads if load.is_tied)
        return [level for load in tied for level in load.levels_at(instant, with_candidate)]

    def _total_at(self, instant: int, with_candidate: bool) -> Total:
        scale = self._cache.scale
        free = (load for load in self._loads if not load.is_tied)
        terms = [term for load in free for term in load.totals_at(instant, with_candidate)]
        terms += totals.untie(self._levels_at(instant, with_candidate), scale)
        return self._cache.add(terms)
