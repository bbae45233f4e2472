"""Converting any quantity to the points of a PMF. Named distributions round demand up."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from quartermaster.model.agreements.quantities import (
    NAMED_POINTS,
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Quantity,
    Range,
    Uniform,
)

Points = Sequence[tuple[float, float]]

# The mass above the last deviate, 6e-16, is far below the tolerance of admission.
_DEVIATES = np.linspace(-4, 8, NAMED_POINTS).tolist()


def points_of(quantity: Quantity) -> Points:
    """Return (value, probability) pairs, ascending, in its own units. A range gives its min."""
    match quantity:
        case Pmf(points):
            return sorted([point for point in points if point[1]])
        case Constant(value) | Range(value, _):
            return [(value, 1.0)]
        case _:
            return _named(quantity)


def capped_at(quantity: Quantity, cap: float) -> Quantity:
    """Return the quantity with all demand above the cap counted as the cap."""
    points = points_of(quantity)
    if points[-1][0] <= cap:
        return quantity
    if points[0][0] >= cap:
        return Constant(cap, units=quantity.units)
    at_cap = round(sum(prob for value, prob in points if value >= cap), 15)
    return Pmf((*(p for p in points if p[0] < cap), (cap, at_cap)), units=quantity.units)


def cap_step(values: Sequence[float]) -> float:
    """Return the step for a cap on these values: 1 if all are whole, else three digits' worth."""
    whole = all(value == int(value) for value in values)
    return 1 if whole else 10 ** (math.floor(math.log10(max(values))) - 2)


@lru_cache(maxsize=1024)
def _named(quantity: Normal | LogNormal | Uniform | Poisson) -> Points:
    match quantity:
        case Poisson(mean):
            return _poisson(mean)
        case Uniform(low, high) if high > low:
            marks = np.linspace(low, high, NAMED_POINTS)[1:-1].tolist()
            cdf = lambda value: min((value - low) / (high - low), 1.0)  # noqa: E731
            return _rounded_up(marks, (high - low) / 4, cdf, top=high)
        case Uniform(value, _):
            return [(value, 1.0)]
        case Normal(mean, stddev) | LogNormal(mean, stddev) if stddev <= mean * 1e-7:
            return [(mean + _DEVIATES[-1] * stddev * 1.001, 1.0)]
        case Normal(mean, stddev):
            marks = [max(mean + deviate * stddev, 0) for deviate in _DEVIATES]
            return _rounded_up(marks, stddev, NormalDist(mean, stddev).cdf)
        case _:
            variance = math.log1p((quantity.stddev / quantity.mean) ** 2)
            log = NormalDist(math.log(quantity.mean) - variance / 2, math.sqrt(variance))
            marks = [math.exp(log.mean + deviate * log.stdev) for deviate in _DEVIATES]
            spread = min(quantity.stddev, quantity.mean)
            return _rounded_up(marks, spread, lambda v: log.cdf(math.log(v)) if v else 0.0)


def _rounded_up(
    marks: list[float], spread: float, cdf: Callable[[float], float], top: float = math.inf
) -> Points:
    """Discretise a CDF. The grid is a power of ten, 10 to 100 to a spread, so sums share it."""
    digits = min(1 - math.floor(math.log10(max(spread, 1e-300))), 12)
    scale = 10.0**digits
    values = sorted({min(math.ceil(mark * scale) / scale, top) for mark in marks})
    if values[-1] < top < math.inf:
        values.append(top)
    return _between(values, [cdf(value) for value in values])


def _poisson(mean: float) -> Points:
    if not mean:
        return [(0.0, 1.0)]
    reach = 9 * math.sqrt(mean) + 20
    counts = range(max(int(mean - reach), 0), int(mean + reach))
    masses = np.exp([count * math.log(mean) - math.lgamma(count + 1) - mean for count in counts])
    stride = -math.ceil(len(counts) / NAMED_POINTS)
    below = masses.cumsum() / masses.sum()
    return _between(list(counts[::stride][::-1]), below[::stride][::-1].tolist())


def _between(values: Sequence[float], below: list[float]) -> Points:
    probs = np.diff([0.0, *below[:-1], 1.0]).tolist()
    return [point for point in zip(values, probs, strict=True) if point[1] > 0]
