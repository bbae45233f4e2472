"""Find out whether the database can be written, for the readiness check."""

import logging
import math
import secrets
import time

from sqlalchemy import exc

from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.store import schema
from quartermaster.store.admin.settings import settings
from quartermaster.store.engines.dialect import Dialect

log = logging.getLogger(__name__)

# Anyone may ask for readiness, so how often we write must not be up to them.
_PAUSE_SECONDS = 1
# On a full disk, a probe may still find room in its table where a booking has found none.
_FULL_SECONDS = 10


class WriteProbe:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._is_writable = True
        self._next_at = -math.inf

    def note_failure(self, error: exc.DBAPIError) -> None:
        """Learn from a real write that failed."""
        if self._dialect.is_disk_error(error.orig):
            self._is_writable, self._next_at = False, time.monotonic() + _FULL_SECONDS

    def check(self) -> None:
        if (now := time.monotonic()) >= self._next_at:
            self._next_at = now + _PAUSE_SECONDS
            try:
                self._write()
            except exc.DBAPIError as error:
                log.error(LogEvent("database_unavailable", message=error.orig))
                self._is_writable = False
        if not self._is_writable:
            raise Unavailable("The database cannot be written. It may be read-only, or full.")

    def _write(self) -> None:
        """Commit a row that takes room, and is gone again in the same transaction."""
        with self._dialect.writing_if_free() as connection:
            if connection is None:
                return
            schema.require_current(connection)
            name = f"probe {secrets.token_hex(8)}"
            filler = secrets.token_hex(self._dialect.probe_bytes // 2)
            connection.execute(settings.insert(), {"name": name, "document": filler})
            connection.execute(settings.delete().where(settings.c.name == name))
            connection.commit()
        self._is_writable = True
