"""The escrow and charges that go with negotiating, booking, changing and ending agreements.

A site without a bank takes no money, but still settles what it took while it had one.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal

from quartermaster.market import charges
from quartermaster.market.account_transaction import account_transaction, has_bank
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.negotiations import Negotiation, Proposal
from quartermaster.model.billing.costs import Costs
from quartermaster.services.billing.cuts import unpaid_cuts
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import EntryRef


def escrow(
    work: UnitOfWork,
    negotiation: Negotiation,
    answers: Sequence[Proposal],
    rejected: Collection[str] = (),
    changed: Agreement | None = None,
) -> list[Proposal]:
    """Escrow money for the offers, and return those that the tenant can afford.

    Raise InsufficientFunds if it can afford none of those that hold capacity.
    """
    if not has_bank(work.records):
        return list(answers)
    with account_transaction(work.records, negotiation.tenant, work.now) as txn:
        txn.hold(negotiation.key, {}, rejected)
        paid = Decimal(0)
        if changed and (earlier := txn.repository.charge(changed.key)):
            cuts = unpaid_cuts(work.records, changed, work.now)
            paid = charges.unused_amount(txn, changed, earlier, cuts)
        needs = {
            answer.id: (max(answer.price.amount - paid, Decimal(0)), answer.expires_at)
            for answer in answers
            if answer.price and answer.expires_at
        }
        available = txn.available_for(negotiation.key)
        affordable = {id: need for id, need in needs.items() if need[0] <= available}
        if needs and not affordable:
            raise txn.insufficient_funds(min(amount for amount, _ in needs.values()))
        txn.hold(negotiation.key, affordable)
    return [answer for answer in answers if answer.id in affordable or answer.id not in needs]


def release_escrow(work: UnitOfWork, negotiation: Negotiation) -> None:
    """Release all of a negotiation's escrow to its payer, who may not be a ticket's holder."""
    if payer := work.records.bank.payer(negotiation.key):
        with account_transaction(work.records, payer, work.now) as txn:
            txn.hold(negotiation.key, {}, None)


def release_holds(work: UnitOfWork, places: Iterable[EntryRef]) -> None:
    """Free these ledger entries, and release the escrow of the holds among them."""
    places = list(places)
    work.release(places)
    for negotiation, proposal in sorted({place.hold for place in places if place.hold}):
        if payer := work.records.bank.payer(negotiation):
            with account_transaction(work.records, payer, work.now) as txn:
                txn.hold(negotiation, {}, [proposal])


def charge(work: UnitOfWork, agreement: Agreement, replaced: Agreement | None = None) -> Costs:
    """Charge for a new agreement or version, and return what that cost its tenant."""
    costs = Costs()
    if has_bank(work.records) or (replaced and work.records.bank.payer(replaced.key)):
        with account_transaction(work.records, agreement.tenant, work.now) as txn:
            cuts = (
                unpaid_cuts(work.records, agreement, work.now) if replaced or agreement.bid else ()
            )
            if replaced:
                costs = charges.replace_charge(txn, replaced, agreement, cuts)
            else:
                costs = charges.open_charge(txn, agreement, cuts)
    return replace(costs, price=agreement.price)


def update_charge(work: UnitOfWork, agreement: Agreement, *, by_site: bool = False) -> Costs:
    """Settle the charge of an agreement, given as it is after its renewal, approval or end."""
    if not work.records.bank.payer(agreement.key):
        return Costs()
    with account_transaction(work.records, agreement.tenant, work.now) as txn:
        cuts = unpaid_cuts(work.records, agreement, work.now)
        charges.update_charge(txn, agreement, cuts, by_site=by_site)
    return txn.costs()


def update_for_cuts(work: UnitOfWork, keys: Iterable[str]) -> None:
    """Refund what the site has just taken from these agreements, and charge what it gave back."""
    charged = [(payer, key) for key in set(keys) if (payer := work.records.bank.payer(key))]
    # In order of tenant, which is the order of the locks.
    for _, key in sorted(charged):
        if agreement := work.records.agreements.get(key, work.now):
            update_charge(work, agreement)
