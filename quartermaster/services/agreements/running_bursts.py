"""Check an offer against the bursts that run in the locked pools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import BurstsInTheWay
from quartermaster.model.delivery.bursts import PoolBursts
from quartermaster.model.time.instants import to_instant
from quartermaster.planner.bursts.protection import BurstGuard, sum_bursts
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.delivery.bursts import STATE


@dataclass
class RunningBursts:
    """What is in `slot` is being replaced."""

    work: UnitOfWork
    tenant: str
    slot: str | None
    _guards: dict[str, BurstGuard] = field(default_factory=dict)
    _recounted: set[str] = field(default_factory=set)

    def refusal(self, parts: Sequence[Part], current: Mapping[str, Part]) -> BurstsInTheWay | None:
        for pool in sorted({part.placed_in for part in parts} & self.work.ledgers.keys()):
            if pool not in self._guards:
                self._guards[pool] = self._guard(pool, current)
            here = [part for part in parts if part.pool == pool]
            found = self._guards[pool].refusal(here)
            if found and pool not in self._recounted:
                # The sums are those of the last step, and an agreement may have ended since.
                self._recounted.add(pool)
                self._guards[pool] = replace(self._guards[pool], bursts=self._recount(pool))
                found = self._guards[pool].refusal(here)
            if found:
                return found
        return None

    def _guard(self, pool: str, current: Mapping[str, Part]) -> BurstGuard:
        work, records = self.work, self.work.records
        _, bursts = records.bursts.of_pool(pool)
        states = records.bursts.of_agreement(self.slot) if self.slot and current else {}
        own = sum_bursts([state for (_, name), state in states.items() if name == pool])
        holds: dict[str, dict[str, list[Part]]] = {}
        for entry in records.entries.in_held_slots(pool) if bursts.protected else ():
            if entry.slot and entry.slot != self.slot:
                holds.setdefault(entry.slot, {}).setdefault(entry.owner, []).append(entry.part)
        return BurstGuard(work.ledgers[pool], bursts, own, self.tenant, work.now, current, holds)

    def _recount(self, pool: str) -> PoolBursts:
        records, now = self.work.records, self.work.now
        begun = records.allotments.watches.begun(pool, now)
        documents = records.bursts.documents(pool).items()
        states = [STATE.read(text) for key, text in documents if key.agreement in begun]
        return sum_bursts([state for state in states if state.period_end > to_instant(now)])
