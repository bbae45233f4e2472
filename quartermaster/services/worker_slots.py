"""How a server learns that a request is about to wait, and so should not hold up others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_YIELD_SLOT: ContextVar[Callable[[], None]] = ContextVar("step_aside", default=lambda: None)


@contextmanager
def on_yield(callback: Callable[[], None]) -> Iterator[None]:
    """For this thread, within the block."""
    token = _YIELD_SLOT.set(callback)
    try:
        yield
    finally:
        _YIELD_SLOT.reset(token)


def yield_worker_slot() -> None:
    _YIELD_SLOT.get()()
