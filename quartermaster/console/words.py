"""Template filters for money, amounts and states."""

from decimal import Decimal

from quartermaster.model.agreements.agreement import State
from quartermaster.model.billing.money import describe_money
from quartermaster.model.billing.prices import HOURLY, Price
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import describe_amount, describe_number


def money(
    amount: Price | Decimal | float, currency: str | None = None, signed: bool = False
) -> str:
    """Format a price, or an amount in a currency."""
    if not isinstance(amount, Price):
        return describe_money(Decimal(str(amount)), currency, signed=signed)
    text = describe_money(amount.amount, amount.currency, signed=signed)
    if amount.per is None:
        return text
    return (
        f"{text} an hour" if amount.per == HOURLY else f"{text} per {describe_length(amount.per)}"
    )


def state_name(state: str) -> str:
    return State(state).in_words.capitalize()


FILTERS = {
    "money": money,
    "units": describe_amount,
    "number": describe_number,
    "state_name": state_name,
}
