"""Stored pools. A pool's row is also the lock on its ledger."""

from collections.abc import Collection
from functools import lru_cache

from sqlalchemy import Connection, bindparam, select

from quartermaster.model.pools import Pool
from quartermaster.store.documents import POOL
from quartermaster.store.tables import pools

_PRESENT = (
    select(pools.c.definition, pools.c.version).where(~pools.c.removed).order_by(pools.c.name)
)
_LOCK = _PRESENT.where(pools.c.name == bindparam("name")).with_for_update()
_read = lru_cache(maxsize=1024)(POOL.read)


class PoolRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> list[Pool]:
        return [_read(row.definition) for row in self._connection.execute(_PRESENT)]

    def lock(self, names: Collection[str]) -> list[tuple[Pool, int]]:
        """Those that exist, with their versions. Locked in order of name, so without deadlock."""
        rows = (self._connection.execute(_LOCK, {"name": name}).first() for name in sorted(names))
        return [(_read(row.definition), row.version) for row in rows if row]

    def put(self, pool: Pool) -> None:
        values = {"definition": POOL.write(pool), "removed": False}
        update = pools.update().where(pools.c.name == pool.name).values(values)
        if not self._connection.execute(update).rowcount:
            self._connection.execute(pools.insert().values(name=pool.name, version=0, **values))

    def remove(self, name: str) -> None:
        self._connection.execute(pools.update().where(pools.c.name == name).values(removed=True))
