"""A few whole numbers for each level that add up over demands and bound the capacity they need.

Being whole, they can be added and taken away for ever without drift.
"""

import hashlib
import math
import secrets

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.instants import Ints
from quartermaster.planner.demands import Demand
from quartermaster.planner.scales import Scale

# The columns of a row. Equal FINGERPRINTs mean the same distributions, whoever booked them.
# CANDIDATE is 1 + the level of the demand under test, where that can be above zero.
# RIVALS counts levels that are added although only the worst of them will be used.
FLOOR, PEAK, FINGERPRINT, CANDIDATE, RIVALS = range(5)
_FIXED_COLUMNS = 5
# Chernoff's best slope is near 3 / stddev. These suit deviations from 40% to 0.07% of capacity.
_SLOPES_PER_CAPACITY = 8.0 * 2.0 ** np.arange(10)


def scramble(numbers: Ints) -> Ints:
    """Spread each number over all 64 bits (the finaliser of SplitMix64). Zero stays zero."""
    bits = numbers.view(np.uint64)
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return (bits ^ (bits >> 31)).view(np.int64)


class Bounds:
    def __init__(self, scale: Scale) -> None:
        self._scale = scale
        # Secret, so that nobody can write two PMFs with one fingerprint.
        self._salt = secrets.randbits(63)
        independent = scale.correlation == 0
        self._slopes = _SLOPES_PER_CAPACITY / max(scale.capacity, 1)
        if not independent:
            self._slopes = self._slopes[:0]
        self._margins = np.ceil(-math.log(scale.risk) / self._slopes).astype(np.int64)

    def rows(self, demand: Demand) -> Ints:
        """One row for each level of the demand."""
        values, probs, firsts = demand.values, demand.probs, demand.cuts[:-1]
        sizes = demand.cuts[1:] - firsts
        peaks = values[demand.cuts[1:] - 1]
        rows = np.zeros((len(firsts), _FIXED_COLUMNS + max(len(self._slopes), 1)), np.int64)
        rows[:, FLOOR], rows[:, PEAK] = values[firsts], peaks
        if demand.rival:
            rows[:, FLOOR], rows[:, RIVALS] = 0, peaks > 0
        points = scramble(scramble(values ^ self._salt) + probs.view(np.int64))
        levels = scramble(np.add.reduceat(points, firsts) + _ties(demand))
        rows[:, FINGERPRINT] = np.where(peaks > 0, levels, 0)
        if not len(self._slopes):
            below = probs.cumsum()
            too_low = below[demand.cuts[1:] - 1].repeat(sizes) - below > self._scale.risk
            rows[:, _FIXED_COLUMNS] = values[firsts + np.add.reduceat(too_low, firsts)]
        elif demand.group:
            # Moment-generating functions multiply only for independent demands.
            rows[:, _FIXED_COLUMNS:] = peaks[:, None]
        else:
            tilts = np.exp(self._slopes[:, None] * (values - peaks.repeat(sizes))) * probs
            discounts = np.log(np.add.reduceat(tilts, firsts, axis=1)).T / self._slopes
            rows[:, _FIXED_COLUMNS:] = peaks[:, None] + np.minimum(np.ceil(discounts) + 1, 0)
        return rows

    def enough(self, rows: Ints) -> Ints:
        """For each row of sums, a capacity that surely keeps the assurance."""
        if not len(self._slopes):
            return rows[:, _FIXED_COLUMNS]
        chernoff: Ints = (rows[:, _FIXED_COLUMNS:] + self._margins).min(axis=1)
        return np.minimum(chernoff, rows[:, PEAK])

    def is_tight(self, rows: Ints) -> NDArray[np.bool_]:
        """For a row, or each of several, whether no less would be enough."""
        tight: NDArray[np.bool_] = rows[..., FLOOR] == rows[..., PEAK]
        return tight | (rows[..., RIVALS] == 0) if self._scale.correlation == 1 else tight


def _ties(demand: Demand) -> int:
    if not demand.is_tied:
        return 0
    text = repr((demand.group, demand.rival)).encode()
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)
