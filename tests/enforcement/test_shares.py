"""The shares of an auction of 6 nodes, in a pool of 10."""

import random
from dataclasses import replace

import pytest

from quartermaster.model.pools import Dimension
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.capacity import maintenance
from quartermaster.services.delivery.acquisition import acquire
from tests.support import POOLS
from tests.support.auctions import hourly, split
from tests.support.enforcing import between, hour
from tests.support.parts import ALICE, BOB, once


@pytest.fixture
def bid(yard):
    split(yard.site, yard.now)
    yard.run(0)
    return lambda amount, start=0, end=10, by=ALICE: yard.book(
        once(1, start, end), by=by, bid=hourly(amount)
    )


def test_the_loser_shrinks_before_the_winner_grows_and_has_no_lapse(yard, machines, bid):
    low, high = bid(1), bid(2, 1, 2, BOB)
    assert yard.run() == {"alice": 6}
    machines.calls.clear()
    assert yard.run(1) == {"alice": 2, "bob": 4}
    assert machines.calls == [("provide", "alice"), ("provide", "bob")]
    got = yard.delivery(low)
    assert (got.state, got.floor, got.acquired, got.delivered, got.peak) == ("Ready", 0, 2, 2, 6)
    assert got.problem is None
    assert yard.run(2) == {"alice": 6}
    assert yard.lapses(low) == yard.lapses(high) == []
    assert yard.run(10) == {}


def test_a_bid_that_wins_no_whole_node_waits_for_one(yard, bid):
    low = bid(1)
    yard.run()
    high = bid(50, by=BOB)
    assert yard.run() == {"bob": 6}
    assert (yard.delivery(low).state, yard.delivery(low).problem) == ("NotReady", None)
    terminate(yard.site, BOB, high, None, yard.now)
    assert yard.run() == {"alice": 6}


def test_a_winner_takes_no_idle_lease_capacity_while_a_loser_holds_on(yard, machines, bid):
    bid(1)
    yard.run()
    machines.broken["withdraw"] = "500 Broken"
    high = bid(50, by=BOB)
    assert yard.run() == {"alice": 6}
    assert "0 of 6 nodes are there" in yard.delivery(high).problem
    machines.broken.clear()
    assert yard.run(0.01) == {"bob": 6}


def test_maintenance_takes_from_the_bids_and_not_from_a_lease(yard, bid):
    bid(1)
    yard.book(once(4, 0), by=BOB)
    maintenance.plan(yard.site, "compute", hour(1), hour(2), yard.now, amount=5)
    assert [yard.run(at) for at in range(3)] == [{"alice": n, "bob": 4} for n in (6, 1, 6)]


def test_what_a_lease_acquired_yields_to_another_lease_and_no_bid_does(yard, bid):
    bid(1)
    acquire(yard.site, BOB, yard.book(once(between(1, 4), 0), by=BOB), None, 3, yard.now)
    yard.book(once(3, 1), by=BOB)
    assert yard.run() == yard.run(1) == {"alice": 6, "bob": 4}


def test_a_share_comes_with_its_part_of_each_dimension(yard, machines, bid):
    split(yard.site, yard.now, pools=[replace(POOLS[0], dimensions={"ram": Dimension(40, "GiB")})])
    bid(1)
    yard.run()
    assert machines.only()["dimensions"] == {"ram": {"amount": 24, "units": "GiB"}}


def test_after_no_call_do_bids_have_more_than_the_size_or_a_lease_less(yard, machines, bid):
    draw, seen = random.Random(8), []
    yard.book(once(2, 0, 30), by=BOB)
    bid(1, 0, 30)
    yard.run()
    machines.after_change = lambda *_: seen.append(machines.amounts())
    for at in range(20):
        bid(draw.randint(1, 9), start := at + draw.randint(0, 2), start + draw.randint(1, 4))
        assert yard.run(at) == {"alice": 6, "bob": 2}
    assert len(seen) > 20
    assert all(each.get("alice", 0) <= 6 and each["bob"] == 2 for each in seen)
