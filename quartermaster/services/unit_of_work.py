"""One transaction or question, with the ledgers of its pools."""

import math
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.amendments import all_within
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Part, constant_part
from quartermaster.model.calibration import Calibration
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger, LedgerTrial
from quartermaster.planner.overload.victim_selection import outside
from quartermaster.planner.step_budget import REQUEST_STEPS, StepBudget
from quartermaster.services.delivery.identities import Identities
from quartermaster.services.delivery.occupancy import Occupancies
from quartermaster.services.ledger_cache import CachedLedger, PoolLedgers, enter
from quartermaster.services.pacing import PacedBudget
from quartermaster.store.capacity.entries import CALIBRATION, Entry, EntryRef
from quartermaster.store.database import Repositories

# A transaction that has to wait longer for its ledger has found it being loaded.
_HANDOVER_SECONDS = 0.02
_may_load = ContextVar("may_load", default=True)


class LedgersBehind(Exception):
    """These pools' ledgers would take long to bring up to date."""

    def __init__(self, pools: Collection[str]) -> None:
        self.pools = pools


@contextmanager
def refusing_to_load() -> Iterator[None]:
    """Have transactions in the block raise LedgersBehind, rather than load under their locks."""
    token = _may_load.set(False)
    try:
        yield
    finally:
        _may_load.reset(token)


@dataclass
class _OpenLedger:
    cached: CachedLedger
    trial: LedgerTrial
    changed: list[int]


class UnitOfWork:
    """Writes to the database and the cached ledgers together. Neither changes unless it commits."""

    _budget_kind = StepBudget

    def __init__(
        self,
        records: Repositories,
        cache: dict[str, PoolLedgers],
        now: datetime,
        stack: ExitStack,
        identities: Identities | None = None,
        occupancies: Occupancies | None = None,
    ) -> None:
        self.records, self.now = records, now
        self.identities = identities or Identities()
        self.occupancies = occupancies or Occupancies()
        self.ledgers: dict[str, Ledger] = {}
        # What the ledgers' searches are charged to. Set it before `lock`.
        self.budget = self._budget_kind(REQUEST_STEPS)
        # The pools whose ledgers are due for a snapshot, once this has committed.
        self.snapshots_due: list[str] = []
        # The locked tenants, whose agreements the site may change unasked.
        self.tenants: set[str] = set()
        # By pool, the share of its need that had room before this work (capacity/overload.py).
        self.shares_before: dict[str, float] = {}
        # The calibrated entries that this work has released.
        self._released: list[Entry] = []
        self._cache, self._stack = cache, stack
        self._open: dict[str, _OpenLedger] = {}

    def lock_tenants(self, names: Iterable[str]) -> None:
        """Lock these tenants. Call it once in a transaction, before locking any pool."""
        self.tenants = set(names)
        for name in sorted(self.tenants):
            self.records.accounts.lock(name)

    def lock(self, pools: Collection[str]) -> None:
        """Lock these pools and load their ledgers. Call it once, so that locks go in name order."""
        for pool, version in self.records.pools.lock(pools):
            cached = self._cache.setdefault(pool.name, PoolLedgers()).for_changes
            if not cached.lock.acquire(timeout=-1 if _may_load.get() else _HANDOVER_SECONDS):
                raise LedgersBehind(pools)
            self._stack.callback(cached.lock.release)
            if not (_may_load.get() or cached.catch_up_if_near(pool, version, self.records)):
                raise LedgersBehind(pools)
            self._open_ledger(cached, pool, version)

    def _open_ledger(self, cached: CachedLedger, pool: Pool, version: int) -> None:
        ledger = self.ledgers[pool.name] = cached.catch_up(pool, version, self.records)
        ledger.limit(self.budget)
        expired = self._expire(pool.name)
        trial = self._stack.enter_context(ledger.trial())
        self._stack.callback(ledger.limit, StepBudget())
        self._open[pool.name] = _OpenLedger(cached, trial, expired)
        for id in expired:
            ledger.remove(id)

    def _expire(self, pool: str) -> list[int]:
        return self.records.entries.expire(pool, self.records.clock.confirmed(self.now))

    def lift_limit(self) -> None:
        """Let searches run as long as they need, for work that is not one tenant's request."""
        self.budget = self._budget_kind(math.inf)
        for ledger in self.ledgers.values():
            ledger.limit(self.budget)

    @property
    def versions(self) -> dict[str, int]:
        """By pool, the version at which its ledger was opened."""
        return {name: opened.cached.version for name, opened in self._open.items()}

    @property
    def pools(self) -> dict[str, Pool]:
        """The locked pools, by name."""
        return {name: ledger.pool for name, ledger in self.ledgers.items()}

    def redefine(self, pool: Pool) -> None:
        """Store a locked pool's new definition, and plan by it from here on."""
        self.records.pools.put(pool)
        before = self.ledgers[pool.name]
        self.plan_by(pool)
        if self.ledgers[pool.name] is not before:
            self._open[pool.name].cached.saved = 0

    def plan_by(self, pool: Pool) -> None:
        """Plan an open pool by another definition, which lasts only if this commits."""
        if self.ledgers[pool.name].redefine(pool):
            return
        old = self._open[pool.name]
        ledger = CachedLedger().catch_up(pool, old.cached.version, self.records)
        for id in old.changed:
            ledger.remove(id)
        self.ledgers[pool.name] = ledger
        self._open[pool.name] = _OpenLedger(old.cached, LedgerTrial(), old.changed)

    def calibrate(
        self, pool: str, calibration: Calibration | None, entries: Collection[int] = ()
    ) -> None:
        """Store a locked pool's calibration of these entries, and plan by it from here on."""
        ledger = self.ledgers[pool]
        before = set(ledger.calibrated)
        ledger.calibrate(calibration.forecast if calibration else None, entries)
        self.records.entries.set_calibrated(ledger.calibrated - before, True)
        self.records.entries.set_calibrated(before - ledger.calibrated, False)
        self.records.calibrations.put(pool, calibration)
        self._open[pool].changed.append(CALIBRATION)

    def book(
        self,
        tenant: str,
        parts_by_owner: Mapping[str, Sequence[Part]],
        until: datetime | None,
        slot: str | None = None,
    ) -> None:
        """Take capacity for parts that are known to fit.

        A part stays calibrated if it is within a calibrated part of the agreement that it changes.
        """
        entries = [
            Entry(secrets.randbits(63), tenant, owner, slot, part)
            for owner, parts in parts_by_owner.items()
            for part in parts
        ]
        if self._released or any(ledger.calibrated for ledger in self.ledgers.values()):
            standing = self._calibrated(self.records.entries.owned_by(slot)) if slot else []
            entries = [self._inheriting(entry, standing) for entry in entries]
        for entry in entries:
            enter(self.ledgers[entry.part.placed_in], entry)
            self._open[entry.part.placed_in].changed.append(entry.id)
        self.records.entries.add(entries, until)

    def _inheriting(self, entry: Entry, standing: Sequence[Entry]) -> Entry:
        # A hold adds nothing only while the agreement's own entry stands.
        is_hold = entry.slot not in (None, entry.owner)
        earlier = standing if is_hold else [e for e in self._released if e.owner == entry.owner]
        return replace(entry, calibrated=self._is_within(earlier, entry.part, entry.tenant))

    def _is_within(self, entries: Sequence[Entry], part: Part, tenant: str) -> bool:
        own = (entry.part for entry in entries if entry.tenant == tenant)
        return all_within(own, [part], self.pools.values())

    def _calibrated(self, places: Iterable[EntryRef]) -> list[Entry]:
        """Read those of the places that are calibrated entries of agreements."""
        locked = (place for place in places if place.pool in self.ledgers and not place.hold)
        ids = [place.id for place in locked if place.id in self.ledgers[place.pool].calibrated]
        return list(self.records.entries.with_ids(ids))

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
        self._released += self._calibrated(by_id.values())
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
        """Plan as if these entries were gone. Their tenant's parts within them stay calibrated."""
        places = list(places)
        calibrated = self._calibrated(places)
        with ExitStack() as stack:
            for ledger in self.ledgers.values():
                stack.enter_context(ledger.trial())
                if calibrated:
                    stack.enter_context(ledger.standing_in(partial(self._is_within, calibrated)))
            for place in places:
                self.ledgers[place.pool].remove(place.id)
            yield

    def audit(
        self, actor: Account | str, action: str, subject: str, detail: str | None = None
    ) -> None:
        self.records.audit.add(actor, action, subject, detail or "", self.now)

    def commit(self) -> None:
        versions = {
            name: self.records.entries.log(name, opened.cached.version, opened.changed)
            for name, opened in self._open.items()
            if opened.changed
        }
        self.records.commit()
        for name, ledger in self.ledgers.items():
            opened = self._open[name]
            opened.trial.kept = name in versions
            opened.cached.committed(ledger, versions.get(name, opened.cached.version))
            if opened.cached.is_snapshot_due():
                self.snapshots_due.append(name)


class Question(UnitOfWork):
    """Reads one version of the site, and locks nothing. What it does to a ledger is undone."""

    _budget_kind = PacedBudget

    def lock_tenants(self, names: Iterable[str]) -> None:
        self.tenants = set(names)

    def lock(self, pools: Collection[str]) -> None:
        """Borrow these pools' ledgers, for code that runs in a transaction too."""
        self.read(pools)

    def read(self, pools: Collection[str]) -> None:
        """Borrow these pools' ledgers. Call it once, so that they are taken in name order."""
        stored = {pool.name: pool for pool in self.records.pools.all()}
        for name in sorted(stored.keys() & set(pools)):
            pool, version = stored[name], self.records.pools.version(name)
            spare = self._cache.setdefault(pool.name, PoolLedgers()).spare()
            self._open_ledger(self._stack.enter_context(spare), pool, version)

    def _expire(self, pool: str) -> list[int]:
        return self.records.entries.expired(pool, self.records.clock.confirmed(self.now))

    def commit(self) -> None:
        raise TypeError("A question changes nothing.")
