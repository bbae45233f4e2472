"""Recorded lapses. Those of a span in which no reconciler ran are added when one runs again."""

import secrets
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Row, bindparam, select

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.store.tables import Repository, UtcTime, metadata

lapses = sa.Table(
    "lapses",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), nullable=False),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("part", sa.Text, nullable=False),
    sa.Column("start", UtcTime, nullable=False),
    sa.Column("end", UtcTime),
    sa.Column("owed", sa.Double, nullable=False),
    sa.Column("delivered", sa.Double, nullable=False),
    sa.Column("cause", sa.Text, nullable=False, server_default=Cause.BACK_END.value),
    # Found afterwards in the operator's files, and replaced when those are.
    sa.Column("replayed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("lapses_by_agreement", "agreement"),
    sa.Index("lapses_by_end", "pool", "end"),
)
_OPEN = lapses.c.end.is_(None)
# Appending "" keeps SQLite on the index of agreements.
_CLOSE = lapses.update().where(
    lapses.c.agreement == bindparam("of"),
    lapses.c.pool + "" == bindparam("in_pool"),
    lapses.c.cause == bindparam("of_cause"),
    _OPEN,
)
_CLOSE_PART = _CLOSE.where(lapses.c.part == bindparam("of_part"))


class LapseRepository(Repository):
    def by_pool(self, agreement: Agreement, since: datetime) -> dict[str, list[Lapse]]:
        """Return the lapses that end after `since`, with a list for every pool of the agreement."""
        found: dict[str, list[Lapse]] = {pool: [] for pool in agreement.pools}
        query = select(lapses).where(
            lapses.c.agreement == agreement.key, _OPEN | (lapses.c.end > since)
        )
        for row in self._connection.execute(query):
            found.setdefault(row.pool, []).append(_lapse(row))
        return found

    def open_in(self, pool: str) -> dict[tuple[str, str], Lapse]:
        """Return the open lapses of the pool's back end, by agreement key and part."""
        ours = lapses.c.pool == pool, lapses.c.cause == Cause.BACK_END.value, _OPEN
        rows = self._connection.execute(select(lapses).where(*ours))
        return {(row.agreement, row.part): _lapse(row) for row in rows}

    def in_pool(self, pool: str, start: datetime, end: datetime) -> dict[PartKey, list[Lapse]]:
        """Return the lapses that touch a span, whole and in order."""
        row = lapses.c
        return self._by_part(row.pool == pool, row.start < end, _OPEN | (row.end > start))

    def take_replayed(
        self, pool: str, start: datetime, end: datetime
    ) -> dict[PartKey, list[Lapse]]:
        """Remove what replays have found within a span, and return the lapses that touched it."""
        row = lapses.c
        ours = row.pool == pool, row.replayed, row.start < end, row.end > start
        found = self._by_part(*ours)
        self._connection.execute(lapses.delete().where(*ours))
        for key, own in found.items():
            for lapse in own:
                if lapse.start < start:
                    self.add(pool, key.agreement, replace(lapse, end=start), replayed=True)
                if lapse.end and lapse.end > end:
                    self.add(pool, key.agreement, replace(lapse, start=end), replayed=True)
        return found

    def _by_part(self, *conditions: ColumnElement[bool]) -> dict[PartKey, list[Lapse]]:
        found: dict[PartKey, list[Lapse]] = {}
        query = select(lapses).where(*conditions).order_by(lapses.c.start)
        for row in self._connection.execute(query):
            found.setdefault(PartKey(row.agreement, row.part), []).append(_lapse(row))
        return found

    def add(self, pool: str, agreement: str, lapse: Lapse, *, replayed: bool = False) -> None:
        row = {"id": secrets.randbits(63), "pool": pool, "agreement": agreement, **vars(lapse)}
        self._connection.execute(
            lapses.insert(), row | {"cause": lapse.cause.value, "replayed": replayed}
        )

    def close(
        self,
        pool: str,
        agreement: str,
        part: str | None,
        end: datetime,
        cause: Cause = Cause.BACK_END,
    ) -> None:
        """End the open lapse of one part, or of all parts if `part` is None."""
        values = {"of": agreement, "in_pool": pool, "of_cause": cause.value, "end": end}
        if part is None:
            self._connection.execute(_CLOSE, values)
        else:
            self._connection.execute(_CLOSE_PART, values | {"of_part": part})


def _lapse(row: Row[Any]) -> Lapse:
    return Lapse(
        part=row.part,
        start=row.start,
        end=row.end,
        owed=row.owed,
        delivered=row.delivered,
        cause=Cause(row.cause),
    )
