import random
from dataclasses import replace
from itertools import permutations

import pytest

from quartermaster.planner.overload.rationing import Claim, ration

CLAIMS = [Claim(9, 1, 4, priority=10), Claim(6, 2, 6), Claim(3, 1, 8)]


@pytest.mark.parametrize(
    ("capacity", "served"),
    [
        (0, [0, 0, 0]),
        (2, [0.5, 1, 0.5]),
        (6, [3, 2, 1]),
        (10, [4, 4, 2]),
        (15, [6, 6, 3]),
        (99, [9, 6, 3]),
    ],
)
def test_floors_come_first_then_profiles_by_priority_then_the_rest(capacity, served):
    assert ration(capacity, CLAIMS) == pytest.approx(served)


def _draw(rng):
    floor = rng.choice([0, rng.uniform(0, 3)])
    peak = floor + rng.choice([0, rng.uniform(0, 6)])
    return Claim(rng.choice([0, peak, rng.uniform(0, 12)]), floor, peak, rng.randint(-1, 1))


def _tiers(claim, served):
    """For each tier: its place in the queue, and the share of it that was served."""
    floor, peak = (min(claim.demand, mark) for mark in (claim.floor, claim.peak))
    spans = {
        (0, 0): (0, floor),
        (1, -claim.priority): (floor, peak),
        (2, -claim.priority): (peak, claim.demand),
    }
    for place, (low, high) in spans.items():
        if high > low:
            yield place, min(max((served - low) / (high - low), 0), 1)


def test_any_rationing_wastes_nothing_and_keeps_its_order():
    rng, rationed = random.Random(4), 0
    for _ in range(2000):
        claims = [_draw(rng) for _ in range(rng.randint(0, 7))]
        capacity, demand = rng.uniform(0, 25), sum(claim.demand for claim in claims)
        served = ration(capacity, claims)
        rationed += demand > capacity
        assert sum(served) == pytest.approx(min(capacity, demand))
        assert all(0 <= s <= c.demand + 1e-9 for c, s in zip(claims, served, strict=True))
        assert ration(capacity, claims[::-1])[::-1] == pytest.approx(served)
        tiers = [tier for pair in zip(claims, served, strict=True) for tier in _tiers(*pair)]
        for (place, filled), (other_place, other_filled) in permutations(tiers, 2):
            if place == other_place:
                assert filled == pytest.approx(other_filled, abs=1e-6)
            elif place < other_place and other_filled > 1e-6:
                assert filled == pytest.approx(1)
        greedy = [replace(c, demand=99) if c.demand >= c.peak else c for c in claims]
        for claim, before, after in zip(claims, served, ration(capacity, greedy), strict=True):
            assert min(after, claim.peak) == pytest.approx(min(before, claim.peak))
    assert rationed > 500
