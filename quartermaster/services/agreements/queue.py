"""The queue: requests that wait for room, and are booked in order of arrival when they fit."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.agreements.queue import MOST_WAITING, at_full_size, deadline_of
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.costs import Shown
from quartermaster.model.billing.money import OverBudget
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import (
    InvalidOffer,
    LimitReached,
    NotAllowed,
    QuartermasterError,
    Unavailable,
)
from quartermaster.model.notices import NoticeKind
from quartermaster.model.notifications import Endpoint, Event
from quartermaster.planner.placement.arrangement import arrange, first_preference
from quartermaster.services.agreements import booking
from quartermaster.services.agreements.admission import Admission, new_agreement, still_fits
from quartermaster.services.agreements.conclusion import conclude_agreement, send_decision
from quartermaster.services.billing import payments
from quartermaster.services.notifications.personal import describe_booking, tell
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.short_transactions import Outdated, in_turns, loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.agreements.queue import QueuedRequest

# Quotas, money, prices and a cluster's ordinary jobs change without any change to a ledger.
_TRY_AGAIN = timedelta(minutes=1)
# How often a pass starts again, or a newcomer stands back, while pools keep gaining room.
_ATTEMPTS = 3
_LAPSED = "Its deadline passed before it could be booked."


def book_or_wait(
    site: Site,
    caller: Account,
    offer: Offer,
    now: datetime,
    *,
    hold: HoldReference | None = None,
    may_wait: bool = False,
    acceptance: Endpoint | None = None,
    shown: Shown | None = None,
) -> Agreement:
    """Book the offer once the queue has had its turn. Without room, queue it if it asks to wait."""
    check_waiting(offer, hold, may_wait)
    book = partial(
        booking.create_agreement,
        site,
        caller,
        offer,
        now,
        hold=hold,
        may_wait=may_wait,
        acceptance=acceptance,
        shown=shown,
    )
    try:
        for _ in range(_ATTEMPTS):
            try:
                return book(after_queue=True)
            except booking.QueueFirst:
                book_waiting(site, now)
        return book()
    except NoCapacity as refusal:
        if offer.wait_until is None:
            raise
        return _enqueue(site, caller, offer, now, acceptance, _obstacle(refusal), shown)


def check_waiting(offer: Offer, hold: HoldReference | None, may_wait: bool) -> None:
    if offer.wait_until is not None and (hold or offer.bid or not may_wait):
        raise InvalidOffer(
            "Only CreatePendingAgreement can wait in the queue, with no bid and no negotiation."
        )


@loading_outside_locks
def _enqueue(
    site: Site,
    caller: Account,
    offer: Offer,
    now: datetime,
    acceptance: Endpoint | None,
    obstacle: str,
    shown: Shown | None,
) -> Agreement:
    with site.transaction(now, caller.name) as work:
        if earlier := work.records.agreements.retry_of(caller.name, offer, now):
            return earlier
        waiting = work.records.queue.waiting(now)
        if sum(each.tenant == caller.name for each in waiting) >= MOST_WAITING:
            raise LimitReached(
                f"You have {MOST_WAITING} requests in the queue, which is the limit. Cancel one."
            )
        booking.lock_pools(work, offer)
        agreement = replace(waiting_agreement(work, caller, offer), reason=obstacle)
        conclude_agreement(
            work, agreement, offer, (), acceptance, is_charged=False, actor=caller, shown=shown
        )
        work.records.queue.add(
            agreement.key, replace(offer, budget=agreement.price), work.pools, obstacle
        )
        work.commit()
        return agreement


def waiting_agreement(work: UnitOfWork, caller: Account, offer: Offer) -> Agreement:
    """Return the request as it would join the queue. Its price is the most that it may cost."""
    admission, waiting = Admission(work, caller.name), work.records.queue.waiting(work.now)
    terms = first_preference(admission.planning_context(may_wait=True), offer)
    terms = replace(terms, parts=tuple(map(at_full_size, terms.parts)))
    price = admission.price(terms)
    return replace(
        new_agreement(caller, offer, terms, State.PENDING, work.now),
        termination_time=deadline_of(offer, work.now),
        # Without a budget, the tenant accepts the price of the moment.
        price=offer.budget or (price and Price(price.amount, price.currency, price.per)),
        place=1 + sum(not work.pools.keys().isdisjoint(each.pools) for each in waiting),
    )


def serve_queue(site: Site, now: datetime) -> None:
    """Close the requests that have lapsed or were withdrawn, and book those that fit."""
    with site.reading() as records:
        requests = records.queue.open()
    for request in in_turns(each for each in requests if not each.waits_at(now)):
        _close(site, request, now)
    if requests:
        book_waiting(site, now, tried_by=now - _TRY_AGAIN)


def book_waiting(site: Site, now: datetime, tried_by: datetime | None = None) -> None:
    """Try each request whose pools have gained room, or whose last try was by `tried_by`."""
    for _ in range(_ATTEMPTS):
        with suppress(Outdated):
            return _try_in_order(site, now, tried_by, is_strict=True)
    return _try_in_order(site, now, tried_by, is_strict=False)


def _try_in_order(site: Site, now: datetime, tried_by: datetime | None, *, is_strict: bool) -> None:
    """Make one pass. If strict, raise Outdated when room comes that is an earlier request's due."""
    with site.reading() as records:
        requests = records.queue.waiting(now)
        stamps = records.queue.stamps(requests, now)
    is_routine = tried_by and any(each.tried_at and each.tried_at <= tried_by for each in requests)
    failed = {}
    for request in requests:
        stamp = stamps[request.key]
        if request.stamp == stamp and not is_routine:
            continue
        try:
            if found := _search(site, request, now):
                _book(site, request, *found, now, stamp if is_strict else None)
        except Outdated:
            if is_strict:
                raise
        except Unavailable:
            raise
        except QuartermasterError as refusal:
            failed[request.key] = _obstacle(refusal)
    if failed:
        with site.writing() as records:
            for key, obstacle in sorted(failed.items()):
                records.queue.tried(key, stamps[key], obstacle, now)
            records.commit()


def _search(site: Site, request: QueuedRequest, now: datetime) -> tuple[Offer, Offer] | None:
    """Return the request's offer and terms that fit, or None if it has left. It takes no lock."""
    site.check_identities(request.tenant)
    site.check_occupancy(request.pools)
    with site.question(now) as work:
        if (offer := work.records.queue.offer(request.key)) is None:
            return None
        booking.lock_pools(work, offer)
        context = Admission(work, request.tenant).planning_context(may_wait=True, asked=offer)
        return offer, arrange(context, offer)


@loading_outside_locks
def _book(
    site: Site, request: QueuedRequest, offer: Offer, terms: Offer, now: datetime, stamp: int | None
) -> None:
    with site.transaction(now, request.tenant) as work:
        records = work.records
        waiting = records.agreements.get(request.key, now)
        if waiting is None or not waiting.place:
            return
        login = records.accounts.login(request.tenant, now)
        if login is None or login.account.disabled:
            raise NotAllowed("Its account is disabled.")
        booking.lock_pools(work, offer)
        if stamp is not None and records.queue.stamps([request], now)[request.key] != stamp:
            raise Outdated
        admission = Admission(work, request.tenant)
        context = admission.planning_context(may_wait=True, asked=offer)
        is_there = all(part.pool in work.pools for part in terms.parts)
        if not (is_there and still_fits(context, terms, has_changed=True)):
            raise Outdated
        price = admission.price(terms)
        if price and price.amount and offer.budget is None:
            raise OverBudget(f"It now costs {price}, and had no price when you asked. Ask again.")
        agreement = replace(
            booking.agreement_on(work, login.account, offer, terms, price, may_wait=True),
            key=waiting.key,
            agreement_id=waiting.agreement_id,
        )
        admission.booked(terms)
        records.queue.remove(agreement.key)
        records.agreements.admit(agreement)
        work.book_agreement(agreement, agreement.parts)
        payments.charge(work, agreement)
        _announce(work, agreement)
        work.commit()


def _announce(work: UnitOfWork, agreement: Agreement) -> None:
    """Tell its tenant and the audit log that a request has been booked."""
    records = work.records
    if agreement.state is State.OBSERVED:
        headline, news = "is booked: your turn has come", describe_booking(agreement)
        notify(records, agreement, Event.STATE_CHANGED, agreement.state, work.now)
        send_decision(work, agreement, records.agreements.acceptance(agreement.key))
    else:
        headline, news = "has found room", "It has left the queue, and awaits approval."
        notify(records, agreement, Event.TERMS_CHANGED, news, work.now)
    cost = f" It costs {agreement.price}." if agreement.price else ""
    tell(records, agreement, NoticeKind.TURN, headline, news + cost, work.now)
    work.audit("site", "agreement.dequeue", agreement.key, agreement.agreement_id)


def _close(site: Site, request: QueuedRequest, now: datetime) -> None:
    with site.transaction(now, request.tenant) as work:
        records = work.records
        records.clock.check()
        agreement = records.agreements.get(request.key, now)
        if records.queue.close(request.key) and agreement and agreement.state is State.EXPIRED:
            records.agreements.set_reason(agreement.key, _LAPSED)
            lapsed = replace(agreement, reason=_LAPSED)
            send_decision(work, lapsed, records.agreements.acceptance(agreement.key))
            text = f"{_LAPSED} {request.obstacle}"
            tell(records, lapsed, NoticeKind.DECIDED, "has lapsed in the queue", text, now)
            work.audit("site", "agreement.lapse", agreement.key, agreement.agreement_id)
        work.commit()


def _obstacle(refusal: QuartermasterError) -> str:
    """Return why a request waits, without the advice to ask for something else."""
    return str(refusal).partition(" Ask for less or for another time")[0]
