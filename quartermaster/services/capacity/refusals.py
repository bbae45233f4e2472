"""Which pools refused the present request for lack of capacity, for the server's metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from quartermaster.model.agreements.shortfalls import NoCapacity

Refused = Literal["book", "acquire"]

_refusals: ContextVar[set[tuple[str, Refused]]] = ContextVar("refusals")


@contextmanager
def collecting_refusals() -> Iterator[set[tuple[str, Refused]]]:
    """Yield a set that gains the pool and the kind of each refusal within the block."""
    token = _refusals.set(set())
    try:
        yield _refusals.get()
    finally:
        _refusals.reset(token)


@contextmanager
def noting_refusal(kind: Refused) -> Iterator[None]:
    """Decorate a use case, so that its NoCapacity is collected."""
    try:
        yield
    except NoCapacity as error:
        _refusals.get(set()).add((error.shortfall.pool, kind))
        raise
