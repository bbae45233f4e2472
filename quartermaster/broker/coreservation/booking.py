"""An offer becomes an agreement at one site or at several, or is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from secrets import token_hex
from time import monotonic, sleep

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation import steps
from quartermaster.broker.coreservation.changes import commit_change
from quartermaster.broker.coreservation.commit import finish_pending_steps
from quartermaster.broker.coreservation.holding import Holding, Owner
from quartermaster.broker.coreservation.local_site import LocalSite, local_parts
from quartermaster.broker.filters import refuse_filter, refuse_new_filter
from quartermaster.broker.forwarded_offers import held_plan, release_peer_holds
from quartermaster.broker.peers.directory import ruled_pools
from quartermaster.broker.peers.negotiations import PeerNegotiations, proposal
from quartermaster.broker.selection.budgets import Budget, refuse_bid
from quartermaster.broker.selection.matching import Matcher
from quartermaster.broker.selection.plans import Plan, best_refusal
from quartermaster.broker.selection.requests import terms_of
from quartermaster.broker.selection.search import Search
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.negotiations import HoldReference, Stance
from quartermaster.model.errors import (
    AgreementIdInUse,
    QuartermasterError,
    Unavailable,
)
from quartermaster.model.notifications import Endpoint, Event
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import check_ahead
from quartermaster.policy.rules import Rules, consumer_of
from quartermaster.services.agreements import booking, holds
from quartermaster.services.agreements.admission import new_agreement
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.services.worker_slots import yield_worker_slot
from quartermaster.store.broker.forwarded_offers import PeerOffer
from quartermaster.store.broker.sub_agreements import SubAgreement

_POLL_SECONDS = 0.05


def create_agreement(
    errand: BrokerContext,
    caller: Account,
    offer: Offer,
    *,
    hold: HoldReference | None = None,
    may_wait: bool = False,
    acceptance: Endpoint | None = None,
) -> Agreement:
    """What is all the site's own goes the ordinary way."""
    request = _Request(errand, caller, offer, may_wait, acceptance, token_hex(16))
    if hold is None and errand.needs_peers(offer):
        return request.book()
    if hold:
        refuse_new_filter(errand, caller, offer, hold)
    else:
        refuse_filter(offer)
    is_broker = bool(errand.settings.brokering.peers)
    agreement = request.commit(hold) if hold and is_broker else None
    agreement = agreement or booking.create_agreement(
        errand.site, caller, offer, errand.now, hold=hold, may_wait=may_wait, acceptance=acceptance
    )
    if hold and is_broker:
        release_peer_holds(errand, hold.negotiation)
    return agreement


@dataclass
class _Request:
    errand: BrokerContext
    caller: Account
    offer: Offer
    may_wait: bool
    acceptance: Endpoint | None
    key: str

    def book(self) -> Agreement:
        self._check()
        if earlier := self._earlier():
            return earlier
        refusals = []
        with PeerNegotiations(self.errand, self.caller.name) as canvass:
            search = Search(canvass, proposal(self.offer, Stance.ADVISORY))
            for plan in search.as_asked():
                try:
                    with self._holding(canvass.failed).everywhere(self._loosened(plan)) as held:
                        if not (wanted := search.permitted([search.plan(held[0])])):
                            raise search.refusal()
                        return self._decide(wanted[0], held[1], search.ruled, None)
                except QuartermasterError as error:
                    refusals.append(error)
                if earlier := self._earlier():
                    return earlier
            if earlier := self._earlier():
                return earlier
            raise best_refusal(refusals) or search.refusal()

    def commit(self, hold: HoldReference) -> Agreement | None:
        """None unless it is an offer that was passed on, and that is still to be committed."""
        errand, offer = self.errand, self.offer
        self._wait_for_twin()
        with errand.site.transaction(errand.now, self.caller.name) as work:
            negotiation = holds.negotiation_of(work, self.caller, hold)
            plan = (
                None
                if negotiation.committed
                else held_plan(work, negotiation, hold.proposal, offer)
            )
            if plan is None:
                return None
            if not negotiation.agreement:
                self._check_id_is_free(work)
        self._check()
        budget = Budget(offer.budget, errand.settings.tariff)
        if over := budget.refusal(plan.proposal.price, plan.shares):
            raise over
        ruled = ruled_pools(errand, self.caller.name)
        if negotiation.agreement:
            return commit_change(errand, self.caller, negotiation, plan, offer.agreement_id, ruled)
        try:
            with self._holding(set(), plan).everywhere(plan.tenders) as (_, legs):
                return self._decide(plan, legs, ruled, hold)
        except Unavailable:
            if offer.agreement_id and self._earlier():
                return None
            raise

    def _check(self) -> None:
        offer = self.offer
        booking.check_request(self.errand.site, self.caller, offer, self.acceptance)
        refuse_bid(offer)
        life, now = offer.initial_termination, self.errand.now
        time = life if life is None or isinstance(life, datetime) else now + life
        check_ahead(time, "InitialTerminationTime", now)

    def _check_id_is_free(self, work: UnitOfWork) -> None:
        if work.records.agreements.retry_of(self.caller.name, self.offer, work.now):
            raise AgreementIdInUse(
                f'The AgreementId "{self.offer.agreement_id}" is taken. Use a new one.'
            )

    def _earlier(self) -> Agreement | None:
        if self.offer.agreement_id is None:
            return None
        self._wait_for_twin()
        with self.errand.site.reading() as records:
            return records.agreements.retry_of(self.caller.name, self.offer, self.errand.now)

    def _wait_for_twin(self) -> None:
        """The holds of an earlier request with this id could take the room that this one needs."""
        errand, id = self.errand, self.offer.agreement_id
        patience = monotonic() + errand.remaining_timeout()
        while id is not None:
            with errand.site.reading() as records:
                legs = records.sub_agreements.undecided(self.caller.name, id)
            if all(leg.due_at <= errand.present for leg in legs):
                finish_pending_steps(errand, legs)
                return
            if monotonic() > patience:
                raise steps.under_way(id)
            yield_worker_slot()
            sleep(_POLL_SECONDS)

    def _holding(self, failed: set[str], plan: Plan | None = None) -> Holding:
        owner = Owner(
            key=self.key,
            tenant=self.caller.name,
            agreement_id=self.offer.agreement_id or self.key,
            preference=(plan.proposal.offer if plan else self.offer).preference,
            may_wait=self.may_wait,
        )
        return Holding(self.errand, owner, failed)

    def _loosened(self, plan: Plan) -> Sequence[PeerOffer]:
        """A lone site settles ranges and windows anew, in case its room has changed since."""
        if len(plan.tenders) > 1:
            return plan.tenders
        (tender,), matcher = plan.tenders, Matcher(self.errand.present)
        asked = [*self.offer.tree.every_part()]
        parts = tuple(
            next(
                (
                    replace(wanted, pool=part.pool)
                    for wanted in asked
                    if wanted.name == part.name and matcher.asked_as(wanted, part)
                ),
                part,
            )
            for part in tender.proposal.offer.parts
        )
        offer = replace(tender.proposal.offer, parts=parts)
        return (
            [replace(tender, proposal=replace(tender.proposal, offer=offer))]
            if tender.site
            else [tender]
        )

    def _decide(
        self,
        plan: Plan,
        legs: Sequence[SubAgreement],
        ruled: Mapping[str, Pool],
        hold: HoldReference | None,
    ) -> Agreement:
        sharing, tenant = self.errand.settings.sharing, self.caller.name
        rules = (rule for rule in sharing.rules_for(tenant) if rule.pool in ruled)
        tenants = {tenant}.union(*(sharing.members_of(consumer_of(rule)) for rule in rules))
        state = State.PENDING if any(leg.pending for leg in legs) else State.OBSERVED
        conclude = partial(self._conclude, plan, state, ruled, hold)
        return steps.log_decision(self.errand, tenants, legs, conclude)

    def _conclude(
        self,
        plan: Plan,
        state: State,
        ruled: Mapping[str, Pool],
        hold: HoldReference | None,
        work: UnitOfWork,
    ) -> Agreement:
        caller, offer, terms, slot = self.caller, self.offer, plan.proposal.offer, self.key
        self._check_id_is_free(work)
        if hold:
            negotiation = holds.negotiation_of(work, caller, hold)
            if negotiation.committed:
                raise holds.used(negotiation)
            work.records.negotiations.commit(
                slot := negotiation.key, hold.proposal, offer.agreement_id
            )
        agreement = replace(
            new_agreement(caller, offer, terms, state, work.now),
            key=self.key,
            agreement_id=offer.agreement_id or self.key,
            price=plan.proposal.price,
            sites=plan.proposal.sites,
        )
        own = [replace(part, optional=()) for part in local_parts(agreement)]
        at_home = [terms_of(terms, own)] if own else []
        home = LocalSite(work, caller.name, at_home, slot)
        for each in at_home:
            home.arranged(each)
        rules = Rules(work.records, caller.name, ruled, work.now, slot)
        rules.check(terms.parts)
        rules.note_booking(terms.parts)
        work.release(home.rivals)
        work.records.agreements.add(agreement, offer, self.acceptance)
        if own:
            work.book(caller.name, {self.key: local_parts(agreement)}, agreement.termination_time)
        notify(work.records, agreement, Event.STATE_CHANGED, state, work.now)
        booking.send_decision(work, agreement, self.acceptance if state is State.OBSERVED else None)
        for_whom = f" for {offer.on_behalf_of}" if offer.on_behalf_of else ""
        work.audit(caller.name, "agreement.create", self.key, agreement.agreement_id + for_whom)
        return agreement
