"""The site's last clock reading, and the clocks that witness it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql, sqlite

from quartermaster.model.time.clocks import ClockJump, ClockReading
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import Repository, metadata

# At most one row.
site_clock = sa.Table(
    "site_clock",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("document", sa.Text, nullable=False),
)


@dataclass(frozen=True)
class SiteClock:
    last: ClockReading
    # When a clock that disagrees was first seen, if none that agrees has been seen since.
    jumped: ClockReading | None = None


_FORMAT = JsonFormat(TypeAdapter(SiteClock))
_GET = select(site_clock.c.document)


class ClockRepository(Repository):
    # Set in a write transaction of a process whose clock has jumped ahead and is not believed yet.
    jump: ClockJump | None = None

    def confirmed(self, now: datetime) -> datetime:
        """Return the time by which to delete or settle: `now`, unless the clock has jumped."""
        return min(now, self.jump.site_time) if self.jump else now

    def check(self) -> None:
        """Raise Unavailable if the clock has jumped, before a change that cannot be undone."""
        if self.jump:
            raise self.jump.refusal()

    def get(self) -> SiteClock | None:
        document = self._connection.scalar(_GET)
        return _FORMAT.read(document) if document else None

    def lock(self, first: SiteClock) -> SiteClock:
        """Lock and return the site's clock, which is `first` if it had none."""
        dialect = postgresql if self._is_postgres else sqlite
        new = dialect.insert(site_clock).on_conflict_do_nothing()
        self._connection.execute(new, {"id": 1, "document": _FORMAT.write(first)})
        return _FORMAT.read(self._connection.execute(_GET.with_for_update()).scalar_one())

    def put(self, clock: SiteClock) -> None:
        self._connection.execute(site_clock.update(), {"document": _FORMAT.write(clock)})

    def witnessed(self, now: datetime) -> ClockReading:
        """Return this time with what the kernel and the database say."""
        try:
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            uptime = timedelta(seconds=float(Path("/proc/uptime").read_text().split()[0]))
            booted = Path("/proc/stat").read_text().partition("\nbtime ")[2].split()[0]
            database_time = datetime.fromtimestamp(int(booted), UTC) + uptime
        except OSError:
            # Only Linux has these.
            boot, uptime, database_time = None, timedelta(0), now
        if self._is_postgres:
            database_time = self._connection.execute(select(func.clock_timestamp())).scalar_one()
        return ClockReading(now, boot, uptime, database_time.astimezone(UTC), self._is_postgres)

    @property
    def _is_postgres(self) -> bool:
        return self._connection.dialect.name == "postgresql"
