"""Convert plain Python values to the model's times, quantities, money and preferences."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, SupportsFloat, TypedDict

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Follow, Interval, Part
from quartermaster.model.agreements.quantities import Constant, Pmf, Quantity
from quartermaster.model.billing.money import check_amount
from quartermaster.model.billing.prices import HOURLY, Price
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.peers import Preference, Selector
from quartermaster.model.time.deviations import Spike, Trend
from quartermaster.model.time.text import in_utc, parse_duration, parse_time
from quartermaster.wire.terms.brokering import read_selector

# A number, {value: probability}, or a quantity of any kind.
Amount = float | Mapping[float, float] | Mapping[int, float] | Quantity
# Text is ISO 8601.
Time = datetime | str
Length = timedelta | str
# Text is like "50 EUR".
Money = Price | str
# The most up to which a part follows its usage.
Ceiling = float | Constant | Literal["off"]

# Matches a sign, nan and inf too, so that the error can name them.
_NUMBER = r"(?P<amount>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+|nan\b|inf(?:inity)?\b))"
_CURRENCY = r"(?P<currency>[a-z][a-z0-9._@-]*)"
_FORMS = (rf"{_NUMBER}\s*{_CURRENCY}?", rf"{_CURRENCY}\s+{_NUMBER}")
_LONGEST = 200


def to_time(time: Time, field: str) -> datetime:
    return parse_time(time, field) if isinstance(time, str) else in_utc(time, field)


def to_end(time: Time) -> datetime | None:
    return None if time == "never" else to_time(time, "end")


def to_length(length: Length, field: str) -> timedelta:
    return parse_duration(length, field) if isinstance(length, str) else length


def to_quantity(amount: Amount) -> Quantity:
    if isinstance(amount, Quantity):
        return amount
    if isinstance(amount, Mapping):
        return Pmf(tuple((float(value), float(prob)) for value, prob in amount.items()))
    if not isinstance(amount, SupportsFloat):
        raise TypeError(f"{amount!r} is no number, {{value: probability}} or Quantity.")
    return Constant(float(amount))


def to_intervals(levels: Mapping[timedelta, Amount]) -> tuple[Interval, ...]:
    return tuple(Interval(offset, to_quantity(amount)) for offset, amount in levels.items())


def to_spike(start: Time, end: Time, amount: Amount) -> Spike:
    return Spike(to_time(start, "spike"), to_time(end, "spike"), to_quantity(amount))


def to_trend(trend: float | Trend | None) -> Trend | None:
    if isinstance(trend, Trend):
        return trend if trend.per_month else None
    return Trend(trend) if trend else None


def following(part: Part, ceiling: Ceiling) -> Part:
    """Return the part following its usage up to the ceiling, within the budget that it had."""
    if ceiling == "off":
        return replace(part, follow=None)
    if not isinstance(amount := to_quantity(ceiling), Constant):
        raise InvalidOffer("The ceiling to follow usage up to must be one amount, like 16.")
    follow = replace(part.follow, ceiling=amount) if part.follow else Follow(amount)
    return replace(part, follow=follow)


def with_budget(offer: Offer, budget: Money | None) -> Offer:
    """Set the offer's budget. Parts that follow their usage keep it for the site's changes."""
    if budget is None:
        return offer
    amount, currency = _split_money(budget, "The budget")
    if currency is None:
        raise InvalidOffer(f'The budget needs a currency. Write it like "{amount:f} EUR".')

    def within_budget(part: Part) -> Part:
        follow = part.follow and replace(part.follow, budget=amount, currency=currency)
        return replace(part, follow=follow) if follow else part

    tree = offer.tree.with_each(within_budget)
    return replace(offer, parts=tree.parts, choices=tree.choices, budget=Price(amount, currency))


def split_bid(bid: Money | Decimal | float) -> tuple[Decimal, str | None]:
    """Return a bid's amount for an hour, and its currency if it names one."""
    if isinstance(bid, Price) and bid.per not in (None, HOURLY):
        raise InvalidOffer("A bid is an amount for each hour. Leave its period out.")
    return _split_money(bid, "The bid")


def _split_money(money: Money | Decimal | float, name: str) -> tuple[Decimal, str | None]:
    if isinstance(money, Price):
        amount, currency = str(money.amount), money.currency
    elif isinstance(money, Decimal | float | int) and not isinstance(money, bool):
        amount, currency = str(money), ""
    else:
        amount, currency = _parse_money(str(money).strip(), name)
    check_amount(Decimal(amount), name, InvalidOffer)
    return Decimal(amount), currency.upper() or None


def _parse_money(text: str, name: str) -> tuple[str, str]:
    for form in _FORMS if len(text) <= _LONGEST else ():
        if found := re.fullmatch(form, text, re.IGNORECASE):
            return found["amount"], found["currency"] or ""
    raise InvalidOffer(
        f'{name} {text[:80]!r} is not understood. Write it like "12.50 EUR": with a decimal '
        "point, no thousands separator, and the currency's code."
    )


class PreferenceTerms(TypedDict, total=False):
    currency: str | None
    selector: Selector | str | None
    filter: str | None
    rank: str | None


def with_preference(offer: Offer, terms: PreferenceTerms) -> Offer:
    """Override the offer's preference with each keyword that is given."""
    had, selector = offer.preference or Preference(), terms.get("selector")
    preference = Preference(
        currency=terms.get("currency") or had.currency,
        selector=read_selector(selector) if selector else had.selector,
        filter=terms.get("filter") or had.filter,
        rank=terms.get("rank") or had.rank,
    )
    return offer if preference == had else replace(offer, preference=preference)
