"""The operations of the negotiation factory and of a negotiation."""

from quartermaster.model.agreements.negotiations import Negotiation, Reply, Stance
from quartermaster.model.notifications import Endpoint
from quartermaster.server.ports import ticket
from quartermaster.server.ports.calls import (
    FACTORY_PATH,
    NEGOTIATION_PATH,
    Call,
    key_in,
)
from quartermaster.server.ports.changes import changing, empty_reply
from quartermaster.server.ports.properties import property_operations
from quartermaster.services.accounts.signing_keys import site_signer
from quartermaster.services.agreements import negotiations
from quartermaster.wire.addressing import add_reference
from quartermaster.wire.agreement.properties import Properties
from quartermaster.wire.agreement.templates import write_template
from quartermaster.wire.elements import Element, new
from quartermaster.wire.namespaces import WSAG_NEG
from quartermaster.wire.negotiation.messages import (
    read_initiate,
    read_negotiate,
    write_negotiation_context,
    write_proposal,
    write_reply,
)
from quartermaster.wire.security.receipts import RECEIPT, sign_offer, write_receipt


def _initiate(call: Call) -> Negotiation:
    address, expires_at = read_initiate(call.message)
    agreement = None if address is None else key_in(address)
    return negotiations.initiate(
        call.site, call.caller, call.now, agreement=agreement, expires_at=expires_at
    )


def _write_initiated(call: Call, negotiation: Negotiation) -> Element:
    reply = new(WSAG_NEG("InitiateNegotiationOutput"))
    created = Endpoint(f"{call.base_url}{NEGOTIATION_PATH}{negotiation.key}")
    add_reference(reply, WSAG_NEG("CreatedNegotiationEPR"), created)
    return reply


def _negotiate(call: Call) -> Reply:
    proposals = read_negotiate(call.message)
    return call.service.negotiate(call.caller, call.key, proposals)


def _advertise(call: Call) -> None:
    call.service.advertise(call.caller, call.key, read_negotiate(call.message))


def _properties(call: Call) -> Properties:
    negotiation, tree = negotiations.read_negotiation(call.site, call.caller, call.key, call.now)
    agreement = negotiation.agreement and call.address_of(negotiation.agreement)
    template, offer = WSAG_NEG("NegotiableTemplate"), WSAG_NEG("NegotiationOffer")
    return {
        WSAG_NEG("NegotiationContext"): lambda: [
            write_negotiation_context(
                agreement, negotiation.expires_at, call.base_url + FACTORY_PATH
            )
        ],
        template: lambda: [
            write_template(pool, call.now, template) for pool in call.service.list_pools()
        ],
        offer: lambda: [write_proposal(proposal, offer) for proposal in tree],
        RECEIPT: lambda: [
            write_receipt(
                sign_offer(held, negotiation.tenant, site_signer(call.site, call.now), call.now)
            )
            for held in tree
            if held.by_site and held.stance is Stance.ACCEPTABLE
        ],
    }


def _terminate(call: Call) -> None:
    call.service.terminate_negotiation(call.caller, call.key)


FACTORY_OPERATIONS = (changing(WSAG_NEG("InitiateNegotiationInput"), _initiate, _write_initiated),)
OPERATIONS = (
    changing(
        WSAG_NEG("NegotiateInput"), _negotiate, lambda call, reply: write_reply(reply, call.now)
    ),
    changing(WSAG_NEG("AdvertiseInput"), _advertise, empty_reply(WSAG_NEG("AdvertiseOutput"))),
    changing(WSAG_NEG("TerminateInput"), _terminate, empty_reply(WSAG_NEG("TerminateResponse"))),
    *ticket.NEGOTIATION_OPERATIONS,
    *property_operations(WSAG_NEG("NegotiationProperties"), _properties),
)
