import logging
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from quartermaster.forecast.backtest import run_backtest
from quartermaster.forecast.history import History
from quartermaster.formats.usage_files import read_usage
from quartermaster.model.agreements.parts import Interval, Recurrence
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.delivery.usage_steps import UsageSource, UsageSteps
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import to_instant
from quartermaster.server.monitoring.metrics import Metrics, load_gauges
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.agreements.queries import history as agreements
from quartermaster.services.capacity.calibration import calibrate_due, calibrate_pool
from quartermaster.services.capacity.calibration_status import calibration_status
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.usage.measured_total import measured_total
from quartermaster.services.usage.operator_reports import report_pool_usage
from quartermaster.services.usage.samples import report_usage
from quartermaster.store.usage.series import SeriesKey
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, once

POOL = Pool("compute", 100, "nodes")
# Two of these count as 80 nodes.
DECLARED = replace(once(Pmf(((0, 0.5), (40, 0.5))), 0, 1), end=None)
TWO_WEEKS = 14 * 24
MINUTE = timedelta(minutes=1)


@pytest.fixture
def keys(site, clock, book):
    """Alice and bob start on MONDAY, which it then is."""
    apply_pools(site, [POOL], clock.now)
    found = [book(DECLARED, by=tenant).key for tenant in (ALICE, BOB)]
    clock.now = MONDAY
    return found


@pytest.fixture
def kept_back(site, clock):
    """Run the task, and return what cannot be sold in the next hour."""

    def kept_back():
        calibrate_due(site, clock.now)
        found = availability(site, "compute", clock.now, clock.now + HOUR, clock.now)
        return POOL.capacity - min(each.free for each in found)

    return kept_back


@pytest.fixture
def earlier(file):
    """Report a steady use for the two weeks before MONDAY."""
    return lambda **use: file(-TWO_WEEKS, **{n: [each] * TWO_WEEKS for n, each in use.items()})


def measure(site, key, start, end, used, waiting=0):
    edges = (np.array([to_instant(each)]) for each in (start, end))
    steps = UsageSteps.of(*edges, np.array([float(used)]), UsageSource.LIVE, waiting)
    with site.writing() as records:
        records.usage.days.put(UsageSource.LIVE, {SeriesKey(key, "main", "compute"): steps})
        records.commit()


def members(site, clock):
    with site.snapshot() as records:
        return {key.agreement for key in measured_total(records, POOL, clock.now).members}


def events(site):
    return [each.detail for each in audit_log(site, 100) if each.action == "pool.calibrate"]


def test_usage_from_before_the_start_calibrates_at_the_next_pass(keys, earlier, kept_back, history):
    assert kept_back() == 80
    outcome = earlier(alice=10, bob=5)
    assert (outcome.before_start_unit_hours, outcome.used_unit_hours) == (15 * TWO_WEEKS, 0)
    assert (outcome.unbooked_unit_hours, outcome.best_effort_unit_hours) == ({}, 0)
    assert 15 <= kept_back() < 18
    earlier(alice=20, bob=5)
    assert 25 <= kept_back() < 30


def test_a_part_with_history_counts_as_declared_until_it_begins(site, clock, book, file, kept_back):
    apply_pools(site, [POOL], clock.now)
    book(replace(DECLARED, start=MONDAY + 10 * MINUTE))
    file(-TWO_WEEKS, alice=[10] * TWO_WEEKS)
    assert kept_back() == 40
    clock.advance(11 * MINUTE)
    assert kept_back() < 12


def test_a_pass_in_which_nothing_changed_reads_no_usage(keys, earlier, kept_back, monkeypatch):
    earlier(alice=10, bob=5)
    before = kept_back()
    monkeypatch.delattr("quartermaster.services.capacity.calibration.measured_total")
    assert kept_back() == before


def test_a_tenant_with_no_job_before_its_start_is_a_newcomer(site, clock, keys, tmp_path):
    start, end = (MONDAY - 9 * DAY).isoformat(), MONDAY.isoformat()
    (tmp_path / "jobs").write_text(f"JobID|Account|Start|End|NNodes\n1|alice|{start}|{end}|3")
    report_pool_usage(site, "compute", read_usage([tmp_path / "jobs"], nodes=True), None, clock.now)
    assert members(site, clock) == {keys[0]}


def test_a_fixed_correlation_turns_it_off(site, clock, keys, earlier, kept_back):
    earlier(alice=10, bob=5)
    assert kept_back() < 18
    apply_pools(site, [replace(POOL, correlation=0.5)], clock.now, displace=True)
    assert kept_back() == 80
    assert calibrate_pool(site, "compute", clock.now) is None


def test_a_tenants_own_report_counts_for_nothing(site, clock, keys, kept_back):
    samples = [Sample("main", MONDAY - n * HOUR, 1) for n in range(1, TWO_WEEKS)]
    report_usage(site, ALICE, keys[0], samples, None, clock.now)
    assert kept_back() == 80


def test_thin_history_and_none_count_as_declared(site, clock, keys, file, earlier, kept_back):
    file(-6 * 24, alice=[10] * 6 * 24)
    assert kept_back() == 80
    earlier(alice=10, bob=0)
    assert 50 <= kept_back() < 52


def test_a_later_agreement_does_not_inherit_its_tenants_history(site, clock, keys, book, earlier):
    book(replace(once(Pmf(((0, 0.5), (9, 0.5))), 48, 49), end=None))
    earlier(alice=10, bob=5)
    with site.reading() as records:
        assert {key.agreement for key in records.usage.with_usage("compute", 0)} == set(keys)


def test_floors_and_work_that_waited_count(site, clock, book, kept_back):
    apply_pools(site, [POOL], clock.now)
    high_floor = book(replace(once(Pmf(((20, 0.5), (40, 0.5))), 0, 1), end=None)).key
    capped = book(DECLARED, by=BOB).key
    clock.now = MONDAY + 14 * DAY
    measure(site, high_floor, MONDAY, clock.now, 1)
    measure(site, capped, MONDAY, clock.now, 5, waiting=10)
    assert 35 <= kept_back() < 40


def test_a_series_is_measured_though_it_rests_between_occurrences(site, clock, book):
    apply_pools(site, [POOL], clock.now)
    intervals = *DECLARED.intervals, Interval(8 * HOUR, Constant(0))
    daily, monthly = (
        book(replace(DECLARED, recurrence=each, intervals=intervals)).key
        for each in (Recurrence.DAILY, Recurrence.MONTHLY)
    )
    for day in range(8):
        measure(site, daily, MONDAY + day * DAY, MONDAY + day * DAY + 8 * HOUR, 5)
    clock.now = MONDAY + 8 * DAY
    measure(site, monthly, MONDAY, clock.now, 5)
    assert members(site, clock) == {daily}


@pytest.mark.parametrize(("used", "stays"), [(10, False), (55, True)])
def test_a_part_that_grows_is_new_unless_it_only_catches_up(
    site, clock, keys, earlier, talks, used, stays
):
    earlier(alice=used, bob=5)
    clock.advance(HOUR)
    session = talks(by=ALICE, agreement=keys[0])
    larger = (Interval(timedelta(0), Pmf(((0, 0.5), (60, 0.5)))),)
    session.commit(session.ask(replace(DECLARED, intervals=larger))[0])
    assert (keys[0] in members(site, clock)) is stays


def test_one_burst_is_no_history_for_wanting_it_often(site, clock, book, file, talks):
    apply_pools(site, [POOL], clock.now)
    key = book(replace(once(Pmf(((0, 0.999), (40, 0.001))), 0, 1), end=None)).key
    file(alice=[40] + [0] * TWO_WEEKS)
    assert members(site, clock) == {key}
    session = talks(by=ALICE, agreement=key)
    session.commit(session.ask(DECLARED)[0])
    assert members(site, clock) == set()


def test_a_late_arrival_does_not_look_like_growth(site, clock, keys):
    clock.now = MONDAY + 20 * DAY
    measure(site, keys[0], MONDAY, clock.now, 10)
    measure(site, keys[1], MONDAY + 12 * DAY, clock.now, 5)
    with site.snapshot() as records:
        total = measured_total(records, POOL, clock.now)
    assert (set(total.totals), len(total.totals)) == ({15}, 20 * 288)


@pytest.mark.parametrize("used", [5, 44])
@pytest.mark.parametrize("silent", [1, 2])
def test_a_silent_meter_counts_as_declared_and_frees_nothing(
    site, clock, keys, kept_back, used, silent
):
    clock.now = MONDAY + 14 * DAY
    for key in keys:
        measure(site, key, MONDAY, clock.now, used)
    before = kept_back()
    for key in keys[silent:]:
        measure(site, key, clock.now, clock.now + 4 * HOUR, used)
    clock.advance(4 * HOUR)
    assert kept_back() >= max(before, 40 * silent)
    for key in keys:
        measure(site, key, MONDAY, clock.now + HOUR, used)
    clock.advance(HOUR)
    assert kept_back() == pytest.approx(before)


def test_one_silent_part_that_declared_too_little_frees_nothing(site, clock, book, kept_back):
    apply_pools(site, [POOL], clock.now)
    modest = book(replace(once(Pmf(((1, 0.999), (30, 0.001))), 0, 1), end=None)).key
    other = book(DECLARED, by=BOB).key
    clock.now = MONDAY + 14 * DAY
    measure(site, modest, MONDAY, clock.now, 20)
    measure(site, other, MONDAY, clock.now + 4 * HOUR, 5)
    before = kept_back()
    clock.advance(4 * HOUR)
    assert members(site, clock) == {other}
    assert kept_back() >= before >= 25


def test_a_calibration_ends_with_its_parts_and_does_not_lapse(site, clock, book, file):
    apply_pools(site, [POOL], clock.now)
    book(replace(DECLARED, end=MONDAY + 15 * DAY))
    file(alice=[10] * TWO_WEEKS)
    assert calibrate_pool(site, "compute", clock.now)
    assert calibrate_pool(site, "compute", MONDAY + 15 * DAY) is None


def test_a_live_pool_keeps_back_what_the_backtest_plans(site, clock, keys, file):
    hours = np.arange(21 * 24)
    noise = np.random.default_rng(1).gamma(4, 1, (len(hours), 2))
    usage = noise + 12 * (hours % 24 // 8 == 1)[:, None]
    instants = np.array([to_instant(MONDAY + int(n) * HOUR) for n in hours])
    planned = run_backtest(History(instants, ("alice", "bob"), usage), 0.99, 20).planned
    file(alice=usage[:-24, 0], bob=usage[:-24, 1])
    calibrate_pool(site, "compute", clock.now)
    for hour, need in enumerate(planned):
        start = clock.now + hour * HOUR
        (vacancy,) = availability(site, "compute", start, start + HOUR, clock.now)
        assert POOL.capacity - vacancy.free == pytest.approx(need, rel=0.02)


def test_an_oversold_pool_stops_selling_and_says_what_it_lacks(
    site, clock, keys, book, file, earlier, kept_back, caplog
):
    earlier(alice=10, bob=10)
    kept_back()
    book(once(60, 72, 96))
    before = agreements(site, clock.now)
    file(alice=[30] * 24, bob=[30] * 24)
    with caplog.at_level(logging.WARNING):
        assert kept_back() >= 60
        clock.advance(HOUR)
        kept_back()
    with pytest.raises(NoCapacity):
        book(once(1, 80, 81))
    assert agreements(site, clock.now) == before
    status = calibration_status(site, POOL, clock.now)
    assert status.shortage.since == MONDAY + 3 * DAY
    assert status.shortage.amount >= 20
    assert caplog.text.count("pool_oversold") == 1
    gauges = {each.name: each.samples for each in load_gauges(site, clock.now, Metrics())}
    assert gauges["quartermaster_pool_missing"][0].value == status.shortage.amount


def test_small_moves_are_audited_once_a_day(site, clock, keys, earlier, file, kept_back):
    earlier(alice=10, bob=5)
    kept_back()
    for hour in (0, 2, 4):
        file(hour, alice=[10.1, 10.1], bob=[5, 5])
        kept_back()
    assert len(events(site)) == 1
    file(6, alice=[30, 30], bob=[5, 5])
    kept_back()
    assert len(events(site)) == 2
    assert "2 parts" in events(site)[-1]
