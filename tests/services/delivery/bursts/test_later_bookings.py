"""A later booking kills no assured work, and best effort only after the grace."""

from dataclasses import replace

import pytest

from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.notifications import Event
from quartermaster.model.pools import Dimension
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import read_any_agreement
from tests.support.bursting import MINUTE, change, inbox, take, talks
from tests.support.enforcing import bursty, hour
from tests.support.parts import ALICE, BOB, HOUR, MONDAY, once

# The share that Alice declares, and until when she may keep her burst once Bob books at 1:00.
KINDS = pytest.mark.parametrize(
    ("share", "safe_until"), [(0.005, 3), (1e-6, 1 + 5 * MINUTE)], ids=["assured", "best effort"]
)


def burst(yard, share, amount=8, **terms):
    key = yard.book(once(bursty(2, 10, share), 0, 600, **terms))
    take(yard, key, amount, 0)
    yard.run()
    yard.run(1)
    return key


def start_of(yard, key):
    return (read_any_agreement(yard.site, key, yard.now).start - MONDAY) / HOUR


@KINDS
@pytest.mark.parametrize("way", ["window", "counter-offer"])
def test_a_booking_in_the_way_starts_later_and_then_is_served(any_yard, share, safe_until, way):
    yard = any_yard
    news, alice = inbox(yard, Event.RECLAIM), burst(yard, share)
    with pytest.raises(NoCapacity, match=r"short by 5 nodes.* Running bursts"):
        yard.book(once(5, 1, 5), by=BOB)
    if way == "window":
        bob = yard.book(once(5, 1, 24, duration=4 * HOUR), by=BOB)
    else:
        answers = talks(yard, BOB).ask(once(5, 1, 5), stance=Stance.ADVISORY)
        later = next(each.offer.parts[0] for each in answers if each.offer.parts[0].start > hour(1))
        # Nothing is held, and the tenant takes half a minute to answer.
        yard.run(1 + MINUTE / 2)
        bob = yard.book(later, by=BOB)
    start = start_of(yard, bob)
    assert safe_until <= start <= safe_until + 5 * MINUTE
    yard.run(start - 5 * MINUTE)
    assert ["may be cut back to 5 nodes" in notice.detail for notice in news()] == [True]
    yard.now = hour(safe_until - 1 / 3600)
    assert yard.has(alice) == [10]
    yard.now = hour(start)
    assert yard.has(alice, bob) == [5, 5]
    assert (yard.lapses(alice), yard.lapses(bob)) == ([], [])


@KINDS
def test_what_fits_beside_a_burst_is_booked_at_once(yard, share, safe_until):
    alice = burst(yard, share, 5)
    bob = yard.book(once(3, 1, 5), by=BOB)
    with pytest.raises(NoCapacity):
        yard.book(once(1, safe_until - MINUTE, 5), by=BOB)
    assert yard.has(alice, bob) == [7, 3]


@KINDS
def test_held_offers_together_take_no_running_burst(yard, share, safe_until):
    burst(yard, share, 5)
    first, second = talks(yard, BOB), talks(yard, BOB)
    (held,) = first.ask(once(3, 1, 5))
    assert held.refusal is None
    assert second.ask(once(3, 1, 5))[0].refusal.code == "NoCapacity"
    first.commit(held)


@KINDS
def test_a_change_may_shrink_but_not_grow_into_a_burst(yard, share, safe_until):
    bob = yard.book(once(3, 0, 9), by=BOB)
    alice = burst(yard, share, 5)
    assert change(yard, bob, once(4, 0, 9), by=BOB).code == "NoCapacity"
    assert change(yard, bob, once(3, 0, 20), by=BOB) is None
    assert change(yard, bob, once(2, 0, 8), by=BOB) is None
    assert yard.has(alice, bob) == [7, 2]


def test_shrinking_is_allowed_while_an_earlier_floor_is_about_to_take_a_burst(yard):
    bob = yard.book(once(6, 2, 9), by=BOB)
    burst(yard, 0.005)
    assert change(yard, bob, once(5, 2, 9), by=BOB) is None


@KINDS
def test_a_tenant_may_turn_its_own_burst_into_a_floor(yard, share, safe_until):
    alice = burst(yard, share)
    assert change(yard, alice, once(10, 0, 600)) is None
    assert yard.has(alice) == [10]


@KINDS
def test_a_cancelled_burst_is_in_the_way_of_nobody(yard, share, safe_until):
    terminate(yard.site, ALICE, burst(yard, share), None, yard.now)
    assert yard.has(yard.book(once(10, 1, 5), by=BOB)) == [10]


@KINDS
def test_another_dimension_is_protected_too(yard, share, safe_until):
    yard.size(20, dimensions={"memory": Dimension(48, "GiB")})
    news = inbox(yard, Event.RECLAIM)
    small = once(2, 0, 9, each={"memory": Constant(4)})
    bob = yard.book(small, by=BOB)
    alice = burst(yard, share, each={"memory": Constant(4)})
    with pytest.raises(NoCapacity, match="GiB"):
        yard.book(once(1, 1, 9, each={"memory": Constant(8)}), by=BOB)
    assert change(yard, bob, replace(small, each={"memory": Constant(8)}), by=BOB)
    start = safe_until + 0.5
    yard.book(once(1, start, 9, each={"memory": Constant(8)}), by=BOB)
    yard.run(start - 5 * MINUTE)
    assert (yard.has(alice), len(news())) == ([10], 1)
    yard.now = hour(start)
    assert yard.has(alice) == [8]
