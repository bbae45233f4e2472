"""Quantities in plain words."""

from collections.abc import Sequence

from quartermaster.model.agreements.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Quantity,
    Range,
    Uniform,
)
from quartermaster.model.units import describe_amount, describe_number


def describe_quantity(quantity: Quantity, pool_units: str = "") -> str:
    """Write a quantity for people: `usually 2 nodes, up to 8 for 5% of the time`."""

    def amount(value: float) -> str:
        return describe_amount(value, quantity.units or pool_units).rstrip()

    match quantity:
        case Constant(value):
            return amount(value)
        case Range(low, high):
            return f"{describe_number(low)} to {amount(high)}"
        case Uniform(low, high):
            return f"anything from {describe_number(low)} to {amount(high)}"
        case Normal(mean, stddev) | LogNormal(mean, stddev):
            return f"{amount(mean)} on average, give or take {describe_number(stddev)}"
        case Poisson(mean):
            return f"{amount(mean)} on average"
        case Pmf(points):
            return _describe_points(points, quantity.units or pool_units)


def describe_range(quantities: Sequence[Quantity], pool_units: str = "") -> str:
    """Write the least and the most that some quantities ask for: `2 to 8 nodes`."""
    units = {each.units or pool_units for each in quantities}
    if len(units) > 1:
        return f"{len(set(quantities))} levels"
    values = [value for each in quantities for value in _marks(each)]
    is_open = any(isinstance(each, Normal | LogNormal | Poisson) for each in quantities)
    low = "" if min(values) == max(values) else f"{describe_number(min(values))} to "
    return f"{'about ' * is_open}{low}{describe_amount(max(values), units.pop())}".rstrip()


def _marks(quantity: Quantity) -> list[float]:
    match quantity:
        case Constant(value) | Normal(value) | LogNormal(value) | Poisson(value):
            return [value]
        case Range(low, high) | Uniform(low, high):
            return [low, high]
        case Pmf(points):
            return [value for value, chance in points if chance]


def _describe_points(points: tuple[tuple[float, float], ...], units: str) -> str:
    values = sorted({value for value, chance in points if chance})
    low, high = values[0], values[-1]
    lowest, highest = (describe_amount(value, units).rstrip() for value in (low, high))
    if low == high:
        return lowest
    if len(values) > 2:
        mean = sum(value * chance for value, chance in points)
        return f"{describe_number(low)} to {highest}, {describe_number(mean)} on average"
    share = sum(chance for value, chance in points if value == high)
    peak = f"up to {describe_number(high)} for {describe_number(100 * share)}% of the time"
    return f"{'usually' if share < 0.5 else 'at least'} {lowest}, {peak}"
