from itertools import accumulate
from math import exp, lgamma, log

import pytest

from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger
from tests.support.parts import MONDAY, daily

BURSTY = daily(Pmf(((2, 0.95), (8, 0.05))))


def ledger_of(count, correlation, capacity=10):
    ledger = Ledger(Pool("compute", capacity, "nodes", 0.99, correlation))
    for id in range(count):
        ledger.add(id, BURSTY, "alice")
    return ledger


@pytest.mark.parametrize(
    ("correlation", "met"), [(0.15, None), (0.16, 0.9899), (0.5, 0.97375), (1, 0.95)]
)
def test_two_like_demands_peak_together_as_their_correlation_says(correlation, met):
    shortfall = ledger_of(1, correlation).shortfall(BURSTY, "bob")
    assert (shortfall and shortfall.probability) == met


def test_more_correlation_needs_more_capacity():
    needs = [ledger_of(100, c, 800).most_needed(MONDAY) for c in (0, 0.01, 0.1, 0.2, 0.21, 1)]
    assert needs == sorted(needs)
    # Binomial(100, 0.05) passes 11 with probability 0.004, and 10 with 0.011.
    assert (needs[0], needs[-1]) == (200 + 11 * 6, 800)


def test_a_huge_independent_pool_is_left_to_a_bound_that_is_safe_and_wastes_under_one_percent():
    count = 20_000
    masses = (
        exp(
            lgamma(count + 1)
            - lgamma(k + 1)
            - lgamma(count - k + 1)
            + k * log(0.05)
            + (count - k) * log(0.95)
        )
        for k in range(count)
    )
    exact = 2 * count + 6 * next(k for k, below in enumerate(accumulate(masses)) if below >= 0.99)
    shortfall = ledger_of(count - 1, 0, exact).shortfall(BURSTY, "bob")
    assert not shortfall.exact
    assert 0 < shortfall.short_by < 0.01 * exact
