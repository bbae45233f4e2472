"""Where the bank joins a use case.

A site without one takes no money, but still settles what it took while it had one.
"""

from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from quartermaster.market import charges
from quartermaster.market.account_transaction import account_transaction, has_bank
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.negotiations import Negotiation, Proposal
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import EntryRef


def escrow(
    work: UnitOfWork,
    negotiation: Negotiation,
    answers: Sequence[Proposal],
    rejected: Collection[str] = (),
    changed: Agreement | None = None,
) -> list[Proposal]:
    """The answers, less the holds that the tenant cannot pay for. Raises if that leaves none."""
    if not has_bank(work.records):
        return list(answers)
    with account_transaction(work.records, negotiation.tenant, work.now) as till:
        till.hold(negotiation.key, {}, rejected)
        paid = Decimal(0)
        if changed and (earlier := till.books.charge(changed.key)):
            paid = charges.unused_amount(changed, earlier, work.now)
        needs = {
            answer.id: (max(answer.price.amount - paid, Decimal(0)), answer.expires_at)
            for answer in answers
            if answer.price and answer.expires_at
        }
        means = till.can_hold(negotiation.key)
        affordable = {id: need for id, need in needs.items() if need[0] <= means}
        if needs and not affordable:
            raise till.too_little(min(amount for amount, _ in needs.values()))
        till.hold(negotiation.key, affordable)
    return [answer for answer in answers if answer.id in affordable or answer.id not in needs]


def release_escrow(work: UnitOfWork, negotiation: Negotiation) -> None:
    """Its holds are gone. A ticket's may have been paid for by someone else than its holder."""
    if payer := work.records.bank.payer(negotiation.key):
        with account_transaction(work.records, payer, work.now) as till:
            till.hold(negotiation.key, {}, None)


def release_holds(work: UnitOfWork, places: Iterable[EntryRef]) -> None:
    """Free these entries. The holds among them can no longer be committed, so need no escrow."""
    places = list(places)
    work.release(places)
    for owner in sorted({place.owner for place in places}):
        negotiation, _, proposal = owner.partition("/")
        if proposal and (payer := work.records.bank.payer(negotiation)):
            with account_transaction(work.records, payer, work.now) as till:
                till.hold(negotiation, {}, [proposal])


def charge(work: UnitOfWork, agreement: Agreement, replaced: Agreement | None = None) -> None:
    if has_bank(work.records) or (replaced and work.records.bank.payer(replaced.key)):
        with account_transaction(work.records, agreement.tenant, work.now) as till:
            if replaced:
                charges.replace_charge(till, replaced, agreement)
            else:
                charges.open_charge(till, agreement)


def update_charge(work: UnitOfWork, agreement: Agreement) -> None:
    """With the agreement as it is after it was renewed, approved or ended."""
    if work.records.bank.payer(agreement.key):
        with account_transaction(work.records, agreement.tenant, work.now) as till:
            charges.update_charge(till, agreement)
