"""What a tenant asks of a broker is honoured, or refused with the reason."""

from decimal import Decimal

import pytest

from quartermaster.client import Availability, Guarantee
from quartermaster.client.negotiation import Negotiation
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import InvalidOffer, LimitReached
from quartermaster.model.settings import Allowance
from tests.support.brokering import COMPUTE, rate
from tests.support.parts import HOUR, MINUTE, once


def test_no_ticket_is_issued_that_would_lack_a_term(grid):
    alice = grid.site().link({"north": grid.site(COMPUTE)}).client()
    uptime = Guarantee("uptime", Availability(0.999))
    with alice.negotiate() as negotiation:
        (hold,) = negotiation.offer(Offer((once(1),), initial_termination=HOUR)).proposals
        with pytest.raises(InvalidOffer, match="not told of the offer's InitialTerminationTime"):
            negotiation.ticket(hold)
        (offer,) = negotiation.offer([once(1)], guarantees=[uptime]).proposals
        with pytest.raises(InvalidOffer, match="not told of the offer's guarantees"):
            negotiation.ticket(offer)
        assert [verdict.term for verdict in negotiation.commit(offer).verdicts()] == ["uptime"]


def test_a_change_keeps_the_currency_unless_it_names_another(grid):
    tariff = Tariff(currency="EUR", exchange={"USD": Decimal(2)})
    alice = grid.site(tariff=tariff).link({"north": grid.site(COMPUTE, tariff=rate(1))}).client()
    booking = alice.reserve([once(1)], currency="USD")
    assert booking.change(quantity=2).price == Price(Decimal(32), "USD")
    assert booking.change(quantity=3, currency="EUR").price == Price(Decimal(24), "EUR")
    with pytest.raises(InvalidOffer, match="XYZ"):
        booking.change(quantity=4, currency="XYZ")


def test_a_brokered_agreement_shrinks_after_idle_holding_is_used_up(grid):
    allowance = Allowance(idle_holding=MINUTE)
    north = grid.site(COMPUTE, allowance=allowance)
    alice = grid.site(allowance=allowance).link({"north": north}).client()
    booking = alice.reserve([once(4)])
    with alice.negotiate() as negotiation:
        negotiation.offer([once(1)])
        grid.clock.advance(2 * MINUTE)
    with pytest.raises(LimitReached):
        booking.change(quantity=5)
    booking.change(quantity=2)
    assert north.free() == 8


def test_no_counter_offer_of_a_broker_equals_the_present_terms(grid):
    north = grid.site(COMPUTE)
    alice = grid.site().link({"north": north}).client()
    booking, _ = alice.reserve([once(6)]), north.client("bob").reserve([once(4)])
    negotiation = Negotiation(alice._operations)
    negotiation._key = alice._operations.initiate(booking.key)
    negotiation._templates = [booking.read().agreement_id]
    answers = negotiation.offer([once(8)]).proposals
    assert answers
    assert booking.read().parts not in [answer.offer.parts for answer in answers]
