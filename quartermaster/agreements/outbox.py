"""Sending what the site owes, outside any transaction: at least once, from any server."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from quartermaster.agreements.site import Site
from quartermaster.model.callbacks import Decision

log = logging.getLogger(__name__)

# Waits double from the first to the longest, so this many attempts span about a week.
_FIRST_WAIT, _LONGEST_WAIT, _ATTEMPTS = timedelta(seconds=15), timedelta(hours=1), 175


def deliver_next(site: Site, send: Callable[[Decision], bool], now: datetime) -> bool:
    """Try one message that is due; False if none is. `send` says whether it arrived."""
    with site.reading() as records:
        letter, settings = records.outbox.next_due(now), records.settings.get()
    if letter is None:
        return False
    with site.writing() as records:
        wait = min(_FIRST_WAIT * 2 ** min(letter.attempts, 10), _LONGEST_WAIT)
        if not records.outbox.claim(letter, now + wait):
            return True
        records.commit()
    allowed = settings.may_call(letter.message.to.address)
    arrived = allowed and send(letter.message)
    if arrived or not allowed or letter.attempts + 1 >= _ATTEMPTS:
        if not arrived:
            log.warning(
                "callback_dropped agreement=%s allowed=%s", letter.message.agreement_key, allowed
            )
        with site.writing() as records:
            records.outbox.remove(letter)
            records.commit()
    return True
