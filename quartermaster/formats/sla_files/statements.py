"""A usage SLA in the words of its file, before it is checked."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from quartermaster.model.errors import InvalidSite
from quartermaster.model.sharing import Policy
from quartermaster.model.site_rules import errors_at

# Receives a note on each thing that a reader skips.
Notify = Callable[[str], None]


class Resource(StrEnum):
    CPU = "CPU"
    NET = "NET"
    STORAGE = "STORAGE"


class Place(NamedTuple):
    # A file, or a key in one.
    source: Path | str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}" if self.line else str(self.source)

    def blamed(self) -> AbstractContextManager[None]:
        """Prefix errors with this place."""
        return errors_at(self)


class StatedLimit(NamedTuple):
    interval: str
    share: str


@dataclass(frozen=True, kw_only=True)
class Statement:
    place: Place
    # A resource, or the name of one pool.
    subject: Resource | str
    # A site or an organisation. Empty if the consumer is written in full.
    provider: str = ""
    consumer: str
    policy: Policy | None = None
    epoch: StatedLimit | None
    burst: StatedLimit | None = None


def read_resource(word: str) -> Resource:
    try:
        return Resource(word.strip().upper())
    except ValueError:
        raise InvalidSite(f"{word!r:.80} is not a resource. Write CPU, NET or STORAGE.") from None
