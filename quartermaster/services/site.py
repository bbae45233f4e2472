"""A site: its database, and a cache of each pool's ledger."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from copy import copy
from datetime import datetime
from typing import Any, Self, TypeVar

from quartermaster.model.agreements.parts import constant_part
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import LimitReached, Unavailable
from quartermaster.model.settings import Settings
from quartermaster.planner.step_budget import REQUEST_STEPS
from quartermaster.services.delivery.identities import Identities
from quartermaster.services.delivery.occupancy import Occupancies
from quartermaster.services.ledger_cache import (
    CachedLedger,
    PoolLedgers,
    is_snapshot_due,
    stored_pool,
)
from quartermaster.services.pacing import PacedBudget
from quartermaster.services.request_settings import noted_settings
from quartermaster.services.unit_of_work import Question, UnitOfWork
from quartermaster.services.worker_slots import yield_worker_slot
from quartermaster.store.database import Database, Repositories

View = TypeVar("View")

# Each question holds a database connection, and most of those must be left to changes.
_QUESTIONS_AT_ONCE, _QUESTION_WAIT_SECONDS = 8, 30


class Site:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Who the audit log names for what is done straight on the database.
        self.operator = "local"
        self.identities = Identities()
        self.occupancies = Occupancies()
        # Whether `save_snapshots` runs periodically. If not, a change saves after its commit.
        self.has_snapshot_task = False
        self._ledgers: dict[str, PoolLedgers] = {}
        self._questions = threading.Semaphore(_QUESTIONS_AT_ONCE)
        self._views: dict[tuple[str, type], Any] = {}

    @classmethod
    def open(cls, database_url: str) -> Self:
        return cls(Database(database_url))

    def acting_as(self, operator: str) -> Self:
        """Return the same site, with this operator as the actor in the audit log."""
        view = copy(self)
        view.operator = operator
        return view

    def view_of(self, pool: str, kind: type[View]) -> View:
        """Return this process's one cache of that kind for a pool."""
        view: View = self._views.get((pool, kind)) or self._views.setdefault((pool, kind), kind())
        return view

    def check_identities(self, tenant: str) -> None:
        """Ask the back ends whether they know the tenant. Call it before a transaction admits."""
        if self.identities.knows:
            setups, people = self._settings().enforcement, None
            if any(setup.kind == "slurm" for setup in setups.values()):
                with self.reading() as records:
                    people = records.allotments.members.working(tenant).get(tenant)
            self.identities.refresh(tenant, setups, people)

    def check_occupancy(self, pools: Collection[str] | None = None) -> None:
        """Ask Slurm what ordinary jobs hold in these pools, or in all. Call it outside a lock."""
        setups = self._settings().enforcement if self.occupancies.read else {}
        names = {name for name, setup in setups.items() if isinstance(setup, SlurmSetup)}
        if names := names if pools is None else names.intersection(pools):
            with self.reading() as records:
                found = [pool for pool in records.pools.all() if pool.name in names]
            self.occupancies.refresh((pool, setups[pool.name]) for pool in found)

    def _settings(self) -> Settings:
        if (settings := noted_settings()) is not None:
            return settings
        with self.reading() as records:
            return records.settings.get()

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def check(self) -> None:
        """Raise Unavailable unless the database answers and still has this release's schema."""
        self._database.check()

    def reading(self) -> AbstractContextManager[Repositories]:
        return self._database.reading()

    def writing(self) -> AbstractContextManager[Repositories]:
        """Open a write transaction that touches no ledger."""
        return self._database.writing()

    def snapshot(self) -> AbstractContextManager[Repositories]:
        """Open one consistent, read-only view, for reads that may take long."""
        return self._database.snapshot()

    def leading(self, task: str) -> AbstractContextManager[Callable[[], bool]]:
        return self._database.leading(task)

    @contextmanager
    def transaction(self, now: datetime, tenant: str | None = None) -> Iterator[UnitOfWork]:
        """Open a unit of work. Naming a tenant locks its agreements and negotiations.

        The tenant is locked before any pool, so what it has can decide which pools to lock.
        """
        with self._database.writing() as records, ExitStack() as stack:
            if tenant is not None:
                records.accounts.lock(tenant)
            work = UnitOfWork(records, self._ledgers, now, stack, self.identities, self.occupancies)
            yield work
        for pool in () if self.has_snapshot_task else work.snapshots_due:
            # The change is made, and a snapshot is only a cache.
            with suppress(Unavailable):
                self._save_snapshot(pool, self._ledgers[pool].for_changes)

    @contextmanager
    def question(self, now: datetime) -> Iterator[Question]:
        """Open a read-only unit of work, which delays no change however long it takes."""
        if not self._questions.acquire(blocking=False):
            yield_worker_slot()
            if not self._questions.acquire(timeout=_QUESTION_WAIT_SECONDS):
                raise Unavailable("The site is busy with other searches. Try again shortly.")
        try:
            with self._database.snapshot() as records, ExitStack() as stack:
                yield Question(
                    records, self._ledgers, now, stack, self.identities, self.occupancies
                )
        finally:
            self._questions.release()

    def load_ledgers(self, pools: Collection[str]) -> None:
        """Bring the ledgers that changes use up to date, so that no lock is held meanwhile."""
        for name in pools:
            cached = self._ledgers.setdefault(name, PoolLedgers()).for_changes
            with self._database.snapshot() as records, cached.lock:
                # Another thread may have taken it past what this view sees.
                if (found := stored_pool(records, name)) and found[1] >= cached.version:
                    cached.catch_up(*found, records)

    def reload_redefined(self, now: datetime) -> None:
        """Reload the ledgers that a pool's new definition has outdated, ahead of any booking."""
        with self.reading() as records:
            pools = records.pools.all()
        for pool in pools:
            cached = self._ledgers.setdefault(pool.name, PoolLedgers()).for_changes
            if not cached.is_outdated_by(pool):
                continue
            with self._database.snapshot() as records, cached.lock, suppress(LimitReached):
                if (found := stored_pool(records, pool.name)) and found[1] >= cached.version:
                    ledger = cached.catch_up(*found, records)
                    ledger.limit(PacedBudget(REQUEST_STEPS))
                    # Testing a sliver from now on builds the sums that a booking reads.
                    ledger.shortfall(constant_part(pool.name, pool.capacity / 1e6, now, None), "")

    def save_snapshots(self) -> None:
        """Store a snapshot of each ledger that has changed much since its last one."""
        with self.reading() as records:
            versions = {pool.name: records.pools.version(pool.name) for pool in records.pools.all()}
        for name, version in versions.items():
            ledgers = self._ledgers.setdefault(name, PoolLedgers())
            # A restore may have set the version back.
            if is_snapshot_due(abs(version - ledgers.saved)):
                with self.reading() as records:
                    ledgers.saved, _ = records.entries.snapshot(name) or (0, b"")
            if is_snapshot_due(version - ledgers.saved):
                with ledgers.spare() as cached:
                    self._save_snapshot(name, cached)

    def _save_snapshot(self, name: str, cached: CachedLedger) -> None:
        with self._database.snapshot() as records, cached.lock:
            if (found := stored_pool(records, name)) is None or found[1] < cached.version:
                return
            pool, version = found
            ledger = cached.catch_up(pool, version, records)
            if not cached.is_snapshot_due():
                return
            data = ledger.snapshot()
        with self.writing() as records:
            if [locked for locked, _ in records.pools.lock([name])] == [pool]:
                records.entries.put_snapshot(name, version, data)
                records.commit()
                cached.saved = version
