"""Stored access tokens. Only the digests of their secrets are kept."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Row, bindparam, select

from quartermaster.model.accounts import Role
from quartermaster.model.tokens import Token
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime, metadata

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("account", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("read_only", sa.Boolean, nullable=False),
    sa.Column("project", sa.Text, sa.ForeignKey("accounts.name")),
    sa.Column("parent", sa.Text),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("expires_at", UtcTime, nullable=False),
    sa.Index("tokens_by_name", "account", "name", unique=True),
)

_GET = Precompiled(select(tokens).where(tokens.c.digest == bindparam("digest")))


@dataclass(frozen=True)
class StoredToken:
    digest: str
    account: str
    # The account's role when the token was made. The token never gains another.
    role: Role
    # The digest of the token that made this one.
    parent: str | None
    token: Token


class TokenRepository(Repository):
    def add(self, stored: StoredToken) -> None:
        row = vars(stored) | vars(stored.token)
        del row["token"]
        self._connection.execute(tokens.insert(), row)

    def get(self, digest: str) -> StoredToken | None:
        row = _GET.first(self._connection, digest=digest)
        return None if row is None else _stored(row)

    def of(self, account: str) -> list[StoredToken]:
        query = select(tokens).where(tokens.c.account == account).order_by(tokens.c.name)
        return list(map(_stored, self._connection.execute(query)))

    def remove(self, digest: str) -> None:
        self._connection.execute(tokens.delete().where(tokens.c.digest == digest))

    def remove_all(self, account: str, project: str | None = None) -> None:
        """Remove an account's tokens, or only those that are bound to this project."""
        delete = tokens.delete().where(tokens.c.account == account)
        self._connection.execute(delete.where(tokens.c.project == project) if project else delete)


def _stored(row: Row[*tuple[Any, ...]]) -> StoredToken:
    token = Token(row.name, row.read_only, row.project, row.created_at, row.expires_at)
    return StoredToken(row.digest, row.account, Role(row.role), row.parent, token)
