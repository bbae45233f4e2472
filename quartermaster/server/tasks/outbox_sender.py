"""Sends the call-backs that the site owes."""

import logging
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from urllib.parse import urlsplit

import requests

from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.notifications import AddressedNotice, Decision
from quartermaster.services.notifications.outbox import deliver, due_messages
from quartermaster.services.site import Site
from quartermaster.store.notifications.outbox import OutboxMessage
from quartermaster.wire.notification.callbacks import write_decision
from quartermaster.wire.notification.messages import write_notify

log = logging.getLogger(__name__)
_POLL_SECONDS = 1
_TIMEOUT_SECONDS = 5
# Only the operator's list of addresses can add a host, so it bounds the threads.
_CALLS_TO_A_HOST = 8


def start_outbox_sender(
    site: Site, clock: Callable[[], datetime], stop: threading.Event | None = None
) -> threading.Thread:
    """Start the sender. On `stop` it finishes the calls under way, and leaves the rest."""
    sender = _OutboxSender(site, clock, stop or threading.Event())
    thread = threading.Thread(target=sender.run, name="outbox", daemon=True)
    thread.start()
    return thread


class _OutboxSender:
    """Sends messages with a queue and threads for each host, so a slow one delays no other.

    An address gets one call at a time, so that it cannot take all of its host's senders.
    """

    def __init__(self, site: Site, clock: Callable[[], datetime], stop: threading.Event) -> None:
        self._site, self._clock, self._stop = site, clock, stop
        self._changed = threading.Condition()
        # By host, the addresses that wait for a sender.
        self._turns: defaultdict[str, deque[str]] = defaultdict(deque)
        # By address. An address is here while it waits or is being called.
        self._queues: dict[str, deque[OutboxMessage]] = {}
        self._senders: Counter[str] = Counter()

    def run(self) -> None:
        while not self._stop.is_set():
            with _surviving():
                self._sort(due_messages(self._site, self._clock()))
            self._stop.wait(_POLL_SECONDS)
        with self._changed:
            self._changed.wait_for(lambda: not self._senders.total())

    def _sort(self, due: list[OutboxMessage]) -> None:
        # What has failed before goes last.
        by_address: defaultdict[str, deque[OutboxMessage]] = defaultdict(deque)
        for queued in sorted(due, key=lambda queued: queued.attempts):
            by_address[queued.message.to.address].append(queued)
        with self._changed:
            for address, waiting in by_address.items():
                is_new, self._queues[address] = address not in self._queues, waiting
                if is_new:
                    self._give_turn(address)

    def _give_turn(self, address: str) -> None:
        parts = urlsplit(address)
        host = f"{parts.scheme}://{parts.hostname}:{parts.port}"
        self._turns[host].append(address)
        if self._senders[host] < _CALLS_TO_A_HOST:
            threading.Thread(target=self._serve, args=(host,), name="sender", daemon=True).start()
            self._senders[host] += 1

    def _serve(self, host: str) -> None:
        while queued := self._take(host):
            following = None
            with _surviving():
                following = deliver(self._site, queued, send, self._clock())
            address = queued.message.to.address
            with self._changed:
                if following:
                    self._queues[address].append(following)
                if self._queues[address]:
                    self._turns[host].append(address)
                else:
                    del self._queues[address]

    def _take(self, host: str) -> OutboxMessage | None:
        """Return the host's next message, or None to end this sender."""
        with self._changed:
            if self._turns[host] and not self._stop.is_set():
                return self._queues[self._turns[host].popleft()].popleft()
            self._senders[host] -= 1
            self._changed.notify_all()
            return None


@contextmanager
def _surviving() -> Iterator[None]:
    try:
        # The database has logged why it is unavailable.
        with suppress(Unavailable):
            yield
    except Exception:
        log.exception(LogEvent("courier_failed"))


def send(message: Decision | AddressedNotice) -> bool:
    """Post the message, with no redirect or proxy, so that only its address is called."""
    action, envelope = (
        write_decision(message) if isinstance(message, Decision) else write_notify(message)
    )
    headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": f'"{action}"'}
    with requests.Session() as session:
        session.trust_env = False
        try:
            with session.post(
                message.to.address,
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
        log.warning(LogEvent("callback_failed", agreement=message.agreement_key, outcome=outcome))
    return arrived
