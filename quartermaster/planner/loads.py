"""One lane's demand during a span, counting all who are alive at some time in it."""

from functools import cached_property

import numpy as np

from quartermaster.model.calendars import ONCE
from quartermaster.model.instants import Ints
from quartermaster.planner import sums, totals
from quartermaster.planner.demands import Demand
from quartermaster.planner.distributions import Distribution, envelope
from quartermaster.planner.lanes import LaneKey, Node, edges_of, members_of
from quartermaster.planner.sums import Sum
from quartermaster.planner.tallies import Tally


class Load:
    def __init__(self, key: LaneKey, root: Node | None, start: int, end: int, tally: Tally) -> None:
        self.key, self.cycle = key, key.cycle
        self._root, self._start, self._end, self._tally = root, start, end, tally
        self.pieces = list(root.alive(start, end)) if root else []
        self.candidate: tuple[Demand, Sum] | None = None
        # A flat load is taken at its worst at all times, so that it needs no unrolling.
        self.flat = False

    @cached_property
    def sum(self) -> Sum:
        terms = [self._tally.sum_of(piece) for piece in self.pieces]
        return sums.add([*terms, self.candidate[1]] if self.candidate else terms)

    @cached_property
    def worst_row(self) -> Ints:
        rows = self.steps(self._start, self._end)[1] if self.cycle == ONCE else self.sum.rows
        worst: Ints = rows.max(axis=0)
        return worst

    def edges(self) -> list[int]:
        """Some instants in the span at which the set of demands changes; none if it never does."""
        if self.cycle == ONCE:
            offsets = self.sum.offsets
            first, last = offsets.searchsorted([self._start + 1, self._end])
            return [int(offsets[(first + last) // 2])] if first < last else []
        edges = (edge for piece in self.pieces for edge in edges_of(piece))
        return [edge for edge in edges if self._start < edge < self._end]

    def settings_in(self, length: int) -> float:
        """About how many settings a stretch of this length holds."""
        return len(self.sum.offsets) * length / self.cycle.length

    def steps(self, start: int, end: int) -> tuple[Ints, Ints]:
        instants, indices = self.cycle.settings(self.sum.offsets, start, end)
        return np.maximum(instants, start), self.sum.rows[indices]

    def levels_at(
        self, instant: int, with_candidate: bool
    ) -> list[tuple[Demand | None, Distribution]]:
        """Terms of the total demand. Tied ones come with their demand."""
        own = [self.candidate[0]] if self.candidate and with_candidate else []
        flat = self.flat and self.cycle != ONCE
        if flat and not self.key.tied:
            return [(None, self._worst_total if own else self._worst_booked_total)]
        pieces, position = self.pieces, instant
        if self.cycle == ONCE:
            pieces = list(self._root.alive(instant, instant + 1)) if self._root else []
        elif not flat:
            offsets = self.sum.offsets
            position = int(offsets[self.cycle.settings(offsets, instant, instant + 1)[1][0]])
        if not self.key.tied:
            booked = [self._tally.total_of(piece, position) for piece in pieces]
            return [(None, level) for level in booked + [d.level_at(position) for d in own]]
        demands = [member.demand for piece in pieces for member in members_of(piece)] + own
        if flat:
            return [(d, envelope([d.level(i) for i in d.calendar.levels])) for d in demands]
        return [(demand, demand.level_at(position)) for demand in demands]

    @cached_property
    def _worst_total(self) -> Distribution:
        return self._envelope([self.candidate[0]] if self.candidate else [])

    @cached_property
    def _worst_booked_total(self) -> Distribution:
        return self._envelope([])

    def _envelope(self, own: list[Demand]) -> Distribution:
        def total_at(position: int) -> Distribution:
            terms = [self._tally.total_of(piece, position) for piece in self.pieces]
            return totals.total(terms + [d.level_at(position) for d in own], self._tally.scale)

        return envelope([total_at(position) for position in self.sum.offsets.tolist()])
