"""Keep bookings off the capacity that a cluster's ordinary jobs still hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import JobsInTheWay, Shortfall
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.pools import Vacancy
from quartermaster.model.time.instants import MICROSECOND, Ints, to_instant, to_time
from quartermaster.model.time.occurrences import segments
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.probability.declarations import Declared, declared_by
from quartermaster.planner.probability.distributions import Floats


@dataclass(frozen=True)
class JobGuard:
    """Checks parts against what jobs withhold from one pool: `amounts`, each up to its end."""

    ledger: Ledger
    ends: Ints
    amounts: Floats
    unknown_from: datetime | None
    now: datetime

    def refusal(
        self, parts: Sequence[Part], tenant: str, current: Sequence[Part]
    ) -> JobsInTheWay | None:
        """Refuse parts that do not fit beside the jobs where they ask for more than `current`."""
        start = max(to_instant(self.now), min(to_instant(part.start) for part in parts))
        end = min(int(self.ends[-1]), max(to_instant(part.end) for part in parts))
        if start >= end:
            return None
        with self.ledger.trial():
            for part in parts:
                if not self.ledger.is_tentative(part):
                    self.ledger.add_tentative(part, tenant)
            edges = _edges([*parts, *current], start, end)
            for exact in (False, True):
                starts, short = self._short(start, end, edges, exact=exact)
                after, before = self._declared(parts, starts), self._declared(current, starts)
                grows = (np.subtract(after, before).round(9) > 0).any(axis=0)
                if not len(blocked := np.flatnonzero((short > 0) & grows)):
                    return None
            first = blocked[0]
            asked = after.quantile[first]
            opens = np.flatnonzero(~((short > 0) & grows) & (starts > starts[first]))
            clears = int(starts[opens[0]]) if len(opens) else self._opening(end, asked)
        pool = self.ledger.pool
        is_known = clears < to_instant(self.unknown_from)
        shortfall = Shortfall(
            part=parts[-1].name,
            pool=pool.name,
            units=pool.units,
            start=to_time(starts[first]),
            end=to_time(clears) if is_known else None,
            short_by=round_amount(short[first]),
            largest_fit=max(round_amount(asked - short[first]), 0),
            probability=None,
            assurance=pool.assurance,
        )
        wait = (clears - int(starts[first])) * MICROSECOND
        return JobsInTheWay(shortfall, wait if is_known else None)

    def lowered(self, vacancies: Sequence[Vacancy]) -> list[Vacancy]:
        """Take what the jobs withhold off consecutive vacancies."""
        own = np.array([to_instant(each.start) for each in vacancies])
        starts = self._cut(own, to_instant(vacancies[-1].end))
        free = np.array([each.free for each in vacancies])[own.searchsorted(starts, "right") - 1]
        free = np.maximum(free - self._withheld(starts), 0).round(9)
        differs = np.diff(free, prepend=-1) != 0
        times = [*map(to_time, starts[differs]), vacancies[-1].end]
        return list(map(Vacancy, times, times[1:], free[differs].tolist()))

    def _opening(self, start: int, amount: float) -> int:
        """Return the first instant from `start` at which the jobs leave room for this much more."""
        end = int(self.ends[-1])
        if start >= end:
            return end
        starts, short = self._short(start, end, (), exact=True, more=amount)
        return int(next(iter(starts[short <= 0]), end))

    def _short(
        self, start: int, end: int, edges: Iterable[int], *, exact: bool, more: float = 0
    ) -> tuple[Ints, Floats]:
        """Return stretches, and what the pool lacks in each one in which jobs withhold any."""
        totals = self.ledger.totals(start, end, exact=exact)
        starts = self._cut(np.union1d(totals.starts, [start, *edges]), end)
        needs = totals.needs[totals.starts.searchsorted(starts, "right") - 1]
        withheld = self._withheld(starts)
        short = np.minimum(needs + more + withheld - self.ledger.pool.capacity, withheld)
        return starts, short.round(6)

    def _cut(self, starts: Ints, end: int) -> Ints:
        return np.union1d(starts, self.ends[(starts[0] < self.ends) & (self.ends < end)])

    def _withheld(self, instants: Ints) -> Floats:
        return np.append(self.amounts, 0)[self.ends.searchsorted(instants, "right")]

    def _declared(self, parts: Sequence[Part], instants: Ints) -> Declared:
        each = (np.array(declared_by(part, self.ledger.pool, instants)) for part in parts)
        return Declared(*sum(each, np.zeros((3, len(instants)))))


def _edges(parts: Sequence[Part], start: int, end: int) -> list[int]:
    """Return the instants within a span at which a part may change its level."""
    edges: list[int] = []
    for part in parts:
        for calendar, _ in segments(part):
            edges += [*calendar.steps(start, end)[0].tolist(), calendar.end]
        edges += [to_instant(time) for spike in part.spikes for time in (spike.start, spike.end)]
    return [edge for edge in edges if start < edge < end]
