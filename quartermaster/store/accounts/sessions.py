"""Stored console sessions and calendar feeds. Only the digests of their secrets are kept."""

from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import Column, ForeignKey, Index, Table, Text, select

from quartermaster.store.tables import Repository, UtcTime, metadata

sessions = Table(
    "browser_keys",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("account", Text, ForeignKey("accounts.name"), nullable=False),
    # A digest of the password hash at sign-in, so that a new password ends the session.
    Column("password_mark", Text, nullable=False),
    Column("expires_at", UtcTime, nullable=False),
    Index("browser_keys_by_account", "account"),
)

Purpose = Literal["session", "feed"]


class Session(NamedTuple):
    digest: str
    purpose: Purpose
    account: str
    password_mark: str
    expires_at: datetime


class SessionRepository(Repository):
    def add(self, session: Session, now: datetime) -> None:
        expired = sessions.delete().where(
            sessions.c.account == session.account, sessions.c.expires_at <= now
        )
        self._connection.execute(expired)
        self._connection.execute(sessions.insert(), session._asdict())

    def get(self, digest: str, purpose: Purpose, now: datetime) -> Session | None:
        query = select(sessions).where(
            sessions.c.digest == digest, sessions.c.purpose == purpose, sessions.c.expires_at > now
        )
        row = self._connection.execute(query).first()
        return Session(*row) if row else None

    def remove(self, digest: str) -> None:
        self._connection.execute(sessions.delete().where(sessions.c.digest == digest))

    def remove_all(self, account: str, purpose: Purpose) -> None:
        self._connection.execute(
            sessions.delete().where(sessions.c.account == account, sessions.c.purpose == purpose)
        )
