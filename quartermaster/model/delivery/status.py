"""What is delivered to a part, its lapses, and the health of an enforced pool."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

ServiceState = Literal["NotReady", "Ready", "Completed"]


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """What one part has at one instant. Amounts are in `units`, which are its pool's."""

    part: str
    enforced: bool
    state: ServiceState
    floor: float
    peak: float
    # Above the floor.
    acquired: float
    delivered: float
    units: str
    # For the tenant, so it names no other tenant and nothing of the back end.
    problem: str | None = None
    # What the back end calls the present or next period, such as the Slurm reservation.
    allotment: str | None = None


@dataclass(frozen=True, kw_only=True)
class Lapse:
    """A stretch in which an enforced part got less than it was owed."""

    part: str
    start: datetime
    # None: it goes on.
    end: datetime | None
    owed: float
    delivered: float


@dataclass(frozen=True, kw_only=True)
class PoolHealth:
    # When the back end last answered.
    checked_at: datetime | None
    problem: str | None
    # Counts of allotments.
    lacking: int
    quarantined: int
