"""Concluding an agreement: storing it, booking its parts, and telling who must know."""

from collections.abc import Sequence

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.costs import Costs, Shown
from quartermaster.model.notifications import Decision, Endpoint, Event
from quartermaster.services.billing import payments
from quartermaster.services.capacity.preemption import displace
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.repeats import record_reply
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import RankedEntry


def conclude_agreement(
    work: UnitOfWork,
    agreement: Agreement,
    offer: Offer,
    booked: Sequence[Part],
    acceptance: Endpoint | None = None,
    *,
    displaced: Sequence[RankedEntry] = (),
    is_charged: bool = True,
    actor: Account | str | None = None,
    shown: Shown | None = None,
) -> None:
    """Store a new agreement and book the parts in `booked`, which must fit the locked pools."""
    work.records.agreements.add(agreement, offer, acceptance)
    if booked:
        work.book_agreement(agreement, booked)
    displace(work, displaced, booked)
    costs = payments.charge(work, agreement) if is_charged else Costs(price=agreement.price)
    if shown:
        shown.check(costs)
    notify(work.records, agreement, Event.STATE_CHANGED, agreement.state, work.now)
    if agreement.state is State.OBSERVED:
        send_decision(work, agreement, acceptance)
    detail = agreement.agreement_id
    detail += f" for {offer.on_behalf_of}" if offer.on_behalf_of else ""
    detail += f", a bid of {agreement.bid}" if agreement.bid else ""
    work.audit(actor or agreement.tenant, "agreement.create", agreement.key, detail)
    record_reply(work.records, agreement)


def send_decision(work: UnitOfWork, agreement: Agreement, to: Endpoint | None) -> None:
    if to is not None:
        decision = Decision(
            to=to,
            agreement_key=agreement.key,
            agreement_id=agreement.agreement_id,
            accepted=agreement.state is State.OBSERVED,
            reason=agreement.reason,
        )
        work.records.outbox.add(decision, work.now)
