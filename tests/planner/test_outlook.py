import pytest

from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.timeline.demands import Rival
from tests.support.parts import HOUR, MONDAY, daily, once

# Its mean is 1.15. Of two, both burst with a chance of 0.25%; of three, two or more with 0.725%.
BURSTY = Pmf(((1, 0.95), (4, 0.05)))


def series(amount, start, end=None):
    """One level, which the planner takes for a daily profile."""
    intervals = Interval(0 * HOUR, Constant(amount)), Interval(24 * HOUR, Constant(0))
    return once(0, start, end, recurrence="PERIODIC", intervals=intervals)


def ledger_of(*parts, capacity=10, correlation=0):
    ledger = Ledger(Pool("compute", capacity, "nodes", correlation=correlation))
    for id, part in enumerate(parts):
        ledger.add(id, part, "alice")
    return ledger


def buckets(ledger, *hours, windows=()):
    return ledger.outlook([MONDAY + hour * HOUR for hour in hours], windows)


def curves(*arguments, **options):
    return [
        pytest.approx((b.expected, b.needed, b.peaks, b.maintenance, b.free))
        for b in buckets(*arguments, **options)
    ]


def test_the_curves_of_one_offs_and_series_are_those_reckoned_by_hand():
    ledger = ledger_of(once(BURSTY, 8, 12), daily(BURSTY, 9, 17), once(BURSTY, 10, 11), once(2))
    assert curves(ledger, 7, 8, 9, 10, 11, 12, 17, 33, 34) == [
        (0, 0, 0, 0, 10),
        (1.15, 4, 4, 0, 6),
        (4.3, 7, 10, 0, 3),
        (5.45, 8, 14, 0, 2),
        (4.3, 7, 10, 0, 3),
        (3.15, 6, 6, 0, 4),
        (0, 0, 0, 0, 10),
        (1.15, 4, 4, 0, 6),
    ]
    assert all(bucket.exact for bucket in buckets(ledger, 0, 24, 48))


def test_demands_that_move_together_gain_nothing():
    ledger = ledger_of(once(BURSTY), once(BURSTY), correlation=0.5)
    assert curves(ledger, 0, 24) == [(2.3, 8, 8, 0, 2)]


def test_a_bucket_shows_the_worst_instant_of_each_curve():
    ledger = ledger_of(once(3, 9.1, 9.2), once(BURSTY, 9.5, 9.6))
    assert curves(ledger, 9, 10) == [(3, 4, 4, 0, 6)]


def test_series_that_follow_each_other_within_a_bucket_are_not_added():
    ledger = ledger_of(series(6, -2400, 9.25), series(7, 9.5))
    assert curves(ledger, 8, 9, 10) == [(6, 6, 6, 0, 4), (7, 7, 7, 0, 3)]


def test_maintenance_is_set_apart_from_demand_even_where_one_takes_over_from_the_other():
    window = Maintenance(key="k", pool="compute", start=MONDAY, end=MONDAY + 9 * HOUR, amount=4)
    ledger = ledger_of(once(4, 0, 9), once(4, 9, 17), once(BURSTY, 0, 17))
    assert curves(ledger, 0, 8, 10, 17, windows=[window]) == [
        (1.15, 4, 4, 4, 2),
        (5.15, 8, 8, 4, 2),
        (5.15, 8, 8, 0, 2),
    ]


def test_of_rival_holds_only_the_largest_is_needed_and_none_is_expected():
    ledger = ledger_of(once(1))
    for id, amount in ((1, 3), (2, 5)):
        ledger.add(id, once(amount), "bob", Rival("slot", f"hold {id}"))
    assert curves(ledger, 0, 24) == [(1, 6, 9, 0, 4)]


def test_a_large_pool_is_drawn_from_its_snapshot_alone_and_never_understated():
    parts = [daily(BURSTY, 0, 24 - nth % 24 * 0.5 - 0.5) for nth in range(480)]
    full = ledger_of(*parts, capacity=600)
    # It has no source, so reading any entry would fail.
    restored = Ledger.restored(full.pool, full.snapshot())
    (bucket,) = buckets(restored, 24, 48)
    # Of 480, more than 36 burst with a chance under 1%: they need 480 + 3 * 36.
    assert full.vacancies(MONDAY, MONDAY + HOUR)[0].free == 600 - 588
    assert (bucket.expected, bucket.peaks) == pytest.approx((552, 1920))
    assert 588 <= bucket.needed <= 600
    assert not bucket.exact


def test_a_crowd_of_series_that_start_within_a_bucket_is_never_understated():
    ledger = ledger_of(*(series(1, nth / 200) for nth in range(200)), capacity=300)
    first, second = buckets(ledger, 0, 0.5, 1)
    assert 100 <= first.needed <= 200
    assert (first.exact, second.needed) == (False, 200)


def test_small_series_are_overstated_by_at_most_half_a_percent_and_a_large_one_not_at_all():
    small = [series(1, hour) for hour in range(168)]
    ledger = ledger_of(series(5, -24), series(1000, 100), *small, capacity=4000)
    found = buckets(ledger, *range(169))
    excess = [b.needed - (6 + hour + 1000 * (hour >= 100)) for hour, b in enumerate(found)]
    assert min(excess) == 0
    assert 0 < max(excess) <= 20
    assert not any(bucket.exact for bucket, over in zip(found, excess, strict=True) if over)


def test_a_throng_of_series_is_drawn_in_few_steps_and_a_large_one_still_starts_on_time():
    small = [series(1, nth / 3) for nth in range(3 * 168)]
    found = buckets(ledger_of(series(90, 100.5), *small, capacity=600), *range(169))
    excess = [b.needed - (3 * (hour + 1) + 90 * (hour >= 100)) for hour, b in enumerate(found)]
    assert (min(excess), max(excess) <= 15) == (0, True)
    assert len({bucket.needed for bucket in found}) <= 51
    assert not any(bucket.exact for bucket, over in zip(found, excess, strict=True) if over)
