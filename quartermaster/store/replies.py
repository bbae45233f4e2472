"""The replies to changing requests, each under its request's digest."""

import zlib
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import bindparam, exc, select

from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime, metadata

replies = sa.Table(
    "replies",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("at", UtcTime, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Index("replies_by_time", "at"),
)

_GET = Precompiled(select(replies.c.body).where(replies.c.digest == bindparam("digest")))
_ADD = Precompiled(replies.insert())


class ReplyRepository(Repository):
    def get(self, digest: str) -> bytes | None:
        row = _GET.first(self._connection, digest=digest)
        return zlib.decompress(row.body) if row else None

    def add(self, digest: str, body: bytes, now: datetime) -> bool:
        """Store a reply. Return False if there is one: the transaction must then roll back."""
        try:
            _ADD.run(self._connection, digest=digest, at=now, body=zlib.compress(body))
        except exc.IntegrityError:
            return False
        return True

    def replace(self, digest: str, body: bytes) -> None:
        row = replies.update().where(replies.c.digest == digest)
        self._connection.execute(row.values(body=zlib.compress(body)))

    def remove(self, digest: str) -> None:
        self._connection.execute(replies.delete().where(replies.c.digest == digest))
