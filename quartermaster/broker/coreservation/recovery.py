"""The recovery task: finish the logged steps, and rebook the parts that a peer has lost."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation import steps
from quartermaster.broker.coreservation.commit import finish_pending_steps, sync_sub_agreements
from quartermaster.broker.coreservation.holding import Holding, Owner, count_failure
from quartermaster.broker.coreservation.monitoring import (
    CHECK_EVERY,
    PeerFailure,
    degradations_of,
    is_degraded,
    set_degradations,
)
from quartermaster.broker.coreservation.versions import moved
from quartermaster.broker.peers.negotiations import PeerNegotiations, proposal
from quartermaster.broker.peers.polling import poll_peers
from quartermaster.broker.selection.budgets import may_cost
from quartermaster.broker.selection.plans import Plan, repriced, total
from quartermaster.broker.selection.requests import terms_of
from quartermaster.broker.selection.search import Search
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.parts import Part, Recurrence, Term
from quartermaster.model.agreements.requirements import ZONE
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import InvalidOffer, QuartermasterError, Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.time.offsets import is_spelt_out
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.conclusion import send_decision
from quartermaster.services.agreements.lifetime import end
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.sub_agreements import Step, SubAgreement

log = logging.getLogger(__name__)


def recover_sub_agreements(site: Site, now: datetime) -> None:
    poll_peers(site, now)
    with site.reading() as records:
        subs = records.sub_agreements.due(now)
    context = BrokerContext(site, now)
    for failure in finish_pending_steps(context, subs):
        rebook_lost_parts(BrokerContext(site, now), failure)
        # The rest are still due, and commits must not wait for them.
        if not context.remaining_timeout():
            break


def rebook_lost_parts(context: BrokerContext, failure: PeerFailure) -> None:
    sub, now = failure.sub, context.now
    with context.site.reading() as records:
        agreement = records.agreements.get(sub.booking, now)
    if agreement is None or not agreement.state.holds_capacity:
        return
    if not is_degraded(sub, agreement):
        log.warning(LogEvent("leg_in_trouble", agreement=agreement.key, reason=failure))
        context.update_records({sub.peer: count_failure})
    # The tenant's filter may fail on offers that it has not met before.
    with suppress(InvalidOffer):
        if _rebook(context, agreement, sub):
            return
    _give_up(context, failure)


def _rebook(context: BrokerContext, agreement: Agreement, sub: SubAgreement) -> bool:
    now, tariff = context.now, context.settings.tariff
    parts = [p for p in agreement.parts if p.name in sub.names and (p.end is None or now < p.end)]
    is_rejected = sub.pending and sub.step is Step.LOST
    if is_rejected or not parts or not all(_can_start_anew(part, now) for part in parts):
        return False
    # A hold that has merely run out can be taken again. Else the site may have meant it.
    again = sub.step is Step.LOST and not sub.confirmed
    may_move = not any(Term.RESOURCE in part.fixed for part in parts)
    sites = [name for name in context.peers if (again if name == sub.peer else may_move)]
    whole = Offer(
        agreement.parts,
        ignored=agreement.ignored,
        zone_rules=agreement.zone_rules,
        expiration_time=agreement.expiration_time,
        preemptible=agreement.preemptible,
    )
    offer = terms_of(whole, [replace(part, optional=()) for part in parts])
    owner = Owner(
        key=agreement.key,
        tenant=agreement.tenant,
        agreement_id=agreement.agreement_id,
        preference=sub.preference,
        may_wait=agreement.state is State.PENDING and sub.pending,
        confirmed=sub.confirmed,
    )
    with PeerNegotiations(context, agreement.tenant, slot=agreement.key) as negotiations:
        asked = proposal(replace(offer, preference=sub.preference), Stance.ADVISORY)
        search = Search(negotiations, asked, sites)

        def will_do(plan: Plan) -> bool:
            price = total((each.proposal.price for each in plan.peer_offers), tariff)
            is_priced = any(map(may_cost, plan.shares))
            is_dearer = is_priced and not _is_at_most(price, sub.price, tariff)
            return not is_dearer and _is_as_good(negotiations, agreement, sub, plan)

        for plan in filter(will_do, search.as_asked()):
            holding = Holding(context, owner, negotiations.failed)
            with suppress(QuartermasterError), holding.everywhere(plan.peer_offers) as (got, subs):
                if not will_do(held := search.plan(got)):
                    raise InvalidOffer("The price has risen since it was asked for.")
                move = partial(_move, agreement, sub, held, tariff)
                steps.log_decision(context, [agreement.tenant], subs, move)
            if holding.is_decided:
                _release(context, sub)
                return True
    return False


def _release(context: BrokerContext, sub: SubAgreement) -> None:
    """Release the sub-agreement now, unless its peer is silent."""
    with context.site.reading() as records:
        stored = records.sub_agreements.get(sub.id)
    finish_pending_steps(context, [stored] if stored and not stored.silent_since else [])


def _can_start_anew(part: Part, now: datetime) -> bool:
    """Whether the part can be rebooked. A late start shifts a profile that counts from it."""
    if not is_spelt_out(part, now):
        # As a new offer it would mean something other than what was sold.
        return False
    first = part.intervals[0]
    is_flat = len(part.intervals) == 1 and not first.offset
    by_calendar = part.recurrence not in (Recurrence.NONE, Recurrence.PERIODIC)
    return now < part.start or ((is_flat or by_calendar) and not part.trend)


def _is_at_most(price: Price | None, limit: Price | None, tariff: Tariff) -> bool:
    if price is None or limit is None:
        return price is not None and not price.amount
    excess = total([price, replace(limit, amount=-limit.amount)], tariff)
    return excess is not None and excess.amount <= 0


def _is_as_good(
    negotiations: PeerNegotiations, agreement: Agreement, sub: SubAgreement, plan: Plan
) -> bool:
    """Whether the plan keeps the assurance, and any zone that a rule ties to other parts."""
    known, peers = negotiations.directory.known, negotiations.context.peers
    before = {p.name: p for p in known(sub.peer) or ()} if sub.peer in peers else {}
    tied = {n for r in agreement.zone_rules if not sub.names >= set(r.parts) for n in r.parts}
    for peer_offer in plan.peer_offers:
        after = {pool.name: pool for pool in known(peer_offer.site) or ()}
        for part in peer_offer.proposal.offer.parts:
            old, new = before.get(part.placed_in), after.get(part.placed_in)
            zones = [pool.attributes.get(ZONE) if pool else None for pool in (old, new)]
            if part.name in tied and (zones[0] is None or zones[0] != zones[1]):
                return False
            if old and new and (new.assurance < old.assurance or new.units != old.units):
                return False
    return True


def _move(
    seen: Agreement, old: SubAgreement, plan: Plan, tariff: Tariff, work: UnitOfWork
) -> Agreement:
    agreement = work.records.agreements.get(seen.key, work.now)
    stored = work.records.sub_agreements.get(old.id)
    is_same = agreement and (agreement.version, agreement.state) == (seen.version, seen.state)
    if not (stored and agreement and is_same):
        raise Unavailable("The agreement has changed meanwhile.")
    work.records.sub_agreements.put(
        replace(stored, step=Step.RELEASING, due_at=work.now, change=None)
    )
    price, shares = agreement.price, []
    # For a part that has started, the new price covers only the rest of its time.
    if all(work.now < part.start for part in old.parts):
        new = total((each.proposal.price for each in plan.peer_offers), tariff)
        if changed := repriced(price, old.price, new, tariff):
            price, shares = changed, plan.shares
    agreement = moved(work, agreement, {}, plan.proposal.sites, price, shares)
    set_degradations(work, agreement, old.names, ())
    return agreement


def _give_up(context: BrokerContext, failure: PeerFailure) -> None:
    """End an agreement that was never fully booked. Otherwise degrade it, and retry later."""
    sub, now = failure.sub, context.now
    with context.site.transaction(now, sub.tenant) as work:
        agreement = work.records.agreements.get(sub.booking, now)
        is_current = work.records.sub_agreements.get(sub.id) == sub
        if not (is_current and agreement and agreement.state.holds_capacity):
            return
        if failure.degradations or (sub.confirmed and agreement.state is State.OBSERVED):
            set_degradations(work, agreement, sub.names, degradations_of(failure, agreement, now))
            steps.log_outcome(work, sub, replace(sub, due_at=now + CHECK_EVERY))
            return
        parts = ", ".join(f'part "{part.name}"' for part in sub.parts)
        _end(work, agreement, f"{failure} Nothing stays booked: {parts} had no place.")
    sync_sub_agreements(context, sub.booking)


def _end(work: UnitOfWork, agreement: Agreement, reason: str) -> None:
    is_pending = agreement.state is State.PENDING
    state = State.REJECTED if is_pending else State.TERMINATED
    work.lock({place.pool for place in holds.entries_in_slot(work, agreement.key)})
    end(work, agreement, state, reason)
    if is_pending:
        acceptance = work.records.agreements.acceptance(agreement.key)
        send_decision(work, replace(agreement, state=state, reason=reason), acceptance)
    action = "agreement.reject" if is_pending else "agreement.terminate"
    work.audit("site", action, agreement.key, reason)
    work.commit()
