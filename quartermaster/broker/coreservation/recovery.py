"""The servers' duty: finish what the log says, and book elsewhere what a site does not keep."""

import logging
from collections.abc import Sequence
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
    Trouble,
    degradations_of,
    is_degraded,
    show,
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
        legs = records.sub_agreements.due(now)
    errand = BrokerContext(site, now)
    for trouble in finish_pending_steps(errand, legs):
        rebook_lost_parts(BrokerContext(site, now), trouble)
        # The rest are still due, and commits must not wait for them.
        if not errand.remaining_timeout():
            break


def rebook_lost_parts(errand: BrokerContext, trouble: Trouble) -> None:
    leg, now = trouble.leg, errand.now
    with errand.site.reading() as records:
        agreement = records.agreements.get(leg.booking, now)
    if agreement is None or not agreement.state.holds_capacity:
        return
    if not is_degraded(leg, agreement):
        log.warning(LogEvent("leg_in_trouble", agreement=agreement.key, reason=trouble))
        errand.note({leg.peer: count_failure})
    # The tenant's filter may fail on offers that it has not met before.
    with suppress(InvalidOffer):
        if _rebook(errand, agreement, leg):
            return
    _give_up(errand, trouble)


def _rebook(errand: BrokerContext, agreement: Agreement, leg: SubAgreement) -> bool:
    now, tariff = errand.now, errand.settings.tariff
    parts = [p for p in agreement.parts if p.name in leg.names and (p.end is None or now < p.end)]
    is_rejected = leg.pending and leg.step is Step.LOST
    if is_rejected or not parts or not all(_can_start_anew(part, now) for part in parts):
        return False
    # A hold that has merely run out can be taken again. Else the site may have meant it.
    again = leg.step is Step.LOST and not leg.confirmed
    may_move = not any(Term.RESOURCE in part.fixed for part in parts)
    sites = [name for name in errand.peers if (again if name == leg.peer else may_move)]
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
        preference=leg.preference,
        may_wait=agreement.state is State.PENDING and leg.pending,
        confirmed=leg.confirmed,
    )
    with PeerNegotiations(errand, agreement.tenant, slot=agreement.key) as canvass:
        asked = proposal(replace(offer, preference=leg.preference), Stance.ADVISORY)
        search = Search(canvass, asked, sites)

        def will_do(plan: Plan) -> bool:
            price = total((tender.proposal.price for tender in plan.tenders), tariff)
            is_priced = any(map(may_cost, plan.shares))
            is_dearer = is_priced and not _is_at_most(price, leg.price, tariff)
            return not is_dearer and _is_as_good(canvass, agreement, leg, plan)

        for plan in filter(will_do, search.as_asked()):
            holding = Holding(errand, owner, canvass.failed)
            with suppress(QuartermasterError), holding.everywhere(plan.tenders) as (tenders, legs):
                if not will_do(held := search.plan(tenders)):
                    raise InvalidOffer("The price has risen since it was asked for.")
                move = partial(_move, agreement, leg, held, tariff)
                steps.log_decision(errand, [agreement.tenant], legs, move)
            if holding.is_decided:
                _release(errand, leg)
                return True
    return False


def _release(errand: BrokerContext, leg: SubAgreement) -> None:
    """At once, unless its site is silent."""
    with errand.site.reading() as records:
        stored = records.sub_agreements.get(leg.id)
    finish_pending_steps(errand, [stored] if stored and not stored.silent_since else [])


def _can_start_anew(part: Part, now: datetime) -> bool:
    """A site starts it now, which would shift a profile that counts from its start."""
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
    canvass: PeerNegotiations, agreement: Agreement, leg: SubAgreement, plan: Plan
) -> bool:
    """The same assurance, and the same zone if a rule ties the part to one that stays."""
    known = canvass.directory.known
    before = {p.name: p for p in known(leg.peer) or ()} if leg.peer in canvass.errand.peers else {}
    tied = {n for r in agreement.zone_rules if not leg.names >= set(r.parts) for n in r.parts}
    for tender in plan.tenders:
        after = {pool.name: pool for pool in known(tender.site) or ()}
        for part in tender.proposal.offer.parts:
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
    agreement, stored = (
        work.records.agreements.get(seen.key, work.now),
        work.records.sub_agreements.get(old.id),
    )
    if not (agreement and stored) or (agreement.version, agreement.state) != (
        seen.version,
        seen.state,
    ):
        raise Unavailable("The agreement has changed meanwhile.")
    work.records.sub_agreements.put(
        replace(stored, step=Step.RELEASING, due_at=work.now, change=None)
    )
    price = agreement.price
    # For a part that has started, the new price covers only the rest of its time.
    if all(work.now < part.start for part in old.parts):
        new = total((tender.proposal.price for tender in plan.tenders), tariff)
        price = repriced(price, old.price, new, tariff) or price
    agreement = moved(work, agreement, {}, plan.proposal.sites, price)
    show(work, agreement, old.names, ())
    return agreement


def _give_up(errand: BrokerContext, trouble: Trouble) -> None:
    """What was never whole is released. Of what was, the rest stays, and the search goes on."""
    leg, now = trouble.leg, errand.now
    with errand.site.transaction(now, leg.tenant) as work:
        agreement = work.records.agreements.get(leg.booking, now)
        if work.records.sub_agreements.get(leg.id) != leg or not (
            agreement and agreement.state.holds_capacity
        ):
            return
        if trouble.degradations or (leg.confirmed and agreement.state is State.OBSERVED):
            show(work, agreement, leg.names, degradations_of(trouble, agreement, now))
            steps.log_outcome(work, leg, replace(leg, due_at=now + CHECK_EVERY))
            return
        _end(work, agreement, f"{trouble} Nothing stays booked: {_listed(leg.parts)} had no place.")
    sync_sub_agreements(errand, leg.booking)


def _end(work: UnitOfWork, agreement: Agreement, reason: str) -> None:
    is_pending = agreement.state is State.PENDING
    state = State.REJECTED if is_pending else State.TERMINATED
    work.lock({place.pool for place in holds.rivals(work, agreement.key)})
    end(work, agreement, state, reason)
    if is_pending:
        acceptance = work.records.agreements.acceptance(agreement.key)
        send_decision(work, replace(agreement, state=state, reason=reason), acceptance)
    work.audit(
        "site", "agreement.reject" if is_pending else "agreement.terminate", agreement.key, reason
    )
    work.commit()


def _listed(parts: Sequence[Part]) -> str:
    return ", ".join(f'part "{part.name}"' for part in parts)
