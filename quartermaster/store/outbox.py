"""Calls to the outside, stored in the transaction that causes them."""

import secrets
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from quartermaster.model.callbacks import Decision
from quartermaster.store.documents import DECISION
from quartermaster.store.tables import outbox

_NEXT = select(outbox).where(outbox.c.due_at <= bindparam("now")).order_by(outbox.c.due_at).limit(1)


@dataclass(frozen=True)
class Letter:
    id: int
    attempts: int
    message: Decision


class Outbox:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, message: Decision, now: datetime) -> None:
        row = {"id": secrets.randbits(63), "due_at": now, "attempts": 0}
        self._connection.execute(outbox.insert(), row | {"document": DECISION.write(message)})

    def next_due(self, now: datetime) -> Letter | None:
        row = self._connection.execute(_NEXT, {"now": now}).first()
        return Letter(row.id, row.attempts, DECISION.read(row.document)) if row else None

    def claim(self, letter: Letter, retry_at: datetime) -> bool:
        """Count an attempt. False if another server was first."""
        unclaimed = outbox.update().where(
            outbox.c.id == letter.id, outbox.c.attempts == letter.attempts
        )
        values = {"due_at": retry_at, "attempts": letter.attempts + 1}
        return bool(self._connection.execute(unclaimed, values).rowcount)

    def remove(self, letter: Letter) -> None:
        self._connection.execute(outbox.delete().where(outbox.c.id == letter.id))
