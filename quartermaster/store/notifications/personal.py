"""The outbox of notices for people, and the occasions that have had their notice."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.dialects import postgresql, sqlite

from quartermaster.model.notices import PersonalNotice
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import SERIAL, Repository, UtcTime, metadata

personal = sa.Table(
    "outbox_personal",
    metadata,
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("route", sa.Text, nullable=False),
    # Empty for a channel, which gets a notice once however many people picked it.
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("queued_at", UtcTime, nullable=False),
    sa.Column("due_at", UtcTime, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    # A row stays for a while after this, to pace the next messages.
    sa.Column("sent_at", UtcTime),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("personal_by_reader", "route", "person"),
    sqlite_autoincrement=True,
)

occasions = sa.Table(
    "notice_occasions",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("told_at", UtcTime, nullable=False),
)

_NOTICE = JsonFormat(TypeAdapter(PersonalNotice))
_UNSENT = personal.c.sent_at.is_(None)


@dataclass(frozen=True, order=True)
class Destination:
    route: str
    person: str = ""


@dataclass(frozen=True)
class Backlog:
    """The unsent notices of one destination, which go out as one message."""

    to: Destination
    first_id: int
    last_id: int
    oldest: datetime
    newest: datetime
    due_at: datetime
    attempts: int


class PersonalOutboxRepository(Repository):
    def add(self, to: Sequence[Destination], notice: PersonalNotice) -> None:
        row = {"queued_at": notice.at, "due_at": notice.at, "attempts": 0}
        row["document"] = _NOTICE.write(notice)
        if to:
            self._connection.execute(personal.insert(), [row | vars(each) for each in to])

    def is_first(self, occasion: str, now: datetime) -> bool:
        """Record the occasion. Return False if it was recorded before, by any server."""
        dialect = sqlite if self._connection.dialect.name == "sqlite" else postgresql
        new = dialect.insert(occasions).values(name=occasion, told_at=now).on_conflict_do_nothing()
        return self._connection.execute(new.returning(occasions.c.name)).first() is not None

    def told(self, names: Sequence[str]) -> set[str]:
        return set(
            self._connection.scalars(select(occasions.c.name).where(occasions.c.name.in_(names)))
        )

    def backlogs(self, route: str) -> list[Backlog]:
        """Return the route's backlogs, those that have failed least first."""
        c = personal.c
        ends = [end(column) for column in (c.id, c.queued_at) for end in (func.min, func.max)]
        query = select(c.person, *ends, func.max(c.due_at), func.max(c.attempts))
        rows = self._connection.execute(query.where(c.route == route, _UNSENT).group_by(c.person))
        found = [Backlog(Destination(route, person), *rest) for person, *rest in rows]
        return sorted(found, key=lambda backlog: (backlog.attempts, backlog.first_id))

    def messages_since(self, to: Destination, since: datetime, now: datetime) -> int:
        query = select(func.count(personal.c.sent_at.distinct()))
        recent = personal.c.sent_at.between(since, now)
        return self._connection.scalar(query.where(_of(to), recent)) or 0

    def claim(self, backlog: Backlog, until: datetime) -> dict[int, PersonalNotice]:
        """Count an attempt, and return the notices by id: none if another server was first."""
        c = personal.c
        values = {"due_at": until, "attempts": backlog.attempts + 1}
        # The oldest row stands for the backlog, so that two servers cannot split it.
        head = personal.update().where(c.id == backlog.first_id, c.attempts <= backlog.attempts)
        if not self._connection.execute(head.where(_UNSENT), values).rowcount:
            return {}
        whole = personal.update().where(_of(backlog.to), _UNSENT, c.id <= backlog.last_id)
        rows = self._connection.execute(whole.values(values).returning(c.id, c.document))
        return {row.id: _NOTICE.read(row.document) for row in sorted(rows)}

    def retry_at(self, backlog: Backlog, time: datetime) -> None:
        self._connection.execute(personal.update().where(_claimed(backlog)), {"due_at": time})

    def mark_sent(self, backlog: Backlog, now: datetime) -> None:
        self._connection.execute(personal.update().where(_claimed(backlog)), {"sent_at": now})

    def remove(self, backlog: Backlog) -> None:
        self._connection.execute(personal.delete().where(_claimed(backlog)))

    def unsent(self) -> dict[str, tuple[int, datetime]]:
        """Return, by route, how many notices wait and when the oldest was queued."""
        query = select(personal.c.route, func.count(), func.min(personal.c.queued_at))
        rows = self._connection.execute(query.where(_UNSENT).group_by(personal.c.route))
        return {route: (count, oldest) for route, count, oldest in rows}

    def forget(self, now: datetime, memory: timedelta) -> int:
        """Delete what was sent, and what is older than `memory`. Return how many were unsent."""
        run = self._connection.execute
        run(personal.delete().where(personal.c.sent_at < now - timedelta(hours=1)))
        run(occasions.delete().where(occasions.c.told_at < now - memory))
        return run(personal.delete().where(_UNSENT, personal.c.queued_at < now - memory)).rowcount


def _of(to: Destination) -> ColumnElement[bool]:
    return (personal.c.route == to.route) & (personal.c.person == to.person)


def _claimed(backlog: Backlog) -> ColumnElement[bool]:
    return _of(backlog.to) & _UNSENT & (personal.c.attempts == backlog.attempts + 1)
