"""Moving one tenant's money, in the transaction that gives the reason."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

from quartermaster.model.billing.bank_accounts import Holds
from quartermaster.model.billing.money import Balance, Bank, InsufficientFunds, rounded
from quartermaster.store.billing.bank import Book, Transfer
from quartermaster.store.database import Repositories

_NOTHING = Decimal(0)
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
    """Locks the purse, so it comes after any pool's lock. One at a time for a tenant."""
    till = AccountTransaction(records, tenant, now)
    yield till
    records.bank.put(tenant, till.purse)


class AccountTransaction:
    def __init__(self, records: Repositories, tenant: str, now: datetime) -> None:
        self.books, self.tenant, self.now = records.bank, tenant, now
        tariff = records.settings.get().tariff
        self.bank, self._currency = tariff.bank or Bank(), tariff.currency or ""
        self.is_open = tariff.bank is not None
        self._funding = self.bank.funding_of(tenant)
        self.purse = self.books.lock(tenant)
        before = self.purse.available
        funded, recharged = self.purse.catch_up(self._funding, now)
        # The purse has taken these in already. They are moved again, for the books.
        self.purse.available = before
        self.move("recharge", recharged, "")
        self.move("funding" if funded > 0 else "withdrawal", abs(funded), "")
        for _, subject in self.books.due(now, tenant):
            self.hold(subject, {})

    def balance(self) -> Balance:
        return Balance(
            tenant=self.tenant,
            currency=self._currency,
            available=rounded(self.purse.available),
            escrowed=rounded(self.purse.escrowed),
            recharging=rounded(sum((each.amount for each in self.purse.recharges), _NOTHING)),
        )

    def move(self, kind: str, amount: Decimal, subject: str) -> None:
        debit, credit = _ROUTES[kind]
        purse = self.purse
        if not amount:
            return
        if debit == "available" and amount > purse.available:
            raise self.too_little(amount)
        purse.available += amount * ((credit == "available") - (debit == "available"))
        purse.escrowed += amount * ((credit == "escrow") - (debit == "escrow"))
        if kind == "payment":
            purse.spent(amount, subject, self._funding, self.now)
        self.books.record(
            Transfer(self.now, self.tenant, debit, credit, amount, kind, subject, purse.available)
        )

    def too_little(self, amount: Decimal) -> InsufficientFunds:
        has = self.balance()
        escrow = f", besides {has.escrowed:f} in escrow" if has.escrowed else ""
        return InsufficientFunds(
            f'This takes {rounded(amount):f} {has.currency}, and "{has.tenant}" has '
            f"{has.available:f}{escrow}. Ask for less, or wait for funding."
        )

    def refund(self, amount: Decimal, fee: Decimal, agreement: str) -> None:
        """The fee is a movement of its own, which statements and the usage export show."""
        rest = self.purse.refundable(amount - fee, agreement, self._funding)
        self.move("refund", rest + fee, agreement)
        self.move("fee", fee, agreement)

    def can_hold(self, negotiation: str) -> Decimal:
        return self.purse.available + self.books.holds(negotiation).escrowed

    def hold(
        self,
        negotiation: str,
        offers: Mapping[str, tuple[Decimal, datetime]],
        dropped: Collection[str] | None = (),
    ) -> None:
        """Escrow for more offers, and for none that has expired. None drops all earlier ones."""
        before = self.books.holds(negotiation)
        kept = {
            id: (amount, until)
            for id, (amount, until) in {**before.offers, **offers}.items()
            if until > self.now and (id in offers or (dropped is not None and id not in dropped))
        }
        more = Holds(kept).escrowed - before.escrowed
        self.move("escrow" if more > 0 else "release", abs(more), negotiation)
        if kept:
            due = min(until for _, until in kept.values())
            self.books.put_charge(self.tenant, negotiation, Holds(kept), due)
        elif before.offers:
            self.books.remove_charge(negotiation)
