"""Sending the outbox's messages, outside any transaction: at least once, from any server."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeAlias

from quartermaster.model.log_events import LogEvent
from quartermaster.model.notifications import AddressedNotice, Decision
from quartermaster.services.site import Site
from quartermaster.store.notifications.outbox import OutboxMessage

log = logging.getLogger(__name__)

# Says whether the message arrived.
Send: TypeAlias = Callable[[Decision | AddressedNotice], bool]

# Waits double from the first to the longest, so this many attempts span about a week.
_FIRST_WAIT, _LONGEST_WAIT, _ATTEMPTS = timedelta(seconds=15), timedelta(hours=1), 175
# A notice's week includes its wait behind others, or a dead receiver's queue would only grow.
_NOTICE_LIFE = timedelta(days=7)


def due_messages(site: Site, now: datetime) -> list[OutboxMessage]:
    """Return the messages that are due. They can be sent in any order, or all at once."""
    with site.reading() as records:
        return records.outbox.due(now)


def deliver(site: Site, queued: OutboxMessage, send: Send, now: datetime) -> OutboxMessage | None:
    """Try to send a message, unless another server has. Return the next notice in its queue."""
    with site.writing() as records:
        wait = min(_FIRST_WAIT * 2 ** min(queued.attempts, 10), _LONGEST_WAIT)
        if not records.outbox.claim(queued, now + wait):
            return None
        allowed = records.settings.get().may_call(queued.message.to.address)
        records.commit()
    if not (allowed and send(queued.message)):
        if allowed and not _is_last_attempt(queued, now):
            return None
        log.warning(
            LogEvent("callback_dropped", agreement=queued.message.agreement_key, allowed=allowed)
        )
    with site.writing() as records:
        records.outbox.remove(queued)
        queue = queued.subscription
        following = records.outbox.due_for(queue, now) if queue else None
        records.commit()
    return following


def _is_last_attempt(queued: OutboxMessage, now: datetime) -> bool:
    if isinstance(queued.message, Decision):
        return queued.attempts + 1 >= _ATTEMPTS
    return now - queued.message.notice.at >= _NOTICE_LIFE
