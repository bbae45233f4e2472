"""Degradations and maintenance: what happens when a pool loses capacity that it has promised."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from quartermaster.model.agreements.parts import Part

# With its key, the owner of a window's ledger entry.
MAINTENANCE = "maintenance/"
# What begins the key of a window that stands for lost nodes.
HEALTH_KEY = "health-"


@dataclass(frozen=True)
class Cut:
    """A span in which a part is assured of no more than `left`, in its pool's units."""

    start: datetime
    end: datetime | None
    left: float


@dataclass(frozen=True)
class Alternative:
    """A counter-offer for one part. It holds nothing; a renegotiation books it."""

    part: Part
    description: str


@dataclass(frozen=True, kw_only=True)
class Degradation:
    """A part that its pool lacks room for. Outside its cuts it keeps its whole assurance."""

    part: str
    pool: str
    since: datetime
    # One sentence for the tenant, which names no other tenant.
    cause: str
    cuts: tuple[Cut, ...]
    # Best first.
    alternatives: tuple[Alternative, ...] = ()

    def left_at(self, time: datetime) -> float | None:
        """Return the amount that is still assured at this time, or None outside the cuts."""
        within = (c for c in self.cuts if c.start <= time and (c.end is None or time < c.end))
        return min((cut.left for cut in within), default=None)


@dataclass(frozen=True, kw_only=True)
class Maintenance:
    """Capacity that is out of use for a while."""

    key: str
    pool: str
    start: datetime
    # None: until it is cancelled.
    end: datetime | None
    # In the pool's units. None is the whole pool, whatever its size then.
    amount: float | None = None
    reason: str = ""

    @property
    def is_automatic(self) -> bool:
        """Whether the reconciler keeps it, for nodes that the cluster has lost."""
        return self.key.startswith(HEALTH_KEY)


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What a change of capacity does to one part of an agreement, or to a hold."""

    kind: Literal["moved", "degraded", "eased", "restored", "released"]
    tenant: str
    # Both are None for a hold.
    agreement: str | None
    agreement_id: str | None
    part: str
    # Where the part is afterwards.
    pool: str
    # Its cuts are only those that this change makes or alters.
    degradation: Degradation | None = None
