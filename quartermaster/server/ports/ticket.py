"""The operations that issue and redeem tickets."""

from functools import partial

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.negotiations import HoldReference, Ticket
from quartermaster.model.errors import BadSignature, OfferAltered
from quartermaster.server.ports.calls import FACTORY_PATH, Call
from quartermaster.server.ports.changes import booking, changing
from quartermaster.services.accounts.signing_keys import site_certificates, site_signer
from quartermaster.services.agreements.tickets import issue_ticket, not_from_here, redeem_ticket
from quartermaster.wire.elements import Element
from quartermaster.wire.negotiation import tickets


def _issue(call: Call) -> bytes:
    proposal_id, holder = tickets.read_issue(call.message)
    hold = HoldReference(call.key, proposal_id)
    return call.service.peer_ticket(call.caller, hold, holder) or issue_ticket(
        call.site,
        call.caller,
        hold,
        holder,
        call.now,
        factory=call.base_url + FACTORY_PATH,
        sign=partial(tickets.sign_ticket, signer=site_signer(call.site, call.now), now=call.now),
    )


def _redeem(call: Call) -> Agreement:
    document, agreement_id = tickets.read_redeem(call.message)
    ticket = _verified(call, document)
    return redeem_ticket(call.site, call.caller, ticket, agreement_id, call.now)


def _write_redeemed(call: Call, agreement: Agreement) -> Element:
    return tickets.write_redeemed(call.address_of(agreement.key))


def _verified(call: Call, document: bytes) -> Ticket:
    """Verify the ticket. Its key tells whose it is, since a site may have several names."""
    own = site_certificates(call.site, call.now)
    try:
        if tickets.certificate_of(document) not in own:
            raise not_from_here(tickets.factory_of(document))
        return tickets.verify_ticket(document, own)
    except BadSignature as error:
        # As it is, this would say that the caller had failed to sign in.
        raise OfferAltered(
            f"The ticket was altered. {error} Send it just as the site issued it."
        ) from None


FACTORY_OPERATIONS = (booking(tickets.REDEEM, _redeem, _write_redeemed),)
NEGOTIATION_OPERATIONS = (
    changing(tickets.ISSUE, _issue, lambda _, document: tickets.write_issued(document)),
)
