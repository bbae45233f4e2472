"""Booking an offer at one or several sites, directly or from a forwarded offer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from secrets import token_hex
from time import monotonic, sleep

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation import steps
from quartermaster.broker.coreservation.changes import commit_change
from quartermaster.broker.coreservation.commit import finish_pending_steps
from quartermaster.broker.coreservation.holding import Holding, Owner
from quartermaster.broker.coreservation.local_site import LocalSite
from quartermaster.broker.coreservation.rates import with_rates
from quartermaster.broker.forwarded_offers import held_plan
from quartermaster.broker.peers.directory import ruled_pools
from quartermaster.broker.peers.negotiations import PeerNegotiations, proposal
from quartermaster.broker.selection.budgets import Budget, refuse_bid
from quartermaster.broker.selection.matching import Matcher
from quartermaster.broker.selection.plans import Plan, best_refusal
from quartermaster.broker.selection.requests import terms_of
from quartermaster.broker.selection.search import Search
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.negotiations import HoldReference, Proposal, Stance
from quartermaster.model.billing.costs import Costs, Shown
from quartermaster.model.errors import InvalidOffer, QuartermasterError, Unavailable
from quartermaster.model.notifications import Endpoint
from quartermaster.model.pools import Pool
from quartermaster.policy.rules import Rules, consumer_of
from quartermaster.services.agreements import booking, holds
from quartermaster.services.agreements.admission import initial_termination, new_agreement
from quartermaster.services.agreements.conclusion import conclude_agreement
from quartermaster.services.agreements.filters import refuse_following
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.repeats import check_unanswered, request_digest
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.services.worker_slots import yield_worker_slot
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer
from quartermaster.store.broker.sub_agreements import SubAgreement

_POLL_SECONDS = 0.05


@dataclass
class BookingRequest:
    context: BrokerContext
    caller: Account
    offer: Offer
    may_wait: bool
    acceptance: Endpoint | None
    shown: Shown | None = None
    key: str = field(default_factory=lambda: token_hex(16))

    def quote(self) -> Proposal:
        """Return the offer that `book` would try first. Nothing is held."""
        self._check_new()
        with PeerNegotiations(self.context, self.caller.name) as negotiations:
            search = Search(negotiations, proposal(self.offer, Stance.ADVISORY))
            if plan := next(iter(search.as_asked()), None):
                return plan.proposal
            raise search.refusal()

    def book(self) -> Agreement:
        self._check_new()
        if earlier := self._earlier():
            return earlier
        refusals = []
        with PeerNegotiations(self.context, self.caller.name) as negotiations:
            search = Search(negotiations, proposal(self.offer, Stance.ADVISORY))
            for plan in search.as_asked():
                holding = self._holding(negotiations.failed)
                try:
                    with holding.everywhere(self._loosened(plan)) as (held, subs):
                        if not (wanted := search.permitted([search.plan(held)])):
                            raise search.refusal()
                        return self._decide(wanted[0], subs, search.ruled, None)
                except QuartermasterError as error:
                    refusals.append(error)
                if earlier := self._earlier():
                    return earlier
            if earlier := self._earlier():
                return earlier
            raise best_refusal(refusals) or search.refusal()

    def commit(self, hold: HoldReference) -> Agreement | None:
        """Commit a forwarded offer. Return None for a local or already committed one."""
        context, offer = self.context, self.offer
        self._wait_for_duplicate()
        with context.site.transaction(context.now, self.caller.name) as work:
            negotiation = holds.negotiation_of(work, self.caller, hold)
            if negotiation.committed:
                return None
            if (plan := held_plan(work, negotiation, hold.proposal, offer)) is None:
                return None
            if not negotiation.agreement:
                holds.check_id_is_free(work, self.caller.name, offer)
        self._check()
        budget = Budget(offer.budget, context.settings.tariff)
        if over := budget.refusal(plan.proposal.price, plan.shares):
            raise over
        if self.shown:
            self.shown.check(Costs(price=plan.proposal.price))
        ruled = ruled_pools(context, self.caller.name)
        if negotiation.agreement:
            return commit_change(context, self.caller, negotiation, plan, offer.agreement_id, ruled)
        try:
            with self._holding(set(), plan).everywhere(plan.peer_offers) as (_, subs):
                return self._decide(plan, subs, ruled, hold)
        except Unavailable:
            if self._earlier():
                return None
            raise

    def _check_new(self) -> None:
        refuse_following(self.offer)
        if self.offer.wait_until is not None:
            raise InvalidOffer(
                "Only a request for this site's own pools can wait in its queue. Name one."
            )
        self._check()

    def _check(self) -> None:
        offer = self.offer
        booking.check_request(self.context.site, self.caller, offer, self.acceptance)
        refuse_bid(offer)
        initial_termination(offer, self.context.now)

    def _earlier(self) -> Agreement | None:
        if self._request_id is None:
            return None
        self._wait_for_duplicate()
        with self.context.site.reading() as records:
            check_unanswered(records)
            return records.agreements.retry_of(self.caller.name, self.offer, self.context.now)

    @property
    def _request_id(self) -> str | None:
        """What copies of this request share: its AgreementId, or else its MessageID's digest."""
        return self.offer.agreement_id or request_digest()

    def _wait_for_duplicate(self) -> None:
        """Wait for an earlier request with this id, whose holds could take the room."""
        context, id = self.context, self._request_id
        give_up_at = monotonic() + context.remaining_timeout()
        while id is not None:
            with context.site.reading() as records:
                subs = records.sub_agreements.undecided(self.caller.name, id)
            if all(sub.due_at <= context.present for sub in subs):
                finish_pending_steps(context, subs)
                return
            if monotonic() > give_up_at or not yield_worker_slot():
                raise steps.under_way(id)
            sleep(_POLL_SECONDS)

    def _holding(self, failed: set[str], plan: Plan | None = None) -> Holding:
        owner = Owner(
            key=self.key,
            tenant=self.caller.name,
            agreement_id=self._request_id or self.key,
            preference=(plan.proposal.offer if plan else self.offer).preference,
            may_wait=self.may_wait,
        )
        return Holding(self.context, owner, failed)

    def _loosened(self, plan: Plan) -> Sequence[PeerOffer]:
        """Give a lone peer the original ranges and windows, in case its room has changed."""
        if len(plan.peer_offers) > 1 or plan.peer_offers[0].site == LOCAL_SITE:
            return plan.peer_offers
        (peer_offer,), matcher = plan.peer_offers, Matcher(self.context.present)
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
            for part in peer_offer.proposal.offer.parts
        )
        offer = replace(peer_offer.proposal.offer, parts=parts)
        return [replace(peer_offer, proposal=replace(peer_offer.proposal, offer=offer))]

    def _decide(
        self,
        plan: Plan,
        subs: Sequence[SubAgreement],
        ruled: Mapping[str, Pool],
        hold: HoldReference | None,
    ) -> Agreement:
        sharing, tenant = self.context.settings.sharing, self.caller.name
        rules = (rule for rule in sharing.rules_for(tenant) if rule.pool in ruled)
        tenants = {tenant}.union(*(sharing.members_of(consumer_of(rule)) for rule in rules))
        state = State.PENDING if any(sub.pending for sub in subs) else State.OBSERVED
        conclude = partial(self._conclude, plan, state, ruled, hold)
        named = [replace(sub, agreement_id=self.offer.agreement_id or self.key) for sub in subs]
        return steps.log_decision(self.context, tenants, named, conclude)

    def _conclude(
        self,
        plan: Plan,
        state: State,
        ruled: Mapping[str, Pool],
        hold: HoldReference | None,
        work: UnitOfWork,
    ) -> Agreement:
        caller, offer, terms, slot = self.caller, self.offer, plan.proposal.offer, self.key
        holds.check_id_is_free(work, self.caller.name, offer)
        if hold:
            negotiation = holds.negotiation_of(work, caller, hold)
            if negotiation.committed:
                raise holds.already_used_error(negotiation)
            slot = negotiation.key
            work.records.negotiations.commit(slot, hold.proposal, offer.agreement_id)
        agreement = replace(
            new_agreement(caller, offer, terms, state, work.now),
            key=self.key,
            agreement_id=offer.agreement_id or self.key,
            price=plan.proposal.price,
            sites=plan.proposal.sites,
        )
        agreement = with_rates(work.records, agreement, plan.shares, work.now)
        own = [replace(part, optional=()) for part in local_parts(agreement)]
        local_offers = [terms_of(terms, own)] if own else []
        local_site = LocalSite(work, caller.name, local_offers, slot)
        for each in local_offers:
            local_site.arranged(each)
        rules = Rules(work.records, caller.name, ruled, work.now, slot)
        rules.check(terms.parts)
        rules.note_booking(terms.parts)
        work.release(local_site.rivals)
        # No money moves at a broker.
        conclude_agreement(
            work,
            agreement,
            offer,
            local_parts(agreement),
            self.acceptance,
            is_charged=False,
            actor=caller,
            shown=self.shown,
        )
        if hold:
            holds.remember_request(work, hold, agreement)
        return agreement
