"""The level that a day's peak stays under, estimated from the peaks of earlier days."""

import numpy as np

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.distributions import Floats

# The tail is fitted to this many of the highest daily peaks.
_TAIL_DAYS = 3


def maxima_by(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Return each distinct key, ascending, and the largest of its values."""
    order = keys.argsort(kind="stable")
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=keys[0] - 1))
    return keys[firsts], np.maximum.reduceat(values[order], firsts)


def levels_by_day(days: Ints, peaks: Floats, risk: float, fade_days: float, tail: float) -> Floats:
    """For each day, estimate from the peaks so far the level that a share `risk` of days pass.

    Within the data this is the conformal quantile. Beyond the highest peak it follows an
    exponential tail, so a lone record is extrapolated and a ceiling that is often met is not.
    """
    rows = np.arange(len(days))
    ages = days[:, None] - days
    known = ages >= 0
    usual = np.sort(np.where(known, peaks, np.inf))[rows, rows // 2, None]
    weights = np.maximum(1 - (ages / fade_days) ** 2, 0)
    faded = np.minimum(peaks, usual + (peaks - usual) * weights)
    highest = -np.sort(np.where(known, -faded, 0))

    rank = (rows + 2) * risk
    place = np.clip(rank - 1, 0, rows)
    above, below = highest[rows, place.astype(int)], highest[rows, np.ceil(place).astype(int)]
    quantile = above + (below - above) * (place % 1)

    threshold = highest[rows, np.minimum(_TAIL_DAYS, rows), None]
    mean_excess = np.maximum(highest[:, :_TAIL_DAYS] - threshold, 0).mean(axis=1)
    levels: Floats = quantile + tail * mean_excess * np.maximum(-np.log(rank), 0)
    return levels
