"""The state of each pool's bursts, and when it was measured. Writers hold the pool's lock."""

from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import bindparam, select

from quartermaster.model.delivery.bursts import BurstState, PartKey, PoolBursts
from quartermaster.store.delivery.acquisitions import acquisitions
from quartermaster.store.documents import JsonFormat
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime, metadata

pool_bursts = sa.Table(
    "pool_bursts",
    metadata,
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    # Counts the writes to this row and to the pool's burst states.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
)
burst_states = sa.Table(
    "burst_states",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("burst_states_by_pool", "pool"),
)
measured_spans = sa.Table(
    "measured_spans",
    metadata,
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("start", UtcTime, primary_key=True),
    sa.Column("end", UtcTime, nullable=False),
)

STATE, _SHARED = JsonFormat(TypeAdapter(BurstState)), JsonFormat(TypeAdapter(PoolBursts))
_OF_POOL = Precompiled(select(pool_bursts).where(pool_bursts.c.pool == bindparam("of")))
_STATES = select(burst_states.c.agreement, burst_states.c.part, burst_states.c.document).where(
    burst_states.c.pool == bindparam("in_pool")
)
_DELETE = burst_states.delete().where(
    *(column == bindparam(f"of_{column.name}") for column in burst_states.primary_key)
)


class BurstRepository(Repository):
    def of_pool(self, pool: str) -> tuple[int, PoolBursts]:
        """Return the pool's revision, and what its parts share."""
        row = _OF_POOL.first(self._connection, of=pool)
        return (row.revision, _SHARED.read(row.document)) if row else (0, PoolBursts())

    def documents(self, pool: str) -> dict[PartKey, str]:
        """Return the pool's states unread, so that a caller parses only those that are new."""
        rows = self._connection.execute(_STATES, {"in_pool": pool})
        return {PartKey(agreement, part): document for agreement, part, document in rows}

    def of_agreement(self, key: str) -> dict[tuple[str, str], BurstState]:
        """Return an agreement's states, by part and pool."""
        rows = self._connection.execute(select(burst_states).where(burst_states.c.agreement == key))
        return {(row.part, row.pool): STATE.read(row.document) for row in rows}

    def pools(self) -> set[str]:
        """Name the pools in which a part has burst or acquired."""
        query = select(burst_states.c.pool).union(select(acquisitions.c.pool))
        return set(self._connection.scalars(query))

    def put(
        self, pool: str, revision: int, shared: PoolBursts, states: Mapping[PartKey, str | None]
    ) -> None:
        """Store the revision after `revision`. A state of None is deleted."""
        run = self._connection.execute
        row = {"revision": revision + 1, "document": _SHARED.write(shared)}
        if not run(pool_bursts.update().where(pool_bursts.c.pool == pool), row).rowcount:
            run(pool_bursts.insert(), {"pool": pool, **row})
        if states:
            run(_DELETE, [{"of_agreement": a, "of_part": p, "of_pool": pool} for a, p in states])
        rows = [{**k._asdict(), "pool": pool, "document": d} for k, d in states.items() if d]
        if rows:
            run(burst_states.insert(), rows)

    def put_span(self, pool: str, start: datetime, end: datetime) -> None:
        """Record that all demand was measured in a span, or lengthen the one with this start."""
        same = measured_spans.c.pool == pool, measured_spans.c.start == start
        if not self._connection.execute(
            measured_spans.update().where(*same), {"end": end}
        ).rowcount:
            row = {"pool": pool, "start": start, "end": end}
            self._connection.execute(measured_spans.insert(), row)

    def spans(self, pool: str, start: datetime, end: datetime) -> list[tuple[datetime, datetime]]:
        """Return the measured spans within a span, in order."""
        row = measured_spans.c
        query = select(row.start, row.end).where(row.pool == pool, row.start < end, row.end > start)
        found = self._connection.execute(query.order_by(row.start))
        return [(max(opens, start), min(closes, end)) for opens, closes in found]
