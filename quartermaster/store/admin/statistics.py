"""Counts for monitoring. They take no lock, and name no tenant."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, or_, select, union_all

from quartermaster.model.agreements.agreement import State
from quartermaster.store.agreements.queue import NEVER_BOOKED
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.capacity.entries import IS_HOLD, entries
from quartermaster.store.delivery.lapses import lapses
from quartermaster.store.documents import NOTICE
from quartermaster.store.notifications.outbox import notices, outbox
from quartermaster.store.tables import Repository

_LIVE = [state.value for state in State if state.holds_capacity]


@dataclass(frozen=True)
class Backlog:
    messages: int
    # The most attempts that any one message has had.
    attempts: int
    oldest: datetime | None


class StatisticsRepository(Repository):
    def live_by_state(self, now: datetime) -> dict[str, int]:
        ends = agreements.c.termination_time
        query = (
            select(agreements.c.state, func.count())
            .where(agreements.c.state.in_(_LIVE), or_(ends.is_(None), ends > now))
            .where(~NEVER_BOOKED)
            .group_by(agreements.c.state)
        )
        return dict.fromkeys(_LIVE, 0) | dict(self._connection.execute(query).all())

    def holds_by_pool(self, now: datetime) -> dict[str, int]:
        query = (
            select(entries.c.pool, func.count(entries.c.owner.distinct()))
            .where(IS_HOLD, entries.c.expires_at > now)
            .group_by(entries.c.pool)
        )
        return dict(self._connection.execute(query).all())

    def short_in(self, pool: str, begun_by: datetime) -> float:
        """Return what is lacking in the pool's open shortfalls that had begun by a time."""
        row = lapses.c
        query = select(func.sum(row.owed - row.delivered))
        ours = row.pool == pool, row.end.is_(None), row.start <= begun_by
        return self._connection.scalar(query.where(*ours)) or 0

    def backlog(self) -> Backlog:
        both = union_all(select(outbox.c.attempts), select(notices.c.attempts)).subquery()
        counts = select(func.count(), func.max(both.c.attempts))
        messages, attempts = self._connection.execute(counts).one()
        first = self._connection.scalar(select(notices.c.document).order_by(notices.c.id).limit(1))
        # A decision keeps only the time of its next attempt.
        due = self._connection.scalar(select(func.min(outbox.c.due_at)))
        times = [due, NOTICE.read(first).notice.at if first else None]
        return Backlog(messages, attempts or 0, min(filter(None, times), default=None))
