"""Whether usage is above a declaration or a capacity, and what profile would fit it."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quartermaster.forecast.history import History
from quartermaster.forecast.profiles import profile_of
from quartermaster.model import limits
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import scaled
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, SECOND, Ints, to_instant
from quartermaster.model.time.occurrences import months_later
from quartermaster.planner.probability.declarations import Declared
from quartermaster.planner.probability.distributions import Floats

# A sample stands for the time to the next one, unless that is further off than this.
LONGEST_GAP = HOUR
_LONE_SAMPLE = 300 * SECOND
# Usage that an honest tenant would show this seldom is not put down to chance.
_UNLIKELY = 0.05
# Growth and changes of units round, so an amount this close to a mark is not above it.
_SLACK = 1 + 1e-9


class Excess(NamedTuple):
    above_peak: int
    above_quantile: int
    over: bool


def excess(instants: Ints, amounts: Floats, declared: Declared, assurance: float) -> Excess:
    """A few samples above the peak are let pass: history seldom shows the very highest."""
    risk = 1 - assurance
    above_peak = int((amounts > declared.peak * _SLACK).sum())
    above = amounts > declared.quantile * _SLACK
    over = above.any() and (
        above_peak > risk * len(above) or _chance(instants, above, risk) < _UNLIKELY
    )
    return Excess(above_peak, int(above.sum()), bool(over))


def _chance(instants: Ints, above: NDArray[np.bool_], risk: float) -> float:
    """At most the chance of being above this often: Hoeffding's bound, with a day as one trial.

    It holds however closely the samples of one day follow each other.
    """
    _, day = np.unique(instants // DAY, return_inverse=True)
    shares = np.bincount(day, above) / np.bincount(day)
    seen = float(shares.mean())
    if seen <= risk or not risk:
        return float(seen <= risk)
    pairs = ((seen, risk), (1 - seen, 1 - risk))
    return math.exp(-len(shares) * sum(p * math.log(p / q) for p, q in pairs if p))


def corrected(part: Part, pool: Pool, instants: Ints, amounts: Floats) -> Part | None:
    """The part with the profile of this usage, or None if there is too little of it.

    Skips and spikes stay as they are, so the usage during them is left out.
    """
    usual = np.ones(len(instants), dtype=bool)
    for span in (*part.skips, *part.spikes):
        usual &= (instants < to_instant(span.start)) | (instants >= to_instant(span.end))
    if not usual.any() or np.ptp(instants[usual]) < DAY - LONGEST_GAP:
        return None
    history = History(instants[usual], (part.name,), amounts[usual, None], pool.units)
    fitted = profile_of(
        history, pool=pool.name, start=part.start, end=part.end, time_zone=part.time_zone
    )
    fitted = _rebased(fitted, int(instants[-1]))
    return replace(
        part, recurrence=fitted.recurrence, intervals=fitted.intervals, trend=fitted.trend
    )


def _rebased(part: Part, instant: int) -> Part:
    """Its levels are right for this instant, but a trend counts from a start that may be past."""
    if part.trend is None or part.trend.until is None:
        return part
    later = partial(months_later, zone=part.time_zone)
    passed = next(n for n in count() if to_instant(later(part.start, n + 1)) > instant)
    if passed >= limits.TREND_MONTHS - 1:
        return replace(part, trend=None)
    until = min(later(part.trend.until, passed), later(part.start, limits.TREND_MONTHS - 1))
    back = (1 + part.trend.per_month) ** -passed
    intervals = tuple(replace(i, quantity=scaled(i.quantity, back)) for i in part.intervals)
    return replace(part, intervals=intervals, trend=replace(part.trend, until=until))


def time_above(capacity: float, series: Iterable[tuple[Ints, Floats]]) -> float | None:
    """The share of the time with any sample in which the total is above capacity."""
    edges, steps, counts = [], [], []
    for instants, amounts in series:
        # Any amount above capacity counts alike, and a huge one would drown the running sum.
        capped = np.minimum(amounts, 2 * capacity + 1)
        edges += [instants, instants + sample_lengths(instants)]
        steps += [capped, -capped]
        counts += [np.full(len(instants), sign, np.int8) for sign in (1, -1)]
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
    usual = min(int(np.median(gaps)), LONGEST_GAP) if len(gaps) else _LONE_SAMPLE
    return np.append(np.where(gaps <= LONGEST_GAP, gaps, usual), usual)
