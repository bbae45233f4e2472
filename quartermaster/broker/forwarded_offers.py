"""Peers' offers that a broker has forwarded to a tenant, with their holds and tickets."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.peers.client import PeerClient
from quartermaster.broker.peers.negotiations import leave, proposal
from quartermaster.broker.selection.plans import Plan, at_site
from quartermaster.broker.selection.requests import masking
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import guarantees_in
from quartermaster.model.agreements.negotiations import (
    BEARER,
    HoldReference,
    Negotiation,
    Proposal,
    Stance,
)
from quartermaster.model.errors import (
    InvalidOffer,
    OfferAltered,
    OfferExpired,
    QuartermasterError,
    Unavailable,
)
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.negotiations import own_negotiation
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer

# Stored in place of the AgreementId of a commit. No AgreementId is blank.
_TICKET = ""


def held_plan(
    work: UnitOfWork, negotiation: Negotiation, id: str, sent: Offer | None = None
) -> Plan | None:
    """Return a forwarded offer's plan, or None for a local offer. `sent` must match it."""
    offered = holds.acceptable(work, negotiation, id)
    peer_offers = work.records.sub_agreements.offers.of(negotiation.key).get(id)
    if peer_offers is None and not offered.sites:
        return None
    if peer_offers is None or negotiation.expires_at <= work.now:
        raise OfferExpired(
            f'The offer "{id}" has expired early: it was rejected, or its negotiation has ended. '
            "Ask again."
        )
    if sent and (what := holds.difference(sent, offered.offer)):
        raise OfferAltered(
            f'The offer "{id}" was altered: {what} is not as the broker offered it. Send its '
            "context and terms unchanged, or make a counter-offer."
        )
    return Plan(peer_offers, offered)


def negotiations_in(forwarded: Iterable[Iterable[PeerOffer]]) -> dict[str, str]:
    """Return the key of the negotiation behind these offers at each peer."""
    return {
        each.site: each.negotiation
        for some in forwarded
        for each in some
        if each.site != LOCAL_SITE
    }


def release_peer_holds(context: BrokerContext, negotiation: str) -> None:
    """Free all that the peers still hold for a committed or terminated negotiation."""
    with context.site.reading() as records:
        forwarded = records.sub_agreements.offers.of(negotiation)
    if forwarded:
        leave(context, negotiations_in(forwarded.values()))
        with context.site.writing() as records:
            records.sub_agreements.offers.remove(negotiation)
            records.commit()


def reject(context: BrokerContext, tenant: str, peer_offers: Iterable[PeerOffer]) -> None:
    """Reject these offers at their peers, which frees their holds and no others."""
    by_peer: dict[tuple[str, str], list[Proposal]] = {}
    for peer_offer in (each for each in peer_offers if each.site != LOCAL_SITE):
        rejection = proposal(masking(context, tenant)(peer_offer.proposal.offer), Stance.REJECTED)
        to = by_peer.setdefault((peer_offer.site, peer_offer.negotiation), [])
        to.append(replace(rejection, counter_to=peer_offer.proposal.id))
    context.send({peer: partial(_reject, key, some) for (peer, key), some in by_peer.items()})


def _reject(key: str, rejections: list[Proposal], client: PeerClient) -> object:
    return list(client.propose(key, rejections))


def forward_ticket(
    context: BrokerContext, caller: Account, hold: HoldReference, holder: str | None
) -> bytes | None:
    """Get a ticket from the peer that holds the offer. Return None for a local offer.

    `holder` is an account at that peer. It defaults to the bearer, since the peer does not know
    the tenant.
    """
    site, now = context.site, context.now
    negotiation_key, proposal_id = hold.negotiation, hold.proposal
    with site.transaction(now, caller.name) as work:
        negotiation = own_negotiation(work.records, caller, negotiation_key, now)
        offered = work.records.negotiations.proposal(negotiation_key, proposal_id)
        if negotiation.agreement or not (offered and offered.sites):
            return None
        commit = negotiation.committed, negotiation.commit_id
        if commit not in ((None, None), (proposal_id, _TICKET)):
            raise holds.already_used_error(negotiation)
        plan = held_plan(work, negotiation, proposal_id)
        if plan is None or len(plan.peer_offers) > 1:
            raise InvalidOffer(
                "This offer has parts at several sites, and a ticket is for one. Commit it here."
            )
        _check_ticket_terms(offered.offer)
        forwarded = work.records.sub_agreements.offers.of(negotiation_key)
    (held,) = plan.peer_offers
    to = BEARER if holder is None else holder
    tasks = {held.site: lambda client: client.issue_ticket(held.negotiation, held.proposal.id, to)}
    ticket: bytes | QuartermasterError = context.ask(tasks)[held.site]
    if isinstance(ticket, QuartermasterError):
        raise ticket if isinstance(ticket, Unavailable) else at_site(held.site, ticket)
    with site.transaction(now, caller.name) as work:
        negotiation = own_negotiation(work.records, caller, negotiation_key, now)
        if negotiation.committed is None:
            work.lock({place.pool for place in holds.entries_in_slot(work, negotiation.slot)})
            work.release(holds.entries_in_slot(work, negotiation.slot))
            work.records.negotiations.commit(negotiation_key, proposal_id, _TICKET)
            work.audit(caller, "ticket.pass", negotiation_key, f"from {held.site} to {to}")
            work.commit()
        elif negotiation.committed != proposal_id:
            raise holds.already_used_error(negotiation)
    # The ticket's own stays, so that a request that is sent again gets the same ticket.
    others = negotiations_in(forwarded.values())
    leave(context, {peer: key for peer, key in others.items() if peer != held.site})
    return ticket


def _check_ticket_terms(offer: Offer) -> None:
    """Refuse terms that only the broker knows of, since the site's ticket would lack them."""
    kept_here = {
        "guarantees": guarantees_in(offer.foreign),
        "foreign elements": offer.foreign,
        "InitialTerminationTime": offer.initial_termination,
    }
    if lost := next((name for name, value in kept_here.items() if value), None):
        raise InvalidOffer(
            f"The ticket would be the site's own, and the site is not told of the offer's {lost}. "
            "Book the offer at the broker, or get the ticket from the site itself."
        )
