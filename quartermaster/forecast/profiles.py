"""Fit a reservation's profile to usage history."""

import math
from datetime import datetime, timedelta

import numpy as np

from quartermaster.forecast import patterns
from quartermaster.forecast.history import History
from quartermaster.model import limits
from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant, Pmf, Quantity
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.deviations import Trend
from quartermaster.model.time.instants import DAY, Ints, to_instant
from quartermaster.model.time.occurrences import months_later
from quartermaster.model.time.zone_names import check_zone
from quartermaster.planner.probability.distributions import Floats

# A PMF gets more than the usual points only while rounding up adds over this share to its mean.
_USUAL_POINTS, _MOST_POINTS, _MEAN_ERROR = 12, 24, 0.03
_TAIL_WEIGHT = 0.5
# Hours of like demand share a PMF, since one hour alone has too few samples to show its tail.
_KINDS_OF_HOUR = 5
_PROBABILITY_STEPS = 1_000_000
# Growth is carried forward for as long as the history, but within these months.
_TREND_MONTHS = (3, limits.TREND_MONTHS - 1)


def profile_of(
    history: History,
    *,
    pool: str,
    start: datetime,
    end: datetime | None,
    recurrence: Recurrence | None = None,
    time_zone: str = "UTC",
) -> Part:
    """Build a part that covers the history's total, as if `start` followed the last sample.

    The recurrence is NONE, DAILY or WEEKLY; None chooses the one that the history supports.
    A recurring part sets its level each hour, so it is zero until the first whole hour.
    """
    check_zone(time_zone)
    sampled = ~np.isnan(history.usage).all(axis=1)
    if not sampled.any():
        raise InvalidRequest("There is no sample to make a profile from.")
    instants, usage = history.instants[sampled], history.totals()[sampled]
    growth = patterns.monthly_growth(instants, usage)
    # A trend steps once a month, so each level must last until the next step.
    lasts = min(to_instant(end) - to_instant(start), patterns.MONTH)
    usage = patterns.grown(instants, usage, growth, lasts)
    hours = patterns.wall_hours(instants, time_zone)
    recurrence = recurrence or patterns.best_recurrence(hours, usage)
    levels = _levels(hours, usage, patterns.HOURS_IN[recurrence], history.units)
    trend = None
    if growth and to_instant(end) - to_instant(start) > 28 * DAY:
        months = int(np.clip((instants[-1] - instants[0]) // patterns.MONTH, *_TREND_MONTHS))
        trend = Trend(growth, months_later(start, months, time_zone))
    return Part(
        pool=pool,
        start=start,
        end=end,
        recurrence=recurrence,
        time_zone=time_zone,
        intervals=tuple(Interval(timedelta(hours=n), level) for n, level in enumerate(levels)),
        trend=trend,
    )


def _levels(hours: Ints, usage: Floats, cycle: int, units: str | None) -> list[Quantity]:
    """Fit one quantity for each hour of the cycle."""
    # Few figures keep the file legible and the planner's totals narrow: three of the peak, or up
    # to five where the mean is far below it.
    size = float(np.clip(3 * usage.mean(), usage.max() / 100, usage.max()))
    digits = 2 - math.floor(math.log10(max(size, 1e-9)))
    steps = np.ceil(usage * 10.0**digits * (1 - 1e-12))
    overall = _quantity(steps, digits, units)
    if cycle == 1:
        return [overall]
    counts = np.bincount(hours % cycle, minlength=cycle)
    means = np.bincount(hours % cycle, usage, cycle) / np.where(counts, counts, np.nan)
    edges = np.linspace(np.nanmin(means), np.nanmax(means), _KINDS_OF_HOUR + 1)[1:-1]
    kinds = edges.searchsorted(means)
    # A sample also counts where the other cycles would have put it. Without that, quiet hours
    # would be just those that no burst has happened to hit.
    expected = patterns.expected_from_other_cycles(hours, usage, cycle)
    as_seen = kinds[hours % cycle]
    as_predicted = np.where(np.isnan(expected), as_seen, edges.searchsorted(expected))
    by_kind = {
        kind: _quantity(
            np.append(steps[as_seen == kind], steps[as_predicted == kind]), digits, units
        )
        for kind in set(kinds[counts > 0].tolist())
    }
    return [by_kind[kind] if n else overall for kind, n in zip(kinds.tolist(), counts, strict=True)]


def _quantity(steps: Floats, digits: int, units: str | None) -> Quantity:
    """Fit a PMF to the samples, each of which is rounded up to one of its points."""
    amounts, counts = np.unique(steps, return_counts=True)
    ranks = counts.cumsum()
    chosen = _points_among(amounts, ranks / len(steps))
    values = [round(step / 10.0**digits, digits) for step in amounts[chosen].tolist()]
    if len(values) == 1:
        return Constant(values[0], units=units)
    # Rounding the running sum down moves probability only to higher values.
    shares = np.diff(ranks[chosen] * _PROBABILITY_STEPS // len(steps), prepend=0)
    points = zip(values, (shares / _PROBABILITY_STEPS).tolist(), strict=True)
    return Pmf(tuple(points), units=units)


def _points_among(amounts: Floats, cumulative: Floats) -> Ints:
    """Choose the lowest and highest amount, then greedily those that save most rounding up."""
    shares = np.diff(cumulative, prepend=0)
    # The square root weights the tail, on which capacity depends, above its share of the mean.
    weights = cumulative - _TAIL_WEIGHT * np.sqrt(1 - cumulative)
    places = np.arange(len(amounts))
    chosen = np.unique(places[[0, -1]])
    while len(chosen) < min(_MOST_POINTS, len(amounts)):
        above = chosen.searchsorted(places)
        rounding = amounts[chosen[above]] - amounts
        if len(chosen) >= _USUAL_POINTS and shares @ rounding <= _MEAN_ERROR * (shares @ amounts):
            break
        saved = rounding * (weights - weights[chosen[above - 1]])
        chosen = np.union1d(chosen, [saved.argmax()])
    return chosen
