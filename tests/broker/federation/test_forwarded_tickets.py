"""A ticket that a broker got from a site, taken to that site."""

from datetime import UTC, datetime

import pytest

from quartermaster.model.errors import OfferAltered, OfferExpired, OfferUsed
from tests.broker.federation.topology import BROKER, CAPACITY, Witness, new_offer, pool_table
from tests.support.processes import eventually


def ticket_from(broker, offer):
    with broker.client() as alice, alice.negotiate() as negotiation:
        answer = negotiation.offer(offer).proposals[0]
        return negotiation.ticket(answer), answer


def test_a_ticket_is_good_once_even_across_a_kill(federation, broker, sites):
    offer, north = new_offer(compute=4), sites["north"]
    ticket, _ = ticket_from(broker, offer)
    with north.client() as alice:
        assert alice.redeem(ticket).read().parts[0].start == offer.parts[0].start
    north.kill()
    with north.start().client() as alice, pytest.raises(OfferUsed):
        alice.redeem(ticket)
    assert Witness(federation, {"north": north}).taken(offer) == {"north": 4}


def test_an_altered_ticket_is_refused_and_the_true_one_stays_good(broker, sites):
    ticket, _ = ticket_from(broker, new_offer(compute=4))
    assert b">4<" in ticket
    with sites["north"].client() as alice:
        with pytest.raises(OfferAltered):
            alice.redeem(ticket.replace(b">4<", b">9<"))
        assert alice.redeem(ticket).read().parts[0].intervals[0].quantity.value == 4


def test_a_late_ticket_is_refused_and_holds_nothing(federation):
    hasty = federation.member("hasty")
    hasty.apply(pool_table("compute") + '[negotiation]\nhold_time = "PT4S"').start()
    broker, offer = federation.member("agent").apply(BROKER, [hasty]).start(), new_offer(compute=4)
    ticket, answer = ticket_from(broker, offer)
    with hasty.client() as alice:
        eventually(lambda: datetime.now(UTC) > answer.expires_at)
        with pytest.raises(OfferExpired):
            alice.redeem(ticket)
        (vacancy,) = alice.availability("compute", offer.parts[0].start, offer.parts[0].end)
    assert vacancy.free == CAPACITY
    hasty.kill()
    broker.kill()
