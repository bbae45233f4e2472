"""Sums and exact totals of the pieces of a lane, remembered so that a change redoes little."""

from collections.abc import Callable

from cachetools import LRUCache

from quartermaster.model.instants import Ints
from quartermaster.planner import sums, totals
from quartermaster.planner.bounds import FINGERPRINT, FLOOR, PEAK, Bounds
from quartermaster.planner.demands import Demand
from quartermaster.planner.distributions import Distribution
from quartermaster.planner.lanes import Member, Piece
from quartermaster.planner.scales import Scale
from quartermaster.planner.sums import Sum

_ROW_CACHE_BYTES = 32 << 20
_TOTAL_CACHE_BYTES = 256 << 20
_ENTRY_BYTES = 600


class Tally:
    def __init__(self, scale: Scale) -> None:
        self.scale = scale
        self.bounds = Bounds(scale)
        self._sums: LRUCache[Demand, Sum] = LRUCache(
            _ROW_CACHE_BYTES, lambda entry: 2 * entry.deltas.nbytes + _ENTRY_BYTES
        )
        self._totals: LRUCache[tuple[int, int], Distribution] = LRUCache(
            _TOTAL_CACHE_BYTES, lambda entry: 2 * entry.values.nbytes + _ENTRY_BYTES
        )

    def sum_of(self, piece: Piece) -> Sum:
        if isinstance(piece, Member):
            demand = piece.demand
            if (known := self._sums.get(demand)) is None:
                known = self._sums[demand] = Sum.of(demand.calendar, self.bounds.rows(demand))
            return known
        if piece.sum is None:
            piece.sum = sums.add([self.sum_of(part) for part in piece.members or piece.children])
        elif piece.backlog:
            changes = ((self.sum_of(member), sign) for member, sign in piece.backlog.items())
            piece.sum = sums.add([piece.sum, *(s if sign > 0 else -s for s, sign in changes)])
            piece.backlog = {}
        return piece.sum

    def total_of(self, piece: Piece, position: int) -> Distribution:
        """The demand of a piece without ties at a position in its cycle."""
        if isinstance(piece, Member):
            return piece.demand.level_at(position)
        parts = piece.members or piece.children
        return self.total_with_row(
            self.sum_of(piece).row_at(position),
            lambda: totals.total([self.total_of(part, position) for part in parts], self.scale),
        )

    def total_with_row(self, row: Ints, compute: Callable[[], Distribution]) -> Distribution:
        """The total of any demands whose bounds add up to `row`."""
        if row[FLOOR] == row[PEAK]:
            return Distribution.certain(int(row[PEAK]))
        key = int(row[FINGERPRINT]), int(row[PEAK])
        if (known := self._totals.get(key)) is None:
            known = self._totals[key] = compute()
        return known
