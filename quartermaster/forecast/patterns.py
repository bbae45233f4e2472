"""Detect daily or weekly cycles and monthly growth in a series of samples."""

import math
from functools import partial

import numpy as np

from quartermaster.model.agreements.parts import Recurrence
from quartermaster.model.time.instants import DAY, HOUR, Ints
from quartermaster.model.time.zones import zone_named
from quartermaster.planner.probability.distributions import Floats

HOURS_A_WEEK = 168
HOURS_IN = {Recurrence.NONE: 1, Recurrence.DAILY: 24, Recurrence.WEEKLY: HOURS_A_WEEK}
MONTH = round(30.44 * DAY)
# 1970 began on a Thursday.
_HOURS_SINCE_MONDAY = 72
# A longer cycle must cut the squared error on cycles that it has not seen to this share.
_WORTHWHILE = 0.85
# Standard errors. Among hundreds of machines, few wander this far by chance.
_SIGNIFICANT = 4
_FEWEST_DAYS_OF_GROWTH = 6
_LEAST_GROWTH = 0.01
# The standard deviation of lasting growth in a month, before anything is known of a tenant.
_USUAL_GROWTH = 0.2


def wall_hours(instants: Ints, time_zone: str) -> Ints:
    """Convert instants to whole hours on the zone's clock, counted from a Monday's midnight."""
    zone = zone_named(time_zone)
    walls = instants + zone.offsets[zone.changes.searchsorted(instants, "right")]
    return walls // HOUR + _HOURS_SINCE_MONDAY


def expected_from_other_cycles(hours: Ints, usage: Floats, cycle: int) -> Floats:
    """Predict each sample as the mean at its hour in all other cycles, or NaN without any."""
    own, slots = hours - hours.min(), hours % cycle
    sums = np.bincount(slots, usage)[slots] - np.bincount(own, usage)[own]
    counts = np.bincount(slots)[slots] - np.bincount(own)[own]
    expected: Floats = sums / np.where(counts, counts, np.nan)
    return expected


def best_recurrence(hours: Ints, usage: Floats) -> Recurrence:
    """Choose the cycle that best predicts unseen samples. A longer one must win clearly."""
    best, error = Recurrence.NONE, float(usage.var())
    for recurrence in (Recurrence.DAILY, Recurrence.WEEKLY):
        misses = usage - expected_from_other_cycles(hours, usage, HOURS_IN[recurrence])
        seen_twice = ~np.isnan(misses)
        if seen_twice.mean() < 0.9:
            break
        # Errors of rounding are no pattern.
        own_error = float(np.mean(misses[seen_twice] ** 2) + (1e-6 * usage.max()) ** 2)
        if own_error < _WORTHWHILE * error:
            best, error = recurrence, own_error
    return best


def monthly_growth(instants: Ints, usage: Floats) -> float:
    """Estimate growth (0.05 is 5% a month), or 0 unless significant. A decline counts as 0."""
    ages = (instants[-1] - instants) // DAY
    counts = np.bincount(ages)
    # Part of a day would show the daily pattern, not the trend.
    days = np.flatnonzero(counts >= 0.8 * np.median(counts[counts > 0]))
    means = np.bincount(ages, usage)[days] / counts[days]
    days, means = days[means > 0], means[means > 0]
    if len(days) < _FEWEST_DAYS_OF_GROWTH:
        return 0.0
    # Quiet weekends hide growth unless each day is compared with the same weekday.
    slope_within = partial(_significant_slope, -days, np.log(means))
    slope = slope_within(days % 7) or slope_within(np.zeros_like(days))
    # Rounded as a percentage, so that a reservation file reads back as the same number.
    growth = round(100 * math.expm1(min(slope * MONTH / DAY, math.log(2))), 1) / 100
    return growth if growth >= _LEAST_GROWTH else 0.0


def _significant_slope(days: Ints, levels: Floats, groups: Ints) -> float:
    """Return the least-squares slope within groups, shrunk by its doubt; 0 unless significant."""
    sizes = np.bincount(groups)
    freedom = len(days) - np.count_nonzero(sizes) - 1
    if freedom < _FEWEST_DAYS_OF_GROWTH - 2:
        return 0.0
    x, y = (v - np.bincount(groups, v)[groups] / sizes[groups] for v in (days, levels))
    slope = x @ y / (x @ x)
    rest = y - slope * x
    # Autocorrelated days are less evidence than their number.
    lag_one = min(max(float(rest[1:] @ rest[:-1] / (rest @ rest + 1e-30)), 0), 0.9)
    error = math.sqrt(rest @ rest / freedom / (x @ x) * (1 + lag_one) / (1 - lag_one))
    if slope <= _SIGNIFICANT * error:
        return 0.0
    # Demand that wanders looks like growth for a while, so allow for a random walk's drift.
    # Steps over several days hold the walk, and little of each day's own noise.
    lag = len(rest) // 3
    step_variance = float(np.mean((rest[lag:] - rest[:-lag]) ** 2)) / lag
    drift_variance = step_variance / len(rest) * (MONTH / DAY) ** 2
    lasting = _USUAL_GROWTH**2 / (_USUAL_GROWTH**2 + drift_variance)
    # The non-negative garrote: it rises from 0 at the threshold, with no jump.
    return float(slope * (1 - (_SIGNIFICANT * error / slope) ** 2) * lasting)


def grown(instants: Ints, usage: Floats, growth: float, ahead: int) -> Floats:
    """Scale each sample by the growth from its own time until `ahead` after the last one."""
    result: Floats = usage * (1 + growth) ** ((instants[-1] + ahead - instants) / MONTH)
    return result
