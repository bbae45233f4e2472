import math
from random import Random
from statistics import NormalDist

import numpy as np
import pytest

from quartermaster.model.agreements.quantities import (
    NAMED_POINTS,
    LogNormal,
    Normal,
    Poisson,
    Uniform,
)
from quartermaster.planner.probability.distributions import Distribution, independent_sum
from quartermaster.planner.probability.points import points_of

LOG = NormalDist(math.log(4) - math.log(1.25) / 2, math.sqrt(math.log(1.25)))


def poisson_cdf(mean):
    return lambda x: sum(
        math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(int(x) + 1)
    )


@pytest.mark.parametrize(
    ("quantity", "cdf", "stddev"),
    [
        (Normal(4, 1), NormalDist(4, 1).cdf, 1),
        (Normal(0.5, 2), NormalDist(0.5, 2).cdf, 2),
        (Normal(3e12, 1e11), NormalDist(3e12, 1e11).cdf, 1e11),
        (LogNormal(4, 2), lambda x: LOG.cdf(math.log(x)) if x else 0, 2),
        (Uniform(1, 2.345), lambda x: min(max((x - 1) / 1.345, 0), 1), 0.4),
        (Poisson(3), poisson_cdf(3), 1.7),
        (Poisson(900), poisson_cdf(900), 30),
    ],
)
def test_a_named_distribution_rounds_demand_up_and_by_little(quantity, cdf, stddev):
    points = points_of(quantity)
    assert len(points) <= NAMED_POINTS
    for x in np.linspace(0, points[-1][0], 400):
        below = sum(prob for value, prob in points if value <= x)
        assert below <= cdf(x) + 1e-11
        if cdf(x) < 0.999 and x > 0.3 * stddev:
            assert below >= cdf(x - 0.3 * stddev) - 1e-4


def test_a_long_sum_on_one_grid_is_exact():
    coin = Distribution.of(np.array([0, 7]), np.array([0.5, 0.5]))
    total = independent_sum([coin] * 3000)
    exact = sum(math.comb(3000, heads) for heads in range(1565, 3001)) / 2**3000
    assert total.exceeds(np.array([7 * 1564]))[0] == pytest.approx(exact, abs=1e-11)


def test_a_sum_of_values_on_no_grid_is_rounded_up_and_by_little():
    random = Random(1)
    peaks = [random.randrange(10**9) for _ in range(20)]
    total = independent_sum([Distribution.of(np.array([0, p]), np.full(2, 0.5)) for p in peaks])
    sums = np.zeros(1, np.int64)
    for peak in peaks:
        sums = np.append(sums, sums + peak)
    sums.sort()
    marks = sums[:: len(sums) // 50]
    assert total.rounded
    assert all(total.exceeds(marks) >= 1 - sums.searchsorted(marks, "right") / len(sums) - 1e-12)
    assert all(
        total.exceeds(marks + sum(peaks) // 1000) <= 1 - sums.searchsorted(marks) / len(sums)
    )
