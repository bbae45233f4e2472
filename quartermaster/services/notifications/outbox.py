"""Sending what the site owes, outside any transaction: at least once, from any server."""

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


def deliver_next(site: Site, send: Send, now: datetime) -> bool:
    """Try one message that is due; False if none is."""
    if letters := due_messages(site, now):
        deliver(site, letters[0], send, now)
    return bool(letters)


def due_messages(site: Site, now: datetime) -> list[OutboxMessage]:
    """They can be sent in any order, or all at once."""
    with site.reading() as records:
        return records.outbox.due(now)


def deliver(site: Site, letter: OutboxMessage, send: Send, now: datetime) -> OutboxMessage | None:
    """Try it, unless another server has. Gives the notice that was waiting behind it, if any."""
    with site.writing() as records:
        wait = min(_FIRST_WAIT * 2 ** min(letter.attempts, 10), _LONGEST_WAIT)
        if not records.outbox.claim(letter, now + wait):
            return None
        allowed = records.settings.get().may_call(letter.message.to.address)
        records.commit()
    if not (allowed and send(letter.message)):
        if allowed and not _is_last_attempt(letter, now):
            return None
        log.warning(
            LogEvent("callback_dropped", agreement=letter.message.agreement_key, allowed=allowed)
        )
    with site.writing() as records:
        records.outbox.remove(letter)
        following = (
            records.outbox.due_for(letter.subscription, now) if letter.subscription else None
        )
        records.commit()
    return following


def _is_last_attempt(letter: OutboxMessage, now: datetime) -> bool:
    if isinstance(letter.message, Decision):
        return letter.attempts + 1 >= _ATTEMPTS
    return now - letter.message.notice.at >= _NOTICE_LIFE
