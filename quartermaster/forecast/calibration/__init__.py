"""Forecast the capacity that a pool needs from its measured total demand."""

from quartermaster.forecast.calibration.need import (
    FEWEST_DAYS,
    MEMORY,
    days_needed,
    forecast_need,
    need_at,
)

__all__ = ["FEWEST_DAYS", "MEMORY", "days_needed", "forecast_need", "need_at"]
