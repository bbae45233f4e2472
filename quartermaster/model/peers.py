"""A broker's peers, and what a tenant prefers among their offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from quartermaster.model.pools import Pool


class Selector(StrEnum):
    RANDOM = "random"
    ROUND_ROBIN = "round-robin"
    LEAST_USED = "least-used"
    LEAST_RECENTLY_USED = "least-recently-used"
    RECORD = "record"


@dataclass(frozen=True, kw_only=True)
class Preference:
    """How a broker is to rank offers. Any other site refuses a filter, and ignores the rest."""

    currency: str | None = None
    selector: Selector | None = None
    # Expressions over an offer: those for which the filter is true stay, the lowest rank first.
    filter: str | None = None
    rank: str | None = None


@dataclass(frozen=True, kw_only=True)
class Peer:
    """How to reach a peer. Secrets stay in files, so the database and its backups hold none."""

    url: str
    user: str | None = None
    password_file: str | None = None
    # With these three in place of a user, requests are signed and so must replies be.
    certificate: str | None = None
    key: str | None = None
    trust: str | None = None
    tls_ca: str | None = None
    tls_certificate: str | None = None
    tls_key: str | None = None


@dataclass(frozen=True, kw_only=True)
class Brokering:
    peers: Mapping[str, Peer] = field(default_factory=dict)
    selector: Selector = Selector.RECORD
    # How long the peers have to answer.
    deadline: timedelta = timedelta(seconds=5)
    # How many brokers a request may pass.
    depth: int = 3


@dataclass(frozen=True, kw_only=True)
class PeerRecord:
    """What a broker has seen of one peer."""

    # The share of its capacity that is taken, from 0 to 1.
    load: float | None = None
    asked: int = 0
    # A refusal is an answer too.
    answered: int = 0
    booked: int = 0
    # Bookings that it did not make or keep.
    failed: int = 0
    # How long it takes to answer.
    seconds: float | None = None
    # When it was last booked, in seconds on any one clock.
    last_used: float | None = None
    problem: str | None = None
    problem_at: datetime | None = None
    # As it last published them. None until it has answered once.
    pools: tuple[Pool, ...] | None = None
