from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import func, select

from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.delivery.usage_steps import UsageSource, UsageSteps
from quartermaster.model.settings import Retention, Settings
from quartermaster.model.time.instants import length, to_instant
from quartermaster.services.admin.backups import back_up, restore
from quartermaster.services.admin.retention import purge, purge_rows
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from quartermaster.services.site import Site
from quartermaster.services.usage.history import pool_history
from quartermaster.services.usage.rationing import pool_shares
from quartermaster.services.usage.review import review_site, review_usage
from quartermaster.services.usage.samples import report_usage
from quartermaster.store.usage.days import days
from quartermaster.store.usage.samples import readings
from quartermaster.store.usage.series import SeriesKey
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, once
from tests.support.settings import apply_settings

BURSTY = Pmf(((2, 0.95), (8, 0.05)))
MINUTE, SECOND = timedelta(minutes=1), timedelta(seconds=1)


@pytest.fixture
def meter(site, clock):
    """Answer at these minutes since MONDAY. A reading of None is no answer."""
    meters = {"compute": PrometheusMeter(url="http://127.0.0.1:9090", query="up")}
    apply_settings(site, Settings(meters=meters))

    def meter(agreement, by_minute):
        for minute, reading in by_minute.items():
            clock.now = MONDAY + minute * MINUTE
            found = reading and {PartKey(agreement.key, "main"): reading}
            update_bursts(site, "compute", clock.now, Measurement(found))

    return meter


def say(site, clock, agreement, by, amounts):
    samples = [Sample("main", MONDAY + n * HOUR, amount) for n, amount in enumerate(amounts)]
    clock.now = max(clock.now, MONDAY + len(amounts) * HOUR)
    report_usage(site, by, agreement.key, samples, None, clock.now)


def test_live_usage_is_added_up_and_stops_where_nothing_answered(site, book, meter, history):
    agreement = book(once(BURSTY, 0, 100))
    answers = {0: Reading(2), 3: Reading(5, 3), 6: Reading(2), 7: Reading(2), 8: None}
    meter(agreement, answers | {9: Reading(1), 12: Reading(1)})
    for _ in range(2):
        found = history(0, 0.2, points=4)
        (part,) = found.parts
        hours = part.used_unit_hours, part.wanted_unit_hours, part.above_floor_unit_hours
        assert [60 * each for each in hours] == pytest.approx([26, 35, 9])
        assert (part.highest, 60 * part.live_hours) == (5, pytest.approx(10))
        assert (found.kept, found.coverage) == (1, pytest.approx(10 / 12))
        assert found.demand.wanted == pytest.approx([2, 8, 2 / 3, 1])
        purge(site, MONDAY + DAY)
    with site.reading() as records:
        assert not records.connection.execute(select(readings)).all()


def test_a_tenants_report_hides_no_measured_sample(site, clock, book, meter, history):
    agreement = book(once(BURSTY, 0, 100))
    meter(agreement, dict.fromkeys(range(0, 61, 5), Reading(8)))
    say(site, clock, agreement, ALICE, [1, 1])
    (part,) = (found := history()).parts
    assert part.used_unit_hours == pytest.approx(9)
    assert (part.live_hours, part.self_reported_hours) == pytest.approx((1, 1))
    assert found.self_reported == [(to_instant(MONDAY + HOUR), to_instant(MONDAY + 2 * HOUR))]
    assert [each.share.demand for each in pool_shares(site, "compute", clock.now)[1]] == [8]


def test_samples_at_each_change_do_not_bias_the_review(site, clock, book, meter):
    agreement = book(once(2, 0, 100))
    flutter = {1 + n / 10: Reading(3 + n % 2) for n in range(20)}
    meter(agreement, {0: Reading(2), **flutter, 3: Reading(2)})
    meter(agreement, dict.fromkeys(range(5, 61, 5), Reading(2)))
    (review,) = review_usage(site, ALICE, agreement.key, 28, clock.now)
    assert (review.samples, review.above_peak, review.over) == (13, 0, False)


def test_a_pool_is_not_measured_while_an_uncertain_part_has_no_sample(site, clock, book, history):
    first, second = book(once(BURSTY, 0, 100)), book(once(BURSTY, 0, 100), by=BOB)
    say(site, clock, first, ALICE, [2] * 10)
    assert (history().kept, history().coverage) == (None, 0.5)
    assert review_site(site, 28, clock.now)[0][0].kept is None
    say(site, clock, second, BOB, [2] * 4)
    found = history()
    assert (found.kept, found.measured_share) == (1, pytest.approx(0.4))
    assert found.self_reported_share == found.coverage == pytest.approx(0.7)


def test_a_shortfall_by_tenants_own_reports_is_shown_and_not_stored(site, clock, book, history):
    first, second = book(once(BURSTY, 0, 100)), book(once(BURSTY, 0, 100), by=BOB)
    say(site, clock, first, ALICE, [2, 8, 8, 2])
    say(site, clock, second, BOB, [2, 2, 8, 8])
    (short,) = (found := history()).shortfalls
    assert (short.agreement.tenant, short.owed, short.delivered) == ("bob", 8, 2)
    assert (short.start, short.end) == (MONDAY + 2 * HOUR, MONDAY + 3 * HOUR)
    assert (short.self_reported, found.kept) == (True, 0.75)
    with site.reading() as records:
        assert not records.allotments.lapses.in_pool("compute", MONDAY, clock.now)


def test_open_lapses_count_and_a_back_ends_brief_ones_do_not(site, clock, book, history):
    key, clock.now = book(once(2, 0, 100)).key, MONDAY + 3 * HOUR
    with site.writing() as records:
        for hour, lasting, cause in (
            (0, 3 * SECOND, Cause.BACK_END),
            (1, 3 * SECOND, Cause.CAPACITY),
            (2, None, Cause.BACK_END),
        ):
            start = MONDAY + hour * HOUR
            end = lasting and start + lasting
            lapse = Lapse(part="main", start=start, end=end, owed=2, delivered=0, cause=cause)
            records.allotments.lapses.add("compute", key, lapse)
        records.commit()
    found = [(each.end - each.start, each.is_open) for each in history().shortfalls]
    assert found == [(3 * SECOND, False), (HOUR, True)]


def restless(site, key):
    """Two days in which use changes every few seconds, with a gap. Returns its steps."""
    rng = np.random.default_rng(1)
    edges = to_instant(MONDAY) + rng.integers(1, 8_000_000, 40_000).cumsum()
    used = rng.uniform(0, 8, len(edges) - 1)
    steps = UsageSteps.of(edges[:-1], edges[1:], used, UsageSource.LIVE, 0.5)
    steps = steps.where(np.arange(len(steps)) // 1000 != 7)
    with site.writing() as records:
        records.usage.days.put(UsageSource.LIVE, {SeriesKey(key, "main", "compute"): steps})
        records.commit()
    return steps


def test_averaging_keeps_unit_hours_measured_time_and_the_highest_use(site, clock, book, history):
    steps, clock.now = restless(site, book(once(BURSTY, 0, 100)).key), MONDAY + 60 * DAY
    for most_bytes in (8000, 800):
        (part,) = history().parts
        assert part.used_unit_hours == pytest.approx(steps.lengths @ steps.used / 3.6e9, 1e-12)
        assert part.wanted_unit_hours == pytest.approx(steps.lengths @ steps.wanted / 3.6e9, 1e-12)
        assert part.sampled_hours == length(steps.spans()) / 3.6e9
        assert part.highest == pytest.approx(steps.used.max(), 1e-12)
        with site.reading() as records:
            assert records.connection.scalar(func.max(func.length(days.c.steps))) < most_bytes
        purge(site, clock.now)


def test_a_retention_covers_readings_days_and_measured_time(site, book, meter, history):
    agreement = book(once(BURSTY, 0, 100))
    meter(agreement, {0: Reading(2), 5: Reading(2)})
    restless(site, agreement.key)
    apply_settings(site, Settings(retention=Retention(usage=7 * DAY)))
    counts = purge_rows(site, MONDAY + 10 * DAY)
    assert [counts[name] for name in ("usage_readings", "usage_days", "measured_spans")] == [
        2,
        2,
        1,
    ]
    assert history().coverage == 0


def test_a_backup_holds_packed_usage(site, clock, book, history, tmp_path, empty_url):
    restless(site, book(once(BURSTY, 0, 100)).key)
    clock.now = MONDAY + 5 * DAY
    back_up(site, tmp_path / "backup.db")
    restore(lambda: Site.open(empty_url), tmp_path / "backup.db", clock.now)
    with Site.open(empty_url) as restored, restored.reading() as records:
        (part,) = pool_history(records, POOLS[0], MONDAY, clock.now, clock.now).parts
    assert part.used_unit_hours == history().parts[0].used_unit_hours > 0
