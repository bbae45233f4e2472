"""The floor is there from the start, and the tenant takes the rest while it runs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import NullPool, create_engine, text

from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidRequest, ResourceUnknown
from quartermaster.model.pools import Dimension
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.acquisition import acquire, release
from tests.support import POOLS
from tests.support.enforcing import between, bursty, hour
from tests.support.parts import ALICE, BOB, daily, once


@pytest.mark.usefixtures("any_site")
def test_the_floor_comes_by_itself_and_the_rest_on_request(yard):
    key = yard.book(once(between(2, 8)))
    assert yard.run(9) == {"alice": 2}
    answer = acquire(yard.site, ALICE, key, None, 5, yard.now)
    assert (answer.floor, answer.peak, answer.acquired, answer.delivered) == (2, 8, 5, 2)
    assert yard.run() == {"alice": 7}
    assert release(yard.site, ALICE, key, "main", 4, yard.now).acquired == 1
    assert yard.run() == {"alice": 3}


@pytest.mark.parametrize("pool", ["compute", "storage"], ids=["enforced", "bookkeeping"])
def test_what_was_acquired_ends_with_the_period(yard, pool):
    key = yard.book(daily(between(2, 8), pool=pool))
    acquire(yard.site, ALICE, key, None, 5, hour(10))
    yard.run(16)
    assert (yard.delivery(key).acquired, yard.delivery(key).delivered) == (5, 7)
    yard.run(34)
    assert (yard.delivery(key).acquired, yard.delivery(key).delivered) == (0, 2)


def test_a_floor_of_nothing_is_ready_and_what_is_given_back_is_cleaned(yard, machines):
    key = yard.book(once(between(0, 8)))
    assert (yard.run(9), yard.delivery(key).state) == ({}, "Ready")
    for change, expected in [(acquire, {"alice": 3}), (release, {}), (acquire, {"alice": 3})]:
        change(yard.site, ALICE, key, None, 3, yard.now)
        assert yard.run() == expected
    assert [step for step, _ in machines.calls] == ["provide", "withdraw", "clean_up", "provide"]


@pytest.mark.parametrize("enforced", [True, False])
def test_it_is_refused_when_floors_extras_and_maintenance_leave_no_room(yard, enforced):
    alice, bob = yard.book(once(between(2, 8))), yard.book(once(between(3, 8)), by=BOB)
    if not enforced:
        yard.configure(enforcement={})
    maintenance.plan(yard.site, "compute", hour(9), None, yard.now, amount=1)
    acquire(yard.site, BOB, bob, None, 3, hour(10))
    with pytest.raises(NoCapacity, match=r"short by 1 node .* at most 1 fit"):
        acquire(yard.site, ALICE, alice, None, 2, hour(10))
    release(yard.site, BOB, bob, None, 1, hour(10))
    assert acquire(yard.site, ALICE, alice, None, 2, hour(10)).acquired == 2


@pytest.mark.usefixtures("any_site")
def test_the_room_follows_the_clock_and_each_change_of_the_others(yard):
    key = yard.book(once(between(1, 10), 9, 40))
    yard.book(daily(3, 10, 12), by=BOB)
    newest = yard.book(once(between(4, 6), 9, 40), by=BOB)
    yard.configure(priorities={"alice": 1})

    def room(at):
        with pytest.raises(NoCapacity) as refusal:
            acquire(yard.site, ALICE, key, None, 9, hour(at))
        return refusal.value.shortfall.largest_fit

    assert [room(at) for at in (9, 10, 12, 11, 34, 13)] == [5, 2, 5, 2, 2, 5]
    acquire(yard.site, BOB, newest, None, 2, hour(13))
    assert room(13) == 3
    window, _ = maintenance.plan(
        yard.site, "compute", hour(13), hour(15), hour(13), amount=9, displace=True
    )
    assert room(13) == 0
    maintenance.cancel(yard.site, window.key, hour(13))
    assert room(13) == 3
    terminate(yard.site, BOB, newest, None, hour(13))
    assert room(34) == 6


def test_the_terms_of_others_are_not_read_again_while_they_stay_the_same(yard, site_url):
    key = yard.book(once(between(1, 10)))
    other = yard.book(once(2), by=BOB)
    acquire(yard.site, ALICE, key, None, 1, hour(10))
    engine = create_engine(site_url, poolclass=NullPool)
    with engine.begin() as connection:
        connection.execute(
            text("UPDATE agreements SET terms = '' WHERE key = :key"), {"key": other}
        )
    assert acquire(yard.site, ALICE, key, None, 1, hour(11)).acquired == 2
    with pytest.raises(NoCapacity, match="at most 5 fit"):
        acquire(yard.site, ALICE, key, None, 6, hour(11))


def test_it_is_refused_when_another_dimension_is_full(yard):
    pool = replace(POOLS[0], dimensions={"memory": Dimension(16, "GiB")})
    apply_pools(yard.site, [pool], yard.now)
    key = yard.book(once(between(2, 8), each={"memory": Constant(4)}))
    with pytest.raises(NoCapacity, match="at most 2 fit"):
        acquire(yard.site, ALICE, key, None, 3, hour(10))


@pytest.mark.usefixtures("any_site")
def test_of_two_who_race_for_the_last_room_one_gets_it(yard):
    keys = {by: yard.book(once(between(2, 8)), by=by) for by in (ALICE, BOB)}
    with ThreadPoolExecutor() as threads:
        tries = [threads.submit(acquire, yard.site, by, keys[by], None, 5, hour(10)) for by in keys]
    assert {type(each.exception()) for each in tries} == {NoCapacity, type(None)}


def test_a_floor_that_starts_later_wins_over_what_was_acquired(yard, machines):
    # Over 28 days, 0.9% is 6 hours.
    alice = yard.book(once(bursty(2, 10, 0.009), 9, 9 + 28 * 24))
    yard.book(once(5, 12, 14), by=BOB)
    acquire(yard.site, ALICE, alice, None, 8, hour(9))
    assert yard.run(9) == {"alice": 10}
    assert yard.run(12) == {"alice": 5, "bob": 5}
    assert machines.calls[1:] == [("provide", "alice"), ("provide", "bob")]
    assert (yard.delivery(alice).state, yard.delivery(alice).acquired) == ("Ready", 8)
    assert yard.run(14) == {"alice": 10}
    assert yard.lapses(alice) == [(12, 14, 10, 5)]


@pytest.mark.parametrize(("priorities", "left"), [({}, (3, 3)), ({"bob": 1}, (1, 5))])
def test_extras_yield_in_whole_units_and_the_higher_priority_last(yard, priorities, left):
    yard.configure(priorities=priorities)
    keys = {by: yard.book(once(bursty(1, 5, 0.004), 9, 9 + 28 * 24), by=by) for by in (ALICE, BOB)}
    for by, key in keys.items():
        acquire(yard.site, by, key, None, 4, hour(9))
    maintenance.plan(yard.site, "compute", hour(10), None, hour(9), amount=3.5)
    assert yard.run(10) == dict(zip(("alice", "bob"), left, strict=True))


@pytest.mark.parametrize(
    ("change", "part", "amount", "at", "words"),
    [
        (acquire, "main", 7, 10, "peak is 8 now, so at most 6 can be acquired"),
        (release, "main", 1, 10, "floor is 2 now, so at most 0 can be released"),
        (acquire, "main", 1, 8, "not running now. It next runs from 2027-02-01T09:00:00Z"),
        (acquire, "mian", 1, 10, 'Did you mean "main"'),
        (acquire, None, 1, 10, "Name one of main, disk"),
        *((acquire, "main", bad, 10, "above 0") for bad in (0, -1, float("nan"), float("inf"))),
    ],
)
def test_a_request_out_of_bounds_names_the_cure(yard, change, part, amount, at, words):
    key = yard.book(once(between(2, 8)), once(5, name="disk", pool="storage"))
    with pytest.raises(InvalidRequest, match=words):
        change(yard.site, ALICE, key, part, amount, hour(at))
    assert yard.delivery(key, at=10).acquired == 0


def test_another_tenant_cannot_acquire(yard):
    with pytest.raises(ResourceUnknown):
        acquire(yard.site, BOB, yard.book(once(between(2, 8))), None, 1, hour(10))
