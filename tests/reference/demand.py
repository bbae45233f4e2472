"""How much: a distribution is a sorted tuple of (value, probability), both fractions."""

from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, pairwise

TOLERANCE = Fraction(1, 10**9)
NOTHING = ((Fraction(0), Fraction(1)),)
BYTES = {"MB": 10**6, "GB": 10**9, "TB": 10**12, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}


@dataclass(frozen=True)
class Scaled:
    """A quantity with every value multiplied."""

    quantity: object
    factor: Fraction
    kind = "scaled"


def exact(number):
    """A float means its shortest decimal spelling."""
    return Fraction(str(number))


def scale(units, pool):
    """How many of the pool's units make one of `units`."""
    return 1 if units in (None, pool.units) else Fraction(BYTES[units], BYTES[pool.units])


def _collected(points):
    masses = defaultdict(Fraction)
    for value, probability in points:
        if probability:
            masses[value] += probability
    return tuple(sorted(masses.items()))


@lru_cache(maxsize=4096)
def distribution(quantity, pool):
    """In the pool's units. A range counts at its min."""
    match quantity.kind:
        case "scaled":
            unscaled = distribution(quantity.quantity, pool)
            return _collected((value * quantity.factor, prob) for value, prob in unscaled)
        case "constant":
            points = [(quantity.value, 1)]
        case "range":
            points = [(quantity.min, 1)]
        case "pmf":
            points = quantity.points
        case _:
            raise ValueError(f"The protocol gives no exact PMF for a {quantity.kind} quantity.")
    mass = sum(exact(probability) for _, probability in points)
    size = scale(quantity.units, pool)
    return _collected((exact(value) * size, exact(prob) / mass) for value, prob in points)


def quantile(demand, level):
    """The smallest value v with P(demand <= v) >= level."""
    reached = accumulate(probability for _, probability in demand)
    return next(value for (value, _), mass in zip(demand, reached, strict=True) if mass >= level)


def independent_sum(first, second):
    return _collected((a + b, p * q) for a, p in first for b, q in second)


def same_quantile_sum(demands):
    steps = {mass for demand in demands for mass in accumulate(p for _, p in demand)}
    return _collected(
        (sum(quantile(demand, high) for demand in demands), high - low)
        for low, high in pairwise(sorted({0, 1, *steps}))
    )


def total(pool, levels):
    """The sum of `levels`, each a (tenant, group, quantity)."""
    if 0 < (share := exact(pool.declared_correlation)) < 1:
        cases = ((1 - share, 0), (share, 1))
        totals = ((weight, total(replace(pool, correlation=c), levels)) for weight, c in cases)
        return _collected((v, weight * p) for weight, points in totals for v, p in points)
    together = defaultdict(list)
    for index, (tenant, group, quantity) in enumerate(levels):
        key = index if group is None else (tenant, group)
        together["all" if pool.declared_correlation == 1 else key].append(quantity)
    return _independent_total(pool, tuple(sorted(map(tuple, together.values()), key=len)))


@lru_cache(maxsize=4096)
def _independent_total(pool, bundles):
    """Recursive only so that totals which begin alike share their work."""
    if not bundles:
        return NOTHING
    last = same_quantile_sum([distribution(quantity, pool) for quantity in bundles[-1]])
    return independent_sum(_independent_total(pool, bundles[:-1]), last)


def probability_met(pool, demand):
    return sum(probability for value, probability in demand if value <= exact(pool.capacity))


def needed_capacity(pool, demand):
    """The smallest capacity that keeps the pool's assurance."""
    return quantile(demand, exact(pool.assurance) - TOLERANCE)
