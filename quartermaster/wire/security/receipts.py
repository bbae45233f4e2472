"""Sign and verify receipts: documents that prove an agreement's version or an offer."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from lxml import etree

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.errors import BadSignature, InvalidRequest
from quartermaster.wire.agreement.properties import (
    AGREEMENT_PROPERTIES,
    properties_of,
    read_agreement,
)
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, add, child, new, read_time, text_of
from quartermaster.wire.namespaces import DS, QMB, WSAG_NEG
from quartermaster.wire.negotiation.messages import read_proposal, write_proposal

# Every client loads this module, so cryptography and signxml are loaded only where they are used.
if TYPE_CHECKING:
    from quartermaster.model.certificates import Certificate, Signer

RECEIPT = QMB("Receipt")
_DOCUMENT, _OFFER = QMB("SignedDocument"), WSAG_NEG("NegotiationCounterOffer")


@dataclass(frozen=True)
class Receipt:
    """The content of a verified document."""

    signed_at: datetime
    # The SHA-256 fingerprint of the site's certificate.
    signed_by: str
    tenant: str
    subject: Agreement | Proposal


def sign_agreement(agreement: Agreement, signer: "Signer", now: datetime) -> bytes:
    properties = properties_of(agreement, now, list)
    content = (element for tag in AGREEMENT_PROPERTIES for element in properties[tag]())
    return sign_document(agreement.tenant, content, signer, now)


def sign_offer(proposal: Proposal, tenant: str, signer: "Signer", now: datetime) -> bytes:
    return sign_document(tenant, [write_proposal(proposal, _OFFER)], signer, now)


def sign_document(
    tenant: str, content: Iterable[Element], signer: "Signer", now: datetime
) -> bytes:
    from quartermaster.wire.security import signatures

    document = new(_DOCUMENT)
    add(document, QMB("signedAt"), now)
    add(document, QMB("tenant"), tenant)
    document.extend(content)
    return etree.tostring(signatures.sign(document, signer), xml_declaration=True, encoding="UTF-8")


def write_receipt(document: bytes) -> Element:
    """Wrap a document in base64, so that no SOAP stack can alter it on the way."""
    return new(RECEIPT, b64encode(document).decode())


def read_receipt(element: Element) -> bytes:
    return b64decode(element.text or "")


def verify_receipt(document: bytes, trusted: Sequence["Certificate"]) -> Receipt:
    """Verify a document offline, and read it. Its certificate must be valid at signing."""
    from quartermaster.model.certificates import fingerprint, why_invalid
    from quartermaster.wire.security import signatures

    root = parse(document)
    if root.tag != _DOCUMENT:
        raise InvalidRequest(
            "This is no signed agreement or offer: its root is not qmb:SignedDocument."
        )
    signature = signatures.only_signature(root)
    certificate = signatures.read_certificate(signature.findtext(f".//{DS('X509Certificate')}"))
    if certificate not in trusted:
        raise BadSignature(
            f"It is signed by the certificate {fingerprint(certificate)}, which is not among those "
            "that you trust. Get the site's certificates from its operator."
        )
    if [reference.get("URI") for reference in signature.iter(DS("Reference"))] != [""]:
        raise BadSignature("The signature does not cover the whole document.")
    signed_at = read_time(root, QMB("signedAt"))
    if why := why_invalid(certificate, signed_at):
        raise BadSignature(f"{why} The document says that it was signed outside that time.")
    signed = parse(signatures.verify(root, "./", certificate, signed_at)[0])
    is_offer = signed.find(_OFFER) is not None
    subject = read_proposal(child(signed, _OFFER)) if is_offer else read_agreement(signed)
    return Receipt(signed_at, fingerprint(certificate), text_of(signed, QMB("tenant")), subject)
