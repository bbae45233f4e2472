"""Stored pools. A pool's row is also the lock on its ledger."""

from collections.abc import Collection
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import bindparam, select

from quartermaster.model.pools import Pool
from quartermaster.store.documents import POOL
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, metadata

pools = sa.Table(
    "pools",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("definition", sa.Text, nullable=False),
    # How many changes its ledger has had.
    sa.Column("version", sa.BigInteger, nullable=False),
    # A removed pool keeps its row, so that its version never starts again.
    sa.Column("removed", sa.Boolean, nullable=False),
)

_PRESENT = (
    select(pools.c.definition, pools.c.version).where(~pools.c.removed).order_by(pools.c.name)
)
_ALL = Precompiled(_PRESENT)
_LOCK = Precompiled(_PRESENT.where(pools.c.name == bindparam("name")).with_for_update())
_read = lru_cache(maxsize=1024)(POOL.read)


class PoolRepository(Repository):
    def all(self) -> list[Pool]:
        return [_read(row.definition) for row in _ALL.run(self._connection)]

    def version(self, name: str) -> int:
        return self._connection.scalar(select(pools.c.version).where(pools.c.name == name)) or 0

    def lock(self, names: Collection[str]) -> list[tuple[Pool, int]]:
        """Lock the pools in name order, against deadlock. Return those found, with versions."""
        rows = (_LOCK.first(self._connection, name=name) for name in sorted(names))
        return [(_read(row.definition), row.version) for row in rows if row]

    def put(self, pool: Pool) -> None:
        values = {"definition": POOL.write(pool), "removed": False}
        update = pools.update().where(pools.c.name == pool.name).values(values)
        if not self._connection.execute(update).rowcount:
            self._connection.execute(pools.insert().values(name=pool.name, version=0, **values))

    def remove(self, name: str) -> None:
        self._connection.execute(pools.update().where(pools.c.name == name).values(removed=True))
