"""Ticks: the whole numbers in which the planner counts one dimension of a pool."""

import math
from fractions import Fraction

import numpy as np

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.distributions import Floats

# Equality admits to within 1e-9. A tenth of that is kept back for the rounding of floats.
_TOLERANCE = 9e-10
# A pool has at most this many ticks, so that a million demands add up within 64 bits.
_MOST_TICKS = 2**40
# Every capacity is within a factor of 1.42 of this. What is tuned to it survives a resize.
TYPICAL_TICKS = 2**39.5
# 0.1 is not quite a tenth; this much below a whole tick is that tick.
_FLOAT_SLACK = 1 - 1e-15


class Scale:
    def __init__(self, capacity: float, assurance: float, correlation: float) -> None:
        self.correlation = correlation
        # The highest acceptable P(total demand > capacity).
        self.risk = min(1 - assurance + _TOLERANCE, 1 - _TOLERANCE)
        self.ticks_per_unit = _ticks_per_unit(max(capacity, 1e-6))
        self.capacity = math.floor(Fraction(str(capacity)) * self.ticks_per_unit)
        # Any demand above capacity fails alike, so larger ones count as this.
        self.ceiling = 4 * _MOST_TICKS

    def to_ticks(self, amounts: Floats) -> Ints:
        """Convert amounts in the pool's units to ticks, rounding up."""
        ticks = np.ceil(amounts * float(self.ticks_per_unit) * _FLOAT_SLACK)
        clipped: Ints = np.minimum(ticks, self.ceiling).astype(np.int64)
        return clipped

    def to_units(self, ticks: int) -> float:
        return float(ticks / self.ticks_per_unit)


def _ticks_per_unit(capacity: float) -> Fraction:
    """Multiply powers of ten and two, so that both 0.1 core and a MiB of a GiB are whole ticks."""
    room = _MOST_TICKS / capacity
    tens = Fraction(10) ** min(math.floor(math.log10(room)), 6)
    twos: int = 2 ** math.floor(math.log2(room / tens))
    return tens * twos
