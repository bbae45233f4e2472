"""Acceptable offers that a broker has passed on, and the holds behind them.

The ticket for an offer that a broker has passed on is its site's own.
"""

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
from quartermaster.store.broker.forwarded_offers import HOME, PeerOffer

# Stored in place of the AgreementId of a commit. No AgreementId is blank.
_TICKET = ""


def held_plan(
    work: UnitOfWork, negotiation: Negotiation, id: str, sent: Offer | None = None
) -> Plan | None:
    """None for an offer that is all the site's own. `sent` must have the offer's terms."""
    offered = holds.acceptable(work, negotiation, id)
    tenders = work.records.sub_agreements.offers.of(negotiation.key).get(id)
    if tenders is None and not offered.sites:
        return None
    if tenders is None or negotiation.expires_at <= work.now:
        raise OfferExpired(
            f'The offer "{id}" has expired early: it was rejected, or its negotiation has ended. '
            "Ask again."
        )
    if sent and (what := holds.difference(sent, offered.offer)):
        raise OfferAltered(
            f'The offer "{id}" was altered: {what} is not as the broker offered it. Send its '
            "context and terms unchanged, or make a counter-offer."
        )
    return Plan(tenders, offered)


def negotiations_in(passed: Iterable[Iterable[PeerOffer]]) -> dict[str, str]:
    """By peer."""
    return {
        tender.site: tender.negotiation
        for tenders in passed
        for tender in tenders
        if tender.site != HOME
    }


def release_peer_holds(errand: BrokerContext, negotiation: str) -> None:
    """Once it is committed or terminated, free all that the peers still hold for it."""
    with errand.site.reading() as records:
        passed = records.sub_agreements.offers.of(negotiation)
    if passed:
        leave(errand, negotiations_in(passed.values()))
        with errand.site.writing() as records:
            records.sub_agreements.offers.remove(negotiation)
            records.commit()


def reject(errand: BrokerContext, tenant: str, tenders: Iterable[PeerOffer]) -> None:
    """Free these holds, and leave the others of their negotiations."""
    by_peer: dict[tuple[str, str], list[Proposal]] = {}
    for tender in (tender for tender in tenders if tender.site != HOME):
        rejection = proposal(masking(errand, tenant)(tender.proposal.offer), Stance.REJECTED)
        to = by_peer.setdefault((tender.site, tender.negotiation), [])
        to.append(replace(rejection, counter_to=tender.proposal.id))
    errand.send({peer: partial(_reject, key, some) for (peer, key), some in by_peer.items()})


def _reject(key: str, rejections: list[Proposal], line: PeerClient) -> object:
    return list(line.propose(key, rejections))


def forward_ticket(
    errand: BrokerContext, caller: Account, hold: HoldReference, holder: str | None
) -> bytes | None:
    """Get a ticket from the peer that holds the offer. Return None for a local offer.

    `holder` is an account at that peer. It defaults to the bearer, since the peer does not know
    the tenant.
    """
    site, now = errand.site, errand.now
    negotiation_key, proposal_id = hold.negotiation, hold.proposal
    with site.transaction(now, caller.name) as work:
        negotiation = own_negotiation(work.records, caller, negotiation_key, now)
        offered = work.records.negotiations.proposal(negotiation_key, proposal_id)
        if negotiation.agreement or not (offered and offered.sites):
            return None
        if (negotiation.committed, negotiation.commit_id) not in (
            (None, None),
            (proposal_id, _TICKET),
        ):
            raise holds.used(negotiation)
        plan = held_plan(work, negotiation, proposal_id)
        if plan is None or len(plan.tenders) > 1:
            raise InvalidOffer(
                "This offer has parts at several sites, and a ticket is for one. Commit it here."
            )
        passed = work.records.sub_agreements.offers.of(negotiation_key)
    (tender,) = plan.tenders
    to = BEARER if holder is None else holder
    tasks = {
        tender.site: lambda line: line.issue_ticket(tender.negotiation, tender.proposal.id, to)
    }
    ticket: bytes | QuartermasterError = errand.ask(tasks)[tender.site]
    if isinstance(ticket, QuartermasterError):
        raise ticket if isinstance(ticket, Unavailable) else at_site(tender.site, ticket)
    with site.transaction(now, caller.name) as work:
        negotiation = own_negotiation(work.records, caller, negotiation_key, now)
        if negotiation.committed is None:
            work.lock({place.pool for place in holds.rivals(work, negotiation.slot)})
            work.release(holds.rivals(work, negotiation.slot))
            work.records.negotiations.commit(negotiation_key, proposal_id, _TICKET)
            work.audit(caller.name, "ticket.pass", negotiation_key, f"from {tender.site} to {to}")
            work.commit()
        elif negotiation.committed != proposal_id:
            raise holds.used(negotiation)
    # The ticket's own stays, so that a request that is sent again gets the same ticket.
    others = negotiations_in(passed.values())
    leave(errand, {peer: key for peer, key in others.items() if peer != tender.site})
    return ticket
