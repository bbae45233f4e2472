"""Read and write the messages of WS-Agreement Negotiation."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from quartermaster.model import limits
from quartermaster.model.agreements.negotiations import (
    Change,
    ChangeKind,
    Proposal,
    Refusal,
    Reply,
    Stance,
)
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.notifications import Endpoint
from quartermaster.wire.addressing import add_reference, read_reference
from quartermaster.wire.agreement.offers import read_offer, write_offer
from quartermaster.wire.agreement.templates import read_pool, write_template
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    child,
    known_extensions,
    local_name,
    new,
    printable,
    read_optional_time,
    text_of,
)
from quartermaster.wire.faults import add_shortfall, read_shortfall
from quartermaster.wire.namespaces import QM, QMB, WSAG, WSAG_NEG
from quartermaster.wire.negotiation.constraints import add_leeway, read_leeway
from quartermaster.wire.terms.brokering import read_sites, write_sites
from quartermaster.wire.terms.prices import read_price, write_price

_SITE = "NegotiationResponder"
_TENANT = "NegotiationInitiator"
_EXPIRY = WSAG_NEG("ExpirationTime")


def write_initiate(agreement_address: str | None, expires_at: datetime | None) -> Element:
    message = new(WSAG_NEG("InitiateNegotiationInput"))
    message.append(write_negotiation_context(agreement_address, expires_at))
    return message


def read_initiate(message: Element) -> tuple[str | None, datetime | None]:
    """Return the address of the agreement to renegotiate, and the negotiation's expiry."""
    known_extensions(message)
    context = child(message, WSAG_NEG("NegotiationContext"))
    if text_of(context, WSAG_NEG("AgreementResponder")) != _SITE:
        raise InvalidOffer(f"The site makes the agreement: set AgreementResponder to {_SITE}.")
    agreement = context.find(f"{WSAG_NEG('NegotiationType')}/*/{WSAG_NEG('ResponderAgreementEPR')}")
    address = None if agreement is None else read_reference(agreement).address
    return address, read_optional_time(context, _EXPIRY)


def write_negotiation_context(
    agreement_address: str | None, expires_at: datetime | None, factory_address: str | None = None
) -> Element:
    context = new(WSAG_NEG("NegotiationContext"))
    kind = add(context, WSAG_NEG("NegotiationType"))
    if agreement_address is None:
        add(kind, WSAG_NEG("Negotiation"))
    else:
        add_reference(
            add(kind, WSAG_NEG("Renegotiation")),
            WSAG_NEG("ResponderAgreementEPR"),
            Endpoint(agreement_address),
        )
    add_optional(context, _EXPIRY, expires_at)
    add(context, WSAG_NEG("AgreementResponder"), _SITE)
    if factory_address:
        add_reference(context, WSAG_NEG("AgreementFactoryEPR"), Endpoint(factory_address))
    return context


def write_negotiate(proposals: Iterable[Proposal]) -> Element:
    message = new(WSAG_NEG("NegotiateInput"))
    message.extend(write_proposal(each, WSAG_NEG("NegotiationOffer")) for each in proposals)
    return message


def read_negotiate(message: Element) -> list[Proposal]:
    """Read the offers of Negotiate or Advertise, dropping the fields that only the site may set."""
    known_extensions(message)
    if len(message) > limits.PROPOSALS:
        raise InvalidOffer(f"The limit is {limits.PROPOSALS} offers in one message.")
    return [
        replace(read_proposal(e), by_site=False, changes=(), refusal=None, price=None, sites={})
        for e in message
    ]


def write_reply(reply: Reply, now: datetime) -> Element:
    output = new(WSAG_NEG("NegotiateOutput"))
    output.extend(write_proposal(p, WSAG_NEG("NegotiationCounterOffer")) for p in reply.proposals)
    output.extend(write_template(pool, now) for pool in reply.advertised)
    return output


def read_reply(output: Element) -> Reply:
    return Reply(
        tuple(map(read_proposal, output.iterfind(WSAG_NEG("NegotiationCounterOffer")))),
        tuple(map(read_pool, output.iterfind(WSAG("Template")))),
    )


def add_offer_context(
    parent: Element,
    counter_to: str,
    stance: Stance,
    *,
    by_site: bool = False,
    expires_at: datetime | None = None,
) -> Element:
    context = add(parent, WSAG_NEG("NegotiationOfferContext"))
    add(context, WSAG_NEG("CounterOfferTo"), counter_to)
    add_optional(context, _EXPIRY, expires_at)
    add(context, WSAG_NEG("Creator"), _SITE if by_site else _TENANT)
    add(add(context, WSAG_NEG("State")), WSAG_NEG(stance))
    return context


def write_proposal(proposal: Proposal, tag: str) -> Element:
    element = write_offer(proposal.offer, tag)
    element.set(WSAG_NEG("OfferId"), proposal.id)
    context = add_offer_context(
        element,
        proposal.counter_to,
        proposal.stance,
        by_site=proposal.by_site,
        expires_at=proposal.expires_at,
    )
    for change in proposal.changes:
        changed = add(context, QMB("Change"))
        add(changed, QMB("kind"), change.kind)
        add(changed, QMB("part"), change.part)
        add(changed, QMB("description"), change.description)
    if refusal := proposal.refusal:
        refused = add(context, QMB("Refusal"))
        add(refused, QMB("code"), refusal.code)
        add(refused, QMB("message"), printable(refusal.message))
        if refusal.shortfall:
            add_shortfall(refused, refusal.shortfall)
    context.extend([*write_price(proposal.price), *write_sites(proposal.sites)])
    constraints = add(element, WSAG_NEG("NegotiationConstraints"))
    for leeway in proposal.leeway:
        add_leeway(constraints, leeway)
    return element


def read_proposal(element: Element) -> Proposal:
    """Read a negotiation offer, which must be valid against the schemas."""
    context = child(element, WSAG_NEG("NegotiationOfferContext"))
    refusal = context.find(QMB("Refusal"))
    return Proposal(
        id=element.get(WSAG_NEG("OfferId"), ""),
        counter_to=text_of(context, WSAG_NEG("CounterOfferTo")).strip(),
        stance=Stance(local_name(child(context, WSAG_NEG("State"))[0])),
        offer=read_offer(element),
        by_site=text_of(context, WSAG_NEG("Creator")) == _SITE,
        expires_at=read_optional_time(context, _EXPIRY),
        leeway=read_leeway(element),
        changes=tuple(map(_read_change, context.iterfind(QMB("Change")))),
        refusal=None if refusal is None else _read_refusal(refusal),
        price=read_price(context),
        sites=read_sites(context),
    )


def _read_change(element: Element) -> Change:
    return Change(
        ChangeKind(text_of(element, QMB("kind"))),
        text_of(element, QMB("part")),
        text_of(element, QMB("description")),
    )


def _read_refusal(element: Element) -> Refusal:
    shortfall = element.find(QM("Shortfall"))
    return Refusal(
        text_of(element, QMB("code")),
        text_of(element, QMB("message")),
        None if shortfall is None else read_shortfall(shortfall),
    )
