"""What a look at a cluster gives: the pools that it could back, and what is wrong with a set-up."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import count

from quartermaster.model.delivery.enforcement import Setup
from quartermaster.model.pools import Pool

# The operator waits for each answer.
INSPECTION_SECONDS = 5
_NAME_LENGTH = 48


@dataclass(frozen=True)
class Finding:
    pool: str
    # What is wrong, and then what to change, in whole sentences that do not name the pool.
    text: str
    # True only for what can never work, whoever runs the server and wherever.
    is_fatal: bool = False


def unchecked(pool: str, error: Exception) -> Finding:
    """Warn that a cluster gave no answer. It may still answer the server."""
    cause = str(error).rstrip(".")
    return Finding(pool, f"The cluster was not checked. {cause}. Run apply where the server runs.")


@dataclass
class Discovery:
    """Pools that `apply` accepts together, and notes on what was left out or assumed."""

    pools: list[tuple[Pool, Setup]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def pool_name(text: str, taken: Container[str]) -> str:
    """Turn a name from a cluster into a pool's name that is not taken."""
    stem = re.sub(r"[^a-z0-9]+", "-", text.lower())[:_NAME_LENGTH].strip("-") or "pool"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
