"""The need for each lead and hour of the week."""

import math
from datetime import timedelta

import numpy as np

from quartermaster.forecast.patterns import HOURS_A_WEEK, wall_hours
from quartermaster.model.calibration import LeadStep, NeedForecast
from quartermaster.model.time.instants import DAY, HOUR, MICROSECOND, Ints, to_instant, to_time
from quartermaster.planner.probability.distributions import Floats

MEMORY = 45 * DAY
FEWEST_DAYS = 7


def days_needed(assurance: float) -> int:
    """Return the days of history below which the assurance is not supported."""
    return max(FEWEST_DAYS, math.ceil(round(3 / 24 / max(1 - assurance, 1e-6), 6)))


def forecast_need(
    instants: Ints, totals: Floats, assurance: float, as_of: int, time_zone: str = "UTC"
) -> NeedForecast | None:
    """Forecast the need from the demand before `as_of`, or None if too little was measured."""
    recent = (instants >= as_of - MEMORY) & (instants < as_of)
    measured = len(np.unique(instants[recent] // HOUR)) * HOUR
    if measured < FEWEST_DAYS * DAY:
        return None
    level = float(np.quantile(totals[recent], assurance, method="inverted_cdf"))
    steps = tuple(
        LeadStep(timedelta(days=days), (level * margin,) * HOURS_A_WEEK)
        for days, margin in ((0, 1.05), (2, 1.15), (8, 1.25), (29, 1.35))
    )
    return NeedForecast(to_time(as_of), time_zone, steps, measured * MICROSECOND, 0.0)


def need_at(forecast: NeedForecast, instants: Ints) -> Floats:
    """Return the need at each instant. Before `as_of` it is that of the first step."""
    starts = [to_instant(forecast.as_of) + step.lead // MICROSECOND for step in forecast.steps]
    steps = np.searchsorted(starts[1:], instants, "right")
    hours = wall_hours(instants, forecast.time_zone) % HOURS_A_WEEK
    need: Floats = np.array([step.hourly for step in forecast.steps])[steps, hours]
    return need
