"""Notices that time brings and no transaction causes: starts, ends and approvals that wait.

A series is reminded of its first start and its last end, and of nothing between.
"""

import logging
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.log_events import LogEvent
from quartermaster.model.notices import NoticeKind
from quartermaster.model.time.text import format_time
from quartermaster.services.notifications.personal import describe_booking, occasion, tell
from quartermaster.services.short_transactions import in_turns
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories
from quartermaster.store.notifications.reminders import awaiting_approval, ending, starting
from quartermaster.store.usage.series import chunks

log = logging.getLogger(__name__)

# Whoever has had capacity for a week needs a day to renew it or move out.
_LONG_LIFE, _LONG_LEAD = timedelta(days=7), timedelta(days=1)
# How long a notice is tried, and an occasion remembered.
_MEMORY = timedelta(days=30)
_AT_ONCE = 50


class _Reminder(NamedTuple):
    key: str
    kind: NoticeKind
    # The time that it is about, so that a moved or renewed agreement gets another.
    once: str


def remind(site: Site, now: datetime) -> None:
    """Queue each reminder that is due, once."""
    with site.reading() as records:
        due = {occasion(*each): each for each in _due(records, now)}
        told = {n for some in chunks(list(due), 500) for n in records.personal_outbox.told(some)}
    for names in in_turns(chunks(sorted(due.keys() - told), _AT_ONCE)):
        with site.writing() as records:
            for key, kind, once in (due[name] for name in names):
                agreement = records.agreements.get(key, now)
                if agreement and (words := _words(agreement, kind)):
                    tell(records, agreement, kind, *words, now, once=once)
            records.commit()


def forget_old_notices(site: Site, now: datetime) -> None:
    with site.writing() as records:
        dropped = records.personal_outbox.forget(records.clock.confirmed(now), _MEMORY)
        records.commit()
    if dropped:
        log.warning(LogEvent("notices_dropped", count=dropped))


def _due(records: Repositories, now: datetime) -> Iterator[_Reminder]:
    lead = records.settings.get().notices.lead
    for life in starting(records.connection, now, lead):
        # Whoever has only just booked knows when it starts.
        if life.start - life.created_at > lead:
            yield _Reminder(life.key, NoticeKind.STARTING, format_time(life.start))
    for life in ending(records.connection, now, max(lead, _LONG_LEAD)):
        if life.end is None or (length := life.end - life.start) <= lead:
            continue
        if life.end - now <= lead or length >= _LONG_LIFE:
            yield _Reminder(life.key, NoticeKind.ENDING, format_time(life.end))
    for life in awaiting_approval(records.connection, now):
        yield _Reminder(life.key, NoticeKind.APPROVALS, "")


def _words(agreement: Agreement, kind: NoticeKind) -> tuple[str, str] | None:
    """Return the headline and text, or None if the agreement is no longer due the reminder."""
    end = agreement.termination_time
    match kind, agreement.state:
        case _ if agreement.bid:
            return None
        case NoticeKind.STARTING, State.OBSERVED:
            return "starts soon", describe_booking(agreement)
        case NoticeKind.ENDING, State.OBSERVED if end:
            cure = "change" if end == agreement.last_moment else "renew"
            return "ends soon", (
                f"It ends at {format_time(end)}. Save your work by then, or ask for more time "
                f"with `quartermaster {cure}`."
            )
        case NoticeKind.APPROVALS, State.PENDING:
            return "waits for approval", (
                f"{describe_booking(agreement)} Decide with `quartermaster approve "
                f"{agreement.key}` or `reject`."
            )
    return None
