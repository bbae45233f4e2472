"""Sign and verify SOAP envelopes with WS-Security: an X.509 certificate and a timestamp."""

import hashlib
import secrets
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from cryptography.hazmat.primitives.serialization import Encoding
from lxml import etree

from quartermaster.model.certificates import Certificate, Signer
from quartermaster.model.errors import BadSignature, InvalidRequest
from quartermaster.model.time.text import format_time
from quartermaster.wire.addressing import REPEAT
from quartermaster.wire.elements import Element, add, read_optional_time, read_time, tag_of
from quartermaster.wire.namespaces import DS, WSA, WSSE, WSU
from quartermaster.wire.projects import PROJECT_HEADER
from quartermaster.wire.security import signatures
from quartermaster.wire.security.key_info import read_key_info

FRESH_FOR = timedelta(minutes=5)
_CLOCK_SKEW = timedelta(minutes=1)
# Each reference costs a pass over the message.
_MAX_REFERENCES = 24
_PROFILES = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
_X509 = f"{_PROFILES}-x509-token-profile-1.0#X509v3"
_BASE64 = f"{_PROFILES}-soap-message-security-1.0#Base64Binary"
_ID = WSU("Id")


def has_timestamp(headers: Iterable[Element]) -> bool:
    return any(h.tag == WSSE("Security") and h.find(WSU("Timestamp")) is not None for h in headers)


def stamp_envelope(envelope: Element, now: datetime) -> Element:
    """Add a wsu:Timestamp to the wsse:Security header, and return that header."""
    soap = etree.QName(envelope).namespace
    if (header := envelope.find(f"{{{soap}}}Header")) is None:
        envelope.insert(0, header := etree.Element(f"{{{soap}}}Header"))
    if (security := header.find(WSSE("Security"))) is None:
        security = etree.SubElement(
            header, WSSE("Security"), nsmap={WSSE.prefix: WSSE.uri, WSU.prefix: WSU.uri}
        )
    timestamp = add(security, WSU("Timestamp"))
    _assign_id(timestamp)
    second = now.replace(microsecond=0)
    add(timestamp, WSU("Created"), second)
    add(timestamp, WSU("Expires"), second + FRESH_FOR)
    return security


def sign_envelope(envelope: Element, signer: Signer, now: datetime) -> None:
    """Sign the Body, a new timestamp, the project and addressing headers. Change nothing after."""
    security = stamp_envelope(envelope, now)
    header, timestamp = envelope[0], security[-1]
    covered = [
        envelope[-1],
        *header.iterfind(WSA("*")),
        *header.iterfind(REPEAT),
        *header.iterfind(PROJECT_HEADER),
        *header.iterfind(f"*[@{WSA('IsReferenceParameter')}]"),
    ]
    token = add(
        security,
        WSSE("BinarySecurityToken"),
        b64encode(signer.certificate.public_bytes(Encoding.DER)).decode(),
    )
    token.attrib.update({"EncodingType": _BASE64, "ValueType": _X509})
    ids = [_assign_id(element) for element in (*covered, timestamp)]
    key_info = etree.Element(DS("KeyInfo"), nsmap={DS.prefix: DS.uri, WSSE.prefix: WSSE.uri})
    reference = add(add(key_info, WSSE("SecurityTokenReference")), WSSE("Reference"))
    reference.attrib.update({"URI": "#" + _assign_id(token), "ValueType": _X509})
    security.append(signatures.sign(envelope, signer, ids, key_info))


def _assign_id(element: Element) -> str:
    # Random, so that two equal requests in one second are not a replay.
    element.set(_ID, id := f"id-{secrets.token_hex(12)}")
    return id


def is_signed(envelope: Element) -> bool:
    return envelope.find(f"{{*}}Header/{WSSE('Security')}/{DS('Signature')}") is not None


@dataclass(frozen=True)
class Verified:
    # The only headers that may be acted on.
    headers: list[Element]
    # Equal for a message that is sent again.
    digest: str
    fresh_until: datetime


class SignedEnvelope:
    """An envelope with a signature. Trust nothing in it until `verify` returns."""

    def __init__(self, envelope: Element) -> None:
        soap = etree.QName(envelope).namespace
        if [block.tag for block in envelope] != [f"{{{soap}}}Header", f"{{{soap}}}Body"]:
            raise BadSignature("A signed envelope holds one Header and one Body, and nothing else.")
        self._envelope, (self._header, self._body) = envelope, envelope
        blocks = self._header.findall(WSSE("Security"))
        if len(blocks) != 1:
            raise BadSignature("A signed envelope needs exactly one wsse:Security header.")
        self._security = blocks[0]
        self._signature = signatures.only_signature(self._security)
        self._path = f"./{tag_of(self._header)}/{WSSE('Security')}/"
        self._by_id = _elements_by_id(envelope)
        self.certificate_id = read_key_info(self._signature, self._by_id)

    def is_by_key_of(self, certificate: Certificate) -> bool:
        """Say whether the certificate's key made the signature, whatever its validity dates."""
        try:
            self.check_key(certificate, certificate.not_valid_before_utc)
        except BadSignature:
            return False
        return True

    def check_key(self, certificate: Certificate, now: datetime) -> None:
        """Check only that the certificate's key made the signature, which needs no Body."""
        signatures.check_key(self._envelope, self._path, certificate, now)

    def verify(self, certificate: Certificate, now: datetime) -> Verified:
        covered = self._covered()
        timestamps = self._security.findall(WSU("Timestamp"))
        if self._body not in covered:
            raise BadSignature("The signature does not cover this envelope's Body. Sign the Body.")
        if len(timestamps) != 1 or timestamps[0] not in covered:
            raise BadSignature("The signature must cover one wsu:Timestamp in wsse:Security.")
        contents = signatures.verify(self._envelope, self._path, certificate, now)
        digest = hashlib.sha256(b"".join(sorted(set(contents)))).hexdigest()
        headers = [block for block in self._header if block in covered]
        return Verified(headers, digest, _fresh_until(timestamps[0], now))

    def _covered(self) -> list[Element]:
        """Return the signed elements. Each must be signed whole, as it will be read."""
        references = self._signature.findall(f"{DS('SignedInfo')}/{DS('Reference')}")
        if len(self._signature.findall(DS("SignedInfo"))) != 1 or len(references) > _MAX_REFERENCES:
            raise BadSignature(
                f"A signature has one SignedInfo, with up to {_MAX_REFERENCES} references."
            )
        for reference in references:
            transforms = [t.get("Algorithm") for t in reference.iter(DS("Transform"))]
            if reference.get("URI") not in self._by_id or transforms != [
                signatures.EXCLUSIVE.value
            ]:
                raise BadSignature(
                    "Each reference must name an element of this message by its id, with exclusive "
                    "canonicalization as its one transform."
                )
        return [self._by_id[reference.get("URI", "")] for reference in references]


def _elements_by_id(envelope: Element) -> dict[str, Element]:
    """Map reference URIs to elements, by any attribute that could be taken for an id."""
    ids: list[Any] = envelope.xpath("//@*[translate(local-name(), 'ID', 'id') = 'id']")
    in_use = {
        reference.get("URI") for reference in envelope[0].iter(DS("Reference"), WSSE("Reference"))
    }
    for uri, uses in Counter(f"#{id}" for id in ids).items():
        if uses > 1 and uri in in_use:
            raise BadSignature(f'The id "{uri[1:80]}" is a duplicate. Give each element its own.')
    return {f"#{id}": id.getparent() for id in ids if id and not id.startswith("#")}


def _fresh_until(timestamp: Element, now: datetime) -> datetime:
    try:
        created = read_time(timestamp, WSU("Created"))
        expires = read_optional_time(timestamp, WSU("Expires"))
    except InvalidRequest as error:
        raise BadSignature(str(error)) from None
    if not now - FRESH_FOR < created <= now + _CLOCK_SKEW or (expires and expires <= now):
        raise BadSignature(
            f"The timestamp from {format_time(created)} has expired or lies ahead; it is "
            f"{format_time(now)} here. Check your clock, and sign the message anew."
        )
    return created + FRESH_FOR
