"""Sending people's notices, outside any transaction, with a storm gathered into a digest."""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeAlias

from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.notices import MAIL, Contact, NoticeSettings
from quartermaster.services.notifications.personal import readers
from quartermaster.services.notifications.wording import Message, compose
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories
from quartermaster.store.notifications.personal import Backlog

log = logging.getLogger(__name__)

# Sends by a route, or raises Unavailable.
Send: TypeAlias = Callable[[NoticeSettings, str, Contact, Message], None]

# A message waits for a lull in its reader's notices, but not for ever.
LULL, _LONGEST_GATHERING = timedelta(seconds=5), timedelta(minutes=2)
# After this many messages in this time, a reader's next one waits.
_MESSAGES, _PACE = 5, timedelta(minutes=15)
# How long a sender that was killed keeps its message from the others.
CLAIM = timedelta(minutes=1)
_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=15), timedelta(minutes=10)
# A stopping server waits for the pass.
_PASS_SECONDS = 3


def send_due(site: Site, route: str, send: Send, now: datetime) -> None:
    """Send the route's messages that are due. Raise Unavailable afterwards if any failed."""
    began = time.monotonic()
    with site.reading() as records:
        backlogs = records.personal_outbox.backlogs(route)
        due = [backlog for backlog in backlogs if _is_due(records, backlog, now)]
    failure = None
    for backlog in due:
        try:
            _send(site, backlog, send, now)
        except Unavailable as error:
            log.warning(
                LogEvent("notice_failed", route=route, person=backlog.to.person, reason=error)
            )
            failure = error
        if time.monotonic() - began > _PASS_SECONDS:
            break
    if failure:
        raise failure


def _is_due(records: Repositories, backlog: Backlog, now: datetime) -> bool:
    if backlog.due_at > now + 2 * _LONGEST_WAIT:
        # Set by a clock that was ahead.
        return True
    gathering = now < backlog.newest + LULL and now < backlog.oldest + _LONGEST_GATHERING
    if gathering or (backlog.attempts and now < backlog.due_at):
        return False
    return records.personal_outbox.messages_since(backlog.to, now - _PACE, now) < _MESSAGES


def _send(site: Site, backlog: Backlog, send: Send, now: datetime) -> None:
    to = backlog.to
    with site.writing() as records:
        settings = records.settings.get().notices
        if to.route not in settings.routes:
            return
        claimed = records.personal_outbox.claim(backlog, now + CLAIM)
        # Since they were queued, the reader may have left a project or turned a kind off.
        subjects = {(notice.kind, notice.tenant) for notice in claimed.values()}
        wanted = {each: found for each in subjects if (found := readers(records, *each).get(to))}
        notices = [notice for notice in claimed.values() if (notice.kind, notice.tenant) in wanted]
        if claimed and not notices:
            records.personal_outbox.remove(backlog)
        records.commit()
    if not notices:
        return
    reader = wanted[notices[0].kind, notices[0].tenant]
    is_chat = to.route != MAIL
    # A channel has many readers.
    zone = settings.timezone if is_chat else reader.timezone or settings.timezone
    try:
        send(settings, to.route, reader, compose(notices, zone, settings.url, is_chat=is_chat))
    except Unavailable:
        with site.writing() as records:
            wait = min(_FIRST_WAIT * 2 ** min(backlog.attempts, 10), _LONGEST_WAIT)
            records.personal_outbox.retry_at(backlog, now + wait)
            records.commit()
        raise
    with site.writing() as records:
        records.personal_outbox.mark_sent(backlog, now)
        records.commit()
