from datetime import timedelta
from decimal import Decimal

import pytest

from quartermaster.client import (
    Client,
    InvalidOffer,
    PolicyRefused,
    Preference,
    Price,
    Proposal,
    QuartermasterError,
    Reply,
    Selector,
    Stance,
    cheapest,
    largest,
)
from quartermaster.client.strategies import refusal_in
from quartermaster.formats.offers import build_offer
from quartermaster.model.agreements.negotiations import Change, ChangeKind
from tests.support import PASSWORD
from tests.support.official import check_officially
from tests.support.priced import PRICED
from tests.support.settings import apply_settings
from tests.support.soap import get, offer

DAY = {"start": "2040-01-02T09:00Z", "duration": "PT8H"}


@pytest.fixture
def priced(site):
    apply_settings(site, PRICED)


def euros(amount):
    return Price(Decimal(amount), "EUR")


def test_an_offer_and_its_agreement_have_the_price(client, priced):
    assert client.quote("compute", 4, **DAY).proposals[0].price == euros(8)
    booking = client.bargain("compute", 4, **DAY, strategy=cheapest)
    assert booking.read().price == euros(8)
    endless = client.reserve("storage", 1, start=DAY["start"], end="never").read()
    assert endless.price == Price(Decimal(0), "EUR", timedelta(days=30))


def test_a_tenant_reads_only_its_own_rules(client, priced, server, clock, alice, shared):
    client.reserve("compute", 4, start=clock.now, duration="PT8H")
    clock.advance(timedelta(hours=2))
    [rule] = client.entitlements()
    assert (rule.pool, rule.units, rule.policy) == ("compute", "nodes", None)
    assert (rule.peak, rule.used_now) == (6, 4)
    assert (rule.unit_hours, rule.window, rule.used_unit_hours) == (100, timedelta(days=7), 8)
    check_officially(shared, alice.send(get("qmb:Entitlement")).all("qmb:Entitlement")[0])
    with Client(server, "bob", PASSWORD) as bob:
        assert bob.entitlements() == []


def test_bargaining_gets_what_a_rule_allows_or_raises_its_refusal(client, priced):
    with pytest.raises(PolicyRefused, match='quota of "alice"'):
        client.reserve("compute", 8, **DAY)
    with pytest.raises(PolicyRefused, match='quota of "alice"'):
        client.bargain("compute", 8, **DAY, fixed="intervals", strategy=cheapest)
    [part] = client.bargain("compute", 8, **DAY, strategy=largest).read().parts
    assert part.intervals[0].quantity.value == 6


def test_keywords_refine_an_offers_preference_in_every_round(client):
    first = build_offer("compute", 4, DAY | {"currency": "USD", "rank": "wait"})
    seen = []

    def counter_once(reply):
        seen.append(reply.proposals[0].offer.preference)
        return build_offer("compute", 3, DAY) if len(seen) == 1 else reply.proposals[0]

    booking = client.bargain(first, strategy=counter_once, selector="Round Robin", rank="price")
    assert seen == [Preference(currency="USD", selector=Selector.ROUND_ROBIN, rank="price")] * 2
    assert booking.read().foreign == ()


@pytest.mark.parametrize(
    ("terms", "message"),
    [({"selector": "least-usd"}, "least-used"), ({"filter": "price\0"}, "control character")],
)
def test_a_bad_preference_names_its_cure(client, terms, message):
    with pytest.raises(InvalidOffer, match=message):
        client.reserve("compute", 4, **DAY, **terms)


def test_the_site_refuses_a_bad_preference(alice):
    bad = "<qmb:Preference><qmb:selector>best</qmb:selector></qmb:Preference>"
    assert "round-robin" in alice.send(offer(context=bad)).description
    assert "duplicate" in alice.send(offer(context="<qmb:Preference/>" * 2)).description
    assert alice.send(offer(context=bad.replace("best", " random\n"))).status == 200


def test_a_ticket_outlives_its_negotiation_and_books_once(client, priced):
    with client.negotiate() as negotiation:
        ticket = negotiation.ticket(negotiation.offer("compute", 4, **DAY).proposals[0])
    booked = client.redeem(ticket, "mine").read()
    assert (booked.agreement_id, booked.price) == ("mine", euros(8))
    assert client.redeem(ticket, "mine").key == booked.key
    with pytest.raises(InvalidOffer, match="only once"):
        client.redeem(ticket)


def answer(name, price, change=None):
    return Proposal(
        id=name,
        counter_to="mine",
        stance=Stance.ADVISORY,
        offer=build_offer("compute", 4, DAY),
        price=price,
        changes=(Change(change, "compute", "Changed."),) if change else (),
    )


def test_cheapest_gives_up_no_more_than_it_must():
    by_merit = [
        answer("cheap", euros(7)),
        answer("dear", euros(9)),
        answer("unpriced", None),
        answer("later", euros(5), ChangeKind.LATER_START),
    ]
    smaller = answer("smaller", euros(1), ChangeKind.SMALLER)
    for nth, expected in enumerate(by_merit):
        assert cheapest(Reply((smaller, *reversed(by_merit[nth:])))) == expected
    assert cheapest(Reply((smaller,))) is None


def test_cheapest_never_compares_two_currencies():
    with pytest.raises(InvalidOffer, match="7 EUR and 5 GBP"):
        cheapest(Reply((answer("a", euros(7)), answer("b", Price(Decimal(5), "GBP")))))


def test_a_reply_without_answers_is_a_refusal():
    assert cheapest(Reply(())) is None
    with pytest.raises(QuartermasterError, match="no offer"):
        raise refusal_in(Reply(()))
