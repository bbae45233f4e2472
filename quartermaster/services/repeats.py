"""Counting a request once, however often it is sent.

A use case calls `record_reply` in the transaction of its change. Of two copies only one can
store a reply, so the other rolls back and is answered with that reply.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from quartermaster.model.errors import QuartermasterError, Unavailable
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

Outcome = TypeVar("Outcome")


class AlreadyAnswered(QuartermasterError):
    """Another copy of the present request has made the change."""


@dataclass
class _Request:
    digest: str
    now: datetime
    write_reply: Callable[[Any], bytes]
    # What the use case last passed to `record_reply`, and the reply to it.
    recorded: tuple[object, bytes] | None = None


_request: ContextVar[_Request | None] = ContextVar("request", default=None)


def answer_once(
    site: Site,
    digest: str,
    now: datetime,
    run: Callable[[], Outcome],
    write_reply: Callable[[Outcome], bytes],
) -> bytes:
    """Run a use case and return its reply, or return the reply that this request got before.

    A refusal is not stored, so a refused request is judged anew.
    """
    if (earlier := _stored(site, digest)) is not None:
        return earlier
    token = _request.set(request := _Request(digest, now, write_reply))
    try:
        outcome = run()
        if request.recorded and request.recorded[0] is outcome:
            return request.recorded[1]
        # There was nothing to change, or a peer made the change.
        with site.writing() as records:
            reply = _store(records, request, outcome)
            records.commit()
        return reply
    except Unavailable:
        raise
    except QuartermasterError:
        # The other copy's change can be the very reason for a refusal.
        if (earlier := _stored(site, digest)) is None:
            raise
        return earlier
    finally:
        _request.reset(token)


def record_reply(records: Repositories, outcome: object = None) -> None:
    """Store the reply to the present request, if it has a MessageID. Raises AlreadyAnswered.

    `outcome` is what the use case will return. Call it after taking every lock.
    """
    if request := _request.get():
        request.recorded = outcome, _store(records, request, outcome)


def check_unanswered(records: Repositories) -> None:
    """Raise AlreadyAnswered if another copy got through. Call it before a refusal is stored."""
    if (digest := request_digest()) and records.replies.get(digest) is not None:
        raise AlreadyAnswered


def request_digest() -> str | None:
    """Return what all copies of the present request share, or None if it has no MessageID."""
    request = _request.get()
    return request.digest if request else None


def mark_forwarded(site: Site) -> bool:
    """Record that the present request goes on to a peer, and return whether a copy went before."""
    if (request := _request.get()) is None:
        return False
    with site.writing() as records:
        if is_first := records.replies.add(f"{request.digest} forwarded", b"", request.now):
            records.commit()
    return not is_first


def _store(records: Repositories, request: _Request, outcome: object) -> bytes:
    reply = request.write_reply(outcome)
    if not records.replies.add(request.digest, reply, request.now):
        raise AlreadyAnswered
    return reply


def _stored(site: Site, digest: str) -> bytes | None:
    with site.reading() as records:
        return records.replies.get(digest)
