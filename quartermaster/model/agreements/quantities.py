"""Quantities: constants, ranges and distributions of demand. `units` of None means the pool's."""

import math
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate
from typing import Literal

from quartermaster.model import limits
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.limits import check_label
from quartermaster.model.units import conversion

PMF_SUM_TOLERANCE = 1e-6


def _check_amount(value: float, name: str) -> None:
    if not 0 <= value <= limits.VALUE:
        text = "NaN" if math.isnan(value) else f"{value:g}"
        raise InvalidOffer(f"{name} is {text}; it must be a number from 0 to {limits.VALUE:g}.")


def _check_bounds(low: float, high: float, name: str) -> None:
    _check_amount(low, f"The min of {name}")
    _check_amount(high, f"The max of {name}")
    if low > high:
        raise InvalidOffer(f"The min of {name} ({low:g}) is above its max ({high:g}). Swap them.")


@dataclass(frozen=True)
class _Measured:
    units: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.units is not None:
            check_label(self.units, "units")
        self._check()

    def _check(self) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Constant(_Measured):
    value: float
    kind: Literal["constant"] = field(default="constant", kw_only=True, repr=False)

    def _check(self) -> None:
        _check_amount(self.value, "The value of a constant")


@dataclass(frozen=True)
class Range(_Measured):
    """Any constant from `min` to `max` will do; the agreement records the largest that fits."""

    min: float
    max: float
    kind: Literal["range"] = field(default="range", kw_only=True, repr=False)

    def _check(self) -> None:
        _check_bounds(self.min, self.max, "a range")


@dataclass(frozen=True)
class Pmf(_Measured):
    """Pairs of a value and the probability that demand has that value."""

    points: tuple[tuple[float, float], ...]
    kind: Literal["pmf"] = field(default="pmf", kw_only=True, repr=False)

    def _check(self) -> None:
        if not 1 <= len(self.points) <= limits.PMF_POINTS:
            raise InvalidOffer(
                f"A distribution has {len(self.points)} values; "
                f"the limit is 1 to {limits.PMF_POINTS}."
            )
        total = 0.0
        for value, prob in self.points:
            _check_amount(value, "The value of a point in a distribution")
            if not 0 <= prob <= 1 + PMF_SUM_TOLERANCE:
                text = "NaN" if math.isnan(prob) else f"{prob:g}"
                raise InvalidOffer(
                    f"The probability of {value:g} is {text}; it must be from 0 to 1. "
                    "Write 95% as 0.95."
                )
            total += prob
        if round(abs(total - 1), 12) > PMF_SUM_TOLERANCE:
            raise InvalidOffer(f"The probabilities sum to {total:.9g}; make them sum to 1.")


@dataclass(frozen=True)
class Normal(_Measured):
    """A normal distribution, in which demand below zero counts as zero."""

    mean: float
    stddev: float
    kind: Literal["normal"] = field(default="normal", kw_only=True, repr=False)

    def _check(self) -> None:
        _check_amount(self.mean, "The mean of a normal distribution")
        _check_amount(self.stddev, "The stddev of a normal distribution")


@dataclass(frozen=True)
class LogNormal(_Measured):
    """A log-normal distribution. `mean` and `stddev` are of the demand, not of its logarithm."""

    mean: float
    stddev: float
    kind: Literal["lognormal"] = field(default="lognormal", kw_only=True, repr=False)

    def _check(self) -> None:
        _check_amount(self.mean, "The mean of a log-normal distribution")
        _check_amount(self.stddev, "The stddev of a log-normal distribution")
        if not self.stddev < 1000 * self.mean:
            raise InvalidOffer(
                "A log-normal distribution needs a mean above 0 and a stddev below 1000 means."
            )


@dataclass(frozen=True)
class Uniform(_Measured):
    min: float
    max: float
    kind: Literal["uniform"] = field(default="uniform", kw_only=True, repr=False)

    def _check(self) -> None:
        _check_bounds(self.min, self.max, "a uniform distribution")


@dataclass(frozen=True)
class Poisson(_Measured):
    mean: float
    kind: Literal["poisson"] = field(default="poisson", kw_only=True, repr=False)

    def _check(self) -> None:
        if not 0 <= self.mean <= 1e6:
            raise InvalidOffer(
                "The mean of a Poisson distribution must be a number from 0 to 1,000,000. "
                "Above that, use a normal distribution."
            )


Quantity = Constant | Range | Pmf | Normal | LogNormal | Uniform | Poisson

# A named distribution becomes a PMF of at most this many points.
NAMED_POINTS = 256


def point_count(quantity: Quantity) -> int:
    if isinstance(quantity, Pmf):
        return len(quantity.points)
    return 1 if isinstance(quantity, Constant | Range) else NAMED_POINTS


def scaled(quantity: Quantity, factor: float) -> Quantity:
    """Multiply a quantity, for display and moved occurrences. A Poisson count only gains mean."""
    if factor == 1:
        return quantity
    if isinstance(quantity, Pmf):
        return replace(quantity, points=tuple((v * factor, p) for v, p in quantity.points))
    amounts = {f.name for f in fields(quantity)} - {"units", "kind"}
    return replace(quantity, **{name: getattr(quantity, name) * factor for name in amounts})


def is_at_most(quantity: Quantity, limit: Quantity, pool_units: str | None) -> bool:
    """Whether the quantity is never likelier than `limit` to pass an amount. False if unsure."""
    if is_zero(quantity):
        return True
    if quantity.units != limit.units:
        if pool_units is None:
            return False
        try:
            factor = conversion(quantity.units, pool_units) / conversion(limit.units, pool_units)
        except InvalidOffer:
            return False
        quantity = replace(scaled(quantity, float(factor)), units=limit.units)
    if (points := _points(quantity)) and (bounds := _points(limit)):
        # By how much the limit is likelier than the quantity to reach each value, highest first.
        steps = sorted([*bounds, *((value, -prob) for value, prob in points)], reverse=True)
        return all(lead >= -PMF_SUM_TOLERANCE for lead in accumulate(prob for _, prob in steps))
    amounts = {f.name for f in fields(quantity)} - {"units", "kind"}
    return type(quantity) is type(limit) and all(
        getattr(quantity, name) <= getattr(limit, name) for name in amounts
    )


def _points(quantity: Quantity) -> tuple[tuple[float, float], ...]:
    match quantity:
        case Constant(value) | Range(_, value):
            return ((value, 1),)
        case Pmf(points):
            return points
        case _:
            return ()


def is_zero(quantity: Quantity) -> bool:
    match quantity:
        case Constant(value) | Range(_, value) | Uniform(_, value) | Poisson(value):
            return value == 0
        case Pmf(points):
            return all(value == 0 or prob == 0 for value, prob in points)
        case _:
            return quantity.mean == quantity.stddev == 0
