"""What is delivered to a part, its lapses, and the health of an enforced pool."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from quartermaster.model.delivery.bursts import AllowanceLeft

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
    # What the back end calls the present or next period. On Slurm, the reservation of them all.
    allotment: str | None = None
    # The next three include the floor. What it wants now, as measured or acquired:
    demand: float = 0
    # the most that its allowance assures now;
    assured: float = 0
    # and how much longer each amount is assured. Before a part runs, that is as of its start.
    allowance: tuple[AllowanceLeft, ...] = ()
    # How much of what it has is beyond its allowance.
    best_effort: float = 0
    # From when its burst may be taken back, once the tenant has been told.
    reclaim_at: datetime | None = None

    @property
    def reservation(self) -> str | None:
        """What to give `sbatch --reservation`, or None if Slurm does not enforce the part."""
        # Only Slurm's allotments have their pool's name after a dot.
        return self.allotment if "." in (self.allotment or "") else None


class Cause(StrEnum):
    """Why a part got less than it was assured of."""

    # The back end did not deliver what the pool had room for.
    BACK_END = "back_end"
    # The tenants together wanted more than the pool had.
    CAPACITY = "capacity"


@dataclass(frozen=True, kw_only=True)
class Lapse:
    """A shortfall: a span in which a part got less than its floor and its assured burst."""

    part: str
    start: datetime
    # None: it goes on.
    end: datetime | None
    owed: float
    delivered: float
    cause: Cause = Cause.BACK_END


@dataclass(frozen=True, kw_only=True)
class PoolHealth:
    # When the back end last answered.
    checked_at: datetime | None
    problem: str | None
    # Counts of allotments.
    lacking: int
    quarantined: int
    # What lost nodes take from the pool now, in its units.
    lost: float = 0
