"""Upper bounds on the capacity needed, from a row of integers for each level of demand.

Rows add up over demands. Being integers, they can be added and subtracted without drift.
"""

import hashlib
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.distributions import Distribution
from quartermaster.planner.probability.scales import TYPICAL_TICKS, Scale
from quartermaster.planner.timeline.demands import Demand, Role

# The columns of a row. FLOOR and PEAK are the least and the most demand.
# FINGERPRINT is equal for the same distributions, whoever booked them.
# CANDIDATE is 1 + the level of the demand under test, where that is to be judged.
# RIVALS counts levels that are added although only the worst of them will be used.
# TAIL_MEAN is the mean of the worst outcomes, which bounds a quantile under any dependence.
# TOGETHER is the quantile that may be passed while all demands move together.
# MEAN is only shown, never planned by. Like FLOOR it leaves holds out, as none may be used.
FLOOR, PEAK, FINGERPRINT, CANDIDATE, RIVALS, TAIL_MEAN, TOGETHER, MEAN = range(8)
# Of those, a calibrated demand fills only CANDIDATE and MEAN. All such demands together need
# FORECAST, but no less than their floors and no more than their peaks.
CALIBRATED_FLOOR, CALIBRATED_PEAK, FORECAST = range(8, 11)
# Then the log moment-generating function over each slope, for Chernoff's bound.
_MOMENTS = slice(11, None)
# The best slope is near 3 / stddev. These suit deviations from 40% to 0.07% of capacity.
_SLOPES_PER_CAPACITY = 8.0 * 2.0 ** np.arange(10)
# A risk too small to matter beside the tolerance of admission.
_NEGLIGIBLE = 5e-11
# Peak less floor is this many times the bound's excess only with thousands of like demands.
_MANY_EXCESSES = 60
# The share of a pool that may go unsold to save convolving them all.
_AFFORDABLE = 0.008


def scramble(numbers: Ints) -> Ints:
    """Spread each number over all 64 bits (the finaliser of SplitMix64). Zero stays zero."""
    bits = numbers.view(np.uint64)
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return (bits ^ (bits >> 31)).view(np.int64)


def floors_of(rows: Ints) -> Ints:
    floors: Ints = rows[..., FLOOR] + rows[..., CALIBRATED_FLOOR]
    return floors


def peaks_of(rows: Ints) -> Ints:
    peaks: Ints = rows[..., PEAK] + rows[..., CALIBRATED_PEAK]
    return peaks


def calibrated_need(rows: Ints) -> Ints:
    within_peaks = np.minimum(rows[..., FORECAST], rows[..., CALIBRATED_PEAK])
    need: Ints = np.maximum(within_peaks, rows[..., CALIBRATED_FLOOR])
    return need


def kinds_of(rows: Ints) -> Ints:
    """Return a number for each summed row, which is equal only where the need is."""
    calibrated = scramble(scramble(calibrated_need(rows)) + floors_of(rows))
    kinds: Ints = rows[:, FINGERPRINT] + calibrated
    return kinds


class Bounds:
    """Makes and reads rows. `salt` is secret, so nobody can write two PMFs with one fingerprint."""

    def __init__(self, scale: Scale, salt: int) -> None:
        self._scale, self._salt = scale, salt
        # How much of the need above the floors counts. Below 1 only while overload is resolved.
        self.share = 1.0
        correlation = scale.correlation
        # Moving together gets all the risk that it can use; moving apart gets what is left.
        self.risk_together = min((scale.risk - _NEGLIGIBLE) / correlation, 1) if correlation else 1
        left = scale.risk - correlation * self.risk_together
        self._slopes = _SLOPES_PER_CAPACITY[: 10 if correlation < 1 else 0] / TYPICAL_TICKS
        risk_apart = left / (1 - correlation) if correlation < 1 else 1
        self._margins = np.ceil(-math.log(risk_apart) / self._slopes).astype(np.int64)
        # The share of the bound's excess over the mean that a normal total would not need.
        self._wasted = 1 + NormalDist().inv_cdf(scale.risk) / math.sqrt(-2 * math.log(scale.risk))

    def rows(self, demand: Demand) -> Ints:
        """Return one row for each level of the demand."""
        values, probs, firsts = demand.values, demand.probs, demand.cuts[:-1]
        lasts = demand.cuts[1:] - 1
        peaks, sizes = values[lasts], lasts - firsts + 1
        rows = np.zeros((len(firsts), _MOMENTS.start + len(self._slopes)), np.int64)
        if demand.role is Role.FORECAST:
            rows[:, FORECAST] = peaks
            return rows
        # An agreement stands whatever becomes of the holds that would replace it.
        is_hold = demand.rival is not None and demand.rival.owner != demand.rival.slot
        means = np.rint(np.add.reduceat(values * probs, firsts))
        if demand.role is Role.CALIBRATED:
            # A calibrated hold lies within its agreement, so it adds nothing.
            if not is_hold:
                rows[:, CALIBRATED_FLOOR], rows[:, CALIBRATED_PEAK] = values[firsts], peaks
                rows[:, MEAN] = means
            return rows
        rows[:] = peaks[:, None]
        rows[:, CANDIDATE] = rows[:, CALIBRATED_FLOOR : FORECAST + 1] = 0
        rows[:, RIVALS] = (peaks > 0) & bool(demand.rival)
        rows[:, FLOOR] = 0 if is_hold else values[firsts]
        rows[:, MEAN] = 0 if is_hold else means
        points = scramble(scramble(values ^ self._salt) + probs.view(np.int64))
        hashes = scramble(np.add.reduceat(points, firsts) + _ties(demand))
        rows[:, FINGERPRINT] = hashes * (peaks > 0)
        if len(values) == len(firsts):
            return rows
        below, under_peak = probs.cumsum(), values - peaks.repeat(sizes)
        above, risk = below[lasts].repeat(sizes) - below, self._scale.risk
        rows[:, TOGETHER] = values[firsts + np.add.reduceat(above > self.risk_together, firsts)]
        # Less the error of the running sum, so that the weights cannot come out too large.
        in_tail = np.clip(risk - above - 1e-11, 0, probs) / risk
        tail_means = np.add.reduceat(in_tail * under_peak, firsts)
        rows[:, TAIL_MEAN] += np.ceil(tail_means).astype(np.int64)
        # Moment-generating functions multiply only for independent demands; a group keeps peaks.
        if not demand.group:
            tilts = np.exp(self._slopes[:, None] * under_peak) * probs
            discounts = np.log(np.add.reduceat(tilts, firsts, axis=1)).T / self._slopes
            rows[:, _MOMENTS] += np.minimum(np.ceil(discounts) + 1, 0).astype(np.int64)
        return rows

    def enough(self, rows: Ints) -> Ints:
        """Return, for each summed row, a capacity that surely keeps the assurance."""
        return self.need(rows, self._enough_declared(rows))

    def at_least(self, rows: Ints) -> Ints:
        """Return, for each summed row, a capacity below which the assurance is surely broken."""
        together = rows[..., TOGETHER] * ((rows[..., RIVALS] == 0) & (self.risk_together < 1))
        return self.need(rows, np.maximum(rows[..., FLOOR], together))

    def ceiling_apart(self, rows: Ints, risk: float) -> Ints:
        """Return what each row's independent total passes with at most this risk."""
        margins = np.ceil(-math.log(risk) / self._slopes).astype(np.int64)
        ceiling: Ints = np.minimum((rows[..., _MOMENTS] + margins).min(axis=-1), rows[..., PEAK])
        return ceiling

    def row_apart(self, total: Distribution) -> Ints:
        """Return a row with just what `ceiling_apart` reads, for an independent term."""
        row = np.full(_MOMENTS.start + len(self._slopes), total.values[-1])
        tilts = np.exp(self._slopes[:, None] * (total.values - total.values[-1])) * total.probs
        discounts = np.log(tilts.sum(axis=1)) / self._slopes
        row[_MOMENTS] += np.minimum(np.ceil(discounts) + 1, 0).astype(np.int64)
        return row

    def need(self, rows: Ints, declared: Ints) -> Ints:
        """Return the whole need of summed rows, given that of their declared demands."""
        need: Ints = declared + calibrated_need(rows)
        if self.share < 1:
            floors = floors_of(rows)
            need = floors + np.rint((need - floors) * self.share).astype(np.int64)
        return need

    def _enough_declared(self, rows: Ints) -> Ints:
        both_cases = np.maximum(rows[..., TOGETHER], self._enough_apart(rows))
        enough: Ints = np.minimum(both_cases, rows[..., TAIL_MEAN])
        return enough

    def is_tight(self, rows: Ints) -> NDArray[np.bool_]:
        """Whether `enough` is exact for each row, so that nothing needs to be convolved."""
        tight: NDArray[np.bool_] = rows[..., FLOOR] == rows[..., PEAK]
        if self.risk_together < 1:
            tight |= (rows[..., RIVALS] == 0) & (self._enough_apart(rows) <= rows[..., TOGETHER])
        return tight

    def is_close(self, row: Ints) -> bool:
        """Whether so many independent demands add up that the bound wastes almost nothing."""
        if self._scale.correlation:
            return False
        # The gentlest slope gives about the mean. A sum of thousands is nearly normal.
        excess = int(self._enough_declared(row) - row[_MOMENTS.start])
        many = row[PEAK] - row[FLOOR] >= _MANY_EXCESSES * excess > 0
        return bool(many) and self._wasted * excess <= _AFFORDABLE * self._scale.capacity

    def _enough_apart(self, rows: Ints) -> Ints:
        if not len(self._slopes):
            return rows[..., FLOOR]
        chernoff: Ints = (rows[..., _MOMENTS] + self._margins).min(axis=-1)
        return np.minimum(chernoff, rows[..., PEAK])


def _ties(demand: Demand) -> int:
    if not demand.is_tied:
        return 0
    text = repr((demand.group, demand.rival)).encode()
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)
