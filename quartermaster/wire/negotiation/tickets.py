"""A ticket as a signed document, and the messages that issue and redeem one."""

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
_HEADING, _OFFER = QMB("Ticket"), WSAG_NEG("NegotiationCounterOffer")
# In base64 and in an envelope, it must still be within the limit on a request.
_LARGEST_BYTES = limits.BODY_BYTES * 2 // 3


def sign_ticket(ticket: Ticket, signer: Signer, now: datetime) -> bytes:
    """An offer's receipt, with a heading that makes it a ticket."""
    heading = new(_HEADING)
    add(heading, QMB("id"), ticket.id)
    add(heading, QMB("factory"), ticket.factory)
    add(heading, QMB("holder"), ticket.holder)
    content = heading, write_proposal(ticket.proposal, _OFFER)
    document = sign_document(ticket.issued_by, content, signer, now)
    if len(document) > _LARGEST_BYTES:
        raise InvalidOffer(
            f"The ticket would be past the limit of {_LARGEST_BYTES} bytes. Commit the offer here."
        )
    return document


def read_ticket(document: bytes) -> Ticket:
    """What it claims. Only `verify_ticket` tells whether that is so."""
    root = _root_of(document)
    heading, offer = child(root, _HEADING), child(root, _OFFER)
    check_message(offer)
    return Ticket(
        id=text_of(heading, QMB("id")),
        factory=factory_of(document),
        issued_by=text_of(root, QMB("tenant")),
        holder=text_of(heading, QMB("holder")),
        proposal=read_proposal(offer),
    )


def verify_ticket(document: bytes, trusted: Sequence[Certificate]) -> Ticket:
    _root_of(document)
    try:
        verify_receipt(document, trusted)
    except InvalidRequest as error:
        raise BadSignature(f"No site signs such a document: {error}") from None
    return read_ticket(document)


def factory_of(document: bytes) -> str:
    """Unverified."""
    return text_of(child(_root_of(document), _HEADING), QMB("factory"))


def certificate_of(document: bytes) -> Certificate:
    """Unverified."""
    signature = signatures.only_signature(_root_of(document))
    return signatures.read_certificate(signature.findtext(f".//{DS('X509Certificate')}"))


def _root_of(document: bytes) -> Element:
    cure = "Give the document just as the site issued it."
    if len(document) > _LARGEST_BYTES:
        raise InvalidRequest(f"This is no ticket: it is past {_LARGEST_BYTES} bytes. {cure}")
    try:
        root = parse(document)
    except InvalidRequest:
        raise InvalidRequest(f"This is no ticket: it is cut short, or no XML. {cure}") from None
    if root.find(_HEADING) is None:
        raise InvalidRequest(f"This is no ticket: it lacks qmb:Ticket, as a receipt does. {cure}")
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
    """The OfferId and the holder. Some stacks write an empty element for what was never set."""
    holder = message.findtext(QMB("holder"), "").strip()
    return text_of(message, QMB("offerId")).strip(), holder or None


def write_issued(document: bytes) -> Element:
    return _carrying(QMB("IssueTicketResponse"), document)


def write_redeem(document: bytes, agreement_id: str) -> Element:
    _root_of(document)
    check_label(agreement_id, "AgreementId")
    message = _carrying(REDEEM, document)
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


def _carrying(tag: str, document: bytes) -> Element:
    """In base64, so that no SOAP stack can respell it on the way."""
    message = new(tag)
    add(message, QMB("ticket"), b64encode(document).decode())
    return message
