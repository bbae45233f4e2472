"""Messages as .NET's WCF sends them by default, held to what its channel accepts in reply."""

import socket
from base64 import b64encode
from dataclasses import replace
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest
import requests
from lxml import etree
from urllib3.util import SKIP_HEADER

from quartermaster.services.accounts.management import add_account
from tests.support import PASSWORD
from tests.support.processes import launched
from tests.support.soap import (
    NS,
    SOAP12,
    TERMINATE,
    Reply,
    constant,
    envelope,
    get,
    interval,
    offer,
    renew,
)

WSU = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
PASSWORD_TEXT = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-username-token-profile-1.0#PasswordText"
WSAM_ACTION = "{http://www.w3.org/2007/05/addressing/metadata}Action"
MESSAGE_ID = "urn:uuid:6132e583-dbcb-4668-8d0e-828fb557cf9d"


def test_ws_http_binding_gets_the_statuses_and_actions_that_it_expects(alice, clock):
    factory = f"{alice.server}/services/AgreementFactory"
    wsdl = etree.fromstring(requests.get(f"{factory}?wsdl", timeout=60).content)

    def call(port, operation, body, to, outcome="output"):
        named = f"[@name='{operation}']"
        bound = wsdl.find(
            f"{{*}}binding[@name='{port}Soap12']/{{*}}operation{named}/{{*}}operation"
        )
        action = bound.get("soapAction")
        header = f"""<wsa:Action s:mustUnderstand="1">{action}</wsa:Action>
          <wsa:MessageID>{MESSAGE_ID}</wsa:MessageID>
          <wsa:ReplyTo><wsa:Address>{NS["wsa"]}/anonymous</wsa:Address></wsa:ReplyTo>
          <wsa:To s:mustUnderstand="1">{to}</wsa:To>
          <wsse:Security s:mustUnderstand="1" xmlns:u="{WSU}">
            <u:Timestamp u:Id="_0"><u:Created>{clock.now:%FT%T}.000Z</u:Created>
              <u:Expires>{clock.now:%FT%H}:05:00.000Z</u:Expires></u:Timestamp>
            <wsse:UsernameToken u:Id="uuid-1"><wsse:Username>alice</wsse:Username>
              <wsse:Password Type="{PASSWORD_TEXT}">{PASSWORD}</wsse:Password></wsse:UsernameToken>
          </wsse:Security>"""
        media_type = f'application/soap+xml; charset=utf-8; action="{action}"'
        document = envelope(body, header, SOAP12).encode()
        headers = {"Content-Type": media_type, "User-Agent": SKIP_HEADER}
        reply = Reply(requests.post(to, document, headers=headers, timeout=60))
        declared = wsdl.find(f"{{*}}portType[@name='{port}']/{{*}}operation{named}/{{*}}{outcome}")
        # With any other status, WCF throws without reading the body.
        assert reply.status == {"output": 200, "fault": 500}[outcome], reply.description
        assert reply.text("wsa:Action") == declared.get(WSAM_ACTION)
        assert reply.text("wsa:RelatesTo") == MESSAGE_ID
        assert len(reply.all(f"wsse:Security/{{{WSU}}}Timestamp")) == 1
        return reply

    def create(body, outcome="output"):
        return call("AgreementFactory", "CreateAgreement", body, factory, outcome)

    def end_at(time, outcome="output"):
        return call("Agreement", "SetTerminationTime", renew(time), agreement, outcome)

    agreement = create(offer(start="2040-01-02T10:00:00.0000000+01:00")).address
    assert create(offer(interval(constant(11))), "fault").code == "NoCapacity"
    renewed = end_at("2040-01-02T12:00:00.1234567Z")
    assert renewed.text("rl:NewTerminationTime") == "2040-01-02T12:00:00.123456Z"
    # A DateTime of unspecified kind, and one that was never set.
    for time in ("2040-01-02T11:00:00", "0001-01-01T00:00:00"):
        assert "has no offset from UTC" in end_at(time, "fault").description
        assert "has no offset from UTC" in create(offer(start=time), "fault").description
    call("Agreement", "Terminate", TERMINATE, agreement)


@pytest.mark.parametrize(
    "trust",
    [
        "http://schemas.xmlsoap.org/ws/2005/02/trust",
        "http://docs.oasis-open.org/ws-sx/ws-trust/200512",
    ],
)
def test_a_secure_conversation_is_refused_with_the_setting_that_turns_it_off(alice, trust):
    document = envelope(f'<RequestSecurityToken xmlns="{trust}"/>', "", SOAP12).encode()
    headers = {"Content-Type": "application/soap+xml", "User-Agent": SKIP_HEADER}
    factory = f"{alice.server}/services/AgreementFactory"
    reply = Reply(requests.post(factory, document, headers=headers, timeout=60))
    assert reply.status == 500
    assert "EstablishSecurityContext to false" in reply.description


def test_a_basic_password_is_read_in_latin_1_too(alice, site):
    add_account(site, "zoe", "Zoë: größer als gedacht")
    for password, codec, status in (
        ("Zoë: größer als gedacht", "utf-8", 200),
        ("Zoë: größer als gedacht", "latin-1", 200),
        ("Zoé: größer als gedacht", "latin-1", 401),
    ):
        zoe = replace(alice, auth=("zoe", password.encode(codec)))
        assert zoe.send(get("wsag:Template")).status == status


def test_templates_are_within_the_default_quotas(alice):
    reply = alice.send(get("wsag:Template"))
    elements = list(reply.envelope.iter())
    assert len(reply.all("wsag:Template")) == 2
    assert int(reply.headers["Content-Length"]) <= 65_536
    assert max(len(list(element.iterancestors())) for element in elements) < 32
    assert max(len(element.text or "") for element in elements) <= 8192
    # MaxBytesPerRead bounds a start tag, and the envelope's declares every prefix.
    assert etree.tostring(reply.envelope).index(b">") < 4096


def test_basic_sign_in_probes_and_waits_for_continue_on_one_connection(site, tmp_path):
    body = envelope(offer()).encode()
    address = b" /services/AgreementFactory HTTP/1.1\r\nHost: qm\r\n"
    post = b"POST%sContent-Type: text/xml; charset=utf-8\r\nExpect: 100-continue\r\n" % address
    post += b"Content-Length: %d\r\n" % len(body)
    basic = b"Authorization: Basic %s\r\n" % b64encode(f"alice:{PASSWORD}".encode())

    def answer(method):
        with HTTPResponse(client, method=method) as response:
            response.begin()
            response.read()
            return response

    def send(head):
        client.sendall(head + b"\r\n")
        invitation = b"HTTP/1.1 100 Continue\r\n\r\n"
        assert client.recv(len(invitation)) == invitation
        client.sendall(body)
        return answer("POST")

    with (
        launched("--data", tmp_path / "site") as server,
        socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as client,
    ):
        client.sendall(b"HEAD%s\r\n" % address)
        assert not answer("HEAD").will_close
        challenge = send(post)
        assert (challenge.status, challenge.headers["WWW-Authenticate"][:12]) == (
            401,
            "Basic realm=",
        )
        assert send(post + basic).status == 200


@pytest.mark.parametrize(("agent", "status"), [("Apache-CXF/4.1.0", 500), ("gSOAP/2.8", 400)])
def test_cxf_too_gets_a_senders_fault_with_the_status_that_it_reads(alice, agent, status):
    response = requests.post(
        f"{alice.server}/services/AgreementFactory",
        envelope(offer(interval(constant(11))), "", SOAP12).encode(),
        headers={"Content-Type": "application/soap+xml", "User-Agent": agent},
        auth=("alice", PASSWORD),
        timeout=60,
    )
    assert (response.status_code, Reply(response).fault_code) == (status, "Sender")
