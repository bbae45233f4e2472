"""Sends the call-backs that the site owes."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import requests

from quartermaster.agreements.outbox import deliver_next
from quartermaster.agreements.site import Site
from quartermaster.model.callbacks import Decision
from quartermaster.model.errors import Unavailable
from quartermaster.wire.decisions import write_decision

logger = logging.getLogger(__name__)
_POLL_SECONDS = 1
_TIMEOUT_SECONDS = 5


def start_courier(site: Site, clock: Callable[[], datetime]) -> None:
    """The thread ends with the process; what it had not sent is still in the outbox."""
    threading.Thread(target=_run, args=(site, clock), name="courier", daemon=True).start()


def _run(site: Site, clock: Callable[[], datetime]) -> None:
    while True:
        try:
            # The database has logged why it is unavailable.
            with suppress(Unavailable):
                while deliver_next(site, send, clock()):
                    pass
        except Exception:
            logger.exception("courier_failed")
        time.sleep(_POLL_SECONDS)


def send(decision: Decision) -> bool:
    """Follows no redirect and no proxy setting, so only the allowed address is ever called."""
    action, envelope = write_decision(decision)
    headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": f'"{action}"'}
    with requests.Session() as session:
        session.trust_env = False
        try:
            with session.post(
                decision.to.address,
                envelope,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as response:
                outcome: object = response.status_code
        except requests.RequestException as error:
            outcome = type(error).__name__
    if not (arrived := outcome in range(200, 300)):
        logger.warning("callback_failed agreement=%s outcome=%s", decision.agreement_key, outcome)
    return arrived
