"""What is still free in a pool."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Vacancy:
    start: datetime
    end: datetime
    # The largest constant quantity that fits throughout, in the pool's units.
    free: float
