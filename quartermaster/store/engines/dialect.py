"""The interface that the SQLite and PostgreSQL engines implement."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, Engine

# Last in, first out: SQLite drops a connection's page cache whenever another has written.
POOLING = {"pool_size": 16, "pool_use_lifo": True}


class Dialect(Protocol):
    engine: Engine

    def holds_site(self) -> bool: ...

    def writing(self) -> AbstractContextManager[Connection]: ...

    def migrating(self) -> AbstractContextManager[Connection]:
        """Open a transaction that may take long, for one process at a time."""

    def snapshot(self) -> AbstractContextManager[Connection]:
        """Open a read-only transaction that may take long, and sees no later commit."""

    def leading(self, task: str) -> AbstractContextManager[Callable[[], bool]]: ...

    def close(self) -> None: ...
