"""Keeps the site's time up to date, and shows other processes that a server has it."""

import logging
from contextlib import suppress
from threading import Event, Thread

from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.services.admin.clock import TIMEKEEPER, GuardedSite

log = logging.getLogger(__name__)

_REST_SECONDS, _COMPARE_SECONDS = 1, 10


def start_timekeeper(site: GuardedSite, stop: Event) -> Thread:
    thread = Thread(target=_keep_time, args=(site, stop), name=TIMEKEEPER, daemon=True)
    thread.start()
    return thread


def _keep_time(site: GuardedSite, stop: Event) -> None:
    while not stop.is_set():
        try:
            # The database has logged why it is unavailable.
            with suppress(Unavailable), site.leading(TIMEKEEPER) as leads:
                while not stop.is_set() and site.guard.jump(_COMPARE_SECONDS) is None:
                    leads()
                    stop.wait(_REST_SECONDS)
        except Exception:
            log.exception(LogEvent("duty_failed", duty=TIMEKEEPER, pool=None))
        stop.wait(_REST_SECONDS)
