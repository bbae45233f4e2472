"""Transfers on one tenant's bank account, within the transaction that causes them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

from quartermaster.model.billing.bank_accounts import Holds
from quartermaster.model.billing.costs import Costs
from quartermaster.model.billing.money import (
    Balance,
    Bank,
    InsufficientFunds,
    describe_balance,
    describe_money,
    rounded,
)
from quartermaster.store.billing.bank import Book, Transfer
from quartermaster.store.database import Repositories

_ZERO = Decimal(0)
# The books that each kind of transfer debits and credits.
_ROUTES: dict[str, tuple[Book, Book]] = {
    "funding": ("funds", "available"),
    "deposit": ("funds", "available"),
    "withdrawal": ("available", "funds"),
    "escrow": ("available", "escrow"),
    "release": ("escrow", "available"),
    "payment": ("available", "revenue"),
    "refund": ("revenue", "available"),
    "fee": ("available", "revenue"),
    "recharge": ("revenue", "available"),
    "credit": ("penalties", "available"),
}


def has_bank(records: Repositories) -> bool:
    return records.settings.get().tariff.bank is not None


@contextmanager
def account_transaction(
    records: Repositories, tenant: str, now: datetime
) -> Iterator["AccountTransaction"]:
    """Lock the tenant's bank account, and save it when the block ends.

    Take any pool locks first, and do not nest two of these for one tenant.
    """
    txn = AccountTransaction(records, tenant, now)
    yield txn
    records.bank.put(tenant, txn.bank_account)


class AccountTransaction:
    """A locked bank account. Opening it credits due funding and releases expired holds."""

    def __init__(self, records: Repositories, tenant: str, now: datetime) -> None:
        self.records, self.repository, self.tenant, self.now = records, records.bank, tenant, now
        settings = records.settings.get()
        tariff, self.allowance = settings.tariff, settings.allowance_of(tenant)
        # What this transaction has added to each book.
        self.moved: dict[str, Decimal] = defaultdict(Decimal)
        self.bank, self._currency = tariff.bank or Bank(), tariff.currency or ""
        self.has_bank = tariff.bank is not None
        self._funding = self.bank.funding_of(tenant)
        self.bank_account = self.repository.lock(tenant)
        before = self.bank_account.available
        confirmed = records.clock.confirmed(now)
        funded, recharged = self.bank_account.catch_up(self._funding, confirmed)
        # catch_up has added these already. Undo that, and record them as transfers.
        self.bank_account.available = before
        self.move("recharge", recharged, "")
        self.move("funding" if funded > 0 else "withdrawal", abs(funded), "")
        for _, subject in self.repository.due(confirmed, tenant):
            self.hold(subject, {})
        self._opening_balance, self._fees = self.bank_account.available, _ZERO

    def costs(self, charge: Decimal = _ZERO) -> Costs:
        """Return what has moved since the account was opened, of which `charge` for new terms."""
        available = self.bank_account.available
        # Negative if more was still owed for the old terms than comes back.
        refund = available - self._opening_balance + charge + self._fees
        return Costs(
            charge=rounded(charge - min(refund, _ZERO)),
            refund=rounded(max(refund, _ZERO)),
            fee=rounded(self._fees),
            balance=rounded(available),
            currency=self._currency,
        )

    def balance(self) -> Balance:
        return Balance(
            tenant=self.tenant,
            currency=self._currency,
            available=rounded(self.bank_account.available),
            escrowed=rounded(self.bank_account.escrowed),
            recharging=rounded(sum((each.amount for each in self.bank_account.recharges), _ZERO)),
        )

    def move(self, kind: str, amount: Decimal, subject: str) -> None:
        debit, credit = _ROUTES[kind]
        account = self.bank_account
        if not amount:
            return
        if debit == "available" and amount > account.available:
            raise self.insufficient_funds(amount)
        account.available += amount * ((credit == "available") - (debit == "available"))
        account.escrowed += amount * ((credit == "escrow") - (debit == "escrow"))
        self.moved[debit] -= amount
        self.moved[credit] += amount
        if kind == "payment":
            account.spent(amount, subject, self._funding, self.now)
        self.repository.record(
            Transfer(self.now, self.tenant, debit, credit, amount, kind, subject, account.available)
        )

    def insufficient_funds(self, amount: Decimal) -> InsufficientFunds:
        has = self.balance()
        needed, available = describe_money(amount), describe_balance(has.available)
        escrow = f", besides {describe_money(has.escrowed)} in escrow" if has.escrowed else ""
        return InsufficientFunds(
            f'This takes {needed} {has.currency}, and "{has.tenant}" has '
            f"{available}{escrow}. Ask for less, or wait for funding."
        )

    def refund(self, amount: Decimal, fee: Decimal, agreement: str) -> Decimal:
        """Refund the amount less the fee, which is a transfer of its own on statements.

        Return what the tenant gains, which leaves out what its budget has recharged already.
        """
        rest = self.bank_account.refundable(amount - fee, agreement, self._funding)
        self.move("refund", rest + fee, agreement)
        self.move("fee", fee, agreement)
        self._fees += fee
        return rest

    def available_for(self, negotiation: str) -> Decimal:
        """Return the most that this negotiation's holds may cost."""
        return self.bank_account.available + self.repository.holds(negotiation).escrowed

    def hold(
        self,
        negotiation: str,
        offers: Mapping[str, tuple[Decimal, datetime]],
        dropped: Collection[str] | None = (),
    ) -> None:
        """Escrow money for these offers, and release it for expired and `dropped` ones.

        `dropped=None` drops all earlier offers.
        """
        before = self.repository.holds(negotiation)
        kept = {
            id: (amount, until)
            for id, (amount, until) in {**before.offers, **offers}.items()
            if until > self.now and (id in offers or (dropped is not None and id not in dropped))
        }
        more = Holds(kept).escrowed - before.escrowed
        self.move("escrow" if more > 0 else "release", abs(more), negotiation)
        if kept:
            due = min(until for _, until in kept.values())
            self.repository.put_charge(self.tenant, negotiation, Holds(kept), due)
        elif before.offers:
            self.repository.remove_charge(negotiation)
