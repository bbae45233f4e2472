"""Read and write CreateAgreement and CreatePendingAgreement."""

from dataclasses import dataclass

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.notifications import Endpoint
from quartermaster.wire.addressing import add_reference, read_reference
from quartermaster.wire.agreement.offers import read_offer, write_offer
from quartermaster.wire.elements import Element, add, child, known_extensions, new, text_of
from quartermaster.wire.namespaces import WSAG, WSAG_NEG
from quartermaster.wire.negotiation.messages import add_offer_context

_RENEGOTIATION = WSAG_NEG("RenegotiationExtension")


@dataclass(frozen=True)
class Commit:
    negotiation_address: str
    proposal_id: str
    # Set for a renegotiation.
    agreement_address: str | None = None


def write_create(
    offer: Offer,
    *,
    pending: bool = False,
    acceptance: Endpoint | None = None,
    commits: Commit | None = None,
) -> Element:
    message = new(WSAG("CreatePendingAgreementInput" if pending else "CreateAgreementInput"))
    if acceptance:
        add_reference(message, WSAG("AgreementAcceptanceEPR"), acceptance)
    message.append(write_offer(offer))
    if commits:
        changed = commits.agreement_address
        extension = add(message, _RENEGOTIATION if changed else WSAG_NEG("NegotiationExtension"))
        add_reference(
            extension, WSAG_NEG("ResponderNegotiationEPR"), Endpoint(commits.negotiation_address)
        )
        if changed:
            add_reference(extension, WSAG_NEG("ResponderAgreementEPR"), Endpoint(changed))
        add_offer_context(extension, commits.proposal_id, Stance.ACCEPTABLE)
    return message


def read_create(message: Element) -> tuple[Offer, Endpoint | None, Commit | None]:
    """Return the offer, the endpoint for the decision, and the hold that it commits."""
    extensions = known_extensions(message, WSAG_NEG("NegotiationExtension"), _RENEGOTIATION)
    if len(extensions) > 1:
        raise InvalidOffer("One request commits one offer. Send one negotiation extension.")
    acceptance = message.find(WSAG("AgreementAcceptanceEPR"))
    return (
        read_offer(child(message, WSAG("AgreementOffer"))),
        None if acceptance is None else read_reference(acceptance),
        _read_commit(extensions[0]) if extensions else None,
    )


def _read_commit(extension: Element) -> Commit:
    def address(name: str) -> str:
        return read_reference(child(extension, WSAG_NEG(name))).address

    context = child(extension, WSAG_NEG("NegotiationOfferContext"))
    proposal = text_of(context, WSAG_NEG("CounterOfferTo")).strip()
    changed = address("ResponderAgreementEPR") if extension.tag == _RENEGOTIATION else None
    return Commit(address("ResponderNegotiationEPR"), proposal, changed)
