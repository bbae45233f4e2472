"""What a booking, a change or a cancellation costs, and the check that it is what was shown."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import NamedTuple, Self

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.billing.money import describe_exactly, rounded_up
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidRequest, QuartermasterError

_ZERO = Decimal(0)
# Each part is rounded by itself, so a steady total can still differ in its last digits.
_ROUNDING = Decimal("0.0001")


class CostsChanged(QuartermasterError):
    code = "CostsChanged"


@dataclass(frozen=True, kw_only=True)
class Costs:
    # Of the new terms. None for a cancellation, and where no price is stated.
    price: Price | None = None
    # Taken from the balance: paid or, if `in_escrow`, set aside.
    charge: Decimal = _ZERO
    in_escrow: bool = False
    # Given back for the old terms, before the fee.
    refund: Decimal = _ZERO
    fee: Decimal = _ZERO
    # What is available afterwards. None if no bank account takes part.
    balance: Decimal | None = None
    currency: str | None = None

    @property
    def total(self) -> Decimal:
        """How much the balance falls. Negative if it rises."""
        return self.charge + self.fee - self.refund

    @property
    def rounded_total(self) -> Decimal:
        """The total of the amounts as people read them, so that what they read adds up."""
        return rounded_up(self.charge) + rounded_up(self.fee) - rounded_up(self.refund)

    def describe_total(self) -> str:
        """Write the total's size, whichever way it goes."""
        return describe_exactly(abs(self.rounded_total), self.currency)


class Range(NamedTuple):
    least: Decimal
    most: Decimal

    def holds(self, amount: Decimal) -> bool:
        return self.least - _ROUNDING <= amount <= self.most + _ROUNDING

    @property
    def is_steady(self) -> bool:
        return self.most - self.least <= _ROUNDING


@dataclass(frozen=True)
class Shown:
    """The amounts that a person has seen. As text, it goes through a form.

    It needs no signature, since it can only make the site refuse.
    """

    price: Range
    fee: Range
    total: Range
    balance_before: Decimal
    currency: str

    def __str__(self) -> str:
        amounts = *self.price, *self.fee, *self.total, self.balance_before
        return " ".join([*(f"{amount:f}" for amount in amounts), self.currency]).strip()

    @classmethod
    def parse(cls, text: str) -> Self:
        words = text.split()
        try:
            amounts = [Decimal(word) for word in words[:7]]
        except InvalidOperation:
            amounts = []
        if len(amounts) < 7 or not all(a.is_finite() and a.adjusted() < 20 for a in amounts):
            raise InvalidRequest("Nothing was done. Check the amounts, and confirm them.")
        price, fee, total = (Range(*amounts[nth : nth + 2]) for nth in (0, 2, 4))
        return cls(price, fee, total, amounts[6], " ".join(words[7:]))

    def check(self, costs: Costs) -> None:
        """Raise CostsChanged unless these are the costs. A balance that has grown is no change."""
        is_same = (
            self.price.holds(_price_of(costs))
            and self.fee.holds(costs.fee)
            and self.total.holds(costs.total)
            and self.currency == _currency_of(costs)
        )
        if not is_same:
            what = "The amounts have changed since they were shown"
        elif costs.balance is not None and costs.balance + costs.total < self.balance_before:
            what = "The balance has fallen since it was shown"
        else:
            return
        raise CostsChanged(f"{what}, so nothing was done. Check the amounts, and confirm again.")


@dataclass(frozen=True, kw_only=True)
class Preview:
    """The costs of an action that was not carried out."""

    costs: Costs
    # The terms that would be agreed. None for a cancellation.
    terms: Offer | None = None
    # For amounts that move with the clock: what they will be at `until`.
    later: Costs | None = None
    until: datetime | None = None
    # Whether other sites have parts of it. They state a price, and no money moves here.
    at_peers: bool = False
    # Whether it has no room yet, and so waits in the queue.
    waits: bool = False

    @property
    def worst(self) -> Costs:
        """The dearer of the costs now and those at `until`."""
        return max(self.costs, self.later or self.costs, key=lambda each: each.rounded_total)

    @property
    def shown(self) -> Shown:
        """The amounts at which it may be confirmed: from those of now to those at `until`."""
        costs, both = self.costs, (self.costs, self.later or self.costs)
        price, fee, total = (
            Range(*sorted(map(amount_of, both)))
            for amount_of in (_price_of, lambda each: each.fee, lambda each: each.total)
        )
        # A peer cannot be asked what it will charge later, and what has begun only gets cheaper.
        price = Range(_ZERO, price.most) if self.at_peers else price
        before = _ZERO if costs.balance is None else costs.balance + costs.total
        return Shown(price, fee, total, before, _currency_of(costs))


def _price_of(costs: Costs) -> Decimal:
    return costs.price.amount if costs.price else _ZERO


def _currency_of(costs: Costs) -> str:
    return costs.price.currency if costs.price else costs.currency or ""
