from collections import deque

import numpy as np
import pytest

from quartermaster.forecast.history import History
from quartermaster.model.time.instants import SECOND
from quartermaster.policy.inference import infer_limits, uses_in
from tests.support.parts import HOUR, MINUTE

CAPACITY = 100
MINUTES = 4 * 1440


def served(seed, admits, rate, sizes=(1,)):
    """Nodes in use each minute. Jobs come in busy and quiet spells, and run for some minutes."""
    random = np.random.default_rng(seed)
    rates = rate * random.choice([0.1, 0.6, 1.8], MINUTES // 180).repeat(180)
    usage, waiting = np.zeros(MINUTES + 60), deque()
    for now, arrivals in enumerate(random.poisson(rates), start=60):
        waiting.extend(sizes[nth] for nth in random.integers(len(sizes), size=arrivals))
        epoch_use = usage[now - 60 : now].mean()
        while waiting and admits(usage[now] + waiting[0], epoch_use):
            usage[now : now + random.integers(2, 9)] += waiting.popleft()
    return usage[60:]


def infer(*columns):
    instants = np.arange(len(columns[0])) * 60 * SECOND
    history = History(instants, ("a", "b")[: len(columns)], np.array(columns, float).T)
    return infer_limits(*uses_in(history), CAPACITY, HOUR, MINUTE)[0]


def verdicts(*columns):
    found = infer(*columns)
    return found.epoch.verdict, found.burst.verdict


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("sizes", "rate"), [((1,), 3), ((1, 2, 4), 1.3)])
def test_a_fixed_share_is_found(seed, sizes, rate):
    found = infer(served(seed, lambda nodes, _: nodes <= 20, rate, sizes))
    assert found.burst.share == 0.2
    assert found.epoch.share == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_commitments_epoch_and_burst_shares_are_told_apart(seed):
    found = infer(served(seed, lambda nodes, mean: mean <= 10 and nodes <= 40, 2))
    assert found.epoch.share == pytest.approx(0.1, abs=0.02)
    assert found.burst.share == 0.4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rate", [0.2, 1, 4])
def test_free_demand_shows_no_limit(seed, rate):
    assert verdicts(served(seed, lambda *_: True, rate)) == ("no-limit-seen",) * 2


@pytest.mark.parametrize("grain", [1, 0.001])
def test_a_daily_wave_or_busy_office_hours_are_no_limit(grain):
    day = np.sin(np.arange(14 * 1440) * 2 * np.pi / 1440)
    office = np.where(day > 0, 50, 10) + np.random.default_rng(0).normal(0, 2, len(day))
    for demand in (30 + 20 * day, office):
        assert verdicts((demand / grain).round() * grain) == ("no-limit-seen",) * 2


def test_a_full_pool_is_no_limit():
    usage = served(0, lambda nodes, _: nodes <= 20, 4)
    assert verdicts(usage, np.full(MINUTES, 80)) == ("no-limit-seen",) * 2


@pytest.mark.parametrize(
    "usage", [[7], [0] * 2000, [7] * 2000, ([0] * 100 + [7] * 100) * 10, list(range(20)) * 20]
)
def test_short_or_unvaried_usage_is_too_little_to_tell(usage):
    assert verdicts(usage) == ("too-little-data",) * 2
