"""A proportional-share auction, and the price of a lease beside it."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import TypeVar

from quartermaster.model.billing.money import rounded

Bidder = TypeVar("Bidder", bound=Hashable)


def shares(bids: Mapping[Bidder, Decimal]) -> dict[Bidder, Fraction]:
    """Return each bidder's share as an exact fraction. Every bid must be above zero."""
    total = Fraction(sum(bids.values()))
    return {bidder: Fraction(bid) / total for bidder, bid in bids.items()}


def whole_units(bids: Mapping[Bidder, Decimal], size: float) -> dict[Bidder, int]:
    """Share out the whole units in `size` by largest remainder. Ties go to the earlier bidder."""
    units = int(size)
    exact = {bidder: share * units for bidder, share in shares(bids).items()}
    amounts = {bidder: int(amount) for bidder, amount in exact.items()}
    by_remainder = sorted(exact, key=lambda bidder: amounts[bidder] - exact[bidder])
    for bidder in by_remainder[: units - sum(amounts.values())]:
        amounts[bidder] += 1
    return amounts


def mean_price(total_of_bids: Decimal, size: float) -> Decimal:
    """Return the auction's price for one unit: the sum of the bids, divided by `size`."""
    return rounded(total_of_bids / Decimal(str(size)))


def lease_price(auction_price: Decimal, multiple: Decimal, floor: Decimal) -> Decimal:
    return max(rounded(auction_price * multiple), floor)
