"""The stored side of each pool's ledger. Callers hold the pool's lock.

Ledger entries, with what decides their rank when a pool cannot keep them all.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, select, true

from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.parts import Part
from quartermaster.store.capacity.degradations import IS_DEGRADED
from quartermaster.store.documents import PART
from quartermaster.store.tables import agreements, changes, entries, pools, snapshots

_IN_POOL = entries.c.pool == bindparam("in_pool")
_OWNED = entries.c.owner == bindparam("owned_by")
_WHOLE = entries.c.id, entries.c.tenant, entries.c.owner, entries.c.slot, entries.c.part
_PLACES = select(entries.c.id, entries.c.pool, entries.c.owner)
_OF_OWNER, _IN_SLOT = _PLACES.where(_OWNED), _PLACES.where(entries.c.slot == bindparam("in_slot"))
_EXPIRE = entries.delete().where(_IN_POOL, entries.c.expires_at <= bindparam("now"))
_EXPIRED = _EXPIRE.returning(entries.c.id)
_LISTED = entries.c.id.in_(bindparam("ids", expanding=True))
_DELETE, _SOME = entries.delete().where(_LISTED), select(*_WHOLE).where(_LISTED)
_IDS_AT_ONCE = 500
_UPDATE = entries.update().where(_OWNED)
_ALL = select(*_WHOLE).where(_IN_POOL)
_CHANGED = (
    select(changes.c.entry_id, *_WHOLE)
    .outerjoin(entries, entries.c.id == changes.c.entry_id)
    .where(changes.c.pool == bindparam("in_pool"), changes.c.version > bindparam("since"))
)
_ADD, _LOG = entries.insert(), changes.insert()
_SET_VERSION = pools.update().where(pools.c.name == bindparam("in_pool"))


@dataclass(frozen=True)
class Entry:
    id: int
    tenant: str
    # An agreement's key, or a hold's name.
    owner: str
    # Of the owners in one slot, only one will be used.
    slot: str | None
    part: Part


@dataclass(frozen=True)
class EntryRef:
    """Where an entry is."""

    id: int
    pool: str
    owner: str


class EntryRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self, pool: str) -> Iterator[Entry]:
        return map(_entry, self._connection.execute(_ALL, {"in_pool": pool}))

    def with_ids(self, ids: Sequence[int]) -> Iterator[Entry]:
        for first in range(0, len(ids), _IDS_AT_ONCE):
            yield from map(
                _entry, self._connection.execute(_SOME, {"ids": ids[first : first + _IDS_AT_ONCE]})
            )

    def snapshot(self, pool: str) -> tuple[int, bytes] | None:
        row = self._connection.execute(select(snapshots).where(snapshots.c.pool == pool)).first()
        return (row.version, row.data) if row else None

    def put_snapshot(self, pool: str, version: int, data: bytes) -> None:
        self._connection.execute(snapshots.delete().where(snapshots.c.pool == pool))
        self._connection.execute(
            snapshots.insert(), {"pool": pool, "version": version, "data": data}
        )

    def any_in(self, pool: str) -> bool:
        return self._connection.execute(_ALL.limit(1), {"in_pool": pool}).first() is not None

    def owned_by(self, owner: str) -> list[EntryRef]:
        return [EntryRef(*row) for row in self._connection.execute(_OF_OWNER, {"owned_by": owner})]

    def in_slot(self, slot: str) -> list[EntryRef]:
        return [EntryRef(*row) for row in self._connection.execute(_IN_SLOT, {"in_slot": slot})]

    def changed(
        self, pool: str, since: int, version: int
    ) -> Iterator[tuple[int, Entry | None]] | None:
        """The ids that changed between two versions, each with its entry if it is still there.

        None if the list no longer has them all, after a purge or a restore.
        """
        if since == version:
            return iter(())
        rows = self._connection.execute(_CHANGED, {"in_pool": pool, "since": since}).all()
        if len(rows) != version - since:
            return None
        return ((row.entry_id, row.part and _entry(row)) for row in rows)

    def add(self, new: Sequence[Entry], expires_at: datetime | None) -> None:
        rows = [
            {"id": e.id, "pool": e.part.pool, "tenant": e.tenant, "part": PART.write(e.part)}
            | {"owner": e.owner, "slot": e.slot, "expires_at": expires_at}
            for e in new
        ]
        self._connection.execute(_ADD, rows)

    def renew(self, owner: str, expires_at: datetime | None) -> int:
        """Returns how many entries the owner still has."""
        values = {"owned_by": owner, "expires_at": expires_at}
        return self._connection.execute(_UPDATE, values).rowcount

    def delete(self, ids: Sequence[int]) -> None:
        self._connection.execute(_DELETE, {"ids": ids})

    def expire(self, pool: str, now: datetime) -> list[int]:
        return list(self._connection.scalars(_EXPIRED, {"in_pool": pool, "now": now}))

    def log(self, pool: str, version: int, ids: Sequence[int]) -> int:
        """Record that these entries came or went after `version`, and return the new version."""
        numbered = enumerate(ids, start=version + 1)
        self._connection.execute(
            _LOG, [{"pool": pool, "version": v, "entry_id": i} for v, i in numbered]
        )
        self._connection.execute(_SET_VERSION, {"in_pool": pool, "version": version + len(ids)})
        return version + len(ids)


def _entry(row: Row[*tuple[Any, ...]]) -> Entry:
    return Entry(row.id, row.tenant, row.owner, row.slot, PART.read(row.part))


@dataclass(frozen=True)
class RankedEntry:
    entry: Entry
    # None if its owner is no agreement.
    created_at: datetime | None
    preemptible: bool
    pending: bool


class RankedEntryRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self, pool: str) -> Iterator[RankedEntry]:
        return self._where(pool, true())

    def of_degraded(self, pool: str) -> Iterator[RankedEntry]:
        """Also the healthy parts of those agreements."""
        return self._where(pool, IS_DEGRADED.element)

    def preemptible(self, pool: str, tenants: Collection[str]) -> Iterator[RankedEntry]:
        return self._where(pool, agreements.c.preemptible & agreements.c.tenant.in_(tenants))

    def tenants_in(self, pools: Collection[str]) -> list[str]:
        query = select(entries.c.tenant).where(entries.c.pool.in_(pools)).distinct()
        return list(self._connection.scalars(query))

    def _where(self, pool: str, condition: ColumnElement[bool]) -> Iterator[RankedEntry]:
        query = (
            select(entries, agreements.c.created_at, agreements.c.preemptible, agreements.c.state)
            .outerjoin(agreements, agreements.c.key == entries.c.owner)
            .where(entries.c.pool == pool, condition)
        )
        for row in self._connection.execute(query).all():
            entry = Entry(row.id, row.tenant, row.owner, row.slot, PART.read(row.part))
            yield RankedEntry(
                entry, row.created_at, bool(row.preemptible), row.state == State.PENDING
            )
