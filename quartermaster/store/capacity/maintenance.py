"""Stored maintenance windows. Writers hold the lock of the window's pool."""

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
    def add(self, window: Maintenance) -> None:
        self._connection.execute(windows.insert(), vars(window))

    def remove(self, key: str) -> None:
        self._connection.execute(windows.delete().where(windows.c.key == key))

    def current(self, now: datetime) -> list[Maintenance]:
        """Return the windows that have not ended, in order of start."""
        query = select(windows).where(or_(windows.c.end.is_(None), windows.c.end > now))
        rows = self._connection.execute(query.order_by(windows.c.start, windows.c.key))
        return [Maintenance(**row._asdict()) for row in rows]
