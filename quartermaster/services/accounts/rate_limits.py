"""Request rates for each account, counted in memory that a server's workers share."""

import fcntl
import hashlib
import math
import mmap
import struct
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import monotonic
from typing import IO

from quartermaster.model.errors import RateLimited

# How many seconds' worth of requests may come at once.
_BURST_SECONDS = 2
# A hash of the account's name, and when its bucket is full again.
_SLOT = struct.Struct("Qd")
# An account takes any slot of its set, and needs it only while its bucket is not full.
_SETS, _SET_BYTES = 4096, 16 * _SLOT.size


class RateLimiter:
    """A token bucket for each account. With `lock_file`, forked processes may share it.

    It counts elapsed time, so a clock that is set or stands still locks nobody out.
    """

    def __init__(self, lock_file: IO[bytes] | None = None) -> None:
        self._slots = mmap.mmap(-1, _SETS * _SET_BYTES)
        self._threads, self._lock_file = threading.Lock(), lock_file

    def take(self, account: str, per_second: float) -> None:
        key = int.from_bytes(hashlib.blake2b(account.encode(), digest_size=8).digest())
        first = key % _SETS * _SET_BYTES
        with self._threads, self._other_processes_locked():
            now, slots = monotonic(), [*_SLOT.iter_unpack(self._slots[first : first + _SET_BYTES])]
            nth = min(range(len(slots)), key=lambda n: (slots[n][0] != key, slots[n][1]))
            full_at = max(slots[nth][1], now) if slots[nth][0] == key else now
            if (wait := full_at - now - _BURST_SECONDS) >= 0:
                raise RateLimited(
                    f"Your limit is {per_second:g} requests a second.", math.floor(wait) + 1
                )
            _SLOT.pack_into(self._slots, first + nth * _SLOT.size, key, full_at + 1 / per_second)

    def _other_processes_locked(self) -> AbstractContextManager[None]:
        return _locked(self._lock_file) if self._lock_file else nullcontext()


@contextmanager
def _locked(file: IO[bytes]) -> Iterator[None]:
    # Unlike a semaphore, a file's lock is freed when its holder is killed.
    fcntl.lockf(file, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.lockf(file, fcntl.LOCK_UN)


@contextmanager
def shared_rate_limiter() -> Iterator[RateLimiter]:
    """Yield a limiter that counts for all the processes that are forked in the block."""
    with tempfile.TemporaryFile() as lock_file:
        yield RateLimiter(lock_file)
