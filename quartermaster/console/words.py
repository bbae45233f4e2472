"""Template filters for money, amounts, states and names."""

import re
from collections.abc import Sized
from decimal import Decimal
from typing import Protocol

from quartermaster.model.agreements.agreement import State
from quartermaster.model.billing.money import describe_balance, describe_money
from quartermaster.model.billing.prices import Price
from quartermaster.model.units import describe_amount, describe_number
from quartermaster.services.agreements.queries import is_key

_PROBABILITIES = re.compile(
    r"with probability (\d(?:\.\d+)?), and the pool promises (\d(?:\.\d+)?)"
)


def money(
    amount: Price | Decimal | float, currency: str | None = None, signed: bool = False
) -> str:
    """Format a price, or an amount in a currency."""
    if not isinstance(amount, Price):
        return describe_money(Decimal(str(amount)), currency, signed=signed)
    return amount.describe(for_page=True)


def available(amount: Decimal | float, currency: str | None = None) -> str:
    """Format a balance that can be spent."""
    return describe_balance(Decimal(str(amount)), currency)


def refusal_of(message: str, parts: Sized) -> str:
    """Return a refusal as a page words it: in percentages, and naming no part if there is one."""
    message = _PROBABILITIES.sub(_as_percentages, message)
    return re.sub(r' in part "[^"]*"(?=\.)', "", message) if len(parts) == 1 else message


def _as_percentages(found: re.Match[str]) -> str:
    met, promised = (f"{float(each) * 100:.12g}%" for each in found.groups())
    return f"{met} of the time, and the pool promises {promised}"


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
    "available": available,
    "refusal_of": refusal_of,
    "units": describe_amount,
    "number": describe_number,
    "state_name": state_name,
}
