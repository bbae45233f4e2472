"""Booking an offer, directly or from a hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.costs import Shown
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import (
    ApprovalRequired,
    InvalidOffer,
    NotAllowed,
    QuartermasterError,
)
from quartermaster.model.notifications import Endpoint
from quartermaster.model.pools import Pool
from quartermaster.planner.placement.arrangement import arrange
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.matching import candidate_pools, check_pool_names
from quartermaster.services.agreements import changes, holds
from quartermaster.services.agreements.admission import Admission, new_agreement, still_fits
from quartermaster.services.agreements.conclusion import conclude_agreement
from quartermaster.services.billing.bids import place_bid
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.capacity.preemption import arrange_or_preempt
from quartermaster.services.capacity.refusals import noting_refusal
from quartermaster.services.group_commit import commit_in_group
from quartermaster.services.repeats import check_unanswered
from quartermaster.services.short_transactions import (
    Outdated,
    TooLong,
    loading_outside_locks,
    search_then_change,
)
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import RankedEntry


class QueueFirst(Exception):
    """The pools have gained room, which the queue has yet to be offered."""


@noting_refusal("book")
def create_agreement(
    site: Site,
    caller: Account,
    offer: Offer,
    now: datetime,
    *,
    hold: HoldReference | None = None,
    may_wait: bool = False,
    acceptance: Endpoint | None = None,
    after_queue: bool = False,
    shown: Shown | None = None,
) -> Agreement:
    """Book the offer, or raise why not.

    With `may_wait`, an agreement that needs approval is Pending; `acceptance` gets the decision.
    With `after_queue`, raise QueueFirst rather than take room that may be the queue's.
    With `shown`, raise CostsChanged unless it costs that.
    """
    check_request(site, caller, offer, acceptance)
    if offer.bid and (acceptance or hold):
        raise InvalidOffer("A bid is decided at once. Send it with no callback and no negotiation.")
    if hold is None:
        site.check_identities(caller.name)
    if offer.bid:
        if unknown := site.identities.refusal(caller.name, (p.pool or "" for p in offer.parts)):
            raise unknown
        return place_bid(site, caller, offer, now, shown)
    if hold:
        return _commit_hold(site, caller, offer, now, hold, may_wait, acceptance, shown)
    booking, is_long = _Booking(caller, offer, may_wait, acceptance, after_queue, shown), False
    pools = _named_pools(offer)
    site.check_occupancy(None if "" in pools else pools)
    if "" not in pools:
        try:
            if agreement := commit_in_group(site, now, pools, booking):
                return agreement
        except TooLong:
            is_long = True
    return search_then_change(
        site, now, None, booking.search, booking.conclude, search_first=is_long
    )


@loading_outside_locks
def _commit_hold(
    site: Site,
    caller: Account,
    offer: Offer,
    now: datetime,
    hold: HoldReference,
    may_wait: bool,
    acceptance: Endpoint | None,
    shown: Shown | None,
) -> Agreement:
    with site.transaction(now, caller.name) as work:
        negotiation = holds.negotiation_of(work, caller, hold)
        if earlier := holds.retried_commit(work, negotiation, hold, offer):
            return earlier
        held = holds.redeem(work, negotiation, hold, offer)
        if negotiation.agreement:
            agreement = changes.amend(
                work, caller, negotiation.agreement, held.offer, held.price, shown=shown
            )
        else:
            admission = Admission(work, caller.name)
            agreement = book_terms(
                admission, caller, offer, held.offer, held.price, may_wait, acceptance, shown=shown
            )
            holds.remember_request(work, hold, agreement)
        work.commit()
        return agreement


@dataclass(frozen=True)
class _Found:
    """What a search outside the locks came to, and on which pools at which versions."""

    pools: dict[str, Pool]
    versions: dict[str, int]
    outcome: Offer | NoCapacity


@dataclass(frozen=True)
class _Booking:
    caller: Account
    offer: Offer
    may_wait: bool
    acceptance: Endpoint | None
    after_queue: bool
    shown: Shown | None

    @property
    def tenant(self) -> str:
        return self.caller.name

    def lock(self, work: UnitOfWork) -> None:
        lock_pools(work, self.offer)

    def _stands_back(self, work: UnitOfWork) -> bool:
        return self.after_queue and work.records.queue.is_owed_a_turn(work.ledgers, work.now)

    def search(self, work: UnitOfWork) -> _Found | None:
        """Return None for what only a transaction can settle: a repeat, or a preemption."""
        offer, tenant = self.offer, self.caller.name
        lock_pools(work, offer)
        if work.records.agreements.retry_of(tenant, offer, work.now):
            return None
        context = Admission(work, tenant).planning_context(may_wait=self.may_wait, asked=offer)
        try:
            terms, displaced = arrange_or_preempt(work, context, offer)
        except NoCapacity as error:
            return _Found(work.pools, work.versions, error)
        return None if displaced else _Found(work.pools, work.versions, terms)

    def conclude(self, work: UnitOfWork, found: _Found | None) -> Agreement:
        self.lock(work)
        return self.make_alone(work, found)

    def make_in_group(self, work: UnitOfWork) -> Agreement | None:
        """Book the offer if it is new and fits as things stand."""
        caller, offer = self.caller, self.offer
        try:
            if work.records.agreements.retry_of(caller.name, offer, work.now):
                return None
            if self._stands_back(work):
                return None
            admission = Admission(work, caller.name)
            terms = arrange(admission.planning_context(may_wait=self.may_wait, asked=offer), offer)
            agreement = agreement_on(
                work, caller, offer, terms, admission.price(terms), self.may_wait
            )
        except (QuartermasterError, TooLong):
            return None
        admission.booked(terms)
        conclude_agreement(
            work, agreement, offer, agreement.parts, self.acceptance, actor=caller, shown=self.shown
        )
        return agreement

    def make_alone(self, work: UnitOfWork, found: _Found | None = None) -> Agreement:
        caller, offer = self.caller, self.offer
        if earlier := work.records.agreements.retry_of(caller.name, offer, work.now):
            return earlier
        if self._stands_back(work):
            raise QueueFirst
        admission = Admission(work, caller.name)
        context = admission.planning_context(may_wait=self.may_wait, asked=offer)
        try:
            if found:
                terms, displaced = _still_fitting(work, context, found), list[RankedEntry]()
            else:
                terms, displaced = arrange_or_preempt(work, context, offer)
        except NoCapacity as error:
            check_unanswered(work.records)
            if admission.found_no_room(offer, error.shortfall):
                work.commit()
            raise
        price = admission.price(terms)
        agreement = book_terms(
            admission,
            caller,
            offer,
            terms,
            price,
            self.may_wait,
            self.acceptance,
            displaced,
            self.shown,
        )
        work.commit()
        return agreement


def _still_fitting(work: UnitOfWork, context: PlanningContext, found: _Found) -> Offer:
    """Return the terms that were found, or raise Outdated. A refusal was true of its version."""
    if found.pools != work.pools:
        raise Outdated
    if isinstance(found.outcome, NoCapacity):
        raise found.outcome
    if not still_fits(context, found.outcome, has_changed=found.versions != work.versions):
        raise Outdated
    return found.outcome


def check_request(site: Site, caller: Account, offer: Offer, acceptance: Endpoint | None) -> None:
    if offer.on_behalf_of is not None and caller.role is Role.TENANT:
        raise NotAllowed("Only a broker may book on behalf of someone. Leave OnBehalfOf out.")
    if acceptance and not read_settings(site).may_call(acceptance.address):
        raise InvalidOffer(
            f'This site does not call "{acceptance.address[:200]}". Ask its operator to allow '
            "that address, or leave AgreementAcceptanceEPR out and read the agreement's state."
        )


def book_terms(
    admission: Admission,
    caller: Account,
    offer: Offer,
    terms: Offer,
    price: Price | None,
    may_wait: bool,
    acceptance: Endpoint | None = None,
    displaced: Sequence[RankedEntry] = (),
    shown: Shown | None = None,
) -> Agreement:
    """Make and conclude an agreement, on terms that are known to fit the locked pools."""
    work = admission.work
    agreement = agreement_on(work, caller, offer, terms, price, may_wait)
    admission.booked(terms)
    conclude_agreement(
        work,
        agreement,
        offer,
        agreement.parts,
        acceptance,
        displaced=displaced,
        actor=caller,
        shown=shown,
    )
    return agreement


def agreement_on(
    work: UnitOfWork,
    caller: Account,
    offer: Offer,
    terms: Offer,
    price: Price | None,
    may_wait: bool,
) -> Agreement:
    agreement = new_agreement(caller, offer, terms, _first_state(work, terms, may_wait), work.now)
    return replace(agreement, price=price)


def _named_pools(offer: Offer) -> frozenset[str]:
    """Return the pools that the offer names, and "" if a part leaves the choice to the site."""
    return frozenset(part.pool or "" for part in offer.tree.every_part())


def lock_pools(work: UnitOfWork, offer: Offer) -> None:
    named = _named_pools(offer)
    work.lock(candidate_pools(offer, work.records.pools.all()) if "" in named else named)
    if not named - {""} <= work.ledgers.keys():
        check_pool_names(offer, work.records.pools.all())


def _first_state(work: UnitOfWork, terms: Offer, may_wait: bool) -> State:
    guarded = [p.pool for p in terms.parts if work.ledgers[p.placed_in].pool.approval]
    if guarded and not may_wait:
        raise ApprovalRequired(
            f'The pool "{guarded[0]}" needs an operator\'s approval. Ask for a pending agreement '
            "(CreatePendingAgreement)."
        )
    return State.PENDING if guarded else State.OBSERVED
