"""Stored maintenance windows. Past ones stay, since bids do not pay for them."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import or_, select

from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.store.tables import Repository, UtcTime, metadata

windows = sa.Table(
    "maintenance_windows",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("start", UtcTime, nullable=False),
    sa.Column("end", UtcTime),
    sa.Column("amount", sa.Double),
    sa.Column("reason", sa.Text, nullable=False),
)


class MaintenanceRepository(Repository):
    """Writers hold the lock of the window's pool."""

    def add(self, window: Maintenance) -> None:
        self._connection.execute(windows.insert(), vars(window))

    def cancel(self, window: Maintenance, now: datetime) -> None:
        """End a window now, or remove it if it has not begun."""
        change = windows.update().values(end=now) if window.start < now else windows.delete()
        self._connection.execute(change.where(windows.c.key == window.key))

    def between(self, pool: str, start: datetime, end: datetime) -> list[Maintenance]:
        """Return a pool's windows that overlap a span, past ones too."""
        query = select(windows).where(
            windows.c.pool == pool,
            windows.c.start < end,
            or_(windows.c.end.is_(None), windows.c.end > start),
        )
        return [Maintenance(**row._asdict()) for row in self._connection.execute(query)]

    def current(self, now: datetime) -> list[Maintenance]:
        """Return the windows that have not ended, in order of start."""
        query = select(windows).where(or_(windows.c.end.is_(None), windows.c.end > now))
        rows = self._connection.execute(query.order_by(windows.c.start, windows.c.key))
        return [Maintenance(**row._asdict()) for row in rows]
