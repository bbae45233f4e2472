"""A site in one SQLite file, for the processes of one machine."""

import fcntl
import hashlib
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, event, exc, text

from quartermaster.model.log_events import LogEvent
from quartermaster.store import schema
from quartermaster.store.engines.dialect import POOLING
from quartermaster.store.engines.fence import mark_sqlite
from quartermaster.store.precompiled import Precompiled

log = logging.getLogger(__name__)

_BEGIN = Precompiled(text("BEGIN IMMEDIATE"))


class Sqlite:
    probe_bytes = 64 * 1024

    def __init__(self, url: URL, wait_seconds: float) -> None:
        self._file = Path(url.database or "").resolve()
        self._wait_seconds = wait_seconds
        self._arguments = {"timeout": wait_seconds, "isolation_level": None}
        self.engine = create_engine(
            url, connect_args=self._arguments, pool_timeout=wait_seconds, **POOLING
        )
        if "uri" not in url.query:
            event.listen(self.engine, "do_connect", self._create_private)
        event.listen(self.engine, "connect", self._set_up)
        # SQLite has one writer, and waits for it by polling; threads queue here instead.
        self._write_lock = threading.Lock()

    def close(self) -> None:
        self.engine.dispose()

    def holds_site(self) -> bool:
        if not self._file.is_file():
            return False
        # Not through our engine, which would change the journal of another program's file.
        plain = create_engine(self.engine.url, connect_args=self._arguments, poolclass=NullPool)
        with plain.connect() as connection:
            return schema.exists(connection)

    def reading(self) -> AbstractContextManager[Connection]:
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        if not self._write_lock.acquire(timeout=self._wait_seconds):
            raise exc.TimeoutError("Other threads kept the turn to write.")
        try:
            with self.engine.connect() as connection:
                _BEGIN.run(connection)
                yield connection
        finally:
            self._write_lock.release()

    @contextmanager
    def writing_if_free(self) -> Iterator[Connection | None]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout=0")
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                is_free = True
            except exc.OperationalError as error:
                if _code(error.orig) != sqlite3.SQLITE_BUSY:
                    raise
                is_free = False
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={self._wait_seconds * 1000:.0f}")
            yield connection if is_free else None

    def is_disk_error(self, error: BaseException | None) -> bool:
        return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

    def erase_deleted(self, table: str) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()

    def migrating(self) -> AbstractContextManager[Connection]:
        return self.writing()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            try:
                connection.exec_driver_sql("PRAGMA query_only=ON")
                connection.exec_driver_sql("BEGIN")
                # The view is fixed by the first read.
                connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
                yield connection
                connection.exec_driver_sql("PRAGMA query_only=OFF")
            except BaseException:
                # No writer may be handed a read-only connection, or one with a half-read query.
                connection.invalidate()
                raise

    @contextmanager
    def leading(self, task: str) -> Iterator[Callable[[], bool]]:
        # The file stays: if it were removed, two processes could each lock one of that name.
        path = Path(f"{self._file}-duty-{hashlib.sha256(task.encode()).hexdigest()[:16]}")
        held = False

        def leads() -> bool:
            nonlocal held
            held = held or _lock(path, stack)
            return held

        with ExitStack() as stack:
            yield leads

    def _create_private(self, *_: object) -> None:
        """SQLite would let anyone read the password hashes, where the folder allows it."""
        with suppress(OSError):
            self._file.touch(0o600, exist_ok=False)

    def _set_up(self, connection: sqlite3.Connection, _record: object) -> None:
        deadline = time.monotonic() + self._wait_seconds
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                break
            except sqlite3.OperationalError as error:
                # Of two that switch a new file's journal at once, SQLite lets neither wait.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.02)
        for setting in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=FAST"):
            connection.execute(f"PRAGMA {setting}")
        mark_sqlite(connection)


def _code(error: BaseException | None) -> int:
    """Return SQLite's primary result code, without its extension."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _lock(path: Path, until_closed: ExitStack) -> bool:
    try:
        with ExitStack() as stack:
            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            until_closed.enter_context(stack.pop_all())
    except BlockingIOError:
        return False
    except OSError as error:
        log.error(LogEvent("duty_unavailable", message=error))
        return False
    return True
