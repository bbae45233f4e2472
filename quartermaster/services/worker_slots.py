"""Lets a request that is about to wait give up its worker slot, so that others can run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_YIELD_SLOT: ContextVar[Callable[[], None]] = ContextVar("yield_slot", default=lambda: None)


@contextmanager
def on_yield(callback: Callable[[], None]) -> Iterator[None]:
    """Within the block, have `yield_worker_slot` call this callback in this thread."""
    token = _YIELD_SLOT.set(callback)
    try:
        yield
    finally:
        _YIELD_SLOT.reset(token)


def yield_worker_slot() -> None:
    _YIELD_SLOT.get()()
