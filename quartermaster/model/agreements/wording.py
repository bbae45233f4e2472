"""Quantities in plain words."""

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
