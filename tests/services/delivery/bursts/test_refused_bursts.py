"""A refused Acquire is a shortfall, as far as it was assured."""

import pytest

from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.delivery.guarantees import Availability, Guarantee
from quartermaster.model.notifications import Event
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.delivery.guarantees import judge, verdicts
from quartermaster.wire.terms.guarantees import write_guarantee
from tests.support.bursting import inbox, take
from tests.support.enforcing import bursty
from tests.support.parts import ALICE, BOB, once

UP = (write_guarantee(Guarantee("up", Availability(0.999))),)


def collide(yard):
    """Each has 5 hours of allowance. Alice has 3 nodes, and is refused 8 at 10:00."""
    alice = yard.book(once(bursty(2, 8, 0.05), 0, 100), foreign=UP)
    bob = yard.book(once(bursty(1, 7, 0.05), 0, 100), by=BOB)
    yard.run(0)
    take(yard, alice, 1, 9)
    yard.run()
    take(yard, bob, 6, 10, by=BOB)
    yard.run()
    with pytest.raises(NoCapacity):
        take(yard, alice, 5)
    return alice, bob


def test_it_reaches_subscribers_and_violates_the_guarantee(any_yard):
    yard = any_yard
    news = inbox(yard, Event.SHORTFALL)
    alice, bob = collide(yard)
    assert ["has had 3 of the 8 nodes" in notice.detail for notice in news()] == [True]
    assert yard.lapses(alice, until=10 + 1 / 3600) == [(10, None, 8, 3)]
    take(yard, bob, -6, 12, by=BOB)
    take(yard, alice, -1, 13)
    yard.run()
    yard.run(25)
    judge(yard.site, yard.now)
    (verdict,) = verdicts(yard.site, read_any_agreement(yard.site, alice, yard.now), yard.now)
    assert (verdict.state, verdict.measured) == ("Violated", pytest.approx(22 / 24))
    assert (yard.lapses(alice), yard.lapses(bob), news()) == ([(10, 12, 8, 3)], [], [])


@pytest.mark.parametrize("why", ["room", "release", "acquire", "cancel", "other cancels"])
def test_it_ends_when_there_is_room_or_the_tenant_moves_on(any_yard, why):
    yard = any_yard
    alice, bob = collide(yard)
    yard.run(11)
    if why == "room":
        take(yard, bob, -4, by=BOB)
        assert yard.lapses(alice) == [(10, None, 8, 3)]
        take(yard, bob, -1, by=BOB)
    elif why == "release":
        take(yard, alice, -1)
    elif why == "acquire":
        take(yard, bob, -1, by=BOB)
        take(yard, alice, 1)
    else:
        terminate(yard.site, *((ALICE, alice) if why == "cancel" else (BOB, bob)), None, yard.now)
    yard.run()
    yard.run(12)
    assert yard.lapses(alice) == [(10, 11, 8, 3)]


@pytest.mark.parametrize("steps", [[30], [11, 13.99, 14.01, 30]], ids=["late", "often"])
def test_it_lasts_no_longer_than_the_allowance(yard, steps):
    alice, _ = collide(yard)
    for at in steps:
        yard.run(at)
    assert yard.lapses(alice) == [(10, 14, 8, 3)]


def test_asking_again_is_the_same_shortfall(yard):
    news = inbox(yard, Event.SHORTFALL)
    alice, _ = collide(yard)
    for at in (10.1, 10.2):
        with pytest.raises(NoCapacity):
            take(yard, alice, 5, at)
    assert (yard.lapses(alice), len(news())) == ([(10, None, 8, 3)], 1)
