"""What a cluster's ordinary jobs leave for bookings, until their time limits."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Occupancy:
    # Ascending times, each with the pool's units that bookings can have up to it. After the
    # last, no job that runs now is in the way.
    left_until: tuple[tuple[datetime, float], ...]
    # Set if a job has no time limit. It counts up to this time, and nobody knows about later.
    unknown_from: datetime | None = None
