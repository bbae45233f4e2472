from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from benchmarks.made_up_usage import made_up
from quartermaster.forecast.profiles import profile_of
from quartermaster.model.agreements.parts import Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import HOUR
from quartermaster.planner.probability.points import points_of

START = datetime(2027, 1, 4, tzinfo=UTC)


def profile(history, **terms):
    return profile_of(history, **{"pool": "compute", "start": START, "end": None} | terms)


def mean(interval):
    return sum(value * prob for value, prob in points_of(interval.quantity))


@pytest.mark.parametrize(
    ("shape", "recurrence", "intervals"),
    [
        ({}, Recurrence.NONE, 1),
        ({"office_hours": 3}, Recurrence.DAILY, 24),
        ({"office_hours": 3, "weekend": 0.3}, Recurrence.WEEKLY, 168),
        ({"office_hours": 3, "weekend": 0.3, "days": 8}, Recurrence.DAILY, 24),
        ({"office_hours": 3, "days": 1}, Recurrence.NONE, 1),
    ],
)
def test_a_profile_repeats_only_what_the_history_shows_twice(shape, recurrence, intervals):
    part = profile(made_up(1, **shape))
    assert (part.recurrence, len(part.intervals)) == (recurrence, intervals)


def test_noise_is_taken_for_neither_pattern_nor_trend():
    parts = [profile(made_up(1, 14, seed=seed)) for seed in range(100)]
    assert {part.recurrence for part in parts} == {Recurrence.NONE}
    assert sum(part.trend is not None for part in parts) <= 2


def test_hours_count_on_the_zones_clock_from_monday():
    part = profile(made_up(20, office_hours=3, weekend=0.2), time_zone="Europe/Berlin")
    busy = [n for n, i in enumerate(part.intervals) if mean(i) > 2 * mean(part.intervals[4])]
    assert busy == [24 * day + hour for day in range(5) for hour in range(11, 19)]


@pytest.mark.parametrize("scale", [1e-4, 1, 1e12])
def test_a_pmf_never_understates_a_quantile_and_overstates_little(scale):
    history = made_up(1)
    history = replace(history, usage=history.usage * scale)
    (interval,) = profile(history).intervals
    points = interval.quantity.points
    for amount in np.quantile(history.usage, np.linspace(0, 1, 101), method="lower"):
        declared = sum(prob for value, prob in points if value >= amount * (1 - 1e-9))
        assert declared >= np.mean(history.usage >= amount) - 1e-9
    assert len(points) <= 24
    assert mean(interval) < 1.05 * history.usage.mean()


def test_idle_time_is_declared_and_the_mean_is_true():
    history, rng = made_up(1), np.random.default_rng(1)
    jobs = np.ceil(rng.lognormal(1, 1, history.usage.shape))
    usage = np.where(rng.random(jobs.shape) < 0.63, 0, jobs)
    (interval,) = profile(replace(history, usage=usage)).intervals
    assert interval.quantity.points[0] == (0, pytest.approx(np.mean(usage == 0), abs=1e-6))
    assert usage.mean() <= mean(interval) <= 1.03 * usage.mean()


def test_demand_that_wanders_upwards_is_not_taken_for_fast_growth():
    history, rng = made_up(1, 14), np.random.default_rng(2)
    walks = np.exp(rng.normal(0.03, 0.1, (50, 14)).cumsum(axis=1)).repeat(288, axis=1)
    trends = [profile(replace(history, usage=walk[:, None])).trend for walk in walks]
    rates = [trend.per_month for trend in trends if trend]
    assert rates
    assert np.median(rates) < 0.2


@pytest.mark.parametrize("value", [0, 0.07, 4])
def test_steady_use_with_gaps_is_that_constant(value):
    history = made_up(1)
    usage = np.full_like(history.usage, value)
    usage[100:900] = np.nan
    part = profile(replace(history, usage=usage))
    assert [interval.quantity for interval in part.intervals] == [Constant(value)]
    assert part.trend is None


def test_an_hour_without_samples_gets_the_pmf_of_all_hours():
    history = made_up(1, office_hours=3)
    history.usage[history.instants // HOUR % 24 == 3] = np.nan
    pooled = profile(history, recurrence=Recurrence.NONE).intervals[0].quantity
    assert profile(history).intervals[3].quantity == pooled


@pytest.mark.parametrize("weekend", [1, 0.3])
def test_growth_becomes_a_trend_whose_first_level_lasts_to_the_first_step(weekend):
    history = made_up(50, 28, growth=0.2, weekend=weekend)
    part = profile(history)
    assert part.trend.per_month == pytest.approx(0.2, abs=0.02)
    assert part.trend.until == datetime(2027, 4, 4, tzinfo=UTC)
    at_first = history.totals()[: 288 * 2].mean()
    assert mean(part.intervals[0]) == pytest.approx(at_first * 1.2**1.9, rel=0.05)
    assert profile(history, end=START + timedelta(days=7)).trend is None


def test_a_fall_is_not_counted_on():
    assert profile(made_up(50, growth=-0.3)).trend is None


def test_a_history_without_samples_is_refused():
    history = made_up(1, 1)
    with pytest.raises(InvalidRequest, match="no sample"):
        profile(replace(history, usage=history.usage * np.nan))
