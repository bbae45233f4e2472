"""The ways in which a signature names its certificate. KeyInfo is not signed, so tests swap it."""

import hashlib
from base64 import b64encode
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from lxml import etree

from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.services.agreements.queries import history
from quartermaster.wire.security.envelopes import sign_envelope
from tests.support.signing import issued, signer
from tests.support.soap import NS, Tenant, constant, envelope, interval, offer

PROFILE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-x509-token-profile-1.0"
THUMBPRINT = "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#ThumbprintSHA1"


def identifier(kind, value):
    encoded = b64encode(value).decode()
    return f'<wsse:KeyIdentifier ValueType="{kind}">{encoded}</wsse:KeyIdentifier>'


def by_thumbprint(who):
    return identifier(THUMBPRINT, hashlib.sha1(der(who)).digest())


def by_key_identifier(who, value=None):
    key = who.key.public_key().public_bytes(Encoding.DER, PublicFormat.PKCS1)
    return identifier(f"{PROFILE}#X509SubjectKeyIdentifier", value or hashlib.sha1(key).digest())


def by_serial(who):
    return (
        f"<X509Data><X509IssuerSerial><X509IssuerName>{who.certificate.issuer.rfc4514_string()}"
        f"</X509IssuerName><X509SerialNumber>{who.certificate.serial_number}</X509SerialNumber>"
        "</X509IssuerSerial></X509Data>"
    )


def by_path(*chain):
    content = b"".join(map(der, chain))
    return embedded("X509PKIPathv1", b"\x30\x82" + len(content).to_bytes(2) + content)


def embedded(kind, value):
    return (
        f'<wsse:Embedded><wsse:BinarySecurityToken ValueType="{PROFILE}#{kind}">'
        f"{b64encode(value).decode()}</wsse:BinarySecurityToken></wsse:Embedded>"
    )


def der(who):
    return who.certificate.public_bytes(Encoding.DER)


@pytest.fixture
def book(server, site, clock):
    """Book, and return the tenant that the site booked for, or else its refusal."""
    rotate_key(site, clock.now, signer("site"))

    def book(who, reference):
        root = etree.fromstring(envelope(offer(interval(constant(0.5)))))
        sign_envelope(root, who, clock.now)
        root.find(".//{*}KeyInfo")[0] = etree.fromstring(
            f'<wsse:SecurityTokenReference xmlns:wsse="{NS["wsse"]}" '
            f'xmlns="http://www.w3.org/2000/09/xmldsig#">{reference}</wsse:SecurityTokenReference>'
        )
        before = {line.key for line in history(site, clock.now)}
        reply = Tenant(server, auth=None).post(etree.tostring(root))
        new = [line.tenant for line in history(site, clock.now) if line.key not in before]
        assert reply.status == (200 if new else 401), reply.description
        return new[0] if new else reply.description

    return book


def test_each_kind_of_reference_counts_for_a_registered_certificate_only(book, site):
    alice, stranger = issued("alice"), issued("next", serial=2)
    trust_certificate(site, "alice", alice.certificate)
    for refer in (by_thumbprint, by_key_identifier, by_serial, by_path):
        assert book(alice, refer(alice)) == "alice"
        assert "not trusted" in book(stranger, refer(stranger))
        assert "not by that certificate's key" in book(
            replace(alice, key=stranger.key), refer(alice)
        )


def test_a_path_takes_no_trust_from_its_issuers(book, site):
    alice, child = signer("alice"), issued("next", by="alice")
    trust_certificate(site, "alice", alice.certificate)
    assert "not trusted" in book(child, by_path(alice, child))
    assert "not by that certificate's key" in book(child, by_path(child, alice))
    trust_certificate(site, "bob", child.certificate)
    assert book(child, by_path(alice, child)) == "bob"


def test_the_key_tells_apart_certificates_that_share_an_id(book, site):
    alice, bob = issued("alice", identifier=b"same"), issued("next", by="next", identifier=b"same")
    expired = issued("alice", serial=2, until=2021, identifier=b"same")
    for name, who in (("alice", expired), ("alice", alice), ("bob", bob)):
        trust_certificate(site, name, who.certificate)
    for name, who in (("alice", alice), ("bob", bob)):
        assert book(who, by_serial(who)) == book(who, by_key_identifier(who, b"same")) == name
    assert "expired at 2021" in book(expired, by_thumbprint(expired))
    trust_certificate(site, "bob", issued("alice", serial=3, identifier=b"same").certificate)
    assert "Several users" in book(alice, by_key_identifier(alice, b"same"))
    assert book(alice, by_thumbprint(alice)) == "alice"


def test_a_bad_reference_names_its_fault(book):
    alice = signer("alice")
    for reference, cause in (
        (embedded("X509PKIPathv1", b""), "path is damaged"),
        (embedded("X509PKIPathv1", b"\x30\x82\xff\xff" + der(alice)), "path is damaged"),
        (embedded("X509PKIPathv1", der(alice)), "damaged"),
        (embedded("PKCS7", der(alice)), 'ValueType "PKCS7"'),
        (f'<wsse:KeyIdentifier ValueType="{THUMBPRINT}">é</wsse:KeyIdentifier>', "not base64"),
        ('<wsse:Reference URI="#nothing"/>', "not in the message"),
        ("<KeyName>alice</KeyName>", "names no certificate"),
    ):
        assert cause in book(alice, reference)
