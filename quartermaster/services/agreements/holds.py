"""Committing an acceptable offer."""

from dataclasses import replace

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.negotiations import HoldReference, Negotiation, Proposal, Stance
from quartermaster.model.agreements.parts import Term
from quartermaster.model.errors import (
    AgreementIdInUse,
    InvalidOffer,
    OfferAltered,
    OfferExpired,
    OfferUnknown,
    OfferUsed,
)
from quartermaster.model.time.text import format_time
from quartermaster.services.agreements.queries import is_key, still_booked
from quartermaster.services.billing import payments
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import EntryRef, hold_name


def entries_in_slot(work: UnitOfWork, slot: str) -> list[EntryRef]:
    """Return the entries of a slot's holds, and of the agreement that they would replace."""
    entries = work.records.entries
    return list({*entries.in_slot(slot), *entries.owned_by(slot)})


def negotiation_of(work: UnitOfWork, caller: Account, hold: HoldReference) -> Negotiation:
    found = work.records.negotiations.get(hold.negotiation) if is_key(hold.negotiation) else None
    if found is None or found.tenant != caller.name:
        raise OfferUnknown(
            "You have no negotiation at that address, so the offer was not made to you. "
            "Check ResponderNegotiationEPR."
        )
    if hold.agreement != found.agreement:
        cure = (
            "a RenegotiationExtension that names the agreement that was renegotiated"
            if found.agreement
            else "a NegotiationExtension"
        )
        raise InvalidOffer(f"Commit an offer of this negotiation with {cure}.")
    return found


def retried_commit(
    work: UnitOfWork, negotiation: Negotiation, hold: HoldReference, offer: Offer
) -> Agreement | None:
    """Return what this same commit made before, if any. Refuse any other second commit."""
    agreements, now = work.records.agreements, work.now
    if negotiation.committed is None:
        return None
    sent_before = hold.proposal, offer.agreement_id
    if offer.agreement_id and sent_before == (negotiation.committed, negotiation.commit_id):
        if negotiation.agreement:
            return still_booked(work.records, negotiation.agreement, now)
        return agreements.retry_of(negotiation.tenant, offer, now, same_hold=True)
    raise already_used_error(negotiation)


def already_used_error(negotiation: Negotiation) -> OfferUsed:
    return OfferUsed(
        f'The offer "{negotiation.committed}" of this negotiation has been used already, which '
        "released the others. Start a new negotiation."
    )


def acceptable(work: UnitOfWork, negotiation: Negotiation, id: str) -> Proposal:
    """Return the site's offer with this id. Raises unless it is acceptable and unexpired."""
    proposal = work.records.negotiations.proposal(negotiation.key, id)
    if proposal is None or not proposal.by_site:
        raise OfferUnknown(
            f'The site never made an offer "{id[:80]}" in this negotiation. '
            "Give the OfferId of one of its acceptable offers as CounterOfferTo."
        )
    if proposal.stance is not Stance.ACCEPTABLE or proposal.expires_at is None:
        raise OfferExpired(
            f'The offer "{proposal.id}" is {proposal.stance}, so it holds nothing. '
            "Send it back as Solicited to get an acceptable one."
        )
    if proposal.expires_at <= work.now:
        raise OfferExpired(
            f'The offer "{proposal.id}" expired at {format_time(proposal.expires_at)}. Ask again.'
        )
    return proposal


def redeem(
    work: UnitOfWork, negotiation: Negotiation, hold: HoldReference, offer: Offer
) -> Proposal:
    """Lock the hold's pools, free its slot, and return the offer that was held."""
    proposal = acceptable(work, negotiation, hold.proposal)
    work.lock({entry.pool for entry in entries_in_slot(work, negotiation.slot)})
    places, name = entries_in_slot(work, negotiation.slot), hold_name(negotiation, proposal.id)
    if sum(entry.owner == name for entry in places) != len(proposal.offer.parts):
        raise OfferExpired(
            f'The offer "{proposal.id}" has expired early: it was rejected, its negotiation was '
            "terminated, the agreement has changed since, or the site has less room than it had. "
            "Ask again."
        )
    if what := difference(offer, proposal.offer):
        raise OfferAltered(
            f'The offer "{proposal.id}" was altered: {what} is not as the site offered it. '
            "Send its context and terms unchanged, or make a counter-offer."
        )
    if not negotiation.agreement:
        check_id_is_free(work, negotiation.tenant, offer)
    payments.release_escrow(work, negotiation)
    payments.release_holds(work, places)
    work.records.negotiations.commit(negotiation.key, proposal.id, offer.agreement_id)
    return proposal


def remember_request(work: UnitOfWork, hold: HoldReference, agreement: Agreement) -> None:
    """Let a repeat of the tenant's first offer with this id get what was negotiated from it."""
    for proposal in work.records.negotiations.tree(hold.negotiation):
        if not proposal.by_site and proposal.offer.agreement_id == agreement.agreement_id:
            work.records.agreements.also_answers(agreement.key, proposal.offer)
            return


def check_id_is_free(work: UnitOfWork, tenant: str, offer: Offer) -> None:
    if work.records.agreements.retry_of(tenant, offer, work.now):
        raise AgreementIdInUse(f'The AgreementId "{offer.agreement_id}" is taken. Use a new one.')


def difference(sent: Offer, held: Offer) -> str | None:
    sent_parts = {part.name: part for part in sent.parts}
    if sent.choices or sent_parts.keys() != {part.name for part in held.parts}:
        return "its list of parts"
    for part in held.parts:
        # A client that does not know the attribute leaves it out. What was held is booked anyway.
        sent_parts[part.name] = replace(sent_parts[part.name], partial_first=part.partial_first)
        for term in Term:
            if part.term(term) != sent_parts[part.name].term(term):
                return f'the {term} term of part "{part.name}"'
        if (
            replace(sent_parts[part.name], term_names=part.term_names, optional=part.optional)
            != part
        ):
            return f'the negotiability of part "{part.name}"'
    if sent.expiration_time != held.expiration_time:
        return "its ExpirationTime"
    if sent.preemptible != held.preemptible:
        return "whether it is preemptible"
    if (set(sent.zone_rules), set(sent.foreign)) != (set(held.zone_rules), set(held.foreign)):
        return "a zone rule or a foreign element"
    return None
