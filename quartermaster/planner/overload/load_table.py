"""A table of the stretches in which a pool may be overloaded, with the sum of their bounds.

Where all entries together fit, any of them do. So choosing who gives way needs no search through
time: a part is tested, taken out or put back by adding its rows to this table's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.agreements.parts import Part
from quartermaster.model.time.instants import DAY, NEVER, Ints, Span, joined, to_time
from quartermaster.planner.ledger import Ledger, Members
from quartermaster.planner.probability.bounds import CANDIDATE, peaks_of
from quartermaster.planner.timeline.demands import Demand
from quartermaster.planner.timeline.registers import Register

# The most stretches to look at, at 170 bytes each.
_STRETCHES = 100_000
# A span this short is read whole, which is quicker than finding where it surely fits.
_SHORT = 32 * DAY
# The most stretches of one demand whose bounds are refined here.
_REFINED = 200
# A part that close bounds find short by less than this share of the pool may still fit.
_NARROW = 0.001
# A demand's last level, whose row is all zeros.
_IDLE = -1


@dataclass(frozen=True)
class Lack:
    """Where a part may not fit."""

    spans: list[Span]
    # Otherwise these come from bounds that may overstate, and only the ledger can tell.
    settled: bool
    # The largest level that fits where it lacks most.
    room: float


class LoadTable:
    """The overloaded stretches of each dimension. Tell it of each change through `update`."""

    def __init__(self, ledger: Ledger, tables: dict[Register, "_Stretches"]) -> None:
        self._ledger, self._tables = ledger, tables

    @classmethod
    def of(cls, ledger: Ledger, spans: Sequence[Span]) -> "LoadTable | None":
        """Tabulate the spans, outside which everything fits. None if they are too long for it."""
        if spans[-1][1] == NEVER and ledger.has_endless_series:
            return None
        tables = {}
        for register in ledger.registers:
            if (table := _tabulate(register, spans)) is None:
                return None
            tables[register] = table
        return cls(ledger, tables)

    def update(self, gone: Members, added: Members) -> None:
        for members, sign in ((gone, -1), (added, 1)):
            for register, member in members:
                table = self._tables[register]
                if table.overlaps(member.start, member.end):
                    for demand in register.cache.demands_of([member]):
                        table.add(demand, sign)

    @property
    def is_overloaded(self) -> bool:
        return any(table.is_over.any() for table in self._tables.values())

    def is_in_the_way(self, id: int) -> bool:
        """Whether an entry has demand in a stretch that is still overloaded."""
        for register, member in self._ledger.members_of(id):
            table = self._tables[register]
            if table.overlaps(member.start, member.end):
                rows = table.rows_of(*register.cache.demands_of([member]))
                if (table.is_over & (peaks_of(rows) > 0)).any():
                    return True
        return False

    def lack(self, part: Part, tenant: str, since: int) -> Lack | None:
        """Return where the part may lack room from `since` on, or None if it surely fits."""
        found = [
            lack
            for register, demands in self._ledger.demands_to_test(part, tenant).items()
            for lack in self._tables[register].lacks(demands, since)
        ]
        if not found:
            return None
        spans = joined(span for lack in found for span in lack.spans)
        return Lack(spans, all(lack.settled for lack in found), min(lack.room for lack in found))


class _Stretches:
    """One dimension's stretches, in order of time and with gaps."""

    def __init__(self, register: Register, starts: Ints, ends: Ints, rows: Ints) -> None:
        self._register, self._bounds, self._scale = register, register.cache.bounds, register.scale
        self._starts, self._ends, self._rows = starts, ends, rows

    @property
    def is_over(self) -> NDArray[np.bool_]:
        return self._bounds.enough(self._rows) > self._scale.capacity

    def overlaps(self, start: int, end: int) -> bool:
        return bool(self._ends.searchsorted(start, "right") < self._starts.searchsorted(end))

    def add(self, demand: Demand, sign: int) -> None:
        rows = self.rows_of(demand)
        self._rows += sign * rows

    def rows_of(self, demand: Demand) -> Ints:
        rows: Ints = self._bounds.rows(demand)[self._levels(demand)]
        return rows

    def lacks(self, demands: Sequence[Demand], since: int) -> Iterable[Lack]:
        here = [d for d in demands if self.overlaps(max(d.calendar.start, since), d.calendar.end)]
        bounds, capacity = self._bounds, self._scale.capacity
        self._split(np.array([since]))
        if len(here) > 1:
            self._split(np.concatenate([self._steps(demand)[0] for demand in here]))
        spikes: Ints | int = 0
        for demand in here:
            levels = self._levels(demand)
            own, others = bounds.rows(demand)[levels], self._rows + spikes
            is_judged = (peaks_of(own) > 0) & (self._ends > since)
            short = np.flatnonzero((bounds.enough(others + own) > capacity) & is_judged)
            rows = others[short] + own[short]
            rows[:, CANDIDATE] = levels[short] % (len(demand.cuts) - 1) + 1
            # Refining reads the ledger, which lacks the spikes that lie under this demand.
            may_refine = isinstance(spikes, int) and len(short) <= _REFINED
            if len(short) and (lack := self._lack(demand, short, rows, others, may_refine)):
                yield lack
            # Spikes come first, and lie on top of each other and of the rest.
            if demand.is_spike:
                spikes = spikes + own

    def _lack(
        self, demand: Demand, short: Ints, rows: Ints, others: Ints, may_refine: bool
    ) -> Lack | None:
        """Judge the stretches whose `rows`, with the demand, have a bound above the capacity."""
        capacity = self._scale.capacity
        needs, exact = self._needs(demand, short, rows, may_refine)
        if not (over := needs > capacity).any():
            return None
        worst = short[[needs.argmax()]]
        taken, is_sure = self._needs(None, worst, others[worst], may_refine)
        # Close bounds will do, unless the part may yet fit everywhere.
        settled = (exact and is_sure) or (may_refine and needs.max() > (1 + _NARROW) * capacity)
        spans = zip(
            self._starts[short[over]].tolist(), self._ends[short[over]].tolist(), strict=True
        )
        room = self._scale.to_units(max(capacity - int(taken[0]), 0))
        return Lack(list(spans), bool(settled), room / demand.factor)

    def _needs(
        self, demand: Demand | None, places: Ints, rows: Ints, may_refine: bool
    ) -> tuple[Ints, bool]:
        """Return the needs of some stretches' rows, and whether all are exact."""
        needs, loose = self._bounds.enough(rows), ~self._bounds.is_tight(rows)
        if not (may_refine and loose.any()):
            return needs, not loose.any()
        scan = self._register.scan(demand or self._register.zero_demand(to_time(0)))
        refined, exact = scan.refined(self._starts[places[loose]], rows[loose])
        needs[loose] = np.minimum(needs[loose], refined)
        return needs, exact

    def _levels(self, demand: Demand) -> Ints:
        """Return the demand's level in each stretch, after splitting those in which it changes."""
        self._register.cache.budget.spend(0.5)
        instants, levels = self._steps(demand)
        self._split(instants)
        found: Ints = np.append(_IDLE, levels)[instants.searchsorted(self._starts, "right")]
        return found

    def _steps(self, demand: Demand) -> tuple[Ints, Ints]:
        """Return when the demand's level changes, and to which. It is idle at the end."""
        end = min(demand.calendar.end, int(self._ends[-1]))
        instants, levels = demand.calendar.steps(int(self._starts[0]), end)
        return np.append(instants, end), np.append(levels, _IDLE)

    def _split(self, instants: Ints) -> None:
        if not len(self._starts):
            return
        at = self._starts.searchsorted(instants) - 1
        if len(inside := instants[(at >= 0) & (instants < self._ends[at])]):
            starts = np.union1d(self._starts, inside)
            self._rows = self._rows[self._starts.searchsorted(starts, "right") - 1]
            self._starts, self._ends = starts, np.union1d(self._ends, inside)


def _tabulate(register: Register, spans: Sequence[Span]) -> _Stretches | None:
    """Return the stretches of the spans whose bound is above the capacity."""
    scan, kept, count = register.scan(register.zero_demand(to_time(spans[0][0]))), [], 0
    for start, end in spans:
        for batch, _ in scan.batches(start, end, in_full=end - start <= _SHORT):
            if (count := count + len(batch.starts)) > _STRETCHES:
                return None
            over = register.cache.bounds.enough(batch.rows) > register.scale.capacity
            kept.append((batch.starts[over], batch.ends[over], batch.rows[over]))
    return _Stretches(register, *map(np.concatenate, zip(*kept, strict=True)))
