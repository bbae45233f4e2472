"""The need for each lead and hour of the week. docs/calibration.md explains the method."""

import math
from datetime import timedelta

import numpy as np

from quartermaster.forecast.calibration.cycles import cheapest_cycle
from quartermaster.forecast.calibration.levels import Tuning, maxima_by, steered_level
from quartermaster.forecast.patterns import HOURS_A_WEEK, MONTH, monthly_growth, wall_hours
from quartermaster.model.calibration import LeadStep, NeedForecast
from quartermaster.model.time.instants import DAY, HOUR, MICROSECOND, Ints, to_instant, to_time
from quartermaster.planner.probability.distributions import Floats

MEMORY = 45 * DAY
FEWEST_DAYS = 7
TUNING = Tuning()

# Each step's first day, and the day that it is planned for: its last, except in the endless one.
_STEPS = ((0, 2), (2, 8), (8, 16), (16, 32), (32, 64))
# Growth is carried forward up to this factor.
_MOST_GROWTH = 1.5
# An assurance of 1 is planned as this risk.
_LEAST_RISK = 1e-6


def days_needed(assurance: float) -> int:
    """Return the days of history below which the assurance is not supported."""
    return max(FEWEST_DAYS, math.ceil(round(3 / 24 / max(1 - assurance, _LEAST_RISK), 6)))


def forecast_need(
    instants: Ints,
    totals: Floats,
    assurance: float,
    as_of: int,
    time_zone: str = "UTC",
    tuning: Tuning = TUNING,
) -> NeedForecast | None:
    """Forecast the need from the demand before `as_of`, or None if too little was measured."""
    recent = (instants >= as_of - MEMORY) & (instants < as_of) & np.isfinite(totals)
    if not recent.any():
        return None
    hours, demand = maxima_by(wall_hours(instants[recent], time_zone), totals[recent])
    if len(hours) < FEWEST_DAYS * 24:
        return None
    need, missed = _weekly_need(hours, demand, max(1 - assurance, _LEAST_RISK), tuning)
    growth = monthly_growth(hours * HOUR, demand)
    # Days without measurements before `as_of` lengthen every lead.
    silent = max(as_of - (int(instants[recent].max()) // HOUR + 1) * HOUR, 0) / DAY
    steps = []
    for first, last in _STEPS:
        hourly = need * _margin(last + silent, growth, tuning)
        steps.append(LeadStep(timedelta(days=first), tuple(hourly.tolist())))
    measured = timedelta(hours=len(hours))
    return NeedForecast(to_time(as_of), time_zone, tuple(steps), measured, missed)


def _weekly_need(hours: Ints, demand: Floats, risk: float, tuning: Tuning) -> tuple[Floats, float]:
    """Return the first step's need by hour of the week, and the share that its replay missed."""
    flat, missed = steered_level(hours, demand, risk, tuning)
    cycle = cheapest_cycle(hours, demand)
    if cycle is None:
        return np.full(HOURS_A_WEEK, flat), missed
    ratio, missed = steered_level(hours, cycle.ratios, risk, tuning)
    # A burst in a quiet hour must not multiply the busy ones, but a whole day's rise does.
    return np.minimum(ratio * cycle.hourly, flat * max(1, cycle.last_day)), missed


def _margin(days: float, growth: float, tuning: Tuning) -> float:
    """Return the factor by which the need at a lead of `days` passes that of the first step."""
    covered = _STEPS[0][1]
    grown = min(math.pow(1 + growth, (days - covered) * DAY / MONTH), _MOST_GROWTH)
    return max(1 + tuning.drift * math.log2(days / covered), grown)


def need_at(forecast: NeedForecast, instants: Ints) -> Floats:
    """Return the need at each instant. Before `as_of` it is that of the first step."""
    starts = [to_instant(forecast.as_of) + step.lead // MICROSECOND for step in forecast.steps]
    steps = np.searchsorted(starts[1:], instants, "right")
    hours = wall_hours(instants, forecast.time_zone) % HOURS_A_WEEK
    need: Floats = np.array([step.hourly for step in forecast.steps])[steps, hours]
    return need
