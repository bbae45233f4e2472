"""A site in PostgreSQL, for any number of servers."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import psycopg
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    TextClause,
    create_engine,
    event,
    exc,
    func,
    select,
    text,
)

from quartermaster.model.log_events import LogEvent
from quartermaster.store import schema
from quartermaster.store.engines.dialect import POOLING
from quartermaster.store.engines.fence import POSTGRES_MARK
from quartermaster.store.engines.postgres_connection import PostgresConnection

log = logging.getLogger(__name__)

# Any number that nothing else locks in this database.
_MIGRATION_LOCK = 0x716D
# These are multiples of the wait for a lock. The database's own refusal comes before we give up.
_REPLY_TIMEOUT = 1.5
# A transaction may idle this long between statements. After that its server counts as frozen.
_IDLE_TIMEOUT = 4
_LONG_WORK_SECONDS = 3600
# Each end gives up on a host that has died after about 25 seconds. A URL can say otherwise.
_CLIENT_SETTINGS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "application_name": "quartermaster",
}
_SERVER_SETTINGS = {
    "synchronous_commit": "on",
    "tcp_keepalives_idle": 10,
    "tcp_keepalives_interval": 5,
    "tcp_keepalives_count": 3,
    POSTGRES_MARK: "on",
}
# One setting in a URL's `options`, where a backslash escapes a space.
_OPTION = re.compile(r"(?<!\S)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)")
_SET_ALL = "SELECT set_config(n, v, false) FROM unnest(%s::text[], %s::text[]) AS given(n, v)"

# Sites in different schemas of one database have tasks of their own.
_KEY = "hashtextextended(concat(current_schema(), '/', CAST(:task AS text)), 0)"
_TRY_LOCK = text(f"SELECT pg_try_advisory_lock({_KEY})")
_UNLOCK = text(f"SELECT pg_advisory_unlock({_KEY})")
_PING = text("SELECT true")
# So that a frozen process loses its locks too. The setting came with PostgreSQL 14.
_SET_IDLE_TIMEOUT = text(
    "SELECT set_config(name, :limit, false) FROM pg_settings WHERE name = 'idle_session_timeout'"
)


class AdvisoryLocks:
    """A process's task leaderships, as advisory locks on one connection. They end when it does."""

    def __init__(self, engine: Engine, wait_seconds: float) -> None:
        self._engine, self._wait_seconds = engine, wait_seconds
        self._mutex = threading.Lock()
        self._connection: Connection | None = None
        # One session gets a lock as often as it asks, so its threads are told apart here.
        self._holders: dict[str, object] = {}

    def close(self) -> None:
        with self._mutex:
            self._disconnect()

    @contextmanager
    def leading(self, task: str) -> Iterator[Callable[[], bool]]:
        def leads() -> bool:
            if not self._mutex.acquire(timeout=self._wait_seconds):
                return False
            try:
                if self._holders.get(task) is leads and self._query(_PING, task):
                    return True
                if task in self._holders or not self._query(_TRY_LOCK, task):
                    return False
                self._holders[task] = leads
                return True
            finally:
                self._mutex.release()

        try:
            yield leads
        finally:
            with self._mutex:
                if self._holders.get(task) is leads:
                    del self._holders[task]
                    self._query(_UNLOCK, task)

    def _query(self, statement: TextClause, task: str) -> bool:
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
                self._connection.execution_options(isolation_level="AUTOCOMMIT")
                # It leaves the pool, and takes no place there from a request.
                self._connection.detach()
                self._connection.execute(_SET_IDLE_TIMEOUT, {"limit": f"{self._wait_seconds}s"})
            return bool(self._connection.scalar(statement, {"task": task}))
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if self._holders:
                log.warning(LogEvent("duties_lost", message=getattr(error, "orig", error)))
            self._disconnect()
            return False

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        self._holders.clear()
        if connection is not None:
            connection.close()


class Postgres:
    probe_bytes = 4096

    def __init__(self, url: URL, wait_seconds: float) -> None:
        self._wait_seconds = wait_seconds
        options = " ".join(url.normalized_query.get("options", ()))
        # Set after connecting, since a pooler refuses or drops settings in the start-up packet.
        self._settings = {
            **_SERVER_SETTINGS,
            "lock_timeout": round(wait_seconds * 1000),
            "idle_in_transaction_session_timeout": round(_IDLE_TIMEOUT * wait_seconds * 1000),
            **{
                name.replace("-", "_"): re.sub(r"\\(.)", r"\1", value)
                for name, value in _OPTION.findall(options)
            },
        }
        arguments = {
            name: value for name, value in _CLIENT_SETTINGS.items() if name not in url.query
        }
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args=arguments | {"options": _OPTION.sub("", options).strip()},
            isolation_level="READ COMMITTED",
            pool_timeout=wait_seconds,
            **POOLING,
        )
        event.listen(self.engine, "do_connect", self._connect)
        event.listen(self.engine, "checkout", _discard_if_lost)
        self._locks = AdvisoryLocks(self.engine, wait_seconds)

    def close(self) -> None:
        self._locks.close()
        self.engine.dispose()

    def holds_site(self) -> bool:
        with self.engine.connect() as connection:
            return schema.exists(connection)

    def reading(self) -> AbstractContextManager[Connection]:
        # BEGIN and ROLLBACK are a round trip each, and psycopg drops its prepared statements then.
        return self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def writing(self) -> AbstractContextManager[Connection]:
        return self.engine.connect()

    def writing_if_free(self) -> AbstractContextManager[Connection | None]:
        return self.writing()

    def is_disk_error(self, error: BaseException | None) -> bool:
        # A limit on a file's size has no code of its own.
        return isinstance(error, psycopg.errors.DiskFull | psycopg.errors.IoError) or (
            isinstance(error, psycopg.Error) and error.diag.source_function == "mdextend"
        )

    def erase_deleted(self, table: str) -> None:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"VACUUM FULL {table}")

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self._long_work() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            if schema.exists(connection):
                # Every write transaction reads this first, so none overlaps the migration.
                connection.exec_driver_sql("LOCK TABLE alembic_version")
            yield connection

    def snapshot(self) -> AbstractContextManager[Connection]:
        return self._long_work(isolation_level="REPEATABLE READ", postgresql_readonly=True)

    def leading(self, task: str) -> AbstractContextManager[Callable[[], bool]]:
        return self._locks.leading(task)

    @contextmanager
    def _long_work(self, **options: Any) -> Iterator[Connection]:
        with self.engine.connect().execution_options(**options) as connection:
            driver: Any = connection.connection.driver_connection
            usual, driver.timeout_seconds = driver.timeout_seconds, _LONG_WORK_SECONDS
            try:
                # As the first query, this also fixes a snapshot's view.
                limit = "idle_in_transaction_session_timeout", f"{_LONG_WORK_SECONDS}s"
                connection.execute(select(func.set_config(*limit, True)))
                yield connection
            finally:
                driver.timeout_seconds = usual

    def _connect(
        self, _dialect: object, _record: object, args: list[Any], keywords: dict[str, Any]
    ) -> PostgresConnection:
        connection = PostgresConnection.connect(*args, **keywords)
        connection.timeout_seconds = _REPLY_TIMEOUT * self._wait_seconds
        values = [str(value) for value in self._settings.values()]
        try:
            connection.execute(_SET_ALL, [list(self._settings), values])
            connection.commit()
        except psycopg.Error as error:
            connection.close()
            raise psycopg.OperationalError(str(error)) from error
        return connection


def _discard_if_lost(connection: PostgresConnection, _record: object, _proxy: object) -> None:
    if not connection.is_alive():
        # The pool then connects anew, and does so for all its older connections.
        raise exc.InvalidatePoolError
