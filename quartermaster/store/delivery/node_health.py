"""The stored health of each enforced pool's nodes."""

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import select

from quartermaster.model.delivery.node_health import NodeHealth
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import Repository, metadata

node_health = sa.Table(
    "node_health",
    metadata,
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("health", sa.Text, nullable=False),
)
_HEALTH = JsonFormat(TypeAdapter(NodeHealth))


class NodeHealthRepository(Repository):
    """Writers hold the lock of the enforced pool."""

    def get(self, pool: str) -> NodeHealth | None:
        query = select(node_health.c.health).where(node_health.c.pool == pool)
        text = self._connection.scalar(query)
        return _HEALTH.read(text) if text else None

    def put(self, pool: str, health: NodeHealth) -> None:
        self.delete(pool)
        self._connection.execute(
            node_health.insert(), {"pool": pool, "health": _HEALTH.write(health)}
        )

    def delete(self, pool: str) -> None:
        self._connection.execute(node_health.delete().where(node_health.c.pool == pool))
