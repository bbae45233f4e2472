"""Limits on how fast one caller may ask, or guess. Each server process keeps its own counts."""

import math
import threading
from collections.abc import Hashable
from datetime import datetime

from cachetools import LRUCache

from quartermaster.model.errors import RateLimited

_CALLERS = 100_000
_LONGEST_WAIT_SECONDS = 60
_FORGIVEN_AFTER_SECONDS = 900
# How many seconds' worth of requests may come at once.
_BURST_SECONDS = 2


class Guesses:
    """After the free failures, each further one doubles the wait before the next try."""

    def __init__(self, free: int) -> None:
        self._free, self._lock = free, threading.Lock()
        self._failures: LRUCache[Hashable, tuple[int, float]] = LRUCache(_CALLERS)

    def check(self, who: Hashable, now: datetime) -> None:
        with self._lock:
            count, last = self._failures.get(who, (0, 0.0))
        if count >= self._free:
            wait = (
                last
                + min(2 ** min(count - self._free, 16), _LONGEST_WAIT_SECONDS)
                - now.timestamp()
            )
            if wait > 0:
                raise RateLimited("Too many sign-ins have failed.", math.ceil(wait))

    def failed(self, who: Hashable, now: datetime) -> None:
        with self._lock:
            count, last = self._failures.get(who, (0, 0.0))
            recent = now.timestamp() - last < _FORGIVEN_AFTER_SECONDS
            self._failures[who] = count * recent + 1, now.timestamp()


class Rates:
    """A token bucket for each account."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free_at: dict[str, float] = {}

    def take(self, account: str, per_second: float, now: datetime) -> None:
        with self._lock:
            free_at = max(self._free_at.get(account, 0.0), now.timestamp())
            if (wait := free_at - now.timestamp() - _BURST_SECONDS) >= 0:
                raise RateLimited(
                    f"Your limit is {per_second:g} requests a second.", math.floor(wait) + 1
                )
            self._free_at[account] = free_at + 1 / per_second
