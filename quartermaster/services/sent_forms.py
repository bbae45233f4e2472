"""Counting a console form once, on whichever servers its copies arrive.

A page may call several use cases, so a form is claimed before it is handled, in the table of
stored replies. If its server dies meanwhile, the claim stays and the form is never run again.
"""

import time
from datetime import datetime

from quartermaster.model.errors import Unavailable
from quartermaster.services.site import Site
from quartermaster.services.worker_slots import yield_worker_slot

_WAIT_SECONDS, _POLL_SECONDS = 30, 0.1


def claim(site: Site, digest: str, now: datetime) -> str | None:
    """Return None if the caller is to handle the form, and else the outcome of the first copy."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        with site.reading() as records:
            outcome = records.replies.get(digest)
        if outcome:
            return outcome.decode()
        if outcome is None:
            with site.writing() as records:
                if records.replies.add(digest, b"", now):
                    records.commit()
                    return None
        if time.monotonic() > deadline or not yield_worker_slot():
            raise Unavailable(
                "You sent this form before, and it has not been answered. Look whether it took "
                "effect. If it did not, open the form again from a link."
            )
        time.sleep(_POLL_SECONDS)


def settle(site: Site, digest: str, outcome: str | None) -> None:
    """Store a claimed form's outcome. With None it changed nothing, and may be sent again."""
    with site.writing() as records:
        if outcome:
            records.replies.replace(digest, outcome.encode())
        else:
            records.replies.remove(digest)
        records.commit()
