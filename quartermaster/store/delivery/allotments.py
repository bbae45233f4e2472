"""Stored allotments, from when they are planned until they are cleaned up."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Executable, bindparam, select

from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.store.delivery.acquisitions import AcquisitionRepository
from quartermaster.store.delivery.enforced_pools import EnforcedPoolRepository
from quartermaster.store.delivery.lapses import LapseRepository
from quartermaster.store.delivery.members import MemberRepository
from quartermaster.store.delivery.watches import WatchRepository
from quartermaster.store.tables import Repository, UtcTime, metadata

allotments = sa.Table(
    "allotments",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), nullable=False),
    sa.Column("part", sa.Text, nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("start", UtcTime, nullable=False),
    sa.Column("end", UtcTime),
    sa.Column("floor", sa.Double, nullable=False),
    sa.Column("peak", sa.Double, nullable=False),
    sa.Column("each", sa.JSON, nullable=False),
    sa.Column("over", sa.Boolean, nullable=False),
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("held", sa.Double, nullable=False),
    sa.Column("delivered", sa.Double, nullable=False),
    sa.Column("owed", sa.Double, nullable=False),
    sa.Column("admitted", sa.Boolean, nullable=False),
    sa.Column("ready", sa.Boolean, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("retry_at", UtcTime),
    sa.Column("problem", sa.Text),
    sa.Column("burst_limit", sa.Double, nullable=False, server_default="0"),
    sa.Column("members", sa.JSON(none_as_null=True)),
    sa.Column("members_changed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("allotments_by_pool", "pool"),
    sa.Index("allotments_by_agreement", "agreement"),
)
_COLUMNS = [column.name for column in allotments.c]
_ALL = select(allotments).order_by(allotments.c.start, allotments.c.name)
_IN_POOL = _ALL.where(allotments.c.pool == bindparam("of"))
_OF_AGREEMENT = _ALL.where(allotments.c.agreement == bindparam("of"))
_NAMED = _ALL.where(allotments.c.name == bindparam("of"))
_TROUBLED = _IN_POOL.where(
    (allotments.c.delivered < allotments.c.owed) | allotments.c.problem.is_not(None)
)
_ADD = allotments.insert()
_UPDATE = allotments.update().where(allotments.c.name == bindparam("of"))


class AllotmentRepository(Repository):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.pools = EnforcedPoolRepository(connection)
        self.watches = WatchRepository(connection)
        self.acquisitions = AcquisitionRepository(connection)
        self.members = MemberRepository(connection)
        self.lapses = LapseRepository(connection)

    def in_pool(self, pool: str) -> list[TrackedAllotment]:
        """Return the pool's allotments in order of start, like every list here."""
        return self._read(_IN_POOL, pool)

    def of_agreement(self, key: str) -> list[TrackedAllotment]:
        return self._read(_OF_AGREEMENT, key)

    def get(self, name: str) -> TrackedAllotment | None:
        return next(iter(self._read(_NAMED, name)), None)

    def troubled(self, pool: str) -> list[TrackedAllotment]:
        """Return the allotments that have less than they are owed, or whose last step failed."""
        return self._read(_TROUBLED, pool)

    def add(self, row: TrackedAllotment) -> None:
        self._connection.execute(_ADD, vars(row) | {"phase": row.phase.value})

    def change(self, row: TrackedAllotment, **values: Any) -> None:
        """Update only the given columns that differ, so that other steps' writes are kept."""
        if changed := {key: value for key, value in values.items() if getattr(row, key) != value}:
            self._connection.execute(_UPDATE, {"of": row.name, **changed})
            vars(row).update(changed)

    def delete(self, name: str) -> None:
        self._connection.execute(allotments.delete().where(allotments.c.name == name))

    def _read(self, query: Executable, of: str) -> list[TrackedAllotment]:
        found = self._connection.execute(query, {"of": of})
        rows = [TrackedAllotment(**dict(zip(_COLUMNS, row, strict=True))) for row in found]
        for row in rows:
            row.phase = Phase(row.phase)
            row.members = None if row.members is None else tuple(row.members)
        return rows
