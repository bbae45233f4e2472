"""The agreements that may be due a reminder."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, or_, select

from quartermaster.model.agreements.agreement import State
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.capacity.entries import entries

_ROW = agreements.c
_OBSERVED = _ROW.state == State.OBSERVED.value


class Life(NamedTuple):
    key: str
    created_at: datetime
    start: datetime
    end: datetime | None


def starting(connection: Connection, now: datetime, lead: timedelta) -> list[Life]:
    return _lives(connection, now, _OBSERVED, _ROW.start_time > now, _ROW.start_time <= now + lead)


def ending(connection: Connection, now: datetime, lead: timedelta) -> list[Life]:
    soon = _ROW.termination_time <= now + lead
    return _lives(connection, now, _OBSERVED, _ROW.start_time <= now, soon)


def awaiting_approval(connection: Connection, now: datetime) -> list[Life]:
    # Bids and requests in the queue are pending too, but hold no capacity.
    booked = exists().where(entries.c.owner == _ROW.key)
    return _lives(connection, now, _ROW.state == State.PENDING.value, booked)


def _lives(connection: Connection, now: datetime, *chosen: ColumnElement[bool]) -> list[Life]:
    query = select(_ROW.key, _ROW.created_at, _ROW.start_time, _ROW.termination_time)
    alive = or_(_ROW.termination_time.is_(None), _ROW.termination_time > now)
    return [Life(*row) for row in connection.execute(query.where(alive, *chosen))]
