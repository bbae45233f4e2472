"""How a server learns that a request is about to wait, and so should not hold up others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_STEP_ASIDE: ContextVar[Callable[[], None]] = ContextVar("step_aside", default=lambda: None)


@contextmanager
def before_waits(callback: Callable[[], None]) -> Iterator[None]:
    """For this thread, within the block."""
    token = _STEP_ASIDE.set(callback)
    try:
        yield
    finally:
        _STEP_ASIDE.reset(token)


def step_aside() -> None:
    _STEP_ASIDE.get()()
