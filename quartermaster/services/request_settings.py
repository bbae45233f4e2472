"""The site's settings as a request read them on signing in, so that it need not read them again."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from quartermaster.model.settings import Settings

_noted: ContextVar[list[Settings]] = ContextVar("noted_settings")


@contextmanager
def remembering_settings() -> Iterator[None]:
    """Remember settings in the block: one request, which does not change them."""
    token = _noted.set([])
    try:
        yield
    finally:
        _noted.reset(token)


def note_settings(settings: Settings) -> None:
    _noted.get([]).append(settings)


def noted_settings() -> Settings | None:
    """Return the request's settings, if it has any. A transaction reads its own."""
    noted = _noted.get(None)
    return noted[-1] if noted else None
