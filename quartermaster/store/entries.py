"""The stored side of each pool's ledger. Callers hold the pool's lock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from quartermaster.model.parts import Part
from quartermaster.store.documents import PART
from quartermaster.store.tables import changes, entries, pools

_IN_POOL = entries.c.pool == bindparam("in_pool")
_OWNED = entries.c.owner == bindparam("owned_by")
_GONE = entries.c.id, entries.c.pool
_EXPIRE = (
    entries.delete().where(_IN_POOL, entries.c.expires_at <= bindparam("now")).returning(*_GONE)
)
_RELEASE = entries.delete().where(_OWNED).returning(*_GONE)
_RENEW = entries.update().where(_OWNED)
_ALL = select(entries.c.id, entries.c.tenant, entries.c.part).where(_IN_POOL)
_CHANGED = (
    select(changes.c.entry_id, entries.c.tenant, entries.c.part)
    .outerjoin(entries, entries.c.id == changes.c.entry_id)
    .where(changes.c.pool == bindparam("in_pool"), changes.c.version > bindparam("since"))
)
_ADD, _LOG = entries.insert(), changes.insert()
_SET_VERSION = pools.update().where(pools.c.name == bindparam("in_pool"))


@dataclass(frozen=True)
class Entry:
    id: int
    tenant: str
    part: Part


class Entries:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self, pool: str) -> Iterator[Entry]:
        for id, tenant, part in self._connection.execute(_ALL, {"in_pool": pool}):
            yield Entry(id, tenant, PART.read(part))

    def any_in(self, pool: str) -> bool:
        return self._connection.execute(_ALL.limit(1), {"in_pool": pool}).first() is not None

    def changed(self, pool: str, since: int) -> Iterator[tuple[int, Entry | None]]:
        """The ids that came or went after a version, each with its entry if it is still there."""
        rows = self._connection.execute(_CHANGED, {"in_pool": pool, "since": since})
        for id, tenant, part in rows:
            yield id, part and Entry(id, tenant, PART.read(part))

    def add(self, new: Sequence[Entry], owner: str, expires_at: datetime | None) -> None:
        rows = [
            {"id": e.id, "pool": e.part.pool, "tenant": e.tenant, "part": PART.write(e.part)}
            | {"owner": owner, "expires_at": expires_at}
            for e in new
        ]
        self._connection.execute(_ADD, rows)

    def renew(self, owner: str, expires_at: datetime | None) -> int:
        """Returns how many entries the owner still has."""
        values = {"owned_by": owner, "expires_at": expires_at}
        return self._connection.execute(_RENEW, values).rowcount

    def release(self, owner: str) -> list[tuple[int, str]]:
        """Returns the id and the pool of each entry that went."""
        return [(id, pool) for id, pool in self._connection.execute(_RELEASE, {"owned_by": owner})]

    def expire(self, pool: str, now: datetime) -> list[int]:
        return list(self._connection.scalars(_EXPIRE, {"in_pool": pool, "now": now}))

    def log(self, pool: str, version: int, ids: Sequence[int]) -> int:
        """Record that these entries came or went after `version`, and return the new version."""
        numbered = enumerate(ids, start=version + 1)
        self._connection.execute(
            _LOG, [{"pool": pool, "version": v, "entry_id": i} for v, i in numbered]
        )
        self._connection.execute(_SET_VERSION, {"in_pool": pool, "version": version + len(ids)})
        return version + len(ids)
