"""The interface that the SQLite and PostgreSQL engines implement."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, Engine

# Last in, first out: SQLite drops a connection's page cache whenever another has written.
POOLING = {"pool_size": 16, "pool_use_lifo": True}


class Dialect(Protocol):
    engine: Engine
    # How much a write probe stores, to run out of room about when a booking does.
    probe_bytes: int

    def holds_site(self) -> bool: ...

    def reading(self) -> AbstractContextManager[Connection]:
        """Open a connection without a transaction."""

    def writing(self) -> AbstractContextManager[Connection]: ...

    def writing_if_free(self) -> AbstractContextManager[Connection | None]:
        """Open a write transaction, or yield None if that means waiting for another writer."""

    def is_disk_error(self, error: BaseException | None) -> bool:
        """Return whether the driver's error comes from a full or failing disk."""

    def erase_deleted(self, table: str) -> None:
        """Rewrite the database's files, so that nothing deleted from the table stays in them."""

    def migrating(self) -> AbstractContextManager[Connection]:
        """Open a transaction that may take long, for one process at a time."""

    def snapshot(self) -> AbstractContextManager[Connection]:
        """Open a read-only transaction that may take long, and sees no later commit."""

    def leading(self, task: str) -> AbstractContextManager[Callable[[], bool]]: ...

    def close(self) -> None: ...
