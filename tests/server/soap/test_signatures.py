from copy import deepcopy
from dataclasses import replace

import pytest
import requests
from lxml import etree

from quartermaster.model.certificates import fingerprint, read_certificates
from quartermaster.model.errors import BadSignature
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.server.ports.calls import FACTORY_PATH
from quartermaster.services.accounts.management import revoke_certificate, trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.agreements.queries import history
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from quartermaster.wire.namespaces import WSA
from quartermaster.wire.security.envelopes import SignedEnvelope, sign_envelope
from quartermaster.wire.security.receipts import read_receipt, verify_receipt
from tests.support.negotiating import Negotiator, commit
from tests.support.parts import MINUTE
from tests.support.settings import apply_settings
from tests.support.signing import signer
from tests.support.soap import TERMINATE, Tenant, constant, envelope, get, interval, offer
from tests.support.threads import serving


@pytest.fixture
def anonymous(tenant, site, clock):
    trust_certificate(site, "alice", signer("alice").certificate)
    rotate_key(site, clock.now, signer("site"))
    return replace(tenant, auth=None)


@pytest.fixture
def signed(anonymous, clock):
    def signed(body, header="", by=None, at=None):
        root = etree.fromstring(envelope(body, header, anonymous.soap))
        sign_envelope(root, by or signer("alice"), at or clock.now)
        return root

    return signed


def test_a_signed_request_is_its_certificates_account_and_gets_a_signed_reply(
    anonymous, signed, site, clock
):
    # The second is a repeat that is signed anew, and the third finds no room.
    refused = 500 if "xmlsoap" in anonymous.soap else 400
    for body, status in ((offer(), 200), (offer(), 200), (offer(interval(constant(7))), refused)):
        reply = anonymous.post(etree.tostring(signed(body, "<wsa:MessageID>urn:a</wsa:MessageID>")))
        verified = SignedEnvelope(reply.envelope).verify(signer("site").certificate, clock.now)
        assert (reply.status, verified.headers[-1].text) == (status, "urn:a")
    assert [summary.tenant for summary in history(site, clock.now)] == ["alice"]


def changed_body(root):
    root.findall(".//{*}value")[-1].text = "7"


def stripped(root):
    signature = root.find(".//{*}Signature")
    signature.getparent().remove(signature)


def wrapped(root):
    """The signed Body hides in a header, and another takes its place."""
    body = deepcopy(root[1])
    body.attrib.clear()
    etree.SubElement(root[0], "{urn:example:other}Wrapper").append(root[1])
    root.append(body)
    body.find(".//{*}value").text = "7"


def duplicate_id(root):
    etree.SubElement(root[0], "{urn:example:other}Wrapper").append(deepcopy(root[1]))
    changed_body(root[1])


def second_body(root):
    root.append(etree.Element(root[1].tag))


def fresh_timestamp(root):
    old = root.find(".//{*}Timestamp")
    new = deepcopy(old)
    new.attrib.clear()
    old.addprevious(new)


def outside_reference(root):
    root.find(".//{*}SignedInfo/{*}Reference").set("URI", "file:///no/such/file")


def damaged_value(root):
    root.find(".//{*}SignatureValue").text = None


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        (changed_body, "what it covers has changed"),
        (stripped, "Send a user name"),
        (wrapped, "does not cover this envelope's Body"),
        (duplicate_id, "is a duplicate"),
        (second_body, "one SOAP Body"),
        (fresh_timestamp, "one wsu:Timestamp"),
        (outside_reference, "an element of this message"),
        (damaged_value, "damaged"),
    ],
)
def test_only_what_the_signature_covers_is_acted_on(anonymous, signed, site, clock, tamper, cause):
    root = signed(offer())
    tamper(root)
    assert cause in anonymous.post(etree.tostring(root)).description
    assert history(site, clock.now) == []


def test_a_replay_is_refused_by_every_server(anonymous, signed, clock, tmp_path):
    request = etree.tostring(signed(offer(interval(constant(1)))))
    assert anonymous.post(request).address
    with (
        Site.open(sqlite_url(tmp_path / "site")) as other,
        serving(create_application(other, clock=clock)) as url,
    ):
        assert "replay" in replace(anonymous, server=url).post(request).description
    clock.advance(5 * MINUTE)
    assert "has expired" in anonymous.post(request).description


def test_a_request_counts_only_at_the_address_that_it_signed(anonymous, signed, alice):
    meant, other = (alice.send(offer(interval(constant(1)))).address for _ in range(2))
    request = etree.tostring(signed(TERMINATE, f"<wsa:To>{meant}</wsa:To>"))
    assert "another address" in anonymous.post(request, other).description
    assert anonymous.post(request, meant).status == 200


def test_a_site_with_a_public_url_refuses_what_was_signed_for_another_site(
    anonymous, signed, site, clock
):
    with serving(create_application(site, clock=clock, public_url="https://qm.example/a/")) as url:

        def answer(base):
            request = signed(get("wsag:Template"), f"<wsa:To>{base}{FACTORY_PATH}</wsa:To>")
            return replace(anonymous, server=url).post(etree.tostring(request)).description

        assert answer("https://qm.example/a") is answer("HTTPS://QM.example:443/a") is None
        for other in (
            "https://other.example/a",
            "https://qm.example/b",
            "https://qm.example/b/a",
            "https://qm.example:8443/a",
            "https://qm.example:x/a",
            "http://qm.example/a",
            url,
        ):
            assert f"This is https://qm.example/a{FACTORY_PATH}" in answer(other)


def test_a_signed_address_can_name_the_project(anonymous, signed):
    def answer(signed_query, query):
        to = anonymous.server + FACTORY_PATH
        request = signed(get("wsag:Template"), f"<wsa:To>{to}{signed_query}</wsa:To>")
        return anonymous.post(etree.tostring(request), to + query).description

    assert answer("?project=alice", "?project=alice") is None
    for queries in (("?project=alice", ""), ("", "?project=alice"), ("?project=a", "?project=b")):
        assert "names its project in a signed" in answer(*queries)


def test_a_change_that_signed_no_address_acts_nowhere(anonymous, signed, alice, shared):
    agreement, negotiation = alice.send(offer()).address, Negotiator(alice, shared).address
    to = f"<wsnt:ConsumerReference><wsa:Address>{agreement}</wsa:Address></wsnt:ConsumerReference>"
    for body, address in (
        (TERMINATE, agreement),
        ("<neg:TerminateInput/>", negotiation),
        ("<wsnt:Unsubscribe/>", f"{alice.server}/services/Subscription/{'0' * 32}"),
        (f"<wsnt:Subscribe>{to}</wsnt:Subscribe>", anonymous.server + FACTORY_PATH),
    ):
        root = signed(body)
        etree.SubElement(root[0], WSA("To")).text = address
        reply = anonymous.post(etree.tostring(root), address)
        assert (reply.status, "Sign a wsa:To" in reply.description) == (401, True)
    assert alice.send(get("wsag:AgreementState"), agreement).text("wsag:State") == "Observed"


def test_a_certificate_must_be_registered_valid_and_not_revoked(anonymous, signed, site, clock):
    def answer(**options):
        return anonymous.post(etree.tostring(signed(get("wsag:Template"), **options))).description

    trust_certificate(site, "bob", signer("old", years=1).certificate)
    assert "not trusted" in answer(by=signer("site"))
    assert "expired at 2020-12-31" in answer(by=signer("old", years=1))
    assert "not by that certificate's key" in answer(
        by=replace(signer("site"), certificate=signer("alice").certificate)
    )
    assert "lies ahead" in answer(at=clock.now + 2 * MINUTE)
    assert answer() is None
    revoke_certificate(site, "alice", fingerprint(signer("alice").certificate)[:12])
    assert "not trusted" in answer()


def test_a_site_can_require_signatures(anonymous, signed, site, server):
    apply_settings(site, Settings(require_signatures=True))
    assert "only signed requests" in Tenant(server).send(offer()).description
    assert anonymous.post(etree.tostring(signed(offer()))).address


def test_offers_and_versions_are_documents_that_outlast_a_key(alice, shared, site, clock):
    rotate_key(site, clock.now, signer("site"))
    address = alice.send(offer()).address
    talks = Negotiator(alice, shared, agreement=address)
    alice.send(commit(talks.ask(offer(interval(constant(9))))[0], talks.address, address))
    replies = (talks.send(get("qmb:Receipt"), to) for to in (talks.address, address))
    held, *versions = (read_receipt(element) for reply in replies for element in reply.body)
    rotate_key(site, clock.now, signer("next"))
    trusted = read_certificates(requests.get(f"{alice.server}/certificates", timeout=30).content)
    assert verify_receipt(held, trusted).subject.stance == "Acceptable"
    agreements = [verify_receipt(document, trusted).subject for document in versions]
    assert [(a.version, a.parts[0].intervals[0].quantity.value) for a in agreements] == [
        (1, 6),
        (2, 9),
    ]
    with pytest.raises(BadSignature, match="has changed"):
        verify_receipt(versions[0].replace(b">6<", b">9<"), trusted)
    with pytest.raises(BadSignature, match="not among those"):
        verify_receipt(versions[0], trusted[:1])
