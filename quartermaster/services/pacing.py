"""Lets long work pause for short requests, which would otherwise queue for the interpreter."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from quartermaster.planner.step_budget import StepBudget
from quartermaster.services.worker_slots import yield_worker_slot

# A request goes first until it is this old. After that it is long work itself.
_SHORT_SECONDS = 0.05
# Long work runs at least this long between pauses of at most that long, so it cannot starve.
_RUN_SECONDS, _PAUSE_SECONDS = 0.004, 0.012

# A request gives up the interpreter at each call to the database or a socket, and then waits this
# long for a busy thread to give it back. Python's own interval is 5 ms.
SWITCH_SECONDS = 0.0005

_request_ended = threading.Condition()
# When each thread's present request began.
_began: dict[int, float] = {}


@contextmanager
def serving_request() -> Iterator[None]:
    """Have long work in other threads pause for this block, for as long as it is short."""
    thread = threading.get_ident()
    with _request_ended:
        _began[thread] = time.monotonic()
    try:
        yield
    finally:
        with _request_ended:
            del _began[thread]
            _request_ended.notify_all()


class PacedBudget(StepBudget):
    """A budget whose search pauses for short requests. Never use it under a database lock."""

    def __init__(self, steps: float = math.inf) -> None:
        super().__init__(steps)
        began = _began.get(threading.get_ident(), -math.inf)
        self._next_pause = began + _SHORT_SECONDS
        self._is_long = False

    def spend(self, steps: float) -> None:
        super().spend(steps)
        if time.monotonic() > self._next_pause:
            if not self._is_long:
                self._is_long = True
                yield_worker_slot()
            with _request_ended:
                _request_ended.wait_for(_no_short_request, _PAUSE_SECONDS)
            self._next_pause = time.monotonic() + _RUN_SECONDS


def _no_short_request() -> bool:
    return max(_began.values(), default=-math.inf) < time.monotonic() - _SHORT_SECONDS
