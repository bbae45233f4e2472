"""Detect usage above a part's declaration or a pool's capacity."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.delivery.usage_steps import SAMPLE_STEP, UsageSteps
from quartermaster.model.time.instants import DAY, HOUR, Ints
from quartermaster.planner.probability.declarations import Declared
from quartermaster.planner.probability.distributions import Floats

# A sample stands for the time to the next one, unless that is further off than this.
LONGEST_GAP = HOUR
# Usage that an honest tenant would show this seldom is not put down to chance.
_UNLIKELY = 0.05
# Growth and changes of units round, so an amount this close to a mark is not above it.
_SLACK = 1 + 1e-9


class Excess(NamedTuple):
    above_peak: int
    above_quantile: int
    over: bool


def excess(instants: Ints, amounts: Floats, declared: Declared, assurance: float) -> Excess:
    """Count the samples above the declaration, and decide whether they amount to overuse."""
    risk = 1 - assurance
    above_peak = int((amounts > declared.peak * _SLACK).sum())
    above = amounts > declared.quantile * _SLACK
    # A few samples above the peak are allowed: history seldom shows the very highest.
    over = above.any() and (
        above_peak > risk * len(above) or _chance(instants, above, risk) < _UNLIKELY
    )
    return Excess(above_peak, int(above.sum()), bool(over))


def _chance(instants: Ints, above: NDArray[np.bool_], risk: float) -> float:
    """Bound the chance of being above this often, by Hoeffding with one day as one trial.

    The bound holds however closely the samples of one day follow each other.
    """
    _, day = np.unique(instants // DAY, return_inverse=True)
    shares = np.bincount(day, above) / np.bincount(day)
    seen = float(shares.mean())
    if seen <= risk or not risk:
        return float(seen <= risk)
    pairs = ((seen, risk), (1 - seen, 1 - risk))
    return math.exp(-len(shares) * sum(p * math.log(p / q) for p, q in pairs if p))


def time_above(capacity: float, series: Iterable[UsageSteps]) -> float | None:
    """Return the share of the sampled time with the total above capacity; None without samples."""
    edges, steps, counts = [], [], []
    for usage in filter(len, map(UsageSteps.merged, series)):
        # Any amount above capacity counts alike, and a huge one would drown the running sum.
        capped = np.minimum(usage.used, 2 * capacity + 1)
        edges += [usage.starts, usage.ends]
        steps += [capped, -capped]
        counts += [np.full(len(usage), sign, np.int8) for sign in (1, -1)]
    if not edges:
        return None
    times, places = np.unique(np.concatenate(edges), return_inverse=True)
    totals, reporting = (
        np.bincount(places, np.concatenate(changes)).cumsum()[:-1] for changes in (steps, counts)
    )
    lengths = np.diff(times) * (reporting > 0)
    return float(lengths[totals > capacity * _SLACK].sum() / lengths.sum())


def sample_lengths(instants: Ints) -> Ints:
    gaps = np.diff(instants)
    usual = min(int(np.median(gaps)), LONGEST_GAP) if len(gaps) else SAMPLE_STEP
    return np.append(np.where(gaps <= LONGEST_GAP, gaps, usual), usual)
