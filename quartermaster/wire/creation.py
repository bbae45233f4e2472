"""CreateAgreement and CreatePendingAgreement."""

from dataclasses import dataclass

from quartermaster.model.agreements import Offer
from quartermaster.model.callbacks import Endpoint
from quartermaster.model.negotiations import Stance
from quartermaster.wire.elements import Element, add, new
from quartermaster.wire.namespaces import WSAG, WSAG_NEG
from quartermaster.wire.negotiations import add_offer_context
from quartermaster.wire.offers import write_offer
from quartermaster.wire.references import add_reference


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
        extension = add(
            message, WSAG_NEG("RenegotiationExtension" if changed else "NegotiationExtension")
        )
        add_reference(
            extension, WSAG_NEG("ResponderNegotiationEPR"), Endpoint(commits.negotiation_address)
        )
        if changed:
            add_reference(extension, WSAG_NEG("ResponderAgreementEPR"), Endpoint(changed))
        add_offer_context(extension, commits.proposal_id, Stance.ACCEPTABLE)
    return message
