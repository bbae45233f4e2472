"""Track a simulated site's free CPUs, by counting or by the planner, and its booked CPUs."""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from datetime import timedelta
from heapq import heappop, heappush
from itertools import count
from typing import Protocol

from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import MICROSECOND, to_instant, to_time
from quartermaster.planner.ledger import Ledger
from quartermaster.simulation.grid.workloads import GridJob


class Capacity(Protocol):
    """Finds starts for jobs that are no wider than the site."""

    def opening(self, job: GridJob, earliest: int) -> int:
        """Return the first start, from `earliest` on, with room for the job."""

    def book(self, job: GridJob, start: int, now: int) -> None: ...


class CountedCapacity:
    """Counts free CPUs. Starts must ascend, so it takes no advance reservations."""

    def __init__(self, cpus: int) -> None:
        # Both as of the last start: the free CPUs, and when how many more come free.
        self._free = cpus
        self._ends: deque[tuple[int, int]] = deque()

    def opening(self, job: GridJob, earliest: int) -> int:
        if (free := self._free) < job.cpus:
            for end, cpus in self._ends:
                if (free := free + cpus) >= job.cpus:
                    return end if end > earliest else earliest
        return earliest

    def book(self, job: GridJob, start: int, now: int) -> None:
        while self._ends and self._ends[0][0] <= start:
            self._free += self._ends.popleft()[1]
        self._free -= job.cpus
        insort(self._ends, (start + job.length, job.cpus))


class LedgerCapacity:
    """Asks the planner's ledger, as a real site does."""

    def __init__(self, cpus: int) -> None:
        self._ledger = Ledger(Pool("site", cpus, "cpus"), salt=0)
        self._ids = count()
        # A heap of each entry's end and id.
        self._ends: list[tuple[int, int]] = []
        self._idle_from = 0

    def opening(self, job: GridJob, earliest: int) -> int:
        if not self._ledger.shortfall(_part(job, earliest, earliest + job.length), job.consumer):
            return earliest
        found = self._ledger.first_opening(
            [_part(job, earliest, None)],
            job.consumer,
            job.length * MICROSECOND,
            to_time(self._idle_from),
        )
        return self._idle_from if found is None else to_instant(found)

    def book(self, job: GridJob, start: int, now: int) -> None:
        while self._ends and self._ends[0][0] <= now:
            self._ledger.remove(heappop(self._ends)[1])
        id, end = next(self._ids), start + job.length
        self._ledger.add(id, _part(job, start, end), job.consumer)
        heappush(self._ends, (end, id))
        self._idle_from = max(self._idle_from, end)


def _part(job: GridJob, start: int, end: int | None) -> Part:
    return Part(
        start=to_time(start),
        end=None if end is None else to_time(end),
        intervals=(Interval(timedelta(0), Constant(job.cpus)),),
    )


class BookedCpus:
    """The CPUs that one consumer has booked at one site, as a step function of time."""

    def __init__(self) -> None:
        # Each level holds from its time to the next.
        self._times, self._levels = [0], [0]
        # The CPU time before each of the first times. A booking drops those that it changes.
        self._totals = [0]

    def add(self, start: int, end: int, cpus: int) -> None:
        first, last = self._step_at(start), self._step_at(end)
        self._levels[first:last] = [level + cpus for level in self._levels[first:last]]

    def peak(self, start: int, end: int) -> int:
        first = bisect_right(self._times, start) - 1
        return max(self._levels[first : bisect_left(self._times, end)])

    def mean(self, interval: int, until: int) -> float:
        return (self._total(until) - self._total(max(until - interval, 0))) / interval

    def _step_at(self, time: int) -> int:
        nth = bisect_left(self._times, time)
        if nth == len(self._times) or self._times[nth] != time:
            self._times.insert(nth, time)
            self._levels.insert(nth, self._levels[nth - 1])
        del self._totals[max(nth, 1) :]
        return nth

    def _total(self, until: int) -> int:
        times, levels, totals = self._times, self._levels, self._totals
        last = bisect_right(times, until) - 1
        for nth in range(len(totals) - 1, last):
            totals.append(totals[nth] + levels[nth] * (times[nth + 1] - times[nth]))
        return totals[last] + levels[last] * (until - times[last])
