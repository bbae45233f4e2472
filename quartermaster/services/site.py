"""A site: its database, and a cache of each pool's ledger."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import copy
from datetime import datetime
from typing import Any, Self, TypeVar

from quartermaster.services.delivery.identities import Identities
from quartermaster.services.ledger_cache import CachedLedger
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.database import Database, Repositories

View = TypeVar("View")


class Site:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Who the audit log names for what is done straight on the database.
        self.operator = "local"
        self.identities = Identities()
        self._ledgers: dict[str, CachedLedger] = {}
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
            with self.reading() as records:
                setups = records.settings.get().enforcement
            self.identities.refresh(tenant, setups)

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
            yield UnitOfWork(records, self._ledgers, now, stack, self.identities)
