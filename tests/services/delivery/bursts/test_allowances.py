"""How long a declaration assures a burst, and that no trick adds to that."""

from dataclasses import replace

import pytest

from quartermaster.model.agreements.parts import Follow
from quartermaster.model.agreements.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Uniform,
)
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.services.agreements.lifetime import set_termination_time, terminate
from quartermaster.services.agreements.queries import read_agreement
from quartermaster.services.usage.following import follow_usage
from quartermaster.services.usage.samples import report_usage
from tests.support.bursting import MONTH, best_effort_hours, change, hours_left, take
from tests.support.enforcing import bursty, hour
from tests.support.parts import ALICE, BOB, daily, once

pytestmark = pytest.mark.parametrize("dialect", ["sqlite"])

TENTH = bursty(2, 8)


@pytest.mark.parametrize(
    ("part", "left"),
    [
        (once(TENTH, 0, 100), {8: 10}),
        (once(TENTH, 0, 5000), {8: 67.2}),
        (once(TENTH, 0, None), {8: 67.2}),
        (daily(TENTH), {8: 22.4}),
        (daily(TENTH, days=5, skips=(Skip(hour(24), hour(48)),)), {8: 3.2}),
        (once(Pmf(((2, 0.9), (4, 0.06), (8, 0.04))), 0, 100), {4: 10, 8: 4}),
    ],
    ids=["short", "long", "endless", "daily", "skipped", "two layers"],
)
def test_the_allowance_is_the_declared_share_of_28_days_or_of_a_shorter_life(yard, part, left):
    assert hours_left(yard, yard.book(part), at=9) == pytest.approx(left, abs=0.01)


def test_a_burst_spends_only_the_layers_that_it_reaches(yard):
    key = yard.book(once(Pmf(((2, 0.9), (4, 0.06), (8, 0.04))), 0, 100))
    take(yard, key, 2, 0)
    take(yard, key, 1, 3)
    assert hours_left(yard, key, at=4) == {4: 6, 8: 3}
    yard.run(12)
    # The upper layer ran out at 7:00, and the lower one at 10:00.
    assert best_effort_hours(yard) == pytest.approx(1 * 3 + 3 * 2)


@pytest.mark.parametrize("every", [7, 500])
def test_an_endless_burst_is_assured_for_its_share_of_the_time(yard, every):
    key = yard.book(once(TENTH, 0, None))
    take(yard, key, 6, 0)
    for at in [*range(every, 1000, every), 1000]:
        yard.run(at)
    assured = 1000 - best_effort_hours(yard) / 6
    # What it has earned, what it may spend in advance, and up to an hour that is saved up.
    assert 0.1 * (1000 + MONTH) - 1 <= assured <= 0.1 * (1000 + MONTH)


def test_a_recurring_part_carries_its_allowance_from_day_to_day(yard):
    key = yard.book(daily(TENTH, days=10))
    for day in range(2):
        take(yard, key, 6, 24 * day + 12)
    yard.run(100)
    assert best_effort_hours(yard) == pytest.approx(6 * (2 * 5 - 8))


def test_a_trend_raises_the_burst_and_leaves_its_time(yard):
    yard.size(20)
    key = yard.book(once(TENTH, 0, MONTH + 24, trend=Trend(0.5)))
    assert hours_left(yard, key, at=MONTH + 1) == {12: 67.2}
    take(yard, key, 6, MONTH - 60)
    take(yard, key, 3, MONTH)
    yard.run(MONTH + 10)
    assert best_effort_hours(yard) == pytest.approx(9 * 2.8)


def test_a_spike_lifts_the_floor_or_brings_an_allowance_of_its_own(yard):
    yard.size(20)
    spikes = Spike(hour(10), hour(20), Constant(3)), Spike(hour(50), hour(60), bursty(0, 4, 0.5))
    key = yard.book(once(TENTH, 0, 110, spikes=spikes))
    assert [hours_left(yard, key, at) for at in (0, 10, 50)] == [{8: 10}, {11: 10}, {6: 5, 12: 1}]


@pytest.mark.parametrize(
    ("quantity", "median"),
    [(Uniform(0, 8), 4), (Normal(4, 1), 4), (LogNormal(3, 0.5), 2.96), (Poisson(2), 1.5)],
    ids=lambda each: type(each).__name__,
)
def test_a_named_distribution_assures_its_median_for_half_the_time(yard, quantity, median):
    yard.size(100)
    key = yard.book(once(quantity, 0, 100))
    take(yard, key, median - yard.delivery(key, at=0).floor, 0)
    yard.run(48)
    assert best_effort_hours(yard) == 0
    yard.run(61)
    assert yard.delivery(key).assured < median
    assert best_effort_hours(yard) > 0


@pytest.mark.parametrize("steps", [True, False], ids=["steps", "no steps"])
@pytest.mark.parametrize("way", ["rebook", "lapse", "rename", "reshape", "there and back", "split"])
def test_what_was_used_early_stays_owed(yard, way, steps):
    yard.size(20)
    key = yard.book(once(TENTH, 0, 100))
    take(yard, key, 6, 0)
    take(yard, key, -6, 10)
    # It has earned 1 hour, and owes 9. The next 100 hours earn 10.
    rest, keys = once(TENTH, 10, 110), [key]
    if way == "lapse":
        set_termination_time(yard.site, ALICE, key, hour(10.001), yard.now)
        yard.now = hour(10.001)
    elif way in ("rebook", "split"):
        terminate(yard.site, ALICE, key, None, yard.now)
    elif way == "rename":
        assert change(yard, key, once(TENTH, 10, 110, name="new")) is None
    elif way == "reshape":
        assert change(yard, key, once(bursty(2, 8, 0.1000001), 0, 110)) is None
    else:
        assert change(yard, key, once(2, 0, 110)) is None
        assert change(yard, key, once(TENTH, 0, 110)) is None
    if steps:
        yard.run()
    if way in ("rebook", "lapse"):
        keys = [yard.book(rest)]
    elif way == "split":
        keys = [yard.book(once(bursty(1, 4), 10, 110)) for _ in range(2)]
    for each in keys:
        take(yard, each, 6 / len(keys))
    left = [hours for each in keys for hours in hours_left(yard, each).values()]
    assert sum(left) / len(keys) == pytest.approx(1, abs=0.011)
    assert hours_left(yard, yard.book(rest, by=BOB)) == {8: 10}


def test_following_usage_mints_no_allowance(yard):
    yard.size(20)
    key = yard.book(once(TENTH, 0, 110, follow=Follow(Constant(9))))
    take(yard, key, 6, at=0)
    take(yard, key, -6, at=9)
    yard.run(30)
    samples = [Sample("main", hour(n), 9 if n % 5 == 0 else 2) for n in range(-200, 30)]
    report_usage(yard.site, ALICE, key, samples, None, yard.now)
    follow_usage(yard.site, yard.now)
    (part,) = read_agreement(yard.site, ALICE, key, yard.now).parts
    assert part.intervals[0].quantity != TENTH
    fresh = hours_left(yard, yard.book(replace(part, start=yard.now), by=BOB))
    assert sum(hours_left(yard, key).values()) < sum(fresh.values()) - 3
