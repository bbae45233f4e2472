"""Limit how many of a worker's requests run at once, and how many wait for peer sites."""

import threading
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from quartermaster.model import limits
from quartermaster.server.monitoring.probes import PROBE_PATHS
from quartermaster.server.monitoring.requests import ACCOUNT
from quartermaster.services.worker_slots import on_yield

# Requests that run at once: enough to keep a worker busy while some wait for the disk.
_SLOTS = 8
# A large body has a queue of its own: parsed, it takes up to 50 times its size.
LARGE_BYTES, _LARGE_SLOTS = 128 * 1024, 2
# Each probe has a queue of its own too, so that it answers while requests wait for the database.
_PROBE_SLOTS = 2
# A request that waits for peers holds memory and sockets. No account may take all of these slots.
PEER_SLOTS, PEER_SLOTS_EACH = 64, 48
# If no peer slot has changed hands for this long, the peers hang, and queueing for one is in vain.
_STALLED_SECONDS = 1


class Slots:
    """WSGI middleware that runs each request, which has arrived whole, in a slot."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self._ordinary = threading.Semaphore(_SLOTS)
        self._large = threading.Semaphore(_LARGE_SLOTS)
        self._probes = {path: threading.Semaphore(_PROBE_SLOTS) for path in PROBE_PATHS}
        self._peers = _PeerSlots()

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        size = _unpacked_size(environ)
        is_large = LARGE_BYTES < size <= limits.BODY_BYTES
        queue = self._large if is_large else self._probes.get(environ["PATH_INFO"], self._ordinary)
        weight = 1 + size // (2 * LARGE_BYTES) if is_large else 1
        waits_as: str | None = None

        def yield_slot() -> bool:
            # A request keeps its peer slot to its end: back in the queue it would miss deadlines.
            nonlocal waits_as
            if waits_as is None and self._peers.take(account := environ.get(ACCOUNT, ""), weight):
                waits_as = account
                queue.release()
            return waits_as is not None

        def run() -> Iterable[bytes]:
            with on_yield(yield_slot):
                return self._application(environ, start)

        queue.acquire()
        try:
            if not is_large:
                return run()
            # In a new thread, because lxml and malloc keep memory for each thread.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(run).result()
        finally:
            if waits_as is None:
                queue.release()
            else:
                self._peers.give_back(waits_as, weight)


def _unpacked_size(environ: WSGIEnvironment) -> int:
    """Return the body's size. gzip ends with it, and a body that lies there is never parsed."""
    size = int(environ.get("CONTENT_LENGTH") or 0)
    if (
        "gzip" in environ.get("HTTP_CONTENT_ENCODING", "").lower()
        and 4 <= size <= limits.BODY_BYTES
    ):
        body = environ["wsgi.input"]
        body.seek(size - 4)
        size = max(size, int.from_bytes(body.read(4), "little"))
        body.seek(0)
    return size


class _PeerSlots:
    def __init__(self) -> None:
        self._taken: Counter[str] = Counter()
        self._freed = threading.Condition()
        self._last_taken: dict[str, float] = {}

    def take(self, account: str, count: int) -> bool:
        """Take slots, or return False if none come free although they had time to."""
        with self._freed:
            while True:
                if self._taken[account] + count > PEER_SLOTS_EACH:
                    since = self._last_taken[account]
                elif self._taken.total() + count > PEER_SLOTS:
                    since = max(self._last_taken.values())
                else:
                    self._taken[account] += count
                    self._last_taken[account] = time.monotonic()
                    return True
                if (patience := since + _STALLED_SECONDS - time.monotonic()) <= 0:
                    return False
                self._freed.wait(patience)

    def give_back(self, account: str, count: int) -> None:
        with self._freed:
            self._taken -= Counter({account: count})
            self._freed.notify_all()
