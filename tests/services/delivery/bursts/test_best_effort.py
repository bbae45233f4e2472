"""Beyond its allowance a tenant pays, stays within its quota, and is in nobody's way."""

import pytest

from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.guarantees import Availability, Guarantee
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.notifications import Event
from quartermaster.model.sharing import PolicyRefused, Quota, Sharing
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.billing.bank import books
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from quartermaster.services.delivery.guarantees import judge, verdicts
from quartermaster.wire.terms.guarantees import write_guarantee
from tests.support.bursting import (
    MINUTE,
    MONTH,
    best_effort_hours,
    change,
    funds,
    inbox,
    open_bank,
    take,
)
from tests.support.enforcing import bursty, hour
from tests.support.parts import ALICE, BOB, DAY, once

GREEDY, HONEST = Pmf(((0, 0.999999), (32, 0.000001))), Pmf(((2, 0.5), (24, 0.5)))
UP = (write_guarantee(Guarantee("up", Availability(0.99))),)


def limit(yard, unit_hours):
    quota = Quota(tenant="alice", pool="compute", unit_hours=unit_hours, window=30 * DAY)
    yard.configure(sharing=Sharing(quotas=(quota,)))


def verdict(yard, key):
    judge(yard.site, yard.now)
    (found,) = verdicts(yard.site, read_any_agreement(yard.site, key, yard.now), yard.now)
    return found.state, found.measured


@pytest.mark.parametrize("first", ["greedy", "honest"])
def test_the_honest_tenant_is_served_in_full_and_the_other_pays_for_what_it_kept(any_yard, first):
    yard = any_yard
    yard.size(32)
    open_bank(yard, alice=30_000, bob=30_000)
    limit(yard, 10_000)
    if first == "honest":
        honest = yard.book(once(HONEST, 0, 720), by=BOB, foreign=UP)
    greedy = yard.book(once(GREEDY, 0, 720))
    assert 30_000 - funds(yard) < 0.03
    yard.run(0)
    if first == "honest":
        with pytest.raises(NoCapacity, match="at most 8 fit"):
            take(yard, greedy, 32)
        take(yard, greedy, 8)
        kept = 8 * 720
    else:
        take(yard, greedy, 32)
        assert yard.has(greedy) == [32]
        yard.run(1)
        honest = yard.book(once(HONEST, 2, 720), by=BOB, foreign=UP)
        yard.run(2 - 5 * MINUTE)
        kept = 32 * 2 + 8 * 718
    yard.run(2)
    for start in range(24, 720, 240):
        take(yard, honest, 22, start, by=BOB)
        assert yard.has(honest, greedy) == [24, 8]
        take(yard, honest, -22, start + 110, by=BOB)
        assert yard.has(honest, greedy) == [2, 8]
    yard.run(720)
    yard.run(721)
    assert (yard.lapses(honest), yard.lapses(greedy)) == ([], [])
    assert verdict(yard, honest) == ("Fulfilled", 1)
    assert best_effort_hours(yard) == pytest.approx(kept)
    assert kept <= 30_000 - funds(yard) <= kept + 0.03
    assert sum(books(yard.site).values()) == 0


@pytest.mark.parametrize("error", [PolicyRefused, InsufficientFunds])
def test_best_effort_ends_with_notice_before_the_quota_or_the_funds_do(any_yard, error):
    yard = any_yard
    yard.size(32)
    open_bank(yard, alice=12 if error is InsufficientFunds else 1000)
    limit(yard, 12 if error is PolicyRefused else 1000)
    news, key, had = inbox(yard, Event.RECLAIM), yard.book(once(GREEDY, 0, 720)), []
    take(yard, key, 32, 0)
    for minute in range(25):
        yard.now = hour(minute * MINUTE)
        had += yard.has(key)
    warning, cut = news()
    assert cut.at - warning.at == hour(5 * MINUTE) - hour(0)
    # 12 node-hours last for 22.5 minutes.
    minutes = 22 if error is PolicyRefused else 21
    assert had == [32] * minutes + [0] * (25 - minutes)
    assert best_effort_hours(yard) == pytest.approx(32 * minutes / 60)
    assert "beyond its allowance" in yard.delivery(key).problem
    take(yard, key, -32)
    with pytest.raises(error):
        take(yard, key, 32)
    assert yard.lapses(key) == []


def test_best_effort_that_grows_is_checked_at_once(yard):
    yard.size(32)
    yard.configure(meters={"compute": PrometheusMeter(url="http://127.0.0.1", query="up")})
    limit(yard, 1)
    key = PartKey(yard.book(once(GREEDY, 0, 720)), "main")
    for second, used, waiting, granted in [(0, 0, 1, 1), (1, 1, 31, 1)]:
        measurement = Measurement({key: Reading(used, waiting)})
        step = update_bursts(yard.site, "compute", hour(second / 3600), measurement)
        assert step.states[key].granted == granted


def test_the_warning_comes_a_grace_ahead_and_then_nobody_waits(any_yard):
    yard = any_yard
    news = inbox(yard, Event.ALLOWANCE_LOW, Event.RECLAIM)
    alice = yard.book(once(bursty(1, 8, 0.05), 0, 20))
    bob = yard.book(once(bursty(1, 8, 0.05), 0, 20), by=BOB)
    take(yard, alice, 7, 0)
    yard.run(54.9 * MINUTE)
    assert news() == []
    yard.run(55 * MINUTE)
    (notice,) = news()
    assert notice.event == Event.ALLOWANCE_LOW
    assert "for 8 nodes at 2027-02-01T01:00:00Z" in notice.detail
    with pytest.raises(NoCapacity):
        take(yard, bob, 7, 59 * MINUTE, by=BOB)
    take(yard, bob, 7, 1, by=BOB)
    assert yard.has(alice, bob) == [2, 8]
    assert [notice.event for notice in news()] == [Event.RECLAIM]


@pytest.mark.parametrize("share", [0.005, 0.1, 0.5])
@pytest.mark.parametrize("way", ["cancel", "shorten"])
def test_leaving_early_costs_what_booking_the_burst_would_have(yard, share, way):
    open_bank(yard, alice=10_000)
    key = yard.book(once(bursty(2, 10, share), 0, MONTH))
    take(yard, key, 8, 0)
    yard.run(3)
    if way == "cancel":
        terminate(yard.site, ALICE, key, None, yard.now)
    else:
        assert change(yard, key, once(bursty(2, 10, share), 0, 3.001)) is None
    yard.run(4)
    yard.run(6)
    assert 10_000 - funds(yard) == pytest.approx(10 * 3, abs=0.011)


def test_a_burst_within_the_allowance_costs_nothing_more(yard):
    open_bank(yard, alice=10_000)
    key = yard.book(once(bursty(2, 10, 0.005), 0, 1000))
    booked = funds(yard)
    take(yard, key, 8, 700)
    take(yard, key, -8, 703)
    yard.run(1001)
    assert (funds(yard), best_effort_hours(yard)) == (booked, 0)


def test_who_wants_more_than_its_allowance_yields_its_assured_burst_too(any_yard):
    yard = any_yard
    yard.size(10, assurance=0.9)
    alice = yard.book(once(Pmf(((1, 0.8), (6, 0.19), (7, 0.01))), 0, 100))
    bob = yard.book(once(bursty(1, 7, 0.05), 0, 100), by=BOB)
    take(yard, alice, 6, 0)
    yard.run()
    with pytest.raises(NoCapacity):
        take(yard, bob, 6, 0.5, by=BOB)
    take(yard, bob, 6, 1, by=BOB)
    assert yard.has(alice, bob) == [3, 7]
    assert yard.lapses(alice, until=2) == [(1, None, 6, 3)]


def test_waiting_for_best_effort_earns_no_place_in_the_queue(yard):
    yard.size(10, assurance=0.5)
    yard.configure(meters={"compute": PrometheusMeter(url="http://127.0.0.1", query="up")})
    # Alice has no allowance in the first hour.
    intervals = Interval(0 * DAY, bursty(0, 10, 1e-6)), Interval(DAY / 24, bursty(0, 10))
    alice = PartKey(yard.book(once(0, 0, 9, intervals=intervals)), "main")
    first, second = (PartKey(yard.book(once(bursty(0, 10), 0, 9), by=BOB), "main") for _ in "12")

    def granted(minute, *keys):
        readings = {key: Reading(0, 10) for key in keys}
        step = update_bursts(yard.site, "compute", hour(minute * MINUTE), Measurement(readings))
        return [step.states[key].granted for key in keys]

    assert granted(50, first) == [10]
    assert granted(54, first, alice) == [10, 0]
    assert granted(58, first, second, alice) == [10, 0, 0]
    assert granted(62, second, alice) == [10, 0]
