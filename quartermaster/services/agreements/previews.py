"""What a booking, a change or a cancellation would cost.

The terms are found in a question. The code that charges then runs in a transaction that is never
committed. What has begun costs something else each second, so it is run for a later time too.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from secrets import token_hex

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.negotiations import HoldReference, Negotiation
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.costs import Costs, Preview
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import QuartermasterError
from quartermaster.services.agreements import booking, holds, lifetime, queue
from quartermaster.services.agreements.admission import Admission
from quartermaster.services.agreements.changes import changeable, next_version
from quartermaster.services.agreements.rounds import Round
from quartermaster.services.billing import bids, payments
from quartermaster.services.capacity.preemption import arrange_or_preempt
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork

# How long a person has to confirm amounts that move: the first at which it can still be done.
_TO_CONFIRM = timedelta(minutes=5), timedelta(minutes=1), timedelta(seconds=15)


def of_booking(
    site: Site, caller: Account, offer: Offer, now: datetime, *, may_wait: bool = False
) -> Preview:
    """Preview a booking or a bid, or raise the refusal that it would get."""
    queue.check_waiting(offer, None, may_wait)
    booking.check_request(site, caller, offer, None)
    site.check_identities(caller.name)
    site.check_occupancy()

    def at(time: datetime) -> Preview:
        with site.question(time) as work:
            booking.lock_pools(work, offer)
            if earlier := work.records.agreements.retry_of(caller.name, offer, time):
                return Preview(costs=Costs(price=earlier.price), terms=_terms_of(earlier))
            agreement = _agreement_for(work, caller, offer, may_wait)
        costs = Costs(price=agreement.price)
        if not agreement.place:
            with site.transaction(time) as work:
                costs = payments.charge(work, agreement)
        return Preview(costs=costs, terms=_terms_of(agreement), waits=bool(agreement.place))

    preview = at(now)
    parts = preview.terms.parts if preview.terms else ()
    has_begun = any(part.start < now + _TO_CONFIRM[0] for part in parts)
    return _with_later(preview, at, now) if has_begun else preview


def _agreement_for(work: UnitOfWork, caller: Account, offer: Offer, may_wait: bool) -> Agreement:
    if offer.bid:
        return bids.agreement_for(work, caller, offer)
    admission = Admission(work, caller.name)
    context = admission.planning_context(may_wait=may_wait, asked=offer)
    try:
        terms, _ = arrange_or_preempt(work, context, offer)
    except NoCapacity:
        if offer.wait_until is None:
            raise
        return queue.waiting_agreement(work, caller, offer)
    return booking.agreement_on(work, caller, offer, terms, admission.price(terms), may_wait)


def of_change(site: Site, caller: Account, key: str, offer: Offer, now: datetime) -> Preview:
    """Preview a change exactly as asked, or raise the refusal that it would get."""
    site.check_identities(caller.name)
    site.check_occupancy()

    def at(time: datetime) -> Preview:
        unsaved = Negotiation(key=token_hex(16), tenant=caller.name, expires_at=time, agreement=key)
        with site.question(time) as work:
            terms, price = Round(work, caller, unsaved, work.records.pools.all()).as_asked(offer)
        return Preview(costs=_costs_of_change(site, caller, key, terms, price, time), terms=terms)

    return _with_later(at(now), at, now)


@loading_outside_locks
def _costs_of_change(
    site: Site, caller: Account, key: str, terms: Offer, price: Price | None, now: datetime
) -> Costs:
    with lifetime.locked(site, caller, key, now) as (work, _):
        payments.release_holds(work, holds.entries_in_slot(work, key))
        return _charge_for_change(work, caller, key, terms, price)


def _charge_for_change(
    work: UnitOfWork, caller: Account, key: str, terms: Offer, price: Price | None
) -> Costs:
    old = changeable(work.records, caller, key, work.now)
    return payments.charge(work, next_version(old, terms, price, work.now), old)


def of_hold(site: Site, caller: Account, hold: HoldReference, now: datetime) -> Preview:
    """Preview taking an offer that is held, for a new agreement or for a change."""
    return _with_later(
        _of_hold(site, caller, hold, now), lambda time: _of_hold(site, caller, hold, time), now
    )


@loading_outside_locks
def _of_hold(site: Site, caller: Account, hold: HoldReference, now: datetime) -> Preview:
    with site.transaction(now, caller.name) as work:
        negotiation = holds.negotiation_of(work, caller, hold)
        if negotiation.committed:
            raise holds.already_used_error(negotiation)
        terms = holds.acceptable(work, negotiation, hold.proposal).offer
        price = holds.redeem(work, negotiation, hold, replace(terms, agreement_id=None)).price
        if negotiation.agreement:
            costs = _charge_for_change(work, caller, negotiation.agreement, terms, price)
        else:
            agreement = booking.agreement_on(work, caller, terms, terms, price, may_wait=True)
            costs = payments.charge(work, agreement)
        return Preview(costs=costs, terms=terms)


def of_cancellation(site: Site, caller: Account, key: str, now: datetime) -> Preview:
    return _with_later(
        _of_cancellation(site, caller, key, now),
        lambda time: _of_cancellation(site, caller, key, time),
        now,
    )


@loading_outside_locks
def _of_cancellation(site: Site, caller: Account, key: str, now: datetime) -> Preview:
    with lifetime.locked(site, caller, key, now) as (work, agreement):
        costs = Costs()
        if agreement.state.holds_capacity:
            costs = lifetime.end_for(work, caller, agreement)
        return Preview(costs=costs, at_peers=bool(agreement.sites), waits=bool(agreement.place))


def _with_later(preview: Preview, at: Callable[[datetime], Preview], now: datetime) -> Preview:
    """Add what the amounts will be by the time that it is confirmed, if they move."""
    if preview.costs.price is None and preview.costs.balance is None:
        return preview
    for until in (now + wait for wait in _TO_CONFIRM):
        with suppress(QuartermasterError):
            moved = replace(preview, later=at(until).costs, until=until)
            shown = moved.shown
            is_steady = all(each.is_steady for each in (shown.price, shown.fee, shown.total))
            return preview if is_steady else moved
    return preview


def _terms_of(agreement: Agreement) -> Offer:
    return Offer(agreement.parts, ignored=agreement.ignored)
