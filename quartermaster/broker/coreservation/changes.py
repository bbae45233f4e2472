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
    is_offered,
    joined,
    refusal_of,
    repriced,
)
from quartermaster.broker.selection.requests import masking, terms_of
from quartermaster.broker.selection.search import Search
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.amendments import as_change, check_change, is_unchanged
from quartermaster.model.agreements.negotiations import Negotiation, Proposal, Stance
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidOffer, OfferExpired, QuartermasterError, Unavailable
from quartermaster.model.pools import Pool
from quartermaster.policy.rules import Rules
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.changes import changeable
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.repeats import record_reply
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer
from quartermaster.store.broker.sub_agreements import Amendment, SubAgreement
from quartermaster.wire.faults import error_of


def plans_for_change(
    negotiations: PeerNegotiations, search: Search, agreement: Agreement, asked: Proposal
) -> list[Plan] | QuartermasterError:
    context = negotiations.context
    with context.site.reading() as records:
        subs = records.sub_agreements.of(agreement.key)
    try:
        offer = as_change(asked.offer, agreement, context.now)
        offer = replace(offer, expiration_time=offer.expiration_time or agreement.expiration_time)
        offer = replace(offer, preemptible=agreement.preemptible)
        sub, names = _site_of_change(context, agreement, subs, offer)
        check_change(agreement, offer, (), context.now)
    except InvalidOffer as error:
        return error
    if offer.budget and agreement.price is None and any(each.price for each in subs):
        return unknown_price(offer.budget)
    terms = terms_of(offer, [part for part in offer.parts if part.name in names])
    question = [proposal(terms, asked.stance, asked.leeway)]
    if sub:
        task = partial(negotiations.at_peer, sub.peer, question, changing=sub)
        peer_offers, was = negotiations.ask({sub.peer: task}), sub.price
    else:
        peer_offers, own = negotiations.ask_locally(question, agreement), local_parts(agreement)
        was = _local_price(context, agreement, Offer(tuple(own))) if own else None
    rest = tuple(part for part in offer.parts if part.name not in names)
    sites = {part.name: agreement.sites[part.name] for part in rest if part.name in agreement.sites}
    others = (
        [PeerOffer(LOCAL_SITE, replace(question[0], offer=Offer(rest), sites=sites))]
        if rest
        else []
    )
    plans = []
    for peer_offer in filter(is_offered, peer_offers):
        whole = joined(replace(asked, offer=offer), [peer_offer, *others], context.settings.tariff)
        before, new = agreement.price, peer_offer.proposal.price
        if new and not rest:
            # None of the old price stays, so it does not matter what period that was for.
            before = was = replace(before or new, per=new.per)
        price = repriced(before, was, new, context.settings.tariff)
        whole = replace(whole, offer=as_change(whole.offer, agreement, context.now), price=price)
        if not (
            whole.refusal and is_unchanged(agreement, whole.offer, negotiations.directory.pools())
        ):
            tender = replace(peer_offer, version=agreement.version, made_at=context.now)
            plans.append(Plan((tender,), whole))
    refusal = best_refusal(filter(None, map(refusal_of, peer_offers)))
    return (
        search.permitted(plans)
        or search.objection
        or refusal
        or peers_unavailable(*negotiations.failed)
    )


def quote_change(context: BrokerContext, agreement: Agreement, offer: Offer) -> Proposal:
    """Return the offer for exactly this change, or raise why there is none. Nothing is held."""
    asked = proposal(offer, Stance.ADVISORY)
    with PeerNegotiations(context, agreement.tenant, slot=agreement.key) as negotiations:
        currency = agreement.price.currency if agreement.price else None
        search = Search(negotiations, asked, currency=currency)
        plans = plans_for_change(negotiations, search, agreement, asked)
    if isinstance(plans, QuartermasterError):
        raise plans
    best = plans[0].proposal
    if best.refusal:
        raise error_of(best.refusal)
    return best


def _local_price(context: BrokerContext, agreement: Agreement, terms: Offer) -> Price | None:
    with context.site.question(context.now) as work:
        work.read({part.placed_in for part in terms.parts})
        return Admission(work, agreement.tenant).price(terms)


def _site_of_change(
    context: BrokerContext, agreement: Agreement, subs: Sequence[SubAgreement], offer: Offer
) -> tuple[SubAgreement | None, set[str]]:
    """Return the sub-agreement that changes (None if local), and its parts afterwards."""
    if offer.choices:
        raise InvalidOffer("A change to a brokered agreement cannot have choices. Give its parts.")
    before, after = ({part.name: part for part in side.parts} for side in (agreement, offer))
    owners = {name: sub.id for sub in subs for name in sub.names}
    owners |= {part.name: LOCAL_SITE for part in local_parts(agreement)}
    changed = {name for name, part in before.items() if after.get(name) != part}
    new_rules = set(offer.zone_rules) - set(agreement.zone_rules)
    if new_rules or offer.expiration_time != agreement.expiration_time:
        changed = set(before)
    if ended := changed - owners.keys():
        raise InvalidOffer(f'Part "{min(ended)}" has ended, so it cannot be changed.')
    by_pool = {part.pool: owners[part.name] for part in before.values() if part.name in owners}
    added = {name: part for name, part in after.items() if name not in before}
    touched = {owners[name] for name in changed}
    touched |= {LOCAL_SITE for part in added.values() if context.is_local(part)}
    touched = touched or {by_pool[p.pool] for p in added.values() if p.pool in by_pool}
    if len(touched) > 1:
        raise InvalidOffer(
            "The parts that change are at several sites, and a change cannot be all or nothing "
            "across them. Change one site's parts at a time."
        )
    site = touched.pop() if touched else min(owners.values(), key=lambda id: id == LOCAL_SITE)
    names = {
        name for name in after if owners.get(name, LOCAL_SITE if name in before else site) == site
    }
    names -= before.keys() - owners.keys()
    if not names:
        raise InvalidOffer("A change must leave each site a part. Let that part end early instead.")
    return next((sub for sub in subs if sub.id == site), None), names


def commit_change(
    context: BrokerContext,
    caller: Account,
    negotiation: Negotiation,
    plan: Plan,
    commit_id: str | None,
    ruled: Mapping[str, Pool],
) -> Agreement:
    """Commit a change. It is logged first, so a later read finds it if the reply is lost."""
    (peer_offer,), key = plan.peer_offers, negotiation.slot
    change = Amendment(negotiation.key, commit_id, plan.proposal, peer_offer, caller.actor)
    with context.site.transaction(context.now, caller.name) as work:
        agreement = changeable(work.records, caller, key, work.now)
        if agreement.version != peer_offer.version:
            raise OfferExpired("The agreement has changed since this offer was made. Ask again.")
        Rules(work.records, caller.name, ruled, work.now, key).check(plan.proposal.offer.parts)
        sub = None if peer_offer.site == LOCAL_SITE else _log_change(work, change, key)
        if sub is None:
            _change_locally(work, agreement, change)
            record_reply(work.records, agreement)
        work.commit()
    if sub:
        terms = masking(context, caller.name)(peer_offer.proposal.offer)
        task = partial(_change_at_peer, sub, peer_offer, replace(terms, agreement_id=sub.id))
        outcome = context.ask({sub.peer: task})[sub.peer]
        if isinstance(outcome, Unavailable):
            raise _undecided(sub)
        if isinstance(outcome, QuartermasterError):
            raise at_site(sub.peer, outcome)
        with context.site.reading() as records:
            stored = records.sub_agreements.get(sub.id)
        finish_pending_steps(context, [stored] if stored else [])
    sync_sub_agreements(context, key)
    with context.site.reading() as records:
        agreement = changeable(records, caller, key, context.now)
    if sub and agreement.version == peer_offer.version:
        raise _undecided(sub)
    return agreement


def _log_change(work: UnitOfWork, change: Amendment, key: str) -> SubAgreement:
    subs = [sub for sub in work.records.sub_agreements.of(key) if sub.peer == change.tender.site]
    names = {part.name for part in change.tender.proposal.offer.parts}
    if not subs:
        raise OfferExpired("The parts to change have ended since this offer was made. Ask again.")
    sub = max(subs, key=lambda sub: len(sub.names & names))
    sub = replace(sub, change=change, due_at=min(sub.due_at, work.now + CHECK_EVERY))
    work.records.sub_agreements.put(sub)
    return sub


def _change_at_peer(sub: SubAgreement, held: PeerOffer, terms: Offer, client: PeerClient) -> None:
    client.create(terms, commits=client.commit_of(held.negotiation, held.proposal, sub.key))


def _undecided(sub: SubAgreement) -> Unavailable:
    return Unavailable(
        f'The site "{sub.peer}" did not confirm the change. If it has made it, the agreement '
        "will show it as soon as the site answers again."
    )


def _change_locally(work: UnitOfWork, old: Agreement, change: Amendment) -> None:
    terms = change.tender.proposal.offer
    local_site = LocalSite(work, old.tenant, [terms], old.key, old)
    local_site.arranged(terms)
    work.release(holds.entries_in_slot(work, old.key))
    new = amended(work, old, {part.name for part in local_parts(old)}, change)
    work.book_agreement(new, local_parts(new))
