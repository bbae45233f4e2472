"""What a broker has seen of its peers, and the secret that tells it from other brokers."""

import secrets
from contextlib import suppress

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import exc, select

from quartermaster.model.peers import Peer, PeerRecord
from quartermaster.store.admin.settings import settings
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import Repository, metadata

peers = sa.Table(
    "peers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
)

_PEER = JsonFormat(TypeAdapter(Peer))
_FORMER = "former peer "
_RECORD = JsonFormat(TypeAdapter(PeerRecord))
_NAME = "broker secret"
_SECRET = select(settings.c.document).where(settings.c.name == _NAME)


class PeerRepository(Repository):
    def secret(self) -> str | None:
        secret: str | None = self._connection.scalar(_SECRET)
        return secret

    def lock(self) -> str:
        """Take the lock for writing peer records. Return the broker's secret, made on first use."""
        if self.secret() is None:
            with suppress(exc.IntegrityError), self._connection.begin_nested():
                row = {"name": _NAME, "document": secrets.token_hex(32)}
                self._connection.execute(settings.insert(), row)
        return str(self._connection.scalar(_SECRET.with_for_update()))

    def all(self) -> dict[str, PeerRecord]:
        rows = self._connection.execute(select(peers))
        return {row.name: _RECORD.read(row.document) for row in rows}

    def put(self, name: str, record: PeerRecord) -> None:
        self._connection.execute(peers.delete().where(peers.c.name == name))
        self._connection.execute(peers.insert(), {"name": name, "document": _RECORD.write(record)})

    def keep_former(self, name: str, peer: Peer) -> None:
        row = {"name": _FORMER + name, "document": _PEER.write(peer)}
        self._connection.execute(settings.delete().where(settings.c.name == row["name"]))
        self._connection.execute(settings.insert(), row)

    def former(self) -> dict[str, Peer]:
        """Return how each peer that was removed from the site file was last reached."""
        rows = self._connection.execute(select(settings).where(settings.c.name.startswith(_FORMER)))
        return {row.name.removeprefix(_FORMER): _PEER.read(row.document) for row in rows}
