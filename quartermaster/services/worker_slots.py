"""Lets a request that is about to wait give up its worker slot, so that others can run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_YIELD_SLOT: ContextVar[Callable[[], bool]] = ContextVar("yield_slot", default=lambda: True)


@contextmanager
def on_yield(callback: Callable[[], bool]) -> Iterator[None]:
    """Within the block, have `yield_worker_slot` call this callback in this thread."""
    token = _YIELD_SLOT.set(callback)
    try:
        yield
    finally:
        _YIELD_SLOT.reset(token)


def yield_worker_slot() -> bool:
    """Give up the slot. False means that too many requests wait already, and this one may not."""
    return _YIELD_SLOT.get()()
