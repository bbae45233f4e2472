import email
import gzip
import tracemalloc
from types import SimpleNamespace

import pytest
import requests
from lxml import etree
from werkzeug import Request

from quartermaster.model import limits
from quartermaster.server.soap.body import TooLarge, unpack
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.wire.security.envelopes import SignedEnvelope, sign_envelope
from tests.support.signing import signer
from tests.support.soap import MEDIA_TYPES, Reply, envelope, get, offer

TEMPLATES = envelope(get("wsag:Template")).encode()
GZIP = {"Content-Encoding": "gzip"}
BOUNDARY = "uuid:0ca0e16e-feb1-426c-97d8-c4508ada5e82+id=1"


def post(tenant, body, headers, auth=None):
    """Return the reply, taken out of any MIME package by the standard library."""
    response = requests.post(
        f"{tenant.server}/services/AgreementFactory",
        body,
        headers={"Content-Type": "text/xml", **headers},
        auth=tenant.auth if auth is None else auth,
        timeout=60,
    )
    head = f"Content-Type: {response.headers['Content-Type']}\r\n\r\n"
    package = email.message_from_bytes(head.encode() + response.content)
    (part,) = package.get_payload() if package.is_multipart() else [package]
    assert not package.defects
    content = part.get_payload(decode=True)
    reply = Reply(SimpleNamespace(**vars(response), content=content))
    reply.package, reply.part = package, part
    return reply


def mtom(document, media_type="text/xml", more=b""):
    """Return a body and headers in the form that WCF gives them."""
    head = (
        f"\r\n--{BOUNDARY}\r\nContent-ID: <http://tempuri.org/0>\r\n"
        "Content-Transfer-Encoding: 8bit\r\n"
        f'Content-Type: application/xop+xml;charset=utf-8;type="{media_type}"\r\n\r\n'
    )
    kind = (
        'multipart/related; type="application/xop+xml";start="<http://tempuri.org/0>";'
        f'boundary="{BOUNDARY}";start-info="{media_type}"'
    )
    return head.encode() + document + more + f"\r\n--{BOUNDARY}--\r\n".encode(), {
        "Content-Type": kind
    }


def test_a_gzip_body_is_served_up_to_the_limit_once_unpacked(alice):
    assert post(alice, gzip.compress(envelope(offer()).encode()), GZIP).address
    assert (
        post(alice, iter([gzip.compress(TEMPLATES)]), {"Content-Encoding": "X-GZIP"}).status == 200
    )
    assert post(alice, TEMPLATES, {"Content-Encoding": "identity"}).status == 200
    full = TEMPLATES.ljust(limits.BODY_BYTES)
    assert post(alice, gzip.compress(full), GZIP).status == 200
    refused = post(alice, gzip.compress(full + b" "), GZIP)
    assert (refused.status, refused.description[:8]) == (413, "Unpacked")


def test_a_bomb_is_unpacked_no_further_than_the_limit():
    bomb = gzip.compress(bytes(10 * limits.BODY_BYTES), 1)
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            unpack(Request.from_values(headers=GZIP), bomb)
        assert tracemalloc.get_traced_memory()[1] < 3 * limits.BODY_BYTES
    finally:
        tracemalloc.stop()


def test_a_bad_encoding_is_named(alice):
    packed = gzip.compress(TEMPLATES)
    for encoding in ("br", "gzip, gzip"):
        reply = post(alice, packed, {"Content-Encoding": encoding})
        assert (reply.status, reply.headers["Accept-Encoding"]) == (415, "gzip")
        assert f"Content-Encoding is {encoding}." in reply.description
    for body, headers, words in (
        (TEMPLATES, GZIP, "its body is not"),
        (packed[:-4] + bytes(4), GZIP, "damaged"),
        (packed[:-9], GZIP, "ends early"),
        (packed + gzip.compress(b" "), GZIP, "more follows"),
        (packed, {}, "Add the header"),
    ):
        assert words in post(alice, body, headers).description


def test_mtom_is_answered_as_mtom_and_so_are_its_faults(tenant):
    media_type = MEDIA_TYPES[tenant.soap]
    body, headers = mtom(envelope(offer(), soap=tenant.soap).encode(), media_type)
    booked = post(tenant, gzip.compress(body), headers | GZIP)
    malformed = post(tenant, *mtom(b"<", media_type))
    assert (bool(booked.address), malformed.code) == (True, "InvalidRequest")
    for reply in (booked, malformed):
        assert etree.QName(reply.envelope).namespace == tenant.soap
        assert [reply.package.get_param(name) for name in ("type", "start-info")] == [
            reply.part.get_content_type(),
            reply.part.get_param("type"),
        ]
        assert reply.package.get_param("start") == reply.part["Content-ID"]
        assert reply.part.get_params() == [
            ("application/xop+xml", ""),
            ("charset", "utf-8"),
            ("type", media_type),
        ]


def test_other_spellings_of_a_package_are_read(alice):
    body, headers = mtom(TEMPLATES)
    unquoted = {"Content-Type": headers["Content-Type"].replace(f'"{BOUNDARY}"', BOUNDARY)}
    for spelling in (
        (body.strip(), unquoted),
        (b"A preamble" + body.replace(b"\r\n", b"\n"), headers),
        mtom(TEMPLATES.decode().encode("utf-16")),
    ):
        assert post(alice, *spelling).all("wsag:Template")


def test_attachments_and_broken_packages_are_refused_by_name(alice):
    body, headers = mtom(TEMPLATES)
    attachment = f"\r\n--{BOUNDARY}\r\nContent-ID: <1>\r\n\r\ndata".encode()
    for request, words in (
        (mtom(TEMPLATES, more=attachment), "has attachments"),
        ((body[:-20], headers), "boundary"),
        ((body, {"Content-Type": "multipart/related"}), "boundary"),
        ((body.replace(b"\r\n\r\n", b"\r\n"), headers), "no empty line"),
        ((body.replace(b"8bit", b"base64"), headers), "is base64"),
        ((body.replace(b"application/xop+xml", b"image/png"), headers), "image/png"),
    ):
        assert words in post(alice, *request).description


def test_signatures_hold_through_gzip_and_mtom(alice, site, clock):
    trust_certificate(site, "alice", signer("alice").certificate)
    rotate_key(site, clock.now, signer("site"))
    sign_envelope(root := etree.fromstring(envelope(offer())), signer("alice"), clock.now)
    body, headers = mtom(etree.tostring(root))
    altered = post(alice, gzip.compress(body.replace(b">6<", b">7<")), headers | GZIP, auth=())
    reply = post(alice, gzip.compress(body), headers | GZIP, auth=())
    assert (altered.status, reply.status) == (401, 200)
    assert SignedEnvelope(reply.envelope).verify(signer("site").certificate, clock.now)
