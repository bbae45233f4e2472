"""The daily or weekly cycle of a pool's total demand, where planning by it saves capacity."""

from dataclasses import dataclass

import numpy as np

from quartermaster.forecast.patterns import HOURS_A_WEEK, expected_from_other_cycles
from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.distributions import Floats

# A longer cycle must cut the capacity to this share.
_WORTHWHILE = 0.9
# Cycles are compared at this assurance and without the last hours, so that neither a few bursts
# nor a change of level that has just begun decides.
_COMPARED_AT = 0.95
_SETTLED = slice(None, -48)
# The share of a cycle's hours that must have been measured twice.
_SEEN_TWICE = 0.8


@dataclass(frozen=True, eq=False)
class Cycle:
    # The mean demand at each hour of the week.
    hourly: Floats
    # Each measured hour's demand over the mean at that hour in all other cycles.
    ratios: Floats
    # The same for the last 24 hours together.
    last_day: float


def cheapest_cycle(hours: Ints, demand: Floats) -> Cycle | None:
    """Return the cycle that covers unseen hours with least capacity, or None for a flat plan."""
    # Ratios to an hour that is nearly idle would be noise.
    least = demand.mean() / 2
    best, capacity = None, np.quantile(demand[_SETTLED], _COMPARED_AT)
    for length in (24, HOURS_A_WEEK):
        counts = np.bincount(hours % length, minlength=length)
        if not least or (counts >= 2).mean() < _SEEN_TWICE:
            break
        means = np.bincount(hours % length, demand, length) / np.maximum(counts, 1)
        # An hour that is hardly known counts as the busiest.
        hourly = np.maximum(np.where(counts >= 2, means, means.max()), least)
        expected = np.nan_to_num(expected_from_other_cycles(hours, demand, length), nan=means.max())
        ratios = demand / np.maximum(expected, least)
        own = np.quantile(ratios[_SETTLED], _COMPARED_AT) * hourly.mean()
        if own < _WORTHWHILE * capacity:
            last_day = demand[-24:].sum() / max(expected[-24:].sum(), least)
            best, capacity = Cycle(np.resize(hourly, HOURS_A_WEEK), ratios, last_day), own
    return best
