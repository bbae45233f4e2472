"""Tickets as raw SOAP: what the signature protects, and the fault for each misuse."""

from base64 import b64decode, b64encode
from uuid import uuid4

import pytest
from lxml import etree

from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import add_account
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.negotiating import Negotiator
from tests.support.official import check_officially
from tests.support.signing import signer
from tests.support.soap import NS, Tenant, get, offer
from tests.support.threads import serving


@pytest.fixture
def deal(alice, site, clock, shared):
    rotate_key(site, clock.now, signer("site"))
    return Negotiator(alice, shared)


def issue(deal):
    id = deal.ask(offer())[0].get(f"{{{NS['neg']}}}OfferId")
    body = f"<qmb:IssueTicket><qmb:offerId>{id}</qmb:offerId><qmb:holder/></qmb:IssueTicket>"
    return deal.send(body, deal.address)


@pytest.fixture
def ticket(deal):
    return b64decode(issue(deal).text("qmb:ticket"))


def redeem(tenant, document):
    content = f"<qmb:ticket>{b64encode(document).decode()}</qmb:ticket>"
    reply = f"<qmb:RedeemTicket>{content}</qmb:RedeemTicket>"
    return tenant.send(reply, header=f"<wsa:MessageID>{uuid4().urn}</wsa:MessageID>")


def test_a_resaved_ticket_is_good_once_even_after_a_new_key(ticket, alice, site, clock, shared):
    said = etree.fromstring(ticket).find("qmb:Ticket", NS)
    assert [e.text for e in said[1:]] == [f"{alice.server}/services/AgreementFactory", "alice"]
    rotate_key(site, clock.now, signer("carol"))
    reply = redeem(alice, b"\xef\xbb\xbf" + (ticket + b"\n").replace(b"\n", b"\r\n"))
    check_officially(shared, reply.body)
    assert alice.send(get("wsag:Terms"), reply.text("qmb:agreement")).text("qm:value") == "6"
    assert redeem(alice, ticket).code == "OfferUsed"


def test_an_altered_ticket_is_refused_and_the_true_one_stays_good(ticket, deal, alice):
    unsigned = etree.fromstring(ticket)
    unsigned.remove(unsigned.find("{*}Signature"))
    for altered in (
        ticket.replace(b"<qm:value>6", b"<qm:value>9"),
        ticket.replace(b"<qm:value>6", b"<qm:value>six"),
        ticket.replace(b"holder>alice", b"holder>*"),
        ticket.replace(b"T00:05:00Z", b"T09:05:00Z"),
        ticket.replace(b"signedAt>2027", b"signedAt>then"),
        ticket.replace(b"/services/", b"/elsewhere/"),
        ticket.replace(b"Certificate>MII", b"Certificate>"),
        etree.tostring(unsigned),
    ):
        assert altered != ticket
        reply = redeem(alice, altered)
        assert (reply.code, reply.fault_code) == ("OfferAltered", "Client"), reply.description
    receipt = b64decode(alice.send(get("qmb:Receipt"), deal.address).text("qmb:Receipt"))
    for other in (receipt, ticket[:900], b""):
        assert "This is no ticket" in redeem(alice, other).description
    assert redeem(alice, ticket).status == 200


def test_another_site_says_where_to_go_even_if_it_has_the_same_key(ticket, alice, clock, tmp_path):
    with (
        Site.open(sqlite_url(tmp_path / "other")) as other,
        serving(create_application(other, clock=clock)) as url,
    ):
        add_account(other, "alice", PASSWORD)
        for key in ("carol", "site"):
            rotate_key(other, clock.now, signer(key))
            reply = redeem(Tenant(url), ticket)
            assert reply.code == "OfferUnknown"
            assert reply.description.endswith(f"{alice.server}/services/AgreementFactory")


def test_no_ticket_is_issued_that_is_too_large_to_be_sent_back(deal, monkeypatch):
    monkeypatch.setattr("quartermaster.wire.negotiation.tickets._MAX_BYTES", 1000)
    assert "past the limit of 1000 bytes" in issue(deal).description
