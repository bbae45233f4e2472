"""Issuing a ticket for an acceptable offer, and redeeming it.

The hold moves to a negotiation of its own, the keeper. So it outlives the negotiation that made
it, counts against the negotiator's limits like any hold, and is committed like any hold.
"""

import secrets
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.negotiations import (
    BEARER,
    HoldReference,
    Negotiation,
    Proposal,
    Ticket,
)
from quartermaster.model.errors import (
    InvalidOffer,
    NotAllowed,
    OfferExpired,
    OfferUnknown,
    OfferUsed,
)
from quartermaster.model.time.text import format_time
from quartermaster.planner.placement.arrangement import arrange
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.policy.rules import Rules
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.booking import book_terms
from quartermaster.services.agreements.negotiations import own_negotiation
from quartermaster.services.billing import payments
from quartermaster.services.repeats import record_reply
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.agreements.tickets import StoredTicket
from quartermaster.store.capacity.entries import hold_name


@loading_outside_locks
def issue_ticket(
    site: Site,
    caller: Account,
    hold: HoldReference,
    holder: str | None,
    now: datetime,
    *,
    factory: str,
    sign: Callable[[Ticket], bytes],
) -> bytes:
    """Issue a ticket, which ends the negotiation. If `sign` raises, nothing changes."""
    holder = caller.name if holder is None else holder
    with site.transaction(now, caller.name) as work:
        negotiation = own_negotiation(work.records, caller, hold.negotiation, now)
        if negotiation.agreement:
            raise InvalidOffer("A change to an agreement cannot become a ticket. Commit it here.")
        _check_holder(work, caller, holder)
        stored = work.records.tickets.made_from(negotiation.key)
        is_retry = stored and (stored.proposal, stored.holder) == (hold.proposal, holder)
        if negotiation.committed and not is_retry:
            raise holds.already_used_error(negotiation)
        proposal = holds.acceptable(work, negotiation, hold.proposal)
        if proposal.offer.on_behalf_of is not None and caller.role is Role.TENANT:
            raise NotAllowed("Only a broker's ticket may be for someone. Leave OnBehalfOf out.")
        # The AgreementId is for the redeemer to choose.
        proposal = replace(proposal, offer=replace(proposal.offer, agreement_id=None))
        if stored is None:
            stored = _set_aside(work, negotiation, proposal, holder)
            work.audit(caller, "ticket.issue", stored.id, f"to {holder}")
        ticket = Ticket(
            id=stored.id, factory=factory, issued_by=caller.name, holder=holder, proposal=proposal
        )
        document = sign(ticket)
        record_reply(work.records, document)
        work.commit()
        return document


def _check_holder(work: UnitOfWork, caller: Account, holder: str) -> None:
    if holder != caller.name and caller.role is not Role.BROKER:
        raise NotAllowed(
            "Only a broker may issue a ticket to another account or to the bearer. "
            "Leave the holder out."
        )
    if holder != BEARER:
        login = work.records.accounts.login(holder, work.now)
        if login is None or login.account.disabled:
            raise InvalidOffer(
                f'The holder "{holder[:80]}" has no account in use at this site. '
                "Name one that has, or issue the ticket to the bearer."
            )


def _set_aside(
    work: UnitOfWork, source: Negotiation, proposal: Proposal, holder: str
) -> StoredTicket:
    until = proposal.expires_at or source.expires_at
    keeper = Negotiation(key=secrets.token_hex(16), tenant=source.tenant, expires_at=until)
    stored = StoredTicket(secrets.token_hex(16), source.key, keeper.key, proposal.id, holder)
    work.records.negotiations.add(keeper)
    work.records.tickets.add(stored, work.now)
    holds.redeem(work, source, HoldReference(source.key, proposal.id), proposal.offer)
    held = {hold_name(keeper, proposal.id): proposal.offer.parts}
    work.book(source.tenant, held, until, keeper.slot)
    payments.escrow(work, keeper, [proposal])
    return stored


@loading_outside_locks
def redeem_ticket(
    site: Site, caller: Account, ticket: Ticket, agreement_id: str | None, now: datetime
) -> Agreement:
    """Book a ticket whose signature was verified. The holder and terms are as stored."""
    site.check_identities(caller.name)
    with site.transaction(now, caller.name) as work:
        records = work.records
        stored = records.tickets.lock(ticket.id)
        keeper = records.negotiations.get(stored.keeper) if stored else None
        proposal = records.negotiations.proposal(stored.keeper, stored.proposal) if stored else None
        if stored is None or keeper is None or proposal is None:
            # Long after its expiry, a ticket is purged.
            _check_unexpired(ticket.proposal, now)
            raise not_from_here(ticket.factory)
        if stored.holder not in (caller.name, BEARER):
            raise NotAllowed("This ticket was issued to another account. Sign in as its holder.")
        offer = replace(proposal.offer, agreement_id=agreement_id)
        if caller.name != ticket.issued_by:
            # The redeemer books for itself.
            offer = replace(offer, on_behalf_of=None)
        if keeper.committed:
            return _made_before(work, caller, keeper, offer)
        _check_unexpired(proposal, now)
        records.tickets.hand_over(stored, caller.name)
        hold = HoldReference(keeper.key, proposal.id)
        terms = holds.redeem(work, replace(keeper, tenant=caller.name), hold, offer).offer
        if caller.name != keeper.tenant:
            _check_new_tenant(work, caller, terms)
        admission = Admission(work, caller.name)
        agreement = book_terms(admission, caller, offer, terms, proposal.price, may_wait=True)
        work.audit(caller, "ticket.redeem", stored.id, agreement.key)
        work.commit()
        return agreement


def not_from_here(factory: str) -> OfferUnknown:
    return OfferUnknown(
        f"This site did not issue the ticket. Take it to the site that it names: {factory[:200]}"
    )


def _check_unexpired(proposal: Proposal, now: datetime) -> None:
    if proposal.expires_at and proposal.expires_at <= now:
        raise OfferExpired(
            f"The ticket expired at {format_time(proposal.expires_at)}. Get a new one."
        )


def _made_before(work: UnitOfWork, caller: Account, keeper: Negotiation, offer: Offer) -> Agreement:
    is_retry = (caller.name, offer.agreement_id) == (keeper.tenant, keeper.commit_id)
    agreements = work.records.agreements
    if is_retry and (earlier := agreements.retry_of(caller.name, offer, work.now, same_hold=True)):
        return earlier
    raise OfferUsed("The ticket has been redeemed already, and is good only once. Get a new one.")


def _check_new_tenant(work: UnitOfWork, caller: Account, terms: Offer) -> None:
    """Admit the terms for the redeemer, since the hold was admitted as the negotiator's."""
    if unknown := work.identities.refusal(caller.name, (part.placed_in for part in terms.parts)):
        raise unknown
    Rules(work.records, caller.name, work.pools, work.now).check(terms.parts)
    if any(part.group for part in terms.parts):
        # Demand now moves with the redeemer's group of that name, which can take more room.
        sold = {part.name: part for part in terms.parts}
        arrange(PlanningContext(work.ledgers, caller.name, work.now, sold), terms)
