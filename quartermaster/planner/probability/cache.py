"""Caches of the sums and exact totals of a lane's nodes, so that a change redoes little."""

from collections.abc import Callable, Iterable, Sequence

from cachetools import LRUCache

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability import sums, totals
from quartermaster.planner.probability.bounds import FINGERPRINT, FLOOR, PEAK, Bounds
from quartermaster.planner.probability.distributions import Distribution
from quartermaster.planner.probability.scales import Scale
from quartermaster.planner.probability.sums import Sum
from quartermaster.planner.probability.totals import Total
from quartermaster.planner.step_budget import StepBudget
from quartermaster.planner.timeline.demands import Demand
from quartermaster.planner.timeline.lanes import Member, Node, Piece

_ROW_CACHE_BYTES = 32 << 20
_TOTAL_CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 600
_CLOSE_BOUNDS = 50_000


class SumCache:
    """The caches of one register. `fetch` loads the demands of members that lack theirs."""

    def __init__(self, scale: Scale, salt: int, fetch: Callable[[list[Member]], None]) -> None:
        self.scale, self.bounds, self._fetch = scale, Bounds(scale, salt), fetch
        self.budget = StepBudget()
        self._sums: LRUCache[Member, Sum] = LRUCache(
            _ROW_CACHE_BYTES, lambda entry: 2 * entry.deltas.nbytes + _ENTRY_BYTES
        )
        # Close bounds (spectra.py) on the need of declared demands, by fingerprint and peak.
        self.close: LRUCache[tuple[int, int], int] = LRUCache(_CLOSE_BOUNDS)
        self._totals: LRUCache[tuple[int, int], Total] = LRUCache(
            _TOTAL_CACHE_BYTES,
            lambda entry: sum(2 * case.values.nbytes + _ENTRY_BYTES for case in entry),
        )

    def demands_of(self, members: Iterable[Member]) -> list[Demand]:
        members = list(members)
        if unread := [member for member in members if member.demand is None]:
            self._fetch(unread)
        return [member.demand for member in members if member.demand]

    def sum_of(self, piece: Piece) -> Sum:
        if isinstance(piece, Member):
            if (known := self._sums.get(piece)) is None:
                (demand,) = self.demands_of([piece])
                known = self._sums[piece] = Sum.of(demand.calendar, self.bounds.rows(demand))
            return known
        if piece.sum is None:
            self.demands_of(piece.members)
            piece.sum = sums.add([self.sum_of(part) for part in piece.members or piece.children])
        elif piece.backlog:
            piece.sum, piece.backlog = sums.add([piece.sum, *self._backlog_of(piece)]), {}
        return piece.sum

    def flush(self, node: Node) -> None:
        """Apply every backlog now, since that needs demands which may soon be dropped."""
        if node.backlog:
            self.sum_of(node)
        for child in node.children:
            self.flush(child)

    def terms_of(self, piece: Piece) -> list[Sum]:
        """Return sums that add up to the piece's, leaving a short backlog beside a long sum."""
        if isinstance(piece, Member) or not piece.sum:
            return [self.sum_of(piece)]
        if len(piece.backlog) ** 2 * 16 < len(piece.sum.offsets):
            return [piece.sum, *self._backlog_of(piece)]
        return [self.sum_of(piece)]

    def _backlog_of(self, node: Node) -> list[Sum]:
        changes = ((self.sum_of(member), sign) for member, sign in node.backlog.items())
        return [change if sign > 0 else -change for change, sign in changes]

    def total_of(self, piece: Piece, position: int) -> Total:
        """Return the exact demand of a piece without ties, at a position in its cycle."""
        if isinstance(piece, Member):
            return Total.of(self.demands_of([piece])[0].level_at(position))

        def compute() -> Total:
            terms = [Total.of(d.level_at(position)) for d in self.demands_of(piece.members)]
            terms += (self.total_of(child, position) for child in piece.children)
            return self.add(terms)

        return self.total_with_row(self.sum_of(piece).row_at(position), compute)

    def add(self, terms: Sequence[Total]) -> Total:
        """Add totals, and charge the budget for it."""
        return totals.add(terms, self.scale, self.budget)

    def total_with_row(self, row: Ints, compute: Callable[[], Total]) -> Total:
        """Return the total of the demands whose bounds add up to `row`, cached by fingerprint."""
        if row[FLOOR] == row[PEAK]:
            return Total.of(Distribution.certain(int(row[PEAK])))
        key = int(row[FINGERPRINT]), int(row[PEAK])
        if (known := self._totals.get(key)) is None:
            known = self._totals[key] = compute()
        return known
