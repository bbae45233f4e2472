"""Amounts of money, the bank's settings, balances and statements."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import ROUND_FLOOR, ROUND_UP, Decimal

from quartermaster.model.errors import InvalidSite, QuartermasterError
from quartermaster.model.sharing import PolicyRefused

# Amounts are whole numbers of this. Their sums stay inside 64 bits and the 28 digits of Decimal.
SMALLEST, LARGEST = Decimal("0.000001"), Decimal(10**12)
_CENT = Decimal("0.01")


def rounded(amount: Decimal) -> Decimal:
    """Round to the smallest amount, with at least two decimals and no other trailing zeros."""
    amount = min(amount, LARGEST * 1000).quantize(SMALLEST)
    cents = amount.quantize(_CENT)
    return cents if cents == amount else amount.normalize()


def _to_cents(amount: Decimal, rounding: str) -> Decimal:
    """Round to the cent. Less than a cent keeps two digits."""
    step = Decimal(1).scaleb(amount.adjusted() - 1) if 0 < abs(amount) < _CENT else _CENT
    return rounded(amount.quantize(step, rounding))


def rounded_up(amount: Decimal) -> Decimal:
    """Round a sum's size up, so that it reads the same paid or refunded, and serves as a budget."""
    return _to_cents(amount, ROUND_UP)


def describe_money(amount: Decimal, currency: str | None = None, *, signed: bool = False) -> str:
    """Write a sum that is paid, set aside or given back, for people."""
    return describe_exactly(rounded_up(amount), currency, signed=signed)


def describe_balance(available: Decimal, currency: str | None = None) -> str:
    """Write what someone can spend, rounded down so that it promises no more than there is."""
    return describe_exactly(_to_cents(available, ROUND_FLOOR), currency)


def describe_exactly(amount: Decimal, currency: str | None = None, *, signed: bool = False) -> str:
    sign = "-" if amount < 0 else "+" if signed and amount else ""
    return f"{sign}{abs(rounded(amount)):,f} {currency or ''}".rstrip()


def check_amount(amount: Decimal, name: str, error: type[QuartermasterError]) -> None:
    if not (amount.is_finite() and 0 <= amount <= LARGEST) or amount % SMALLEST:
        raise error(
            f"{name} is {amount!s:.40}; it must be from 0 to {LARGEST:,} with at most 6 decimals. "
            "Write it like 12.50."
        )


@dataclass(frozen=True, kw_only=True)
class Funding:
    """A tenant's income: `amount` arrives `every` so often, or is a budget that recharges."""

    amount: Decimal
    every: timedelta | None = None
    # Periodic funding stops at this balance.
    cap: Decimal | None = None
    # What is spent comes back after so long.
    recharge: timedelta | None = None

    def __post_init__(self) -> None:
        for name, amount in (("amount", self.amount), ("cap", self.cap or Decimal(0))):
            check_amount(amount, f"The funding's {name}", InvalidSite)
        periods = [period for period in (self.every, self.recharge) if period is not None]
        if len(periods) != 1 or not timedelta(seconds=1) <= periods[0] <= timedelta(days=3660):
            raise InvalidSite("Funding needs one of every and recharge, from a second to 10 years.")
        if self.recharge and self.cap is not None:
            raise InvalidSite("A budget that recharges takes no cap. Leave it out.")


@dataclass(frozen=True, kw_only=True)
class Bank:
    funding: Funding | None = None
    # By tenant, in place of the one above.
    fundings: Mapping[str, Funding] = field(default_factory=dict)
    # Of what is handed back with less than this notice, the site keeps this share.
    notice: timedelta = timedelta(0)
    cancellation_fee: Decimal = Decimal(0)

    def __post_init__(self) -> None:
        if not (self.cancellation_fee.is_finite() and 0 <= self.cancellation_fee <= 1):
            raise InvalidSite("bank.cancellation_fee must be from 0 to 1 (write 50% as 0.5).")
        if not timedelta(0) <= self.notice <= timedelta(days=366):
            raise InvalidSite("bank.notice must be from 0 to 366 days.")

    def funding_of(self, tenant: str) -> Funding | None:
        return self.fundings.get(tenant, self.funding)


@dataclass(frozen=True, kw_only=True)
class Balance:
    tenant: str
    currency: str
    available: Decimal
    # Set aside for holds, and for agreements that are pending or have a short life.
    escrowed: Decimal
    # Spent, and on its way back to a budget that recharges.
    recharging: Decimal


@dataclass(frozen=True, kw_only=True)
class StatementLine:
    at: datetime
    # funding, deposit, withdrawal, escrow, release, payment, refund, fee, recharge or credit.
    kind: str
    # The key of an agreement or a negotiation, or the operator's note.
    subject: str
    # The change to what is available, and to what is in escrow.
    amount: Decimal
    escrow: Decimal
    # What is available afterwards.
    balance: Decimal
    currency: str
    # Of the agreement that is the subject, live or ended.
    agreement_id: str | None = None
    name: str | None = None


class InsufficientFunds(QuartermasterError):
    code = "InsufficientFunds"


class OverBudget(PolicyRefused):
    """The price is above the budget that the offer states."""

    code = "OverBudget"
