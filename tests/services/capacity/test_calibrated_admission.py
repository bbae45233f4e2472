from dataclasses import replace

import pytest

from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.calibration import Calibration, LeadStep, NeedForecast, Shortage
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.services import ledger_cache
from quartermaster.services.admin.attention import needing_attention
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.calibrated_admission import (
    entries_of,
    install,
    lapsed,
    shortage,
)
from quartermaster.services.capacity.overload import restore_degraded
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.site import Site
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, once
from tests.support.settings import apply_settings

POOL = Pool("compute", 20, "nodes")


def bursty(peak=10):
    return once(Pmf(((1, 0.9), (peak, 0.1))))


@pytest.fixture
def members(site, clock, book):
    """Two agreements that fill the pool as declared."""
    apply_pools(site, [POOL], clock.now)
    return [book(bursty()), book(bursty())]


@pytest.fixture
def calibrate(site, clock, members):
    def calibrate(need, commit=True):
        keys = tuple(PartKey(member.key, "main") for member in members)
        forecast = NeedForecast(clock.now, "UTC", (LeadStep(0 * DAY, (need,) * 168),), 9 * DAY, 0)
        made = Calibration(forecast=forecast, members=keys, assurance=0.99, made_at=clock.now)
        with site.snapshot() as records:
            ids = entries_of(records, "compute", keys)
        with site.transaction(clock.now) as work:
            work.lock(["compute"])
            if install(work, "compute", made if need else None, ids) and commit:
                work.commit()
        return made

    return calibrate


@pytest.fixture
def room(site, clock):
    def room(at=site):
        span = MONDAY + 9 * HOUR, MONDAY + 17 * HOUR
        return min(vacancy.free for vacancy in availability(at, "compute", *span, clock.now))

    return room


@pytest.fixture
def left(site, clock):
    """What each of the agreements' cuts leaves."""

    def left(*agreements):
        read = (read_any_agreement(site, each.key, clock.now) for each in agreements)
        return [cut.left for each in read for found in each.degradations for cut in found.cuts]

    return left


def close(site, clock, amount):
    span = MONDAY + 10 * HOUR, MONDAY + 12 * HOUR
    return maintenance.plan(site, "compute", *span, clock.now, amount=amount, displace=True)


@pytest.mark.parametrize("snapshot_after", [1, 500])
def test_all_servers_admit_by_the_stored_calibration(
    site, site_url, calibrate, book, room, monkeypatch, snapshot_after
):
    monkeypatch.setattr(ledger_cache, "_SNAPSHOT_CHANGES", snapshot_after)
    with Site.open(site_url) as other:
        assert room(other) == 0
        calibrate(3, commit=False)
        assert room() == room(other) == 0
        made = calibrate(12)
        book(once(5), by=BOB, at=other)
        with Site.open(site_url) as restarted, restarted.reading() as records:
            assert records.calibrations.get("compute") == made
            assert room() == room(other) == room(restarted) == 3
            calibrate(14)
            assert room() == room(other) == room(restarted) == 1
        calibrate(None)
        with pytest.raises(NoCapacity):
            book(once(1), by=BOB, at=other)


def test_a_member_that_leaves_lowers_the_need_only_to_the_peaks_of_the_rest(
    site, clock, members, calibrate, room
):
    calibrate(12)
    terminate(site, ALICE, members[0].key, None, clock.now)
    assert room() == 10
    calibrate(7)
    assert room() == 13
    terminate(site, ALICE, members[1].key, None, clock.now)
    assert room() == 20


@pytest.mark.parametrize(("peak", "while_held", "afterwards"), [(9, 14, 14), (11, 3, 3)])
def test_a_changed_member_stays_one_unless_it_grew(
    members, calibrate, talks, room, peak, while_held, afterwards
):
    calibrate(6)
    change = talks(agreement=members[0].key)
    (answer,) = change.ask(bursty(peak))
    assert room() == while_held
    change.commit(answer)
    assert room() == afterwards


def test_an_oversold_pool_stops_selling_and_lets_agreements_shrink(
    site, clock, members, calibrate, book, talks, left
):
    calibrate(6)
    later = book(once(14), by=BOB)
    assert shortage(site, "compute", clock.now) is None
    calibrate(11)
    assert shortage(site, "compute", clock.now) == Shortage(later.start, 5, later.start)
    with pytest.raises(NoCapacity):
        book(once(0.5))
    book(once(20, 17, 18))
    for agreement, part, by in [(later, once(13), BOB), (members[0], bursty(9), ALICE)]:
        change = talks(by=by, agreement=agreement.key)
        assert change.commit(change.ask(part)[0]).parts == (part,)
    grown = talks(by=BOB, agreement=later.key).ask(once(13.5), stance=Stance.ADVISORY)
    assert all(answer.refusal for answer in grown)
    assert shortage(site, "compute", clock.now).amount == 4
    assert left(later, *members) == []


@pytest.mark.parametrize("need", [11, None])
def test_nobody_is_cut_for_what_a_calibration_says_is_missing(
    site, clock, members, calibrate, book, left, need
):
    calibrate(6)
    # The newest agreement gives way first.
    clock.now += HOUR
    later = book(once(14), by=BOB)
    calibrate(need)
    span = MONDAY + 30 * HOUR, MONDAY + 31 * HOUR
    assert maintenance.plan(site, "compute", *span, clock.now)[1] == []
    apply_pools(site, [replace(POOL, description="Renamed")], clock.now)
    window, _ = close(site, clock, 3)
    # The maintenance takes its own 3 nodes, whatever was missing before.
    assert left(later, *members) == [pytest.approx(11)]
    calibrate(18)
    restore_degraded(site, clock.now)
    assert left(later, *members) == [pytest.approx(11)]
    maintenance.cancel(site, window.key, clock.now)
    assert left(later, *members) == []
    close(site, clock, None)
    assert left(later, *members) == [0, 0, 0]


def test_maintenance_takes_what_the_calibration_leaves_free_before_it_cuts(
    site, clock, members, calibrate, left
):
    calibrate(12)
    close(site, clock, 8)
    assert left(*members) == []
    close(site, clock, 1)
    assert left(*members) == [1]
    assert shortage(site, "compute", clock.now) is None


def test_preemption_takes_only_what_the_new_booking_needs(site, calibrate, book, left):
    apply_settings(site, Settings(priorities={"alice": 1}))
    calibrate(6)
    lower = book(once(14), by=BOB, preemptible=True)
    calibrate(11)
    book(once(2))
    assert left(lower) == [pytest.approx(12)]


def test_a_fixed_correlation_drops_the_calibration(site, clock, calibrate, book, room, left):
    calibrate(6)
    later, fixed = book(once(4), by=BOB), replace(POOL, correlation=0.5)
    apply_pools(site, [replace(POOL, capacity=12)], clock.now)
    assert room() == 2
    with pytest.raises(InvalidSite, match="short by 4 nodes"):
        apply_pools(site, [fixed], clock.now)
    assert room() == 2
    apply_pools(site, [replace(fixed, capacity=25)], clock.now)
    calibrate(6)
    with site.reading() as records:
        assert records.calibrations.get("compute") is None
    assert (room(), left(later)) == (1, [])


def test_an_oversold_pool_and_a_lapsed_calibration_need_attention(site, clock, book, calibrate):
    def kinds():
        return [problem.kind for problem in needing_attention(site, clock.now).problems]

    made = calibrate(6)
    assert kinds() == []
    with site.snapshot() as records:
        raised, ids = lapsed(records, POOL, made, MONDAY)
    with site.transaction(clock.now) as work:
        work.lock(["compute"])
        install(work, "compute", raised, ids)
        work.commit()
    assert kinds() == ["calibration"]
    calibrate(6)
    book(once(4), by=BOB)
    calibrate(20)
    assert kinds() == ["short"]


def test_a_lapsed_calibration_keeps_back_the_more_of_its_forecast_and_the_declared_need(
    site, calibrate
):
    made = calibrate(6)
    with site.snapshot() as records:
        raised, ids = lapsed(records, POOL, made, MONDAY)
    assert raised.has_lapsed
    assert len(ids) == 2
    assert raised.forecast.steps[0].hourly == (6,) * 9 + (20,) * 8 + (6,) * 151
