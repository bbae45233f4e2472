"""Advertise: offers that expect no answer. Each message is checked against the official schemas."""

import re

from lxml import etree

from tests.support.negotiating import Negotiator, commit, offer_context
from tests.support.soap import NS, get, offer

OFFER_ID = f"{{{NS['neg']}}}OfferId"


def advertise(id, to="compute", state="Solicited"):
    content = re.search("<wsag:AgreementOffer>(.*)</wsag:AgreementOffer>", offer(), re.S)[1]
    return f"""<neg:AdvertiseInput><neg:NegotiationOffer neg:OfferId="{id}">
      {content}{offer_context(to, state)}<neg:NegotiationConstraints/>
    </neg:NegotiationOffer></neg:AdvertiseInput>"""


def test_an_advertised_offer_is_recorded_once_and_neither_answered_nor_held(tenant, shared):
    talks = Negotiator(tenant, shared)
    for _ in range(2):
        body = talks.send(advertise("a"), talks.address).body
        assert (etree.QName(body).localname, len(body)) == ("AdvertiseOutput", 0)
    tree = talks.send(get("neg:NegotiationOffer"), talks.address).all("neg:NegotiationOffer")
    assert [each.get(OFFER_ID) for each in tree] == ["a"]
    assert talks.free() == ["10"]
    assert talks.send(advertise("b", "nothing"), talks.address).code == "OfferUnknown"
    negotiated = talks.send(advertise("a").replace("Advertise", "Negotiate"), talks.address)
    assert 'OfferId "a" is in use' in negotiated.description


def test_an_advertised_rejection_frees_the_hold(alice, shared):
    talks = Negotiator(alice, shared)
    [held] = talks.ask(offer())
    assert talks.free() == ["10", "4", "10"]
    rejection = advertise("no", held.get(OFFER_ID), "Rejected")
    assert talks.send(rejection, talks.address).status == 200
    assert talks.free() == ["10"]
    assert talks.send(commit(held, talks.address)).code == "OfferExpired"
