import pytest

from quartermaster.model.errors import Unavailable
from tests.support.soap import (
    MEDIA_TYPES,
    NS,
    SOAP11,
    SOAP12,
    constant,
    envelope,
    get,
    interval,
    offer,
)

ADDRESSED = f"""<wsa:Action s:mustUnderstand="1">{NS["wsag"]}/CreateAgreementRequest</wsa:Action>
  <wsa:MessageID>urn:uuid:1</wsa:MessageID>
  <wsa:ReplyTo><wsa:Address>{NS["wsa"]}/anonymous</wsa:Address></wsa:ReplyTo>"""


def test_a_refusal_is_the_senders_fault_in_the_senders_version(tenant):
    reply = tenant.send(offer(interval(constant(11))))
    expected = {SOAP11: (500, "Client"), SOAP12: (400, "Sender")}[tenant.soap]
    assert (reply.status, reply.fault_code) == expected
    assert reply.headers["Content-Type"].startswith(MEDIA_TYPES[tenant.soap])
    assert (reply.text("qm:shortBy"), reply.text("qm:largestFit")) == ("1", "10")


def test_malformed_xml_is_answered_in_the_version_of_its_media_type(tenant):
    assert tenant.post(b"<").envelope.tag == f"{{{tenant.soap}}}Envelope"


def test_an_unknown_envelope_is_a_version_mismatch(alice):
    assert alice.post(envelope(offer(), soap="urn:soap:9")).fault_code == "VersionMismatch"


@pytest.mark.parametrize(
    ("error", "code"),
    [(Unavailable("Busy."), "Unavailable"), (KeyError("secret"), "InternalError")],
)
def test_the_sites_own_trouble_is_a_server_fault(tenant, monkeypatch, caplog, error, code):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("quartermaster.services.agreements.booking.create_agreement", fail)
    reply = tenant.send(offer())
    assert (reply.status, reply.code) == (500, code)
    assert reply.fault_code == {SOAP11: "Server", SOAP12: "Receiver"}[tenant.soap]
    assert "secret" not in reply.description
    assert str(error) in caplog.text


def test_an_unknown_header_stops_a_request_only_if_we_must_understand_it(tenant):
    reply = tenant.send(offer(), header='<other:Rule s:mustUnderstand="1"/>')
    assert (reply.status, reply.fault_code) == (500, "MustUnderstand")
    role = {SOAP11: "actor", SOAP12: "role"}[tenant.soap]
    for_others = f'<other:Rule s:mustUnderstand="1" s:{role}="urn:gateway"/><other:Note/>'
    assert tenant.send(offer(), header=for_others).address


@pytest.mark.parametrize("times", [1, 2])
def test_equal_addressing_headers_count_once(tenant, times):
    reply = tenant.send(offer(), header=ADDRESSED * times)
    assert reply.address
    assert [e.text for e in reply.all("wsa:RelatesTo")] == ["urn:uuid:1"]
    assert reply.text("wsa:Action") == f"{NS['wsag']}/CreateAgreementResponse"


def test_a_fault_relates_to_its_request(tenant):
    reply = tenant.send(offer(pool="none"), header=ADDRESSED)
    assert reply.text("wsa:RelatesTo") == "urn:uuid:1"
    assert reply.text("wsa:Action") == "http://docs.oasis-open.org/wsrf/fault"


def test_addressing_headers_that_disagree_are_refused(alice):
    reply = alice.send(offer(), header=ADDRESSED + "<wsa:MessageID>urn:uuid:2</wsa:MessageID>")
    assert "wsa:MessageID comes twice" in reply.description


def test_a_reply_goes_only_to_the_caller(alice):
    header = ADDRESSED.replace(f"{NS['wsa']}/anonymous", "urn:example:elsewhere")
    assert "wsa:ReplyTo" in alice.send(offer(), header=header).description


def test_a_request_without_addressing_gets_a_reply_without(alice):
    assert alice.send(get("wsag:Template")).envelope.find("{*}Header") is None
