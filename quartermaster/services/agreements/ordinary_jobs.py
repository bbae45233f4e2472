"""Check an offer against the ordinary jobs that run in the locked pools' clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import JobsInTheWay
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.time.instants import to_instant
from quartermaster.planner.occupancy import JobGuard
from quartermaster.services.capacity.free_capacity import FreeCapacity
from quartermaster.services.unit_of_work import UnitOfWork


@dataclass
class OrdinaryJobs:
    work: UnitOfWork
    tenant: str
    _guards: dict[str, JobGuard | None] = field(default_factory=dict)

    def refusal(self, parts: Sequence[Part], current: Mapping[str, Part]) -> JobsInTheWay | None:
        for pool in sorted({part.placed_in for part in parts} & self.work.ledgers.keys()):
            if pool not in self._guards:
                self._guards[pool] = job_guard(self.work, pool)
            if guard := self._guards[pool]:
                here = [part for part in parts if part.pool == pool]
                had = [part for part in current.values() if part.pool == pool]
                if found := guard.refusal(here, self.tenant, had):
                    return found
        return None


def job_guard(work: UnitOfWork, name: str) -> JobGuard | None:
    """Return the pool's guard, by the cluster's last answer. None if jobs withhold nothing."""
    if (occupancy := work.occupancies.of(name)) is None:
        return None
    if not isinstance(work.records.settings.get().enforcement.get(name), SlurmSetup):
        return None
    ledger, now = work.ledgers[name], work.now
    windows = [each for each in work.records.maintenance.current(now) if each.pool == name]
    times = {time for each in windows for time in (each.start, each.end) if time and time > now}
    changes = sorted({now, *times})
    # What maintenance takes is in the ledger already, and is not withheld a second time.
    usable = np.array([FreeCapacity(ledger.pool, windows, time).left[None] for time in changes])
    changed_at = np.array([to_instant(time) for time in changes])
    until = np.array([to_instant(time) for time, _ in occupancy.left_until])
    left = np.array([amount for _, amount in occupancy.left_until])
    ends = np.union1d(until, changed_at[changed_at < until[-1]])
    ends = ends[ends > changed_at[0]]
    amounts = usable[changed_at.searchsorted(ends) - 1] - left[until.searchsorted(ends)]
    if not len(short := np.flatnonzero(amounts > 0)):
        return None
    some = slice(short[-1] + 1)
    return JobGuard(ledger, ends[some], np.maximum(amounts[some], 0), occupancy.unknown_from, now)
