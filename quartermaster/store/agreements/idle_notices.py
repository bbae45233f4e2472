"""The notices that stand against idle bookings. Writers hold the tenant's lock."""

import sqlalchemy as sa

from quartermaster.model.agreements.idleness import IdleNotice
from quartermaster.store.tables import Repository, UtcTime, metadata

idle_notices = sa.Table(
    "idle_notices",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("pool", sa.Text, primary_key=True),
    sa.Column("given_at", UtcTime, nullable=False),
    sa.Column("release_at", UtcTime, nullable=False),
)


class IdleNoticeRepository(Repository):
    def get(self, key: str, pool: str) -> IdleNotice | None:
        query = sa.select(idle_notices.c.given_at, idle_notices.c.release_at)
        row = self._connection.execute(query.where(_is_of(key, pool))).first()
        return IdleNotice(*row) if row else None

    def put(self, key: str, pool: str, notice: IdleNotice | None) -> None:
        run = self._connection.execute
        run(idle_notices.delete().where(_is_of(key, pool)))
        if notice:
            run(idle_notices.insert(), {"agreement": key, "pool": pool, **vars(notice)})


def _is_of(key: str, pool: str) -> sa.ColumnElement[bool]:
    return (idle_notices.c.agreement == key) & (idle_notices.c.pool == pool)
