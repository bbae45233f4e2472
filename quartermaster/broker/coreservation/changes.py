"""Changing a brokered agreement. A site commits a change for good, so only one can take part."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from quartermaster.broker.context import BrokerContext, peers_unavailable
from quartermaster.broker.coreservation.commit import finish_pending_steps, sync_sub_agreements
from quartermaster.broker.coreservation.local_site import LocalSite
from quartermaster.broker.coreservation.monitoring import CHECK_EVERY
from quartermaster.broker.coreservation.versions import amended
from quartermaster.broker.peers.client import PeerClient
from quartermaster.broker.peers.negotiations import PeerNegotiations, proposal
from quartermaster.broker.selection.budgets import unknown_price
from quartermaster.broker.selection.plans import (
    Plan,
    at_site,
    best_refusal,
    joined,
    refusal_of,
    repriced,
)
from quartermaster.broker.selection.requests import masking, terms_of
from quartermaster.broker.selection.search import Search
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.amendments import as_change, check_change
from quartermaster.model.agreements.negotiations import Negotiation, Proposal, Stance
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidOffer, OfferExpired, QuartermasterError, Unavailable
from quartermaster.model.pools import Pool
from quartermaster.policy.rules import Rules
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.changes import changeable
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.forwarded_offers import HOME, PeerOffer
from quartermaster.store.broker.sub_agreements import Amendment, SubAgreement


def plans_for_change(
    canvass: PeerNegotiations, search: Search, agreement: Agreement, asked: Proposal
) -> list[Plan] | QuartermasterError:
    errand = canvass.errand
    with errand.site.reading() as records:
        legs = records.sub_agreements.of(agreement.key)
    try:
        offer = as_change(asked.offer, agreement, errand.now)
        offer = replace(offer, expiration_time=offer.expiration_time or agreement.expiration_time)
        offer = replace(offer, preemptible=agreement.preemptible)
        leg, names = _site_of_change(errand, agreement, legs, offer)
        check_change(agreement, offer, (), errand.now)
    except InvalidOffer as error:
        return error
    if offer.budget and agreement.price is None and any(each.price for each in legs):
        return unknown_price(offer.budget)
    terms = terms_of(offer, [part for part in offer.parts if part.name in names])
    question = [proposal(terms, asked.stance, asked.leeway)]
    if leg:
        tenders = canvass.ask(
            {leg.peer: partial(canvass.at_peer, leg.peer, question, changing=leg)}
        )
        was = leg.price
    else:
        tenders, own = canvass.at_home(question, agreement), local_parts(agreement)
        was = _price_at_home(errand, agreement, Offer(tuple(own))) if own else None
    rest = tuple(part for part in offer.parts if part.name not in names)
    sites = {part.name: agreement.sites[part.name] for part in rest if part.name in agreement.sites}
    others = [PeerOffer(HOME, replace(question[0], offer=Offer(rest), sites=sites))] if rest else []
    plans = []
    for tender in (tender for tender in tenders if tender.proposal.stance is not Stance.REJECTED):
        whole = joined(replace(asked, offer=offer), [tender, *others], errand.settings.tariff)
        before, new = agreement.price, tender.proposal.price
        if new and not rest:
            # None of the old price stays, so it does not matter what period that was for.
            before = was = replace(before or new, per=new.per)
        price = repriced(before, was, new, errand.settings.tariff)
        whole = replace(whole, offer=as_change(whole.offer, agreement, errand.now), price=price)
        plans.append(Plan((replace(tender, version=agreement.version),), whole))
    refusal = best_refusal(filter(None, map(refusal_of, tenders)))
    return (
        search.permitted(plans) or search.objection or refusal or peers_unavailable(*canvass.failed)
    )


def _price_at_home(errand: BrokerContext, agreement: Agreement, terms: Offer) -> Price | None:
    with errand.site.transaction(errand.now) as work:
        work.lock({part.placed_in for part in terms.parts})
        return Admission(work, agreement.tenant).price(terms)


def _site_of_change(
    errand: BrokerContext, agreement: Agreement, legs: Sequence[SubAgreement], offer: Offer
) -> tuple[SubAgreement | None, set[str]]:
    """The leg, or None for the broker's own pools; and the parts that are there afterwards."""
    if offer.choices:
        raise InvalidOffer("A change to a brokered agreement cannot have choices. Give its parts.")
    before, after = ({part.name: part for part in side.parts} for side in (agreement, offer))
    owners = {name: leg.id for leg in legs for name in leg.names}
    owners |= {part.name: HOME for part in local_parts(agreement)}
    changed = {name for name, part in before.items() if after.get(name) != part}
    if offer.expiration_time != agreement.expiration_time or set(offer.zone_rules) - set(
        agreement.zone_rules
    ):
        changed = set(before)
    if ended := changed - owners.keys():
        raise InvalidOffer(f'Part "{min(ended)}" has ended, so it cannot be changed.')
    by_pool = {part.pool: owners[part.name] for part in before.values() if part.name in owners}
    added = {name: part for name, part in after.items() if name not in before}
    touched = {owners[name] for name in changed}
    touched |= {HOME for part in added.values() if errand.is_at_home(part)}
    touched = touched or {by_pool[p.pool] for p in added.values() if p.pool in by_pool}
    if len(touched) > 1:
        raise InvalidOffer(
            "The parts that change are at several sites, and a change cannot be all or nothing "
            "across them. Change one site's parts at a time."
        )
    site = touched.pop() if touched else min(owners.values(), key=lambda id: id == HOME)
    names = {name for name in after if owners.get(name, HOME if name in before else site) == site}
    names -= before.keys() - owners.keys()
    if not names:
        raise InvalidOffer("A change must leave each site a part. Let that part end early instead.")
    return next((leg for leg in legs if leg.id == site), None), names


def commit_change(
    errand: BrokerContext,
    caller: Account,
    negotiation: Negotiation,
    plan: Plan,
    commit_id: str | None,
    ruled: Mapping[str, Pool],
) -> Agreement:
    """The change is logged before the site gets it, and a look at the leg then finds it made."""
    (tender,), key = plan.tenders, negotiation.slot
    change = Amendment(negotiation.key, commit_id, plan.proposal, tender)
    with errand.site.transaction(errand.now, caller.name) as work:
        agreement = changeable(work.records, caller, key, work.now)
        if agreement.version != tender.version:
            raise OfferExpired("The agreement has changed since this offer was made. Ask again.")
        Rules(work.records, caller.name, ruled, work.now, key).check(plan.proposal.offer.parts)
        leg = None if tender.site == HOME else _log_change(work, change, key)
        if leg is None:
            _change_at_home(work, agreement, change)
        work.commit()
    if leg:
        terms = replace(masking(errand, caller.name)(tender.proposal.offer), agreement_id=leg.id)
        outcome = errand.ask({leg.peer: partial(_change_leg, leg, tender, terms)})[leg.peer]
        if isinstance(outcome, QuartermasterError):
            raise (
                _undecided(leg) if isinstance(outcome, Unavailable) else at_site(leg.peer, outcome)
            )
        _look_at(errand, leg)
    sync_sub_agreements(errand, key)
    with errand.site.reading() as records:
        agreement = changeable(records, caller, key, errand.now)
    if leg and agreement.version == tender.version:
        raise _undecided(leg)
    return agreement


def _log_change(work: UnitOfWork, change: Amendment, key: str) -> SubAgreement:
    legs = [leg for leg in work.records.sub_agreements.of(key) if leg.peer == change.tender.site]
    names = {part.name for part in change.tender.proposal.offer.parts}
    if not legs:
        raise OfferExpired("The parts to change have ended since this offer was made. Ask again.")
    leg = max(legs, key=lambda leg: len(leg.names & names))
    leg = replace(leg, change=change, due_at=min(leg.due_at, work.now + CHECK_EVERY))
    work.records.sub_agreements.put(leg)
    return leg


def _change_leg(leg: SubAgreement, tender: PeerOffer, terms: Offer, line: PeerClient) -> None:
    line.create(terms, commits=line.commit_of(tender.negotiation, tender.proposal, leg.key))


def _look_at(errand: BrokerContext, leg: SubAgreement) -> None:
    with errand.site.reading() as records:
        stored = records.sub_agreements.get(leg.id)
    finish_pending_steps(errand, [stored] if stored else [])


def _undecided(leg: SubAgreement) -> Unavailable:
    return Unavailable(
        f'The site "{leg.peer}" did not confirm the change. If it has made it, the agreement '
        "will show it as soon as the site answers again."
    )


def _change_at_home(work: UnitOfWork, old: Agreement, change: Amendment) -> None:
    terms = change.tender.proposal.offer
    home = LocalSite(work, old.tenant, [terms], old.key, old)
    home.arranged(terms)
    work.release(holds.rivals(work, old.key))
    new = amended(work, old, {part.name for part in local_parts(old)}, change)
    work.book(old.tenant, {new.key: local_parts(new)}, new.termination_time)
