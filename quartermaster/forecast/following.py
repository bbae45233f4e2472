"""Refit a part that follows its usage, if the difference is worth a change."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import takewhile

import numpy as np

from quartermaster.forecast.history import History
from quartermaster.forecast.overuse import LONGEST_GAP, sample_lengths
from quartermaster.forecast.profiles import profile_of
from quartermaster.forecast.usage_correction import is_exceeded, usual_usage
from quartermaster.model.agreements.agreement import earliest
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Pmf, Quantity
from quartermaster.model.delivery.usage_steps import SAMPLE_STEP
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, Ints, to_instant
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.units import conversion
from quartermaster.planner.probability.declarations import declared_by
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of

# A profile that is not exceeded stays this long, and only this much usage can replace it.
WEEK = timedelta(days=7)
# A mean or a quantile must move by this share of itself, and by this share of the peak.
_WORTH_A_CHANGE, _NEGLIGIBLE = 0.2, 0.01
# A back end serves nothing above the peak, so a part that lost its peak could never show that it
# needs it again. It keeps it with this probability: four minutes in 28 days.
_RARELY = 1e-4


def followed_part(
    part: Part,
    pool: Pool,
    ceiling: float,
    usage: tuple[Ints, Floats],
    agreed_at: datetime,
    now: datetime,
) -> Part:
    """Return the part with a profile for the coming week, or as it is if that is close enough."""
    instants, amounts = usual_usage(part, *usage)
    amounts = np.minimum(amounts, ceiling)
    measured = int(sample_lengths(instants).sum()) + LONGEST_GAP if len(instants) else 0
    is_over = measured >= DAY and is_exceeded(part, pool, instants, amounts)
    if not is_over and (measured < WEEK.days * DAY or now - agreed_at < WEEK):
        return part
    history = History(instants, (part.name,), amounts[:, None], pool.units)
    fitted = profile_of(
        history, pool=pool.name, start=now, end=now + WEEK, time_zone=part.time_zone
    )
    mean, quantile, peak = _week_ahead(part, pool, now)
    intervals = tuple(
        replace(each, quantity=_between(each.quantity, min(peak, ceiling), ceiling))
        for each in fitted.intervals
    )
    new = replace(part, recurrence=fitted.recurrence, intervals=intervals, trend=None)
    new_mean, new_quantile, _ = _week_ahead(new, pool, now)
    has_moved = any(
        abs(a - b) > max(_WORTH_A_CHANGE * max(a, b), _NEGLIGIBLE * peak)
        for a, b in ((mean, new_mean), (quantile, new_quantile))
    )
    return new if is_over or has_moved or peak > ceiling else part


def _between(quantity: Quantity, least_peak: float, ceiling: float) -> Quantity:
    """Cut a quantity off at the ceiling, and extend it to `least_peak`."""
    shares = defaultdict[float, float](float)
    for value, prob in points_of(quantity):
        shares[min(value, ceiling)] += prob
    if max(shares) < least_peak:
        shares[max(shares, key=shares.__getitem__)] -= _RARELY
        shares[least_peak] = _RARELY
    if len(shares) == 1:
        return Constant(max(shares), units=quantity.units)
    points = ((value, round(prob, 9)) for value, prob in sorted(shares.items()))
    return Pmf(tuple(points), units=quantity.units)


def _week_ahead(part: Part, pool: Pool, now: datetime) -> tuple[float, float, float]:
    """Return the coming week's average mean and quantile, and the peak, in the pool's units."""

    def points(quantity: Quantity) -> Floats:
        scale = float(conversion(quantity.units, pool.units))
        scaled: Floats = np.array(points_of(quantity)) * [scale, 1]
        return scaled

    part = replace(part, skips=(), spikes=())
    end = earliest(part.end, now + WEEK) or now
    mean = sum(
        points(each.quantity).prod(axis=1).sum()
        * ((min(each.end or end, end) - each.start) / (end - now))
        for each in takewhile(lambda each: each.start < end, occurrences(part, now))
    )
    declared = declared_by(part, pool, np.arange(to_instant(now), to_instant(end), SAMPLE_STEP))
    peak = max(declared.peak.max(), *(points(i.quantity)[:, 0].max() for i in part.intervals))
    return float(mean), float(declared.quantile.mean()), float(peak)
