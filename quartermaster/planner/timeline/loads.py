"""A load: one lane's demand during a span, counting every member alive at some time in it."""

from functools import cached_property

import numpy as np

from quartermaster.model.time.calendars import ONCE
from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability import sums, totals
from quartermaster.planner.probability.cache import SumCache
from quartermaster.planner.probability.distributions import envelope
from quartermaster.planner.probability.sums import Sum
from quartermaster.planner.probability.totals import DemandLevel, Total
from quartermaster.planner.timeline.demands import Demand
from quartermaster.planner.timeline.lanes import LaneKey, Member, Node, Piece, edges_of, members_of


class Load:
    def __init__(
        self, key: LaneKey, root: Node | None, start: int, end: int, cache: SumCache
    ) -> None:
        self.cycle, self.is_tied, self.recurs = key.cycle, key.tied, key.cycle != ONCE
        self._root, self._start, self._end, self._cache = root, start, end, cache
        self.pieces = root.alive(start, end) if root else []
        self.candidate: tuple[Demand, Sum] | None = None
        # A flat load is taken at its worst at all times, so that it needs no unrolling.
        self.flat = False
        self._worst_totals: dict[bool, Total] = {}

    @cached_property
    def sum(self) -> Sum:
        cache, own = self._cache, [self.candidate[1]] if self.candidate else []
        cache.demands_of(piece for piece in self.pieces if isinstance(piece, Member))
        if self.recurs:
            return sums.add([*map(cache.sum_of, self.pieces), *own])
        terms = [term for piece in self.pieces for term in cache.terms_of(piece)]
        return sums.add([term.between(self._start, self._end) for term in terms] + own)

    @cached_property
    def worst_row(self) -> Ints:
        rows = self.sum.rows if self.recurs else self.steps(self._start, self._end)[1]
        worst: Ints = rows.max(axis=0)
        return worst

    def edges(self) -> list[int]:
        """Return some instants in the span at which the set of demands changes, if it does."""
        if not self.recurs:
            offsets = self.sum.offsets
            first, last = offsets.searchsorted([self._start + 1, self._end])
            return [int(offsets[(first + last) // 2])] if first < last else []
        edges = (edge for piece in self.pieces for edge in edges_of(piece))
        return [edge for edge in edges if self._start < edge < self._end]

    def settings_in(self, length: int) -> float:
        """Estimate how many level changes a stretch of this length holds."""
        return len(self.sum.offsets) * length / self.cycle.length

    def steps(self, start: int, end: int) -> tuple[Ints, Ints]:
        """Return the start of each stretch in a span, and the row that holds in it."""
        if self.recurs:
            instants, indices = self.cycle.settings(self.sum.offsets, start, end)
            return np.maximum(instants, start), self.sum.rows[indices]
        offsets = self.sum.offsets
        first, last = offsets.searchsorted([start + 1, end])
        rows = np.concatenate([self.sum.base[None], self.sum.rows])
        return np.append(start, offsets[first:last]), rows[first : last + 1]

    def totals_at(self, instant: int, with_candidate: bool) -> list[Total]:
        """For a lane without ties, return terms that add up to its demand."""
        own = self._own(with_candidate)
        if not (self.flat and self.recurs):
            return self._totals(*self._locate(instant), own)
        if bool(own) not in self._worst_totals:
            each = (self._totals(self.pieces, at, own) for at in self.sum.offsets.tolist())
            worst = totals.worst_of([self._cache.add(terms) for terms in each])
            self._worst_totals[bool(own)] = worst
        return [self._worst_totals[bool(own)]]

    def levels_at(self, instant: int, with_candidate: bool) -> list[DemandLevel]:
        """For a lane with ties, return each demand with its level."""
        pieces, position = self._locate(instant)
        demands = self._cache.demands_of(m for piece in pieces for m in members_of(piece))
        demands += self._own(with_candidate)
        if self.flat and self.recurs:
            return [(d, envelope([d.level(i) for i in d.calendar.levels])) for d in demands]
        return [(demand, demand.level_at(position)) for demand in demands]

    def _own(self, with_candidate: bool) -> list[Demand]:
        return [self.candidate[0]] if self.candidate and with_candidate else []

    def _locate(self, instant: int) -> tuple[list[Piece], int]:
        """Return the pieces that count at an instant, and its position in their cycle."""
        if not self.recurs:
            return self._root.alive(instant, instant + 1) if self._root else [], instant
        offsets = self.sum.offsets
        return self.pieces, int(offsets[self.cycle.settings(offsets, instant, instant + 1)[1][0]])

    def _totals(self, pieces: list[Piece], position: int, own: list[Demand]) -> list[Total]:
        booked = [self._cache.total_of(piece, position) for piece in pieces]
        return booked + [Total.of(demand.level_at(position)) for demand in own]
