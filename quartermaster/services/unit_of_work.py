"""One transaction, with the ledgers of the pools that it has locked."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Part, constant_part
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger, LedgerTrial
from quartermaster.planner.overload.victim_selection import outside
from quartermaster.planner.step_budget import REQUEST_STEPS, StepBudget
from quartermaster.services.delivery.identities import Identities
from quartermaster.services.ledger_cache import CachedLedger, enter
from quartermaster.store.capacity.entries import Entry, EntryRef
from quartermaster.store.database import Repositories


@dataclass
class _OpenLedger:
    cached: CachedLedger
    trial: LedgerTrial
    changed: list[int]


class UnitOfWork:
    """Writes to the database and the cached ledgers together. Neither changes unless it commits."""

    def __init__(
        self,
        records: Repositories,
        cache: dict[str, CachedLedger],
        now: datetime,
        stack: ExitStack,
        identities: Identities | None = None,
    ) -> None:
        self.records, self.now = records, now
        self.identities = identities or Identities()
        self.ledgers: dict[str, Ledger] = {}
        # The locked tenants, whose agreements the site may change unasked.
        self.tenants: set[str] = set()
        self._cache, self._stack = cache, stack
        self._open: dict[str, _OpenLedger] = {}

    def lock_tenants(self, names: Iterable[str]) -> None:
        """Lock these tenants. Call it once in a transaction, before locking any pool."""
        self.tenants = set(names)
        for name in sorted(self.tenants):
            self.records.accounts.lock(name)

    def lock(self, pools: Collection[str]) -> None:
        """Lock these pools and load their ledgers. Call it once, so that locks go in name order."""
        effort = StepBudget(REQUEST_STEPS)
        for pool, version in self.records.pools.lock(pools):
            cached = self._cache.setdefault(pool.name, CachedLedger())
            self._stack.enter_context(cached.lock)
            ledger = self.ledgers[pool.name] = cached.catch_up(pool, version, self.records)
            ledger.limit(effort)
            expired = self.records.entries.expire(pool.name, self.records.clock.confirmed(self.now))
            trial = self._stack.enter_context(ledger.trial())
            self._open[pool.name] = _OpenLedger(cached, trial, expired)
            for id in expired:
                ledger.remove(id)

    @property
    def pools(self) -> dict[str, Pool]:
        """The locked pools, by name."""
        return {name: ledger.pool for name, ledger in self.ledgers.items()}

    def redefine(self, pool: Pool) -> None:
        """Store a locked pool's new definition, and plan by it from here on."""
        self.records.pools.put(pool)
        old, cached = self._open[pool.name], CachedLedger()
        # A cache of its own, which the process forgets whether or not this commits.
        ledger = self.ledgers[pool.name] = cached.catch_up(pool, old.cached.version, self.records)
        for id in old.changed:
            ledger.remove(id)
        self._open[pool.name] = _OpenLedger(cached, LedgerTrial(), old.changed)

    def book(
        self,
        tenant: str,
        parts_by_owner: Mapping[str, Sequence[Part]],
        until: datetime | None,
        slot: str | None = None,
    ) -> None:
        """Take capacity for parts that are known to fit."""
        entries = [
            Entry(secrets.randbits(63), tenant, owner, slot, part)
            for owner, parts in parts_by_owner.items()
            for part in parts
        ]
        for entry in entries:
            enter(self.ledgers[entry.part.placed_in], entry)
            self._open[entry.part.placed_in].changed.append(entry.id)
        self.records.entries.add(entries, until)

    def book_agreement(
        self, agreement: Agreement, parts: Sequence[Part], slot: str | None = None
    ) -> None:
        """Take capacity for an agreement's parts up to its expiration, where its price ends too."""
        if expiration := agreement.expiration_time:
            parts = [
                outside(part, [Cut(expiration, None, 0)])
                or replace(constant_part(part.placed_in, 0, part.start, part.end), name=part.name)
                for part in parts
            ]
        self.book(agreement.tenant, {agreement.key: parts}, agreement.termination_time, slot)

    def release(self, places: Iterable[EntryRef]) -> None:
        by_id = {place.id: place for place in places}
        for id, place in by_id.items():
            self.ledgers[place.pool].remove(id)
            self._open[place.pool].changed.append(id)
        if by_id:
            self.records.entries.delete(list(by_id))

    def touch(self, place: EntryRef) -> None:
        """Log an entry as changed, so that readers of the pool's change list look at it again."""
        self._open[place.pool].changed.append(place.id)

    @contextmanager
    def setting_aside(self, places: Iterable[EntryRef]) -> Iterator[None]:
        """Plan as if these entries were gone."""
        with ExitStack() as stack:
            for ledger in self.ledgers.values():
                stack.enter_context(ledger.trial())
            for place in places:
                self.ledgers[place.pool].remove(place.id)
            yield

    def audit(self, actor: str, action: str, subject: str, detail: str | None = None) -> None:
        self.records.audit.add(actor, action, subject, detail or "", self.now)

    def commit(self) -> None:
        versions = {
            name: self.records.entries.log(name, opened.cached.version, opened.changed)
            for name, opened in self._open.items()
            if opened.changed
        }
        for name, version in versions.items():
            self._open[name].cached.save_if_due(version, self.records)
        self.records.commit()
        for name, version in versions.items():
            self._open[name].cached.version, self._open[name].trial.kept = version, True
