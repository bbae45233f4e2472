"""A psycopg connection that times out, and that saves round trips."""

import math
import select
import time
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

Result = TypeVar("Result")
# A database that has answered this recently is not pinged.
_TRUSTED_SECONDS = 1


class PostgresConnection(psycopg.Connection[Any]):
    # Keepalives miss a frozen database, whose host still answers.
    timeout_seconds: float | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._deferred: list[tuple[str, Any]] = []
        self._used_at = -math.inf

    def wait(
        self, gen: PQGen[Result], interval: float = 0.1, timeout: float | None = None
    ) -> Result:
        try:
            result = super().wait(gen, interval, timeout or self.timeout_seconds)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.pgconn.finish()
            raise
        self._used_at = time.monotonic()
        return result

    def is_alive(self) -> bool:
        """Return whether an idle connection still works."""
        if self.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            return False
        # A database that ends a session says so, or closes the socket.
        incoming = select.poll()
        incoming.register(self.fileno(), select.POLLIN)
        if time.monotonic() - self._used_at < _TRUSTED_SECONDS and not incoming.poll(0):
            return True
        try:
            usual, self.autocommit = self.autocommit, True
            self.execute("", prepare=False)
            self.autocommit = usual
        except psycopg.Error:
            return False
        return True

    def defer(self, statement: str, parameters: Any) -> None:
        """Keep a write back, to send it in one round trip with whatever comes next."""
        self._deferred.append((statement, parameters))

    def execute(self, query: Any, params: Any = None, **options: Any) -> psycopg.Cursor[Any]:
        if not self._deferred:
            return super().execute(query, params, **options)
        with self.pipeline():
            self._send_deferred()
            return super().execute(query, params, **options)

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        if self._deferred:
            with self.pipeline():
                self._send_deferred()
        if (arguments or "name" in options) and self.autocommit:
            # A named cursor, which streams its rows, lives only in a transaction.
            self.autocommit = False
        return super().cursor(*arguments, **options)

    def commit(self) -> None:
        if self._deferred:
            try:
                self.execute("COMMIT", prepare=False)
            except psycopg.Error:
                # PostgreSQL skips a COMMIT that follows an error, and SQLAlchemy takes it as run.
                with suppress(psycopg.Error):
                    self.rollback()
                raise
        super().commit()

    def rollback(self) -> None:
        self._deferred.clear()
        super().rollback()

    def _send_deferred(self) -> None:
        writes, self._deferred = self._deferred, []
        for statement, parameters in writes:
            super().execute(statement, parameters)
