"""Each pool as the reconciler last saw it. Its row is the lock on that pool's allotments."""

from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import Row, bindparam, select

from quartermaster.model.delivery.enforcement import Setup
from quartermaster.model.delivery.tracking import EnforcedPool
from quartermaster.store.documents import POOL, JsonFormat
from quartermaster.store.tables import Repository, UtcTime, metadata

enforced_pools = sa.Table(
    "enforced_pools",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("pool", sa.Text, nullable=False),
    sa.Column("setup", sa.Text, nullable=False),
    sa.Column("retiring", sa.Boolean, nullable=False),
    sa.Column("since", UtcTime, nullable=False),
    sa.Column("planned_at", UtcTime, nullable=False),
    sa.Column("checked_at", UtcTime),
    sa.Column("problem", sa.Text),
)
_SETUP: JsonFormat[Setup] = JsonFormat(TypeAdapter(Setup))
_GET = select(enforced_pools).where(enforced_pools.c.name == bindparam("of"))


class EnforcedPoolRepository(Repository):
    def names(self) -> list[str]:
        return list(self._connection.scalars(select(enforced_pools.c.name)))

    def get(self, name: str) -> EnforcedPool | None:
        return _enforced(self._connection.execute(_GET, {"of": name}).first())

    def lock(self, name: str) -> EnforcedPool | None:
        return _enforced(self._connection.execute(_GET.with_for_update(), {"of": name}).first())

    def put(self, enforced: EnforcedPool) -> None:
        name = enforced.pool.name
        documents = {"pool": POOL.write(enforced.pool), "setup": _SETUP.write(enforced.setup)}
        values = vars(enforced) | documents
        update = enforced_pools.update().where(enforced_pools.c.name == name)
        if not self._connection.execute(update, values).rowcount:
            self._connection.execute(enforced_pools.insert(), {"name": name, **values})

    def delete(self, name: str) -> None:
        self._connection.execute(enforced_pools.delete().where(enforced_pools.c.name == name))


def _enforced(row: Row[Any] | None) -> EnforcedPool | None:
    if row is None:
        return None
    values = row._asdict()
    values.update(pool=POOL.read(row.pool), setup=_SETUP.read(row.setup))
    del values["name"]
    return EnforcedPool(**values)
