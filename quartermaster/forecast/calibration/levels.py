"""The level that demand stays under, replayed day by day and steered by its own misses."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.distributions import Floats

# The tail is fitted to this many of the highest daily peaks.
_TAIL_DAYS = 3
# A day that is missed whole adds this to the margin, and each day takes this share of it away.
_STEERING = 0.1
# Days. Forecasts from less are too poor to steer by.
_WARM_UP = 4


@dataclass(frozen=True)
class Tuning:
    """The constants that were chosen on real demand. Only the benchmark varies them."""

    # Added to the recent level for each nine of the assurance.
    headroom: float = 0.055
    # The share of the fitted tail that is added beyond the highest peak.
    tail: float = 0.5
    # The measured days that count as recent.
    recent_days: int = 21
    # Added each time the lead doubles.
    drift: float = 0.04


def maxima_by(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Return each distinct key, ascending, and the largest of its values."""
    order = keys.argsort(kind="stable")
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=keys[0] - 1))
    return keys[firsts], np.maximum.reduceat(values[order], firsts)


def steered_level(hours: Ints, demand: Floats, risk: float, tuning: Tuning) -> tuple[float, float]:
    """Return the level for the next two days, and the share of hours that its replay missed."""
    days, peaks = maxima_by(hours // 24, demand)
    ends = (hours // 24).searchsorted(days, "right")
    levels = _unsteered_levels(demand, ends, peaks, risk, tuning)
    margin, missed = 0.0, 0
    for day in range(_WARM_UP + 1, len(days)):
        # Each day is judged by the level of two days before: a day's lead.
        seen = demand[ends[day - 1] : ends[day]]
        misses = np.count_nonzero(seen > levels[day - 2] * (1 + 1e-9))
        margin = max(0, margin + _STEERING * ((misses - risk * len(seen)) / 24 - margin))
        levels[day] *= 1 + margin
        missed += int(misses)
    return float(levels[-1]), missed / len(demand)


def _unsteered_levels(
    demand: Floats, ends: Ints, peaks: Floats, risk: float, tuning: Tuning
) -> Floats:
    """Return the level known at the end of each day, given the days' ends and peaks."""
    rows = np.arange(len(ends))
    highest = _descending(peaks, tuning.recent_days, rows + 1)
    counts = np.minimum(rows + 1, tuning.recent_days)
    last_day, recent, remembered = (
        _trailing_quantiles(demand, ends, window, risk)
        for window in (24, 24 * tuning.recent_days, len(demand))
    )
    # Demand that reaches the same peak every day needs no headroom.
    spread = highest[:, 0] - highest[rows, counts // 2]
    headroom = -math.log10(risk) * np.minimum(tuning.headroom * recent, spread)
    tail = _tail_levels(highest, counts, risk, tuning.tail)
    levels: Floats = np.max([last_day, recent + headroom, remembered, tail], axis=0)
    return levels


def _descending(values: Floats, window: int, ends: Ints) -> Floats:
    """Return a row for each end: the `window` of values before it, largest first, then zeros."""
    padded = np.concatenate([np.zeros(window), values])
    return np.sort(sliding_window_view(padded, window)[ends])[:, ::-1]


def _trailing_quantiles(demand: Floats, ends: Ints, window: int, risk: float) -> Floats:
    """For each end, return what at most a share `risk` of the `window` of hours before passed."""
    counts = np.minimum(ends, window)
    above = np.minimum((counts * risk).astype(int), counts - 1)
    quantiles: Floats = _descending(demand, window, ends)[np.arange(len(ends)), above]
    return quantiles


def _tail_levels(highest: Floats, counts: Ints, risk: float, tail: float) -> Floats:
    """For each day, estimate the level that a share `risk` of daily peaks pass.

    Within the data this is the conformal quantile. Beyond the highest peak it follows an
    exponential tail, so a lone record is extrapolated and a ceiling that is often met is not.
    """
    rows = np.arange(len(counts))
    rank = (counts + 1) * risk
    quantile = highest[rows, np.clip(rank.astype(int), 1, counts) - 1]
    threshold = highest[rows, np.minimum(_TAIL_DAYS, counts - 1), None]
    mean_excess = np.maximum(highest[:, :_TAIL_DAYS] - threshold, 0).mean(axis=1)
    levels: Floats = quantile + tail * mean_excess * np.maximum(-np.log(rank), 0)
    return levels
