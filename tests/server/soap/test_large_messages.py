"""A large Body is parsed only for a known caller, and what comes before it has tight limits."""

from dataclasses import replace

import pytest
from lxml import etree

from quartermaster.model import limits
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.wire.security.envelopes import sign_envelope
from tests.support import PASSWORD
from tests.support.signing import signer
from tests.support.soap import constant, envelope, interval, offer

LARGE = offer("".join(interval(constant(1 + n % 2), f"PT{n}M") for n in range(400)))


def token(password):
    return (
        "<wsse:Security><wsse:UsernameToken><wsse:Username>alice</wsse:Username>"
        f"<wsse:Password>{password}</wsse:Password></wsse:UsernameToken></wsse:Security>"
    )


def attributes(count, prefix=""):
    return "".join(f' {prefix}a{n}="u"' for n in range(count))


def broken(message):
    """Only a parser that reads the whole Body finds this."""
    return message.replace(b"</wsag:Terms>", b"</wrong>")


@pytest.fixture
def anonymous(alice):
    return replace(alice, auth=None)


@pytest.fixture
def signed(site, clock):
    trust_certificate(site, "alice", signer("alice").certificate)
    rotate_key(site, clock.now, signer("site"))

    def signed(by):
        root = etree.fromstring(envelope(LARGE))
        sign_envelope(root, by, clock.now)
        return etree.tostring(root)

    return signed


def test_a_large_body_is_not_parsed_without_the_right_password(alice, anonymous):
    message = broken(envelope(LARGE).encode())
    assert anonymous.post(message).status == 401
    assert replace(alice, auth=("alice", "wrong")).post(message).status == 401
    assert anonymous.post(broken(envelope(LARGE, token("wrong")).encode())).status == 401
    assert "not well-formed" in alice.post(message).description


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_large_request_may_carry_its_password_in_the_header(anonymous, encoding):
    assert anonymous.post(envelope(LARGE, token(PASSWORD)).encode(encoding)).address


def test_a_large_signed_body_is_parsed_only_if_a_registered_key_signed(anonymous, signed):
    assert "not trusted" in anonymous.post(broken(signed(signer("eve")))).description
    forged = signed(replace(signer("eve"), certificate=signer("alice").certificate))
    assert "not by that certificate's key" in anonymous.post(broken(forged)).description
    message = signed(signer("alice"))
    assert "not well-formed" in anonymous.post(broken(message)).description
    assert "has changed" in anonymous.post(message.replace(b"PT399M", b"PT400M")).description
    assert anonymous.post(message).address
    assert "replay" in anonymous.post(message).description


HEADERS = {
    "elements": ("<a/>" * 100_000, "2048 elements"),
    "attributes": (f"<a{attributes(3000)}/>", "2048 elements"),
    "namespaces": (f"<a{attributes(3000, 'xmlns:')}/>", "2048 elements"),
    "one endless tag": (f"<a{attributes(100_000)}/>", "131072 bytes"),
    "comments": ("<!---->" * 100_000, "131072 bytes"),
    "text": ("a" * limits.HEADER_BYTES, "131072 bytes"),
    "nesting": ("<a>" * 100_000, "depth limit"),
    "undeclared prefix": ("<nope:a/>", "not well-formed"),
}


@pytest.mark.parametrize("case", HEADERS)
def test_a_header_past_a_limit_is_refused_with_its_cause(anonymous, case):
    header, cause = HEADERS[case]
    reply = anonymous.send(LARGE, header=header)
    assert (reply.code, cause in reply.description) == ("InvalidRequest", True), reply.description


def test_a_large_message_with_a_dtd_or_no_body_is_refused(alice):
    assert "DTD" in alice.post(f"<!DOCTYPE e>{envelope(LARGE)}".encode()).description
    no_body = envelope("").replace("<s:Body></s:Body>", " " * 20_000)
    assert "Body" in alice.post(no_body.encode()).description


def test_a_header_within_the_limits_is_taken(alice):
    assert alice.send(offer(), header=f"<other:Note>{'n' * 30}</other:Note>" * 2000).address


BODIES = {
    "200000 elements": "<a/>" * limits.XML_ELEMENTS,
    "256 attributes": f"<a{attributes(20_000)}/>",
    "256 namespace": f"<a{attributes(200, 'xmlns:')}><a{attributes(2000, 'xmlns:b')}/></a>",
}


@pytest.mark.parametrize("cause", BODIES)
def test_a_body_past_a_limit_is_refused_with_its_cause(alice, cause):
    note = f"<other:Note>{BODIES[cause]}</other:Note>"
    assert cause in alice.send(offer(context=note)).description


def test_namespaces_may_be_declared_again_on_every_element(alice):
    again = '<qm:value xmlns:qm="urn:quartermaster:reservation:1" xmlns:x="urn:x">'
    assert alice.send(LARGE.replace("<qm:value>", again)).address
