"""Plain Python values, as the model's."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import SupportsFloat

from quartermaster.model.deviations import Spike, Trend
from quartermaster.model.parts import Interval
from quartermaster.model.quantities import Constant, Pmf, Quantity
from quartermaster.model.times import in_utc, parse_duration, parse_time

# A number, {value: probability}, or a quantity of any kind.
Amount = float | Mapping[float, float] | Mapping[int, float] | Quantity
# Text is ISO 8601.
Time = datetime | str
Length = timedelta | str


def to_time(time: Time, field: str) -> datetime:
    return parse_time(time, field) if isinstance(time, str) else in_utc(time, field)


def to_end(time: Time) -> datetime | None:
    return None if time == "never" else to_time(time, "end")


def to_length(length: Length, field: str) -> timedelta:
    return parse_duration(length, field) if isinstance(length, str) else length


def to_quantity(amount: Amount) -> Quantity:
    if isinstance(amount, Quantity):
        return amount
    if isinstance(amount, Mapping):
        return Pmf(tuple((float(value), float(prob)) for value, prob in amount.items()))
    if not isinstance(amount, SupportsFloat):
        raise TypeError(f"{amount!r} is no number, {{value: probability}} or Quantity.")
    return Constant(float(amount))


def to_intervals(levels: Mapping[timedelta, Amount]) -> tuple[Interval, ...]:
    return tuple(Interval(offset, to_quantity(amount)) for offset, amount in levels.items())


def to_spike(start: Time, end: Time, amount: Amount) -> Spike:
    return Spike(to_time(start, "spike"), to_time(end, "spike"), to_quantity(amount))


def to_trend(trend: float | Trend | None) -> Trend | None:
    if isinstance(trend, Trend):
        return trend if trend.per_month else None
    return Trend(trend) if trend else None
