import logging
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from quartermaster.forecast.overuse import excess
from quartermaster.model import limits
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.errors import InvalidRequest, ResourceUnknown
from quartermaster.model.settings import Settings
from quartermaster.model.time import instants
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.planner.probability.declarations import Declared, declared_by
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.usage.rationing import pool_shares
from quartermaster.services.usage.review import review_site, review_usage
from quartermaster.services.usage.samples import report_usage
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, daily, once
from tests.support.settings import apply_settings

BURSTY = Pmf(((2, 0.9), (4, 0.095), (8, 0.005)))


@pytest.fixture
def report(site, clock):
    """Amounts by the hour since MONDAY. The clock moves on to the last."""

    def report(agreement, amounts, by=ALICE, units=None):
        samples = [Sample("main", MONDAY + h * HOUR, amount) for h, amount in amounts.items()]
        clock.now = max(clock.now, *(sample.time for sample in samples))
        report_usage(site, by, agreement.key, samples, units, clock.now)

    return report


@pytest.fixture
def review(site, clock):
    def review(agreement, by=ALICE, days=28):
        (only,) = review_usage(site, by, agreement.key, days, clock.now)
        return only

    return review


def counts(review):
    return review.samples, review.above_quantile, review.above_peak, review.over


def test_a_sample_is_judged_by_the_level_of_its_time(book, report, review):
    agreement = book(daily(BURSTY))
    report(agreement, {-5: 9, 8: 0, 9: 4, 10: 5, 11: 8})
    assert counts(review(agreement))[:3] == (4, 2, 0)
    report(agreement, {12: 8.5, 17: 1})
    assert counts(review(agreement)) == (6, 4, 2, True)


def test_trends_skips_and_spikes_are_part_of_the_declaration(book, report, review):
    skip, spike = Skip(MONDAY + HOUR, MONDAY + 2 * HOUR), (MONDAY + 3 * HOUR, MONDAY + 4 * HOUR)
    terms = {"trend": Trend(0.1), "skips": (skip,), "spikes": (Spike(*spike, Constant(2)),)}
    agreement = book(once(3, 0, 2000, **terms))
    report(agreement, {0: 3, 1: 0, 3: 5, 28 * 24: 3.3})
    assert counts(review(agreement, days=40)) == (4, 0, 0, False)
    report(agreement, {1: 1, 4: 5, 28 * 24 - 1: 3.3})
    assert counts(review(agreement, days=40)) == (6, 3, 3, True)


def test_a_sample_is_judged_by_the_version_of_its_time(book, report, review, talks, clock):
    agreement = book(once(2, 0, 99))
    clock.now = MONDAY + 5 * HOUR
    change = talks(agreement=agreement.key)
    change.commit(change.ask(once(6, 0, 99), to=agreement.agreement_id)[0])
    report(agreement, dict.fromkeys(range(40), 5))
    found = review(agreement)
    assert counts(found) == (40, 5, 5, True)
    assert found.correction is None


def test_one_long_burst_is_chance_but_one_every_day_is_not(book, report, review):
    agreement = book(once(BURSTY, 0, None))
    report(agreement, {hour: 8 if 24 <= hour < 36 else 2 for hour in range(14 * 24)})
    assert counts(review(agreement)) == (336, 12, 0, False)
    report(agreement, {hour: 8 if hour % 24 < 4 else 2 for hour in range(14 * 24)})
    assert counts(review(agreement)) == (336, 56, 0, True)


def test_a_rare_sample_above_the_peak_is_shown_but_is_not_over(book, report, review):
    agreement = book(once(4, 0, None))
    report(agreement, dict.fromkeys(range(250), 4) | {7: 5, 8: 5})
    assert counts(review(agreement)) == (250, 2, 2, False)
    report(agreement, {9: 5})
    assert counts(review(agreement)) == (250, 3, 3, True)


def test_honest_usage_that_sticks_for_whole_days_is_seldom_called_over():
    rng, times = np.random.default_rng(4), np.arange(28 * 24) * instants.HOUR
    declared = Declared(*np.full((3, len(times)), [[2], [4], [8]]))
    draws = (rng.choice([2.0, 8.0], 28, p=[0.99, 0.01]).repeat(24) for _ in range(1000))
    assert sum(excess(times, amounts, declared, 0.99).over for amounts in draws) <= 50


def test_a_repeated_sample_replaces_itself(book, report, review):
    agreement = book(once(4, 0, 99))
    report(agreement, {1: 9, 2: 3})
    report(agreement, {1: 4})
    assert counts(review(agreement)) == (2, 0, 0, False)


def test_amounts_are_converted_to_the_units_of_the_pool(book, report, review):
    agreement = book(once(Constant(1, units="TiB"), 0, 99, pool="storage"))
    report(agreement, {1: 2**20, 2: 2**20 + 1}, units="MiB")
    assert counts(review(agreement)) == (2, 1, 1, True)
    with pytest.raises(InvalidRequest, match="do not convert"):
        report(agreement, {3: 1}, units="cores")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Sample("mian", MONDAY, 1), 'Did you mean "main"'),
        (Sample("main", MONDAY + 2 * HOUR, 1), "in the future"),
        (Sample("main", MONDAY - 400 * DAY, 1), "older than 366 days"),
    ],
)
def test_one_bad_sample_refuses_the_whole_report(site, book, review, bad, message):
    agreement = book(once(4, 0, 99))
    with pytest.raises(InvalidRequest, match=message):
        report_usage(site, ALICE, agreement.key, [Sample("main", MONDAY, 1), bad], None, MONDAY)
    assert review(agreement).samples == 0


def test_only_the_newest_samples_are_kept(book, report, review, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLES_KEPT", 3)
    agreement = book(once(4, 0, 99))
    report(agreement, {1: 9, 2: 9, 3: 1, 4: 1, 5: 1})
    assert counts(review(agreement)) == (3, 0, 0, False)


def test_tenants_reach_only_their_own_live_agreements(site, clock, book, report, review):
    agreement = book(once(4, 0, 99))
    with pytest.raises(ResourceUnknown):
        report(agreement, {1: 1}, by=BOB)
    with pytest.raises(ResourceUnknown):
        review(agreement, by=BOB)
    terminate(site, ALICE, agreement.key, None, clock.now)
    with pytest.raises(InvalidRequest, match="is cancelled"):
        report(agreement, {1: 1})


def test_only_the_report_that_puts_a_part_over_is_logged(book, report, caplog):
    agreement = book(once(4, 0, 99))
    warnings = []
    for amounts in ({1: 4}, {2: 5}, {3: 6}):
        report(agreement, amounts)
        warnings.append(sum(r.levelno == logging.WARNING for r in caplog.records))
    assert warnings == [0, 1, 1]
    assert caplog.messages[-1].startswith(
        f"usage_over_declaration tenant=alice agreement={agreement.key}"
    )


def test_a_correction_keeps_the_other_terms_and_needs_a_day_of_samples(book, report, review):
    spike = Spike(MONDAY + 30 * HOUR, MONDAY + 31 * HOUR, Constant(4))
    agreement = book(once(2, 0, 999, group="web", spikes=(spike,)))
    report(agreement, dict.fromkeys(range(5), 5))
    assert review(agreement).correction is None
    report(agreement, dict.fromkeys(range(48), 5) | {30: 9})
    (interval,) = (correction := review(agreement).correction).intervals
    assert interval.quantity.value == 5
    assert replace(correction, intervals=agreement.parts[0].intervals) == agreement.parts[0]


def test_a_corrected_trend_goes_on_from_the_present_level(book, report, review, clock):
    agreement = book(once(1, 0, 24 * 500))
    report(agreement, {hour: 1.2 ** (hour / 730) for hour in range(24 * 100, 24 * 200, 2)})
    correction = review(agreement, days=100).correction
    ahead = np.array([instants.to_instant(clock.now + timedelta(days)) for days in (0, 60)])
    peaks = declared_by(correction, POOLS[0], ahead).peak
    used = 1.2 ** (np.array([200, 260]) * 24 / 730)
    assert correction.trend
    assert (used <= peaks).all()
    assert (peaks < 1.5 * used).all()


def test_a_pool_is_at_risk_when_it_was_above_capacity_too_often(site, clock, book, report):
    first, second = book(once(5, 0, 99)), book(once(5, 0, 99), by=BOB)
    report(first, {0: 5, 1: 5, 2: 5, 3: 5})
    report(second, {0.5: 5, 1.5: 5, 2.5: 5}, by=BOB)
    compute, storage = review_site(site, 28, clock.now)[0]
    assert (compute.time_above_capacity, compute.at_risk) == (0, False)
    assert (storage.time_above_capacity, storage.at_risk) == (None, False)
    report(second, {1.5: 6}, by=BOB)
    compute, _ = review_site(site, 28, clock.now)[0]
    assert (compute.time_above_capacity, compute.at_risk) == (0.25, True)


def test_a_pool_is_at_risk_when_corrected_profiles_do_not_fit(site, clock, book, report, free):
    greedy = book(once(2, 0, 99))
    book(once(6, 60, 70), by=BOB)
    report(greedy, dict.fromkeys(range(48), 7))
    compute, _ = review_site(site, 28, clock.now)[0]
    assert (compute.time_above_capacity, compute.at_risk) == (0, True)
    assert (compute.shortfall.short_by, compute.shortfall.start) == (3, MONDAY + 60 * HOUR)
    assert free(60, 70) == [2]


def test_shares_follow_priority_among_live_parts_with_fresh_samples(
    site, clock, book, report, review
):
    rare = Pmf(((1, 0.999), (7, 0.001)))
    low, high = book(once(rare, 0, 99)), book(once(rare, 0, 99), by=BOB)
    stale, ended = book(once(1, 0, 99)), book(once(1, 0, 99))
    apply_settings(site, Settings(priorities={"bob": 10}))
    report(stale, {1: 1})
    report(ended, {5: 1})
    terminate(site, ALICE, ended.key, None, clock.now)
    report(low, {4: 1, 5: 6})
    report(high, {4.5: 9}, by=BOB)
    _, portions = pool_shares(site, "compute", clock.now)
    assert {p.agreement.key: p.share.served for p in portions} == {low.key: 3, high.key: 7}
    assert (review(low).share.demand, review(low).share.served) == (6, 3)
    assert review(stale).share is None
