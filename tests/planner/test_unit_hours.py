from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.planner.timeline.unit_hours import unit_hours
from tests.support import POOLS
from tests.support.parts import DAY, HOUR, MONDAY, daily, once

COMPUTE, STORAGE = POOLS
TWO_OR_EIGHT = Pmf(((2, 0.75), (8, 0.25)))


def at(hours):
    return MONDAY + hours * HOUR


def hours_of(part, start=0, end=24, cuts=(), pool=COMPUTE):
    return pytest.approx(tuple(unit_hours(part, pool, at(start), at(end), cuts)))


def test_only_the_hours_within_the_span_count():
    assert hours_of(once(4)) == (32, 32, 32)
    assert hours_of(once(4), 16, 30) == (4, 4, 4)
    assert hours_of(once(4), 17, 30) == (0, 0, 0)
    assert hours_of(once(4), 12, 10) == (0, 0, 0)


def test_a_distribution_has_a_floor_a_mean_and_a_peak():
    assert hours_of(daily(TWO_OR_EIGHT), 0, 48) == (2 * 16, 3.5 * 16, 8 * 16)


def test_amounts_are_in_the_units_of_the_pool():
    assert hours_of(once(Constant(0.5, units="TiB")), pool=STORAGE) == (4096,) * 3


@pytest.mark.parametrize(("sunday", "hours"), [((2027, 3, 28), 5), ((2027, 10, 31), 7)])
def test_a_night_in_which_the_clocks_change_has_its_real_length(sunday, hours):
    noon = datetime(*sunday, 12, tzinfo=UTC)
    nights = daily(3, 0, 6, time_zone="Europe/Berlin")
    assert unit_hours(nights, COMPUTE, noon - DAY, noon).peak == 3 * hours


def test_skips_count_for_nothing_and_spikes_on_top():
    part = daily(
        2, skips=(Skip(at(24), at(48)),), spikes=(Spike(at(16), at(26), Pmf(((0, 0.5), (1, 0.5)))),)
    )
    assert hours_of(part, 0, 72) == (32, 37, 42)


def test_a_trend_grows_month_by_month():
    part = once(2, 0, 59 * 24, trend=Trend(0.5))
    assert hours_of(part, 0, 9999) == (2 * 28 * 24 + 3 * 31 * 24,) * 3


def test_within_cuts_demand_counts_up_to_the_least_that_is_left():
    cuts = [Cut(at(11), at(15), 4), Cut(at(14), None, 1)]
    # Two whole hours, three with at most 4, and three with 1.
    assert hours_of(once(TWO_OR_EIGHT), cuts=cuts) == (4 + 6 + 3, 7 + 7.5 + 3, 16 + 12 + 3)


def test_a_cut_limits_a_level_and_its_spike_together():
    part = once(3, spikes=(Spike(at(9), at(10), Constant(3)),))
    assert hours_of(part, cuts=[Cut(at(0), at(24), 4)]) == (4 + 7 * 3,) * 3


def test_years_of_a_fast_calendar_are_counted_exactly():
    levels = (Interval(timedelta(0), Constant(6)), Interval(timedelta(minutes=10), Constant(0)))
    part = once(0, 0, None, recurrence="HOURLY", intervals=levels)
    assert hours_of(part, 0, 100_000) == (100_000,) * 3


def test_spans_add_up_wherever_they_are_split():
    random, part = Random(6), daily(TWO_OR_EIGHT, 1, 3, time_zone="America/New_York")
    for middle in (random.uniform(0, 2000) for _ in range(20)):
        halves = [unit_hours(part, COMPUTE, at(a), at(b)) for a, b in ((0, middle), (middle, 2000))]
        assert hours_of(part, 0, 2000) == tuple(map(sum, zip(*halves, strict=True)))
