"""Stored console sessions and calendar feeds. Only the digests of their secrets are kept."""

from datetime import datetime
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import select

from quartermaster.store.tables import Repository, UtcTime, metadata

sessions = sa.Table(
    "browser_keys",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("purpose", sa.Text, nullable=False),
    sa.Column("account", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    # A digest of the password hash at sign-in, so that a new password ends the session.
    sa.Column("password_mark", sa.Text, nullable=False),
    sa.Column("expires_at", UtcTime, nullable=False),
    # The tenant that was chosen. None is the account's default.
    sa.Column("project", sa.Text),
    sa.Index("browser_keys_by_account", "account"),
)

Purpose = Literal["session", "feed"]


class Session(NamedTuple):
    digest: str
    purpose: Purpose
    account: str
    password_mark: str
    expires_at: datetime
    project: str | None = None


def _is_feed(account: str, project: str) -> sa.ColumnElement[bool]:
    """Match the account's feed of one tenant. A feed without a project is of its own."""
    shown = sa.func.coalesce(sessions.c.project, sessions.c.account)
    return (sessions.c.account == account) & (sessions.c.purpose == "feed") & (shown == project)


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

    def set_project(self, digest: str, project: str | None) -> None:
        self._connection.execute(
            sessions.update().where(sessions.c.digest == digest).values(project=project)
        )

    def remove_feed(self, account: str, project: str) -> None:
        self._connection.execute(sessions.delete().where(_is_feed(account, project)))

    def has_feed(self, account: str, project: str, password_mark: str, now: datetime) -> bool:
        works = (sessions.c.password_mark == password_mark) & (sessions.c.expires_at > now)
        query = select(sessions.c.digest).where(_is_feed(account, project), works)
        return self._connection.scalar(query) is not None

    def remove(self, digest: str) -> None:
        self._connection.execute(sessions.delete().where(sessions.c.digest == digest))

    def remove_all(self, account: str, purpose: Purpose) -> None:
        self._connection.execute(
            sessions.delete().where(sessions.c.account == account, sessions.c.purpose == purpose)
        )
