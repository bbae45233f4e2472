"""Which agreements the reconciler must look at again, found without reading their terms."""

from collections.abc import Hashable
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Row, bindparam, cast, exists, func, or_, select

from quartermaster.model.agreements.agreement import State
from quartermaster.model.delivery.tracking import AgreementLifetime, Watch
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.capacity.degradations import degradations
from quartermaster.store.capacity.entries import entries
from quartermaster.store.tables import Repository, UtcTime, metadata

watches = sa.Table(
    "agreement_watches",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("stamp", sa.BigInteger),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("termination_time", UtcTime),
    sa.Column("seen_at", UtcTime, nullable=False),
    sa.Column("due_at", UtcTime),
    sa.Index("watches_by_stamp", "pool", "stamp"),
)

_POOL, _NOW = bindparam("in_pool", type_=sa.Text), bindparam("now", type_=UtcTime)
_IN_POOL = watches.c.pool == _POOL
_ONE = _IN_POOL & (watches.c.agreement == bindparam("of"))
# Neither an entry nor a degradation is ever altered, so the sum of their ids changes with them.
_ENTRIES = (
    select(entries.c.owner, func.sum(entries.c.id % 2**48).label("ids"))
    .where(entries.c.pool == _POOL)
    .group_by(entries.c.owner)
    .subquery()
)
_CUTS = (
    select(degradations.c.agreement, func.sum(degradations.c.id).label("ids"))
    .where(degradations.c.replaced_at.is_(None), degradations.c.pool == _POOL)
    .group_by(degradations.c.agreement)
    .subquery()
)
_STAMP = cast(_ENTRIES.c.ids + func.coalesce(_CUTS.c.ids, 0), sa.BigInteger)
_STAMPED = (
    select(_ENTRIES.c.owner, _STAMP)
    .select_from(_ENTRIES)
    .join(agreements, agreements.c.key == _ENTRIES.c.owner)
    .outerjoin(_CUTS, _CUTS.c.agreement == _ENTRIES.c.owner)
)
_CHANGED = _STAMPED.outerjoin(watches, _IN_POOL & (watches.c.agreement == _ENTRIES.c.owner)).where(
    or_(
        watches.c.stamp.is_distinct_from(_STAMP),
        watches.c.state != agreements.c.state,
        watches.c.termination_time.is_distinct_from(agreements.c.termination_time),
        watches.c.due_at <= _NOW,
    )
)
_GONE = select(watches.c.agreement).where(
    _IN_POOL,
    watches.c.stamp >= 0,
    # Appending "" keeps SQLite on the index of owners, and off that of pools.
    ~exists().where(entries.c.owner == watches.c.agreement, entries.c.pool + "" == _POOL),
)
_BEGUN = _STAMPED.add_columns(agreements.c.termination_time).where(
    agreements.c.state == State.OBSERVED.value,
    agreements.c.start_time <= _NOW,
)
_LIFE = select(agreements.c.state, agreements.c.termination_time, agreements.c.ended_at).where(
    agreements.c.key == bindparam("of")
)
_GET = select(*(c for c in watches.c if not c.primary_key)).where(_ONE)
_ADD, _UPDATE = watches.insert(), watches.update().where(_ONE)


class WatchRepository(Repository):
    def stale(self, pool: str, now: datetime) -> list[tuple[str, int | None]]:
        """Return the key and current stamp of each agreement that has changed, gone or come due."""
        gone = self._connection.scalars(_GONE, {"in_pool": pool}).all()
        changed = self._connection.execute(_CHANGED, {"in_pool": pool, "now": now})
        return [*((key, None) for key in gone), *((key, stamp) for key, stamp in changed)]

    def begun(self, pool: str, now: datetime) -> dict[str, Hashable]:
        """Return, by key, a value that changes with each Observed agreement that has started."""
        rows = self._connection.execute(_BEGUN, {"in_pool": pool, "now": now})
        return {key: (stamp, termination_time) for key, stamp, termination_time in rows}

    def life_of(self, key: str) -> AgreementLifetime | None:
        row = self._connection.execute(_LIFE, {"of": key}).first()
        return AgreementLifetime(**_values(row)) if row else None

    def get(self, pool: str, key: str) -> Watch | None:
        row = self._connection.execute(_GET, {"in_pool": pool, "of": key}).first()
        return Watch(**_values(row)) if row else None

    def put(self, pool: str, key: str, watch: Watch) -> None:
        values = vars(watch) | {"state": watch.state.value}
        if not self._connection.execute(_UPDATE, {"in_pool": pool, "of": key, **values}).rowcount:
            self._connection.execute(_ADD, {"pool": pool, "agreement": key, **values})

    def make_due(self, pool: str, now: datetime) -> None:
        live = watches.update().where(watches.c.pool == pool, watches.c.stamp >= 0)
        self._connection.execute(live.values(due_at=now))

    def clear(self, pool: str) -> None:
        self._connection.execute(watches.delete().where(watches.c.pool == pool))


def _values(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return {**row._asdict(), "state": State(row.state)}
