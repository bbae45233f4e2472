"""Template filters for money, amounts, states and names."""

from decimal import Decimal
from typing import Protocol

from quartermaster.model.agreements.agreement import State
from quartermaster.model.billing.money import describe_charge, describe_money
from quartermaster.model.billing.prices import Price
from quartermaster.model.units import describe_amount, describe_number
from quartermaster.services.agreements.queries import is_key


def money(
    amount: Price | Decimal | float, currency: str | None = None, signed: bool = False
) -> str:
    """Format a price, or an amount in a currency."""
    if not isinstance(amount, Price):
        return describe_money(Decimal(str(amount)), currency, signed=signed)
    return amount.describe(for_page=True)


def charge(amount: Decimal | float, currency: str | None = None) -> str:
    """Format an amount that someone pays."""
    return describe_charge(Decimal(str(amount)), currency)


def state_name(state: str) -> str:
    return State(state).in_words.capitalize()


class _Named(Protocol):
    @property
    def name(self) -> str | None: ...
    @property
    def agreement_id(self) -> str: ...


def named(agreement: _Named) -> str:
    """Return what to call an agreement. One with no name or id of its own has only a long key."""
    id = agreement.agreement_id
    return agreement.name or (f"Agreement {id[:8]}" if is_key(id) else id)


FILTERS = {
    "named": named,
    "money": money,
    "charge": charge,
    "units": describe_amount,
    "number": describe_number,
    "state_name": state_name,
}
