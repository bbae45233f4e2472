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
from quartermaster.model.time.zones import check_zone
from quartermaster.planner.probability.distributions import Floats

_POINTS = 12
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
    # Three figures of the peak keep the file legible and the planner's totals narrow.
    digits = 2 - math.floor(math.log10(max(usage.max(), 1e-9)))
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
    """Bin the samples into a PMF of equal bands, each valued at its highest sample."""
    ordered = np.sort(steps)
    tops = np.linspace(ordered[0], ordered[-1], _POINTS + 1)[1:]
    ranks = np.unique(ordered.searchsorted(tops, "right"))
    values = [round(step / 10.0**digits, digits) for step in ordered[ranks - 1].tolist()]
    if len(values) == 1:
        return Constant(values[0], units=units)
    # Rounding the running sum down moves probability only to higher values.
    shares = np.diff(ranks * _PROBABILITY_STEPS // len(ordered), prepend=0) / _PROBABILITY_STEPS
    return Pmf(tuple(zip(values, shares.tolist(), strict=True)), units=units)
