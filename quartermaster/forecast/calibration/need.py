"""The need for each lead and hour of the week. docs/calibration.md explains the method."""

import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from quartermaster.forecast.calibration.peaks import levels_by_day, maxima_by
from quartermaster.forecast.patterns import (
    HOURS_A_WEEK,
    MONTH,
    expected_from_other_cycles,
    monthly_growth,
    wall_hours,
)
from quartermaster.model.calibration import LeadStep, NeedForecast
from quartermaster.model.time.instants import DAY, HOUR, MICROSECOND, Ints, to_instant, to_time
from quartermaster.planner.probability.distributions import Floats

MEMORY = 45 * DAY
FEWEST_DAYS = 7

# Each step's first day and the day that it is planned for: its last, or for the endless one 60.
_STEPS = ((0, 1), (1, 2), (2, 8), (8, 30), (30, 60))
# Growth is carried forward up to this factor.
_MOST_GROWTH = 1.5
# A miss counts half as much after this many hours.
_MISS_HALF_LIFE = HOURS_A_WEEK
# A longer cycle must cut the capacity to this share.
_WORTHWHILE = 0.9
_LEAST_RISK = 1e-6


@dataclass(frozen=True)
class Tuning:
    """The constants that were chosen on real demand. Only the benchmark varies them."""

    # The margin for a change of level within a day. It grows as the square root of the lead.
    drift: float = 0.03
    # The share of the fitted tail that is added beyond the highest peak.
    tail: float = 1.0
    # The age at which a burst has faded to a usual day's peak.
    fade_days: float = 45


_TUNING = Tuning()


def days_needed(assurance: float) -> int:
    """Return the days of history below which the assurance is not supported."""
    return max(FEWEST_DAYS, math.ceil(round(3 / 24 / max(1 - assurance, _LEAST_RISK), 6)))


def forecast_need(
    instants: Ints,
    totals: Floats,
    assurance: float,
    as_of: int,
    time_zone: str = "UTC",
    tuning: Tuning = _TUNING,
) -> NeedForecast | None:
    """Forecast the need from the demand before `as_of`, or None if too little was measured."""
    recent = (instants >= as_of - MEMORY) & (instants < as_of) & np.isfinite(totals)
    if not recent.any():
        return None
    hours, demand = maxima_by(wall_hours(instants[recent], time_zone), totals[recent])
    if len(hours) < FEWEST_DAYS * 24:
        return None
    risk = max(1 - assurance, _LEAST_RISK)
    hourly, expected = np.ones(HOURS_A_WEEK), np.ones(len(hours))
    level, missed = _level(hours, demand, risk, tuning)
    ceiling = level
    if cycle := _cycle(hours, demand):
        hourly, expected = cycle
        adjusted = demand / expected
        level, missed = _level(hours, adjusted, risk, tuning)
        # A burst in a quiet hour says little about the busy ones, but a whole day's rise does.
        usual = np.median(adjusted)
        ceiling *= max(1, np.median(adjusted[-24:]) / usual) if usual else 1

    weights = 0.5 ** ((hours[-1] - hours[len(hours) - len(missed) :]) / _MISS_HALF_LIFE)
    steering = 1 + max(0, weights @ missed / weights.sum() - risk)
    need = np.minimum(level * hourly, ceiling) * steering
    growth = 1 + monthly_growth(hours * HOUR, demand)
    steps = []
    for first, last in _STEPS:
        grown = min(growth ** (last * DAY / MONTH), _MOST_GROWTH)
        margin = max(1 + tuning.drift * math.sqrt(last), grown)
        steps.append(LeadStep(timedelta(days=first), tuple((need * margin).tolist())))
    measured = len(hours) * HOUR * MICROSECOND
    share = float(missed.sum() / len(hours))
    return NeedForecast(to_time(as_of), time_zone, tuple(steps), measured, share)


def _level(hours: Ints, demand: Floats, risk: float, tuning: Tuning) -> tuple[float, Floats]:
    days, peaks = maxima_by(hours // 24, demand)
    levels = levels_by_day(days, peaks, risk, tuning.fade_days, tuning.tail)
    sources = days.searchsorted(hours // 24 - 2, "right") - 1
    replayed = sources >= 3
    planned = levels[sources[replayed]] * (1 + tuning.drift * math.sqrt(2))
    floor = max(np.quantile(d, 1 - risk, method="higher") for d in (demand, demand[-24:]))
    return max(levels[-1], floor), (demand[replayed] > planned).astype(float)


def _cycle(hours: Ints, demand: Floats) -> tuple[Floats, Floats] | None:
    least = demand.mean() / 2
    if not least:
        return None
    best, cost = None, np.quantile(demand, 0.95)
    for cycle in (24, HOURS_A_WEEK):
        counts = np.bincount(hours % cycle, minlength=cycle)
        if (counts >= 2).mean() < 0.8:
            break
        means = np.bincount(hours % cycle, demand, cycle) / np.maximum(counts, 1)
        shape = np.maximum(np.where(counts >= 2, means, means.max()), least)
        expected = expected_from_other_cycles(hours, demand, cycle)
        expected = np.maximum(np.nan_to_num(expected, nan=means.max()), least)
        own = np.quantile(demand / expected, 0.95) * shape.mean()
        if own < _WORTHWHILE * cost:
            best, cost = (np.resize(shape, HOURS_A_WEEK), expected), own
    return best


def need_at(forecast: NeedForecast, instants: Ints) -> Floats:
    """Return the need at each instant. Before `as_of` it is that of the first step."""
    starts = [to_instant(forecast.as_of) + step.lead // MICROSECOND for step in forecast.steps]
    steps = np.searchsorted(starts[1:], instants, "right")
    hours = wall_hours(instants, forecast.time_zone) % HOURS_A_WEEK
    need: Floats = np.array([step.hourly for step in forecast.steps])[steps, hours]
    return need
