"""Budgets, bids and funds. No money moves at a broker."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.billing.money import InsufficientFunds, OverBudget
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.model.log_events import LogEvent
from quartermaster.model.sharing import PolicyRefused

log = logging.getLogger(__name__)


def refuse_bid(offer: Offer) -> None:
    """Refuse a bid, since a peer would get only its parts and book them as a lease."""
    if offer.bid:
        raise InvalidOffer(
            "A broker passes on no bids. Bid at the site itself, or leave the bid out to reserve."
        )


def may_cost(offer: Proposal) -> bool:
    """Whether the offer has a price, or spans sites whose prices may not add up."""
    return offer.price is not None or len(set(offer.sites.values())) > 1


def unknown_price(budget: Price) -> OverBudget:
    return OverBudget(
        f"Its whole price cannot be stated in {budget.currency}, so it may be above the budget of "
        f"{budget}. Ask for each site's parts alone, with a budget in that site's currency."
    )


class Budget:
    """Checks prices against a budget. A refusal names the lowest price turned down."""

    def __init__(self, limit: Price | None, tariff: Tariff) -> None:
        self._limit, self._tariff = limit, tariff
        self._too_high: dict[Decimal, Price] = {}

    def refusal(self, price: Price | None, shares: Iterable[Proposal]) -> OverBudget | None:
        """Return the error if the whole `price` may be over budget. `shares` are by site."""
        limit = self._limit
        if limit is None or (price is None and not any(map(may_cost, shares))):
            return None
        if price is not None:
            with suppress(InvalidOffer):
                # As a site does it, so that rounding refuses no price that equals the budget.
                if price.amount <= self._tariff.converted(limit, price.currency).amount:
                    return None
                self._too_high[self._tariff.converted(price, limit.currency).amount] = price
        if not self._too_high:
            return unknown_price(limit)
        return OverBudget(
            f"It costs {self._too_high[min(self._too_high)]}, and the budget is {limit}. "
            "Ask for less, or raise the budget."
        )


def without_funds_shown(peer: str, error: QuartermasterError) -> QuartermasterError:
    """Hide the amounts of the broker's account at a peer from the tenant, and log them."""
    if not isinstance(error, InsufficientFunds):
        return error
    log.warning(LogEvent("peer_unpaid", peer=peer, reason=error))
    return PolicyRefused(
        "The broker's account there cannot pay for it. Tell the broker's operator."
    )
