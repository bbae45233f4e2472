"""WS-I Basic Profile and WS-Addressing, in both SOAP versions."""

import pytest
import requests
from lxml import etree

from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.agreements.queries import history
from quartermaster.wire.security.envelopes import SignedEnvelope, sign_envelope
from tests.support.signing import signer
from tests.support.soap import NS, envelope, get, offer

ID = "<wsa:MessageID>urn:uuid:1</wsa:MessageID>"
STYLE = 's:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/"'
TICKET = "<other:Ticket>qm:reply</other:Ticket>"


def to(name, parameters, address=f"{NS['wsa']}/anonymous"):
    return (
        f"<wsa:{name}><wsa:Address>{address}</wsa:Address>"
        f"<wsa:ReferenceParameters>{parameters}</wsa:ReferenceParameters></wsa:{name}>"
    )


# What a fault must say, and the change to a good envelope that earns it.
BREAKS = [
    ("nothing after it", "</s:Body>", "</s:Body><other:Note/>"),
    ("nothing after it", "</s:Body>", "</s:Body><s:Header/>"),
    ("one Header at most", "<s:Body>", "<s:Header/><s:Body>"),
    ("encodingStyle from Envelope", "<s:Envelope ", f"<s:Envelope {STYLE} "),
    ("encodingStyle from Body", "<s:Body>", f"<s:Body {STYLE}>"),
    ("encodingStyle from Create", "Input>", f"Input {STYLE}>"),
    ("Write 0 or 1", ID, ID + '<other:Rule s:mustUnderstand="yes"/>'),
    ("only to the caller", ID, ID + to("FaultTo", "", "urn:example:elsewhere")),
    ("namespace of your own", ID, ID + to("ReplyTo", "<s:Body/>")),
    ("namespace of your own", ID, ID + to("ReplyTo", "<wsa:RelatesTo/>")),
    ("namespace of your own", ID, ID + to("ReplyTo", "<qmb:SignedDocument/>")),
    ("namespace of your own", ID, ID + to("ReplyTo", "<Ticket/>")),
    ("limit of 16", ID, ID + to("ReplyTo", TICKET * 17)),
    ("limit of 16", ID, ID + to("ReplyTo", TICKET.replace("reply", "r" * 9000))),
]


def test_a_broken_envelope_books_nothing_and_its_fault_relates_to_it(tenant, site, clock):
    for cause, good, bad in BREAKS:
        reply = tenant.post(envelope(offer(), ID, tenant.soap).replace(good, bad, 1).encode())
        assert cause in reply.description
        assert (reply.code, reply.text("wsa:RelatesTo")) == ("InvalidRequest", "urn:uuid:1")
    assert history(site, clock.now) == []


def test_reference_parameters_come_back_as_headers_with_their_prefixes(tenant):
    both = to("ReplyTo", TICKET) + to("FaultTo", TICKET.replace("reply", "fault"))
    for body, header, text in (
        (offer(), both, "qm:reply"),
        (offer(pool="none"), both, "qm:fault"),
        (offer(pool="none"), to("ReplyTo", TICKET), "qm:reply"),
    ):
        (echo,) = tenant.send(body, header=header).envelope.findall("{*}Header/other:Ticket", NS)
        assert (echo.text, echo.nsmap["qm"]) == (text, NS["qm"])
        assert echo.get(f"{{{NS['wsa']}}}IsReferenceParameter") == "true"


def test_each_reply_has_a_message_id_of_its_own(tenant):
    ids = {tenant.send(offer(), header=ID).text("wsa:MessageID") for _ in range(2)}
    assert len(ids - {None, "urn:uuid:1"}) == 2


def test_a_signed_reply_covers_its_echo_and_a_bad_signatures_fault_has_none(tenant, site, clock):
    trust_certificate(site, "alice", signer("alice").certificate)
    rotate_key(site, clock.now, signer("site"))
    root = etree.fromstring(envelope(offer(), ID + to("ReplyTo", TICKET), tenant.soap))
    sign_envelope(root, signer("alice"), clock.now)
    reply = tenant.post(etree.tostring(root))
    verified = SignedEnvelope(reply.envelope).verify(signer("site").certificate, clock.now)
    assert verified.headers[-1].text == "qm:reply"
    replay = tenant.post(etree.tostring(root))
    assert (replay.status, replay.text("wsa:RelatesTo")) == (401, "urn:uuid:1")
    assert replay.all("other:Ticket") == []


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_arrives_whole_in_each_encoding_and_in_chunks(tenant, codec):
    name = "Größe 😀"
    named = offer().replace("<wsag:Context>", f"<wsag:Name>{name}</wsag:Name><wsag:Context>")
    body = ("\ufeff" + envelope(named, soap=tenant.soap)).encode(codec)
    address = tenant.post(body[n : n + 7] for n in range(0, len(body), 7)).address
    assert tenant.send(get("wsag:Name"), address).text("wsag:Name") == name


def test_http_needs_post_and_xml_but_no_soap_action(alice):
    def send(method, media_type):
        return requests.request(
            method,
            f"{alice.server}/services/AgreementFactory",
            data=envelope(get("wsag:Template")),
            headers={"Content-Type": media_type},
            auth=alice.auth,
            timeout=30,
        )

    assert send("POST", "Text/XML").status_code == send("POST", None).status_code == 200
    form = send("POST", "application/x-www-form-urlencoded")
    assert (form.status_code, "Send text/xml" in form.text) == (415, True)
    put = send("PUT", "text/xml")
    assert (put.status_code, "POST" in put.headers["Allow"]) == (405, True)
