"""The secrets by which a browser or a calendar is known. Only their digests are stored."""

from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import Column, Connection, ForeignKey, Index, Table, Text, select

from quartermaster.store.tables import UtcTime, metadata

keys = Table(
    "browser_keys",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("account", Text, ForeignKey("accounts.name"), nullable=False),
    # Stands for the password that was current, so that a new one ends what the old one began.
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


class SessionRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, key: Session, now: datetime) -> None:
        expired = keys.delete().where(keys.c.account == key.account, keys.c.expires_at <= now)
        self._connection.execute(expired)
        self._connection.execute(keys.insert(), key._asdict())

    def get(self, digest: str, purpose: Purpose, now: datetime) -> Session | None:
        query = select(keys).where(
            keys.c.digest == digest, keys.c.purpose == purpose, keys.c.expires_at > now
        )
        row = self._connection.execute(query).first()
        return Session(*row) if row else None

    def remove(self, digest: str) -> None:
        self._connection.execute(keys.delete().where(keys.c.digest == digest))

    def remove_all(self, account: str, purpose: Purpose) -> None:
        self._connection.execute(
            keys.delete().where(keys.c.account == account, keys.c.purpose == purpose)
        )
