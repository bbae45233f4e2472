"""Calls to the outside, stored in the transaction that causes them."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Row, bindparam, func, select

from quartermaster.model.notifications import AddressedNotice, Decision
from quartermaster.store.documents import DECISION, NOTICE
from quartermaster.store.notifications.subscriptions import subscriptions
from quartermaster.store.tables import SERIAL, Repository, UtcTime, metadata

# Decisions on pending agreements that are yet to be sent.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("due_at", UtcTime, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("outbox_by_due_time", "due_at"),
)

# Like the outbox of decisions, but in order: only a subscription's oldest notice is ever due.
notices = sa.Table(
    "outbox_notices",
    metadata,
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("subscription", sa.Text, sa.ForeignKey("subscriptions.key"), nullable=False),
    sa.Column("due_at", UtcTime, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("notices_in_order", "subscription", "id"),
    # An id that came back could be mistaken for a notice that a sender still holds.
    sqlite_autoincrement=True,
)

# Further off than any retry, so set by a clock that was ahead.
_TOO_FAR = timedelta(hours=2)
_NOW, _FAR = bindparam("now", type_=UtcTime()), bindparam("far", type_=UtcTime())
_DECISIONS = select(outbox).where((outbox.c.due_at <= _NOW) | (outbox.c.due_at > _FAR))
_OLDEST = select(func.min(notices.c.id)).where(notices.c.subscription == subscriptions.c.key)
_HEADS = select(_OLDEST.correlate(subscriptions).scalar_subquery()).select_from(subscriptions)
_DUE_NOTICES = select(notices).where((notices.c.due_at <= _NOW) | (notices.c.due_at > _FAR))
_NOTICES = _DUE_NOTICES.where(notices.c.id.in_(_HEADS))
_NEXT_NOTICE = _DUE_NOTICES.where(
    notices.c.id.in_(_HEADS.where(subscriptions.c.key == bindparam("of")))
)


@dataclass(frozen=True)
class OutboxMessage:
    id: int
    attempts: int
    message: Decision | AddressedNotice

    @property
    def subscription(self) -> str | None:
        return None if isinstance(self.message, Decision) else self.message.notice.subscription


class OutboxRepository(Repository):
    def add(self, message: Decision | AddressedNotice, now: datetime) -> None:
        row = {"due_at": now, "attempts": 0}
        if isinstance(message, Decision):
            own = {"id": secrets.randbits(63), "document": DECISION.write(message)}
        else:
            own = {"subscription": message.notice.subscription, "document": NOTICE.write(message)}
        self._connection.execute(_table(message).insert(), row | own)

    def due(self, now: datetime) -> list[OutboxMessage]:
        """Return the messages that are due, those that have waited longest first."""
        rows = [
            row
            for query in (_DECISIONS, _NOTICES)
            for row in self._connection.execute(query, _times(now))
        ]
        return list(map(_queued, sorted(rows, key=lambda row: row.due_at)))

    def due_for(self, subscription: str, now: datetime) -> OutboxMessage | None:
        row = self._connection.execute(_NEXT_NOTICE, {"of": subscription, **_times(now)}).first()
        return _queued(row) if row else None

    def owes(self, subscription: str) -> bool:
        query = select(notices.c.id).where(notices.c.subscription == subscription)
        return self._connection.scalar(query.limit(1)) is not None

    def claim(self, queued: OutboxMessage, retry_at: datetime) -> bool:
        """Count an attempt and set the next. Return False if another server was first."""
        table = _table(queued.message)
        unclaimed = table.update().where(
            table.c.id == queued.id, table.c.attempts == queued.attempts
        )
        values = {"due_at": retry_at, "attempts": queued.attempts + 1}
        return bool(self._connection.execute(unclaimed, values).rowcount)

    def remove(self, queued: OutboxMessage) -> None:
        table = _table(queued.message)
        self._connection.execute(table.delete().where(table.c.id == queued.id))

    def remove_all_for(self, subscription: str) -> None:
        self._connection.execute(notices.delete().where(notices.c.subscription == subscription))


def _times(now: datetime) -> dict[str, datetime]:
    return {"now": now, "far": now + _TOO_FAR}


def _table(message: Decision | AddressedNotice) -> sa.Table:
    return outbox if isinstance(message, Decision) else notices


def _queued(row: Row[Any]) -> OutboxMessage:
    document = NOTICE if "subscription" in row._fields else DECISION
    return OutboxMessage(row.id, row.attempts, document.read(row.document))
