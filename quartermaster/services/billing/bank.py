"""Balances, deposits and statements, and money that falls due by the clock."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from quartermaster.market import charges
from quartermaster.market.account_transaction import account_transaction, has_bank
from quartermaster.model.agreements.agreement import State
from quartermaster.model.billing.money import LARGEST, Balance, StatementLine, check_amount, rounded
from quartermaster.model.errors import InvalidRequest, did_you_mean
from quartermaster.model.limits import check_label
from quartermaster.services.agreements.holds import entries_in_slot
from quartermaster.services.agreements.lifetime import end
from quartermaster.services.billing.cuts import unpaid_cuts
from quartermaster.services.short_transactions import in_turns, loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.store.agreements.history import Names
from quartermaster.store.billing.bank import Transfer
from quartermaster.store.database import Repositories


class Overview(NamedTuple):
    balances: list[Balance]
    # The total in each book. They sum to zero.
    books: dict[str, Decimal]


def settle_due(site: Site, now: datetime, tenant: str | None = None) -> None:
    """Refund what has lapsed, and bill the next period of what goes on."""
    with site.reading() as records:
        due = records.bank.due(now, tenant)
    for owner, subject in in_turns(due):
        if not _settle(site, owner, subject, now):
            return


@loading_outside_locks
def _settle(site: Site, owner: str, subject: str, now: datetime) -> bool:
    """Return False if the clock has jumped, so that nothing may be settled."""
    with site.transaction(now, owner) as work:
        if work.records.clock.jump:
            return False
        # This frees what has lapsed, so that no renewal with an earlier clock can revive it.
        work.lock({place.pool for place in entries_in_slot(work, subject)})
        agreement = work.records.agreements.get(subject, now)
        with account_transaction(work.records, owner, now) as txn:
            is_paid = agreement is None or charges.update_charge(
                txn, agreement, unpaid_cuts(work.records, agreement, now)
            )
        if agreement and not is_paid:
            reason = "Its next period could not be paid for."
            end(work, agreement, State.TERMINATED, reason)
            work.audit("bank", "agreement.terminate", subject, reason)
        work.commit()
        return True


def balance(site: Site, tenant: str, now: datetime) -> Balance | None:
    """Return a tenant's own balance, or None at a site without a bank. This uses its account."""
    with site.reading() as records:
        if not has_bank(records):
            return None
        check_tenant(records, tenant, now)
    settle_due(site, now, tenant)
    with site.writing() as records:
        with account_transaction(records, tenant, now) as txn:
            found = txn.balance()
        records.commit()
        return found


def overview(site: Site, now: datetime, tenants: Iterable[str] | None = None) -> Overview:
    """Return the balances and the books as they are once all that is due has moved.

    Nothing is stored, and an account that was never used has nothing.
    """
    with site.reading() as records:
        _check_bank(records)
        names = [a.name for a in records.accounts.all()] if tenants is None else list(tenants)
        used = set(filter(records.bank.is_open, names))
        currency, books = records.settings.get().tariff.currency or "", records.bank.totals()
    found, zero = [], rounded(Decimal(0))
    for name in names:
        if name not in used:
            found.append(
                Balance(
                    tenant=name, currency=currency, available=zero, escrowed=zero, recharging=zero
                )
            )
            continue
        # Never committed.
        with site.writing() as records, account_transaction(records, name, now) as txn:
            for _, subject in records.bank.due(now, name):
                if agreement := records.agreements.get(subject, now):
                    charges.update_charge(txn, agreement, unpaid_cuts(records, agreement, now))
            found.append(txn.balance())
        books |= {book: rounded(books.get(book, zero) + by) for book, by in txn.moved.items()}
    return Overview(found, books)


def books(site: Site) -> dict[str, Decimal]:
    """Return the total of the stored transfers in each book."""
    with site.reading() as records:
        return records.bank.totals()


def deposit(site: Site, tenant: str, amount: Decimal, note: str, now: datetime) -> Balance:
    """Add money to a tenant's account. An amount below zero is a withdrawal."""
    check_amount(amount.copy_abs(), "The amount", InvalidRequest)
    if note:
        check_label(note, "The note")
    kind = "deposit" if amount > 0 else "withdrawal"
    with site.writing() as records:
        _check_bank(records)
        check_tenant(records, tenant, now)
        with account_transaction(records, tenant, now) as txn:
            txn.move(kind, abs(amount), note)
            if amount > 0 and txn.bank_account.available > LARGEST:
                raise InvalidRequest(f"A balance can be at most {LARGEST:,}. Deposit less.")
        records.audit.add(
            site.operator, f"bank.{kind}", tenant, f"{abs(amount):f} {note}".strip(), now
        )
        records.commit()
        return txn.balance()


def statement(
    site: Site, tenant: str, start: datetime, end: datetime, now: datetime, limit: int | None = None
) -> Iterator[StatementLine]:
    """Return the tenant's transfers, oldest first. Errors are raised at once; lines are lazy."""
    if end <= start:
        raise InvalidRequest("The end must come after the start.")
    with site.reading() as records:
        _check_bank(records)
        check_tenant(records, tenant, now)
        if not records.bank.is_open(tenant):
            return iter(())
    if (found := balance(site, tenant, now)) is None:
        raise _no_bank()

    def lines() -> Iterator[StatementLine]:
        with site.reading() as records:
            transfers = records.bank.transfers(tenant, start, end, limit)
            for moved, names in _with_names(records, tenant, transfers):
                signs = {moved.credit: 1, moved.debit: -1}
                yield StatementLine(
                    at=moved.at,
                    kind=moved.kind,
                    subject=moved.subject,
                    amount=rounded(moved.amount * signs.get("available", 0)),
                    escrow=rounded(moved.amount * signs.get("escrow", 0)),
                    balance=moved.balance,
                    currency=found.currency,
                    agreement_id=names.agreement_id if names else None,
                    name=names.name if names else None,
                )

    return lines()


def _with_names(
    records: Repositories, tenant: str, transfers: Iterator[Transfer]
) -> Iterator[tuple[Transfer, Names | None]]:
    while some := list(islice(transfers, 500)):
        names = records.history.names(tenant, {moved.subject for moved in some})
        yield from ((moved, names.get(moved.subject)) for moved in some)


def _check_bank(records: Repositories) -> None:
    if not has_bank(records):
        raise _no_bank()


def _no_bank() -> InvalidRequest:
    return InvalidRequest("This site has no bank. Its operator can add [bank] to the site file.")


def check_tenant(records: Repositories, tenant: str, now: datetime) -> None:
    if records.accounts.login(tenant, now) is None:
        names = [account.name for account in records.accounts.all()]
        raise InvalidRequest(
            f"There is no tenant {tenant[:80]!r}.{did_you_mean(tenant[:80], names)}"
        )
