"""Size a pool: the most that a live pool would keep back in the month after a history."""

import math
from dataclasses import dataclass

import numpy as np

from quartermaster.forecast.calibration import days_needed, forecast_need, need_at
from quartermaster.forecast.declared import declared_need, pool_with
from quartermaster.forecast.history import History, at_least_hourly, best_constant, measured_days
from quartermaster.forecast.patterns import MONTH
from quartermaster.model.time.instants import DAY, HOUR


@dataclass(frozen=True)
class Size:
    assurance: float
    capacity: float
    # The least constant capacity that kept the assurance over the history itself.
    hindsight: float
    # If not, too little was measured, and the capacity is that of profiles at the correlation.
    calibrated: bool
    correlation: float
    days_needed: int
    supported: bool


@dataclass(frozen=True)
class PoolSizing:
    asked: Size
    one_more_nine: Size
    peak_booking: float
    # From the first sample to the last, and of that, the hours that have a sample.
    days: float
    measured_days: float


def size_pool(history: History, assurance: float, time_zone: str = "UTC") -> PoolSizing:
    """Find the capacity that keeps an assurance below 1, in the history and the month after."""
    history = history.sampled()
    instants, totals = history.instants, history.totals()
    times, demand = at_least_hourly(instants, totals)
    as_of = int(times[-1]) + 1
    month = as_of + np.arange(0, MONTH, HOUR)
    measured = measured_days(instants)

    def size(assurance: float, at_least: float) -> Size:
        pool = pool_with(assurance)
        if forecast := forecast_need(times, demand, assurance, as_of, time_zone):
            need = need_at(forecast, month)
        else:
            need = declared_need(history, pool, month, time_zone)
        # A forecast follows recent demand, which may be below what the history has seen.
        hindsight = best_constant(totals, assurance)
        return Size(
            assurance=assurance,
            capacity=max(float(need.max()), hindsight, at_least),
            hindsight=hindsight,
            calibrated=forecast is not None,
            correlation=pool.declared_correlation,
            days_needed=days_needed(assurance),
            supported=measured >= days_needed(assurance),
        )

    asked = size(assurance, 0)
    one_more_nine = size(round(1 - (1 - assurance) / 10, 12), asked.capacity)
    days = math.ceil(np.ptp(instants) / HOUR) * HOUR / DAY
    return PoolSizing(asked, one_more_nine, history.peak_booking(), days, measured)
