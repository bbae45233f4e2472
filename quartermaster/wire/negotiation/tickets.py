"""Sign, read and verify tickets, and read and write IssueTicket and RedeemTicket."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import datetime

from quartermaster.model import limits
from quartermaster.model.agreements.negotiations import Ticket
from quartermaster.model.certificates import Certificate, Signer
from quartermaster.model.errors import BadSignature, InvalidOffer, InvalidRequest
from quartermaster.model.limits import check_label
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, add, child, new, text_of
from quartermaster.wire.namespaces import DS, QMB, WSAG_NEG
from quartermaster.wire.negotiation.messages import read_proposal, write_proposal
from quartermaster.wire.security import signatures
from quartermaster.wire.security.receipts import sign_document, verify_receipt
from quartermaster.wire.validation import check_message

ISSUE, REDEEM = QMB("IssueTicket"), QMB("RedeemTicket")
_HEADER, _OFFER = QMB("Ticket"), WSAG_NEG("NegotiationCounterOffer")
# In base64 and in an envelope, it must still be within the limit on a request.
_MAX_BYTES = limits.BODY_BYTES * 2 // 3


def sign_ticket(ticket: Ticket, signer: Signer, now: datetime) -> bytes:
    """Sign a ticket: an offer's receipt with a qmb:Ticket header."""
    header = new(_HEADER)
    add(header, QMB("id"), ticket.id)
    add(header, QMB("factory"), ticket.factory)
    add(header, QMB("holder"), ticket.holder)
    content = header, write_proposal(ticket.proposal, _OFFER)
    document = sign_document(ticket.issued_by, content, signer, now)
    if len(document) > _MAX_BYTES:
        raise InvalidOffer(
            f"The ticket would be past the limit of {_MAX_BYTES} bytes. Commit the offer here."
        )
    return document


def read_ticket(document: bytes) -> Ticket:
    """Read a ticket without verifying it; `verify_ticket` does that."""
    root = _parse_ticket(document)
    header, offer = child(root, _HEADER), child(root, _OFFER)
    check_message(offer)
    return Ticket(
        id=text_of(header, QMB("id")),
        factory=factory_of(document),
        issued_by=text_of(root, QMB("tenant")),
        holder=text_of(header, QMB("holder")),
        proposal=read_proposal(offer),
    )


def verify_ticket(document: bytes, trusted: Sequence[Certificate]) -> Ticket:
    _parse_ticket(document)
    try:
        verify_receipt(document, trusted)
    except InvalidRequest as error:
        raise BadSignature(f"No site signs such a document: {error}") from None
    return read_ticket(document)


def factory_of(document: bytes) -> str:
    """Return the factory address that a ticket names, unverified."""
    return text_of(child(_parse_ticket(document), _HEADER), QMB("factory"))


def certificate_of(document: bytes) -> Certificate:
    """Return the certificate in a ticket's signature, unverified."""
    signature = signatures.only_signature(_parse_ticket(document))
    return signatures.read_certificate(signature.findtext(f".//{DS('X509Certificate')}"))


def _parse_ticket(document: bytes) -> Element:
    hint = "Give the document just as the site issued it."
    if len(document) > _MAX_BYTES:
        raise InvalidRequest(f"This is no ticket: it is past {_MAX_BYTES} bytes. {hint}")
    try:
        root = parse(document)
    except InvalidRequest:
        raise InvalidRequest(f"This is no ticket: it is cut short, or no XML. {hint}") from None
    if root.find(_HEADER) is None:
        raise InvalidRequest(f"This is no ticket: it lacks qmb:Ticket, as a receipt does. {hint}")
    return root


def write_issue(proposal_id: str, holder: str | None) -> Element:
    check_label(proposal_id, "OfferId")
    message = new(ISSUE)
    add(message, QMB("offerId"), proposal_id)
    if holder is not None:
        check_label(holder, "The holder")
        add(message, QMB("holder"), holder)
    return message


def read_issue(message: Element) -> tuple[str, str | None]:
    """Return the OfferId and the holder. Some stacks write an unset holder as empty."""
    holder = message.findtext(QMB("holder"), "").strip()
    return text_of(message, QMB("offerId")).strip(), holder or None


def write_issued(document: bytes) -> Element:
    return _message_with_ticket(QMB("IssueTicketResponse"), document)


def write_redeem(document: bytes, agreement_id: str) -> Element:
    _parse_ticket(document)
    check_label(agreement_id, "AgreementId")
    message = _message_with_ticket(REDEEM, document)
    add(message, QMB("agreementId"), agreement_id)
    return message


def read_redeem(message: Element) -> tuple[bytes, str | None]:
    return read_document(message), message.findtext(QMB("agreementId")) or None


def read_document(message: Element) -> bytes:
    try:
        return b64decode(text_of(message, QMB("ticket")))
    except ValueError:
        raise InvalidRequest("qmb:ticket is not base64. Encode the document's bytes.") from None


def write_redeemed(address: str) -> Element:
    reply = new(QMB("RedeemTicketResponse"))
    add(reply, QMB("agreement"), address)
    return reply


def read_redeemed(reply: Element) -> str:
    return text_of(reply, QMB("agreement"))


def _message_with_ticket(tag: str, document: bytes) -> Element:
    """Make a message with the ticket in base64, so that no SOAP stack can alter it."""
    message = new(tag)
    add(message, QMB("ticket"), b64encode(document).decode())
    return message
