import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.market.auction import shares, whole_units
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Foreign
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import InsufficientFunds, OverBudget
from quartermaster.model.billing.prices import Price
from quartermaster.model.delivery.guarantees import Availability, Guarantee
from quartermaster.model.errors import InvalidOffer, InvalidRequest, InvalidSite
from quartermaster.model.notifications import Endpoint
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Quota, Sharing
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import set_termination_time, terminate
from quartermaster.services.agreements.queries import (
    list_agreements,
    read_agreement,
    read_any_agreement,
)
from quartermaster.services.billing.bank import balance
from quartermaster.services.billing.bids import auction_states, share_of
from quartermaster.services.billing.export import exporting
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.delivery.acquisition import acquire
from quartermaster.services.site import Site
from tests.support import POOLS
from tests.support.auctions import FUNDS, bid_of, hourly, split
from tests.support.enforcing import between, hour
from tests.support.notices import HOOKS, drain, listen
from tests.support.parts import ALICE, BOB, HOUR, MONDAY, daily, once
from tests.support.settings import apply_settings

on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])


@pytest.fixture
def place(site, clock):
    clock.now = MONDAY
    split(site, MONDAY)
    return lambda offer, by=ALICE: create_agreement(site, by, offer, clock.now)


def amounts(site, at, *bids):
    return [share_of(site, bid, hour(at)).amount for bid in bids]


def money(site, at=0, tenant="alice"):
    found = balance(site, tenant, hour(at))
    return found.available, found.escrowed


def configure(site, **changes):
    apply_settings(site, replace(read_settings(site), **changes))


def test_shares_sum_to_one_and_whole_units_to_the_size():
    draw = random.Random(8)
    for _ in range(500):
        digits, size = draw.choice([1, 6, 18]), draw.choice([0, 1, 2.5, 7, 1000])
        bids = {
            n: Decimal(draw.randint(1, 10**digits)).scaleb(-6) for n in range(draw.randint(1, 20))
        }
        exact, whole = shares(bids), whole_units(bids, size)
        assert sum(exact.values()) == 1
        assert sum(whole.values()) == int(size)
        assert all(abs(whole[n] - exact[n] * int(size)) < 1 for n in bids)
        assert all(whole[a] >= whole[b] for a in bids for b in bids if bids[a] > bids[b])


def test_shares_and_prices_follow_the_bids_that_count_by_the_clock(site, place):
    low, high = place(bid_of(3)), place(bid_of(6, 2, 4), BOB)
    assert [amounts(site, at, low, high) for at in (1, 2, 4, 10)] == [
        [6, 0],
        [2, 4],
        [6, 0],
        [0, 0],
    ]
    states = [auction_states(site, hour(at))[0] for at in (1, 2, 10)]
    assert [(s.bids, s.price, s.lease_price) for s in states] == [
        (1, 0.5, 1),
        (2, 1.5, 3),
        (0, 0, 0),
    ]
    assert share_of(site, high, hour(2)).share == 2 / 3
    assert share_of(site, place(Offer((once(1),))), hour(9)) is None


def test_a_bid_is_paid_once_and_lives_like_any_agreement(site, place):
    configure(site, callback_urls=(HOOKS,))
    listen(site, MONDAY)
    bid = place(bid_of(3, agreement_id="mine"))
    assert (
        place(bid_of(3, agreement_id="mine")) == bid == read_agreement(site, ALICE, bid.key, MONDAY)
    )
    assert (bid.price, money(site)) == (Price(30, "EUR"), (FUNDS - 30, 0))
    assert [each.key for each in list_agreements(site, ALICE, MONDAY)] == [bid.key]
    terminate(site, ALICE, bid.key, None, hour(4))
    assert (amounts(site, 4, bid), money(site, 4)) == ([0], (FUNDS - 12, 0))
    assert [notice.state for notice in drain(site, hour(4))] == ["Observed", "Terminated"]
    with exporting(site, MONDAY, hour(24), None, hour(24)) as lines:
        hours = [(x.floor_unit_hours, x.expected_unit_hours, x.peak_unit_hours) for x in lines]
    assert hours == [(0, None, 24)]


@on_sqlite
def test_a_short_life_ends_a_bid_unless_it_is_renewed(site, place):
    kept, lapsing = (place(bid_of(3, initial_termination=HOUR), by) for by in (ALICE, BOB))
    assert set_termination_time(site, ALICE, kept.key, None, hour(0.5)) == hour(10)
    assert [amounts(site, at, kept, lapsing) for at in (0.5, 1)] == [[3, 3], [6, 0]]
    assert (money(site, 2), money(site, 2, "bob")) == ((FUNDS - 30, 0), (FUNDS - 3, 0))


@on_sqlite
def test_a_bad_bid_names_its_cause_and_moves_nothing(site, place):
    promise = Foreign("terms", "<g/>", "g", Guarantee(name="g", objective=Availability(0.9)))
    for changes, error, words in [
        ({"bid": hourly(0)}, InvalidOffer, "above 0"),
        ({"bid": hourly(-1)}, InvalidOffer, "The bid is -1"),
        ({"bid": hourly("NaN")}, InvalidOffer, "The bid is NaN"),
        ({"bid": hourly("Infinity")}, InvalidOffer, "The bid is Infinity"),
        ({"bid": hourly(1, "USD")}, InvalidOffer, '"USD". Bid in EUR'),
        ({"bid": hourly(101)}, InsufficientFunds, "takes 1,010.00 EUR"),
        ({"budget": Price(Decimal(9), "EUR")}, OverBudget, "costs 10.00 EUR"),
        ({"parts": (once(1, pool="storage"),)}, InvalidOffer, "has no auction"),
        ({"parts": (once(1, pool="compte"),)}, InvalidOffer, "is unknown"),
        ({"parts": (once(1, pool=None),)}, InvalidOffer, "names that pool"),
        ({"parts": (once(1), once(1, name="b"))}, InvalidOffer, "one part"),
        ({"parts": (once(1, 0, None),)}, InvalidOffer, "needs an end"),
        ({"parts": (once(1, 0, 366 * 24 + 1),)}, InvalidOffer, "at most 366 days"),
        ({"parts": (once(1, -2, -1),)}, InvalidOffer, "has passed"),
        ({"parts": (daily(1, days=2),)}, InvalidOffer, "no recurrence"),
        ({"parts": (once(between(1, 2)),)}, InvalidOffer, "constant"),
        ({"foreign": (promise,)}, InvalidOffer, "guarantee"),
    ]:
        with pytest.raises(error, match=words):
            place(replace(bid_of(1), **changes))
    split(site, MONDAY, pools=[replace(POOLS[0], approval=True)])
    with pytest.raises(InvalidOffer, match="approval"):
        place(bid_of(1))
    assert (money(site), list_agreements(site, ALICE, MONDAY)) == ((FUNDS, 0), [])


@on_sqlite
def test_a_quota_neither_limits_nor_counts_a_bid(site, place):
    configure(site, sharing=Sharing(quotas=(Quota(tenant="alice", pool="compute", peak=2),)))
    bid = place(bid_of(1))
    place(Offer((once(2),)))
    assert amounts(site, 9, bid) == [6]


@on_sqlite
def test_leases_can_neither_book_nor_acquire_the_auctions_part(site, place, free):
    assert free() == [4]
    bid, lease = place(bid_of(1)), place(Offer((once(between(1, 5), 0),)))
    acquire(site, ALICE, lease.key, None, 3, MONDAY)
    with pytest.raises(NoCapacity):
        acquire(site, ALICE, lease.key, None, 1, MONDAY)
    with pytest.raises(InvalidRequest, match="add a bid"):
        acquire(site, ALICE, bid.key, None, 1, MONDAY)


def test_apply_resizes_an_auction_and_removes_it_only_without_live_bids(site, place, free):
    lease, bid = place(Offer((once(4),))), place(bid_of(1, 2, 4))
    with pytest.raises(InvalidSite, match=r"short by 2 nodes.*--displace"):
        split(site, MONDAY, 8)
    assert amounts(site, 2, bid) == [6]
    (change,) = split(site, MONDAY, 8, displace=True)
    assert [(e.kind, e.agreement) for e in change.effects] == [("degraded", lease.key)]
    assert amounts(site, 2, bid) == [8]
    assert [e.kind for e in split(site, MONDAY, 5)[0].effects] == ["restored"]
    assert free() == [5, 1, 5]
    with pytest.raises(InvalidSite, match="whole number"):
        split(site, MONDAY, 2.5)
    with pytest.raises(InvalidSite, match="live bids"):
        split(site, MONDAY, None)
    split(site, hour(4), None)
    assert free(4) == [10, 6, 10]


@on_sqlite
def test_maintenance_shrinks_the_auction_before_it_degrades_a_lease(site, place, free):
    lease, bid = place(Offer((once(4, 0),))), place(bid_of(1))
    window, effects = maintenance.plan(site, "compute", hour(2), hour(4), MONDAY, amount=5)
    assert (effects, [amounts(site, at, bid) for at in (1, 2, 4)]) == ([], [[6], [1], [6]])
    assert free() == [0, 4]
    _, effects = maintenance.plan(site, "compute", hour(3), hour(4), MONDAY, displace=True)
    assert ([e.agreement for e in effects], amounts(site, 3, bid)) == ([lease.key], [0])
    maintenance.cancel(site, window.key, MONDAY)
    assert (amounts(site, 2, bid), free(2, 3)) == ([6], [0])
    assert read_any_agreement(site, bid.key, MONDAY).degradations == ()


def test_a_bid_does_not_pay_for_what_maintenance_takes_of_the_auction(site, place):
    place(bid_of(6))
    window, _ = maintenance.plan(site, "compute", hour(2), hour(8), MONDAY, amount=4)
    place(bid_of(3), BOB)
    assert (money(site), money(site, tenant="bob")) == ((FUNDS - 36, 0), (FUNDS - 18, 0))
    maintenance.cancel(site, window.key, hour(3))
    assert (money(site, 3), money(site, 11)) == ((FUNDS - 56, 0),) * 2
    with exporting(site, MONDAY, hour(11), None, hour(11)) as lines:
        assert [line.price for line in lines] == [56, 28]


@on_sqlite
def test_a_pool_can_come_and_go_with_its_auction(site, free):
    split(site, MONDAY, None, POOLS[1:])
    split(site, MONDAY)
    assert free() == [4]
    split(site, MONDAY, None, POOLS[1:])
    assert auction_states(site, MONDAY) == []


def test_racing_bidders_spend_only_what_they_have_and_share_the_whole(site, site_url, place):
    def attempt(at, number):
        # Each offer is sent twice, and each tenant can pay for three of its six.
        offer = bid_of(30, agreement_id=f"b{number // 2}")
        try:
            return create_agreement(at, (ALICE, BOB)[number // 2 % 2], offer, MONDAY)
        except InsufficientFunds:
            return None

    with Site.open(site_url) as other, ThreadPoolExecutor(6) as threads:
        placed = list(threads.map(attempt, [site, other] * 12, range(24)))
    assert placed[::2] == placed[1::2]
    won = [share_of(site, bid, MONDAY) for bid in placed[::2] if bid]
    assert [(each.share, each.amount) for each in won] == [(1 / 6, 1)] * 6
    assert money(site) == money(site, tenant="bob") == (FUNDS - 900, 0)


def test_a_bid_that_would_wait_for_a_callback_is_refused(site, clock):
    apply_settings(site, Settings(callback_urls=("https://shop.example/",)))
    split(site, clock.now)
    with pytest.raises(InvalidOffer, match="no callback"):
        create_agreement(
            site, ALICE, bid_of(1), clock.now, acceptance=Endpoint("https://shop.example/")
        )
