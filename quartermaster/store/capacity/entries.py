"""Each pool's ledger entries, change list and snapshot. Writers hold the pool's lock."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Row, bindparam, select

from quartermaster.model.agreements.degradations import MAINTENANCE
from quartermaster.model.agreements.negotiations import Negotiation
from quartermaster.model.agreements.parts import Part
from quartermaster.store.capacity.pools import pools
from quartermaster.store.documents import PART
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime, metadata

# What each pool has promised now. A row goes when its capacity is free again.
entries = sa.Table(
    "ledger_entries",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("slot", sa.Text),
    sa.Column("expires_at", UtcTime),
    sa.Column("part", sa.Text, nullable=False),
    sa.Column("calibrated", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("entries_by_expiry", "pool", "expires_at"),
    sa.Index("entries_by_owner", "owner"),
    sa.Index("entries_by_slot", "slot"),
    sa.Index("entries_by_tenant", "tenant"),
)

# Append-only: which entry came or went at each version of a pool.
changes = sa.Table(
    "ledger_changes",
    metadata,
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("entry_id", sa.BigInteger, nullable=False),
)

# In the change list, this id stands for a new calibration, with all the entries that it covers.
CALIBRATION = -1

# A pool's ledger as of one version, so that a server need not read every entry. Only a cache.
snapshots = sa.Table(
    "ledger_snapshots",
    metadata,
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# An owner is an agreement's key, a hold named NEGOTIATION/OFFER, or a maintenance window.
IS_HOLD = entries.c.owner.contains("/") & ~entries.c.owner.startswith(MAINTENANCE)
_IN_POOL = entries.c.pool == bindparam("in_pool")
_OWNED = entries.c.owner == bindparam("owned_by")
_WHOLE = entries.c["id", "tenant", "owner", "slot", "part", "calibrated"]
_REFS = select(entries.c.id, entries.c.pool, entries.c.owner)
_OF_OWNER, _IN_SLOT = _REFS.where(_OWNED), _REFS.where(entries.c.slot == bindparam("in_slot"))
_EXPIRE = entries.delete().where(_IN_POOL, entries.c.expires_at <= bindparam("now"))
_EXPIRED = Precompiled(_EXPIRE.returning(entries.c.id))
_LISTED = entries.c.id.in_(bindparam("ids", expanding=True))
_DELETE, _SOME = entries.delete().where(_LISTED), select(*_WHOLE).where(_LISTED)
_IDS_AT_ONCE = 500
_UPDATE = entries.update().where(_OWNED)
_ALL = select(*_WHOLE).where(_IN_POOL)
# Appending "" keeps SQLite on the index of slots. Comparing with it skips the rows without one.
_HELD = select(*_WHOLE).where(entries.c.slot > "", entries.c.pool + "" == bindparam("in_pool"))
_CHANGED = Precompiled(
    select(changes.c.entry_id, *_WHOLE)
    .outerjoin(entries, entries.c.id == changes.c.entry_id)
    .where(changes.c.pool == bindparam("in_pool"), changes.c.version > bindparam("since"))
    .order_by(changes.c.version)
)
_ADD, _LOG = Precompiled(entries.insert()), Precompiled(changes.insert())
_SET_VERSION = Precompiled(pools.update().where(pools.c.name == bindparam("in_pool")))


@dataclass(frozen=True)
class Entry:
    id: int
    tenant: str
    # An agreement's key, or a hold's name.
    owner: str
    # Of the owners in one slot, only one will be used.
    slot: str | None
    part: Part
    # Whether the pool's calibration covers it.
    calibrated: bool = False


@dataclass(frozen=True)
class EntryRef:
    """An entry's id, pool and owner, without its part."""

    id: int
    pool: str
    owner: str

    @property
    def hold(self) -> tuple[str, str] | None:
        """The negotiation's key and the offer's id, if the owner is a hold."""
        negotiation, _, offer = self.owner.partition("/")
        return (negotiation, offer) if offer and not self.owner.startswith(MAINTENANCE) else None


@dataclass(frozen=True)
class RankedEntry:
    """An entry, with what decides its rank when the pool cannot keep them all."""

    entry: Entry
    # None if its owner is no agreement.
    created_at: datetime | None
    preemptible: bool
    pending: bool


class EntryRepository(Repository):
    def all(self, pool: str) -> Iterator[Entry]:
        return map(entry_from, self._connection.execute(_ALL, {"in_pool": pool}))

    def with_ids(self, ids: Sequence[int]) -> Iterator[Entry]:
        for first in range(0, len(ids), _IDS_AT_ONCE):
            batch = {"ids": ids[first : first + _IDS_AT_ONCE]}
            yield from map(entry_from, self._connection.execute(_SOME, batch))

    def refs(self, pool: str) -> list[EntryRef]:
        rows = self._connection.execute(_REFS.where(_IN_POOL), {"in_pool": pool})
        return [EntryRef(*row) for row in rows]

    def calibrated(self, pool: str) -> set[int]:
        query = select(entries.c.id).where(entries.c.pool == pool, entries.c.calibrated)
        return set(self._connection.scalars(query))

    def set_calibrated(self, ids: Collection[int], calibrated: bool) -> None:
        update, listed = entries.update().where(_LISTED).values(calibrated=calibrated), list(ids)
        for first in range(0, len(listed), _IDS_AT_ONCE):
            self._connection.execute(update, {"ids": listed[first : first + _IDS_AT_ONCE]})

    def in_held_slots(self, pool: str) -> list[Entry]:
        """Return the pool's entries that share a slot: holds, and what they would replace."""
        return list(map(entry_from, self._connection.execute(_HELD, {"in_pool": pool})))

    def snapshot(self, pool: str) -> tuple[int, bytes] | None:
        row = self._connection.execute(select(snapshots).where(snapshots.c.pool == pool)).first()
        return (row.version, row.data) if row else None

    def put_snapshot(self, pool: str, version: int, data: bytes) -> None:
        self._connection.execute(snapshots.delete().where(snapshots.c.pool == pool))
        self._connection.execute(
            snapshots.insert(), {"pool": pool, "version": version, "data": data}
        )

    def owned_by(self, owner: str) -> list[EntryRef]:
        return [EntryRef(*row) for row in self._connection.execute(_OF_OWNER, {"owned_by": owner})]

    def in_slot(self, slot: str) -> list[EntryRef]:
        return [EntryRef(*row) for row in self._connection.execute(_IN_SLOT, {"in_slot": slot})]

    def changed(
        self, pool: str, since: int, version: int
    ) -> Iterator[tuple[int, Entry | None]] | None:
        """Return the ids that changed between two versions, each with its entry if it remains.

        Return None if a purge or a restore has removed some of the changes.
        """
        if since == version:
            return iter(())
        rows = _CHANGED.run(self._connection, in_pool=pool, since=since)
        if len(rows) != version - since:
            return None
        return ((row.entry_id, row.part and entry_from(row)) for row in rows)

    def add(self, new: Sequence[Entry], expires_at: datetime | None) -> None:
        rows = [
            {"id": e.id, "pool": e.part.pool, "tenant": e.tenant, "part": PART.write(e.part)}
            | {"owner": e.owner, "slot": e.slot, "expires_at": expires_at}
            | {"calibrated": e.calibrated}
            for e in new
        ]
        _ADD.write(self._connection, rows)

    def renew(self, owner: str, expires_at: datetime | None) -> int:
        """Set when the owner's entries expire, and return how many it still has."""
        values = {"owned_by": owner, "expires_at": expires_at}
        return self._connection.execute(_UPDATE, values).rowcount

    def delete(self, ids: Sequence[int]) -> None:
        self._connection.execute(_DELETE, {"ids": ids})

    def expired(self, pool: str, now: datetime) -> list[int]:
        """Return the ids that the next `expire` would delete."""
        query = select(entries.c.id).where(entries.c.pool == pool, entries.c.expires_at <= now)
        return sorted(self._connection.scalars(query))

    def expire(self, pool: str, now: datetime) -> list[int]:
        return [row.id for row in _EXPIRED.run(self._connection, in_pool=pool, now=now)]

    def log(self, pool: str, version: int, ids: Sequence[int]) -> int:
        """Record that these entries came or went after `version`, and return the new version."""
        numbered = enumerate(ids, start=version + 1)
        _LOG.write(
            self._connection, [{"pool": pool, "version": v, "entry_id": i} for v, i in numbered]
        )
        _SET_VERSION.write(self._connection, [{"in_pool": pool, "version": version + len(ids)}])
        return version + len(ids)


def entry_from(row: Row[*tuple[Any, ...]]) -> Entry:
    return Entry(row.id, row.tenant, row.owner, row.slot, PART.read(row.part), row.calibrated)


def hold_name(negotiation: Negotiation, proposal: str) -> str:
    """Return the owner name of a hold's entries."""
    return f"{negotiation.key}/{proposal}"
