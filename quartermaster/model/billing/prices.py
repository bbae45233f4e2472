"""Prices, rates, auctions and the site's tariff."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.model.agreements.parts import Interval, Recurrence
from quartermaster.model.billing.money import LARGEST, SMALLEST, Bank, rounded, rounded_up
from quartermaster.model.errors import InvalidOffer, InvalidSite
from quartermaster.model.limits import check_identifier
from quartermaster.model.time.text import describe_length

HOURLY = timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class OffPeak:
    """A lower rate, while the intervals' quantity is above zero."""

    amount: Decimal
    recurrence: Recurrence
    intervals: tuple[Interval, ...]
    time_zone: str = "UTC"


@dataclass(frozen=True)
class Rate:
    """The price of one unit for one hour or, if `flat`, of the whole part for one hour."""

    amount: Decimal
    off_peak: OffPeak | None = None
    flat: bool = False
    # The pool's when it was agreed, so that no later change to the pool alters a price.
    units: str = "units"
    assurance: float = 1


@dataclass(frozen=True)
class Basis:
    """How a price was reckoned, so that any stretch of it can be refunded at the same rates."""

    # By part.
    rates: Mapping[str, Rate]
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Price:
    amount: Decimal
    currency: str
    # Set for what has no end: the amount is that of its first period this long. A bid is HOURLY.
    per: timedelta | None = None
    # Only the site that made the price has this.
    basis: Basis | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        """Show it in a form that serves as a budget."""
        return self.describe(for_page=False)

    def describe(self, *, for_page: bool) -> str:
        """Write it rounded up, or a bid as it was made. A page has cents and thousands' commas."""
        is_bid = self.per == HOURLY
        amount = rounded(self.amount) if is_bid else rounded_up(self.amount)
        if not for_page and amount == self.amount:
            # A budget reads back as it was typed.
            amount = self.amount
        period = " an hour" if is_bid else f" per {describe_length(self.per)}" if self.per else ""
        return f"{amount:{',' if for_page else ''}f} {self.currency}{period}"


@dataclass(frozen=True, kw_only=True)
class Auction:
    """The share of a pool that is divided among bidders, in proportion to their bids."""

    # In the pool's units. The rest is leased.
    size: float
    # A lease costs this many times the auction's mean price.
    lease_multiple: Decimal = Decimal(2)


@dataclass(frozen=True, kw_only=True)
class AuctionState:
    """Prices are for one unit for one hour."""

    pool: str
    size: float
    units: str
    bids: int
    price: Decimal
    lease_price: Decimal
    currency: str


@dataclass(frozen=True, kw_only=True)
class BidShare:
    """What a bid gets now."""

    share: float
    amount: float
    units: str


@dataclass(frozen=True, kw_only=True)
class Tariff:
    currency: str | None = None
    # By pool, for one unit for one hour. A pool that is not listed is free.
    rates: Mapping[str, Decimal] = field(default_factory=dict)
    # By currency, how much of it one of the site's is worth.
    exchange: Mapping[str, Decimal] = field(default_factory=dict)
    # By tenant, the currency in which a broker shows it prices.
    currencies: Mapping[str, str] = field(default_factory=dict)
    # Both by pool. Beside an auction, the pool's rate is the least that a lease costs.
    off_peak: Mapping[str, OffPeak] = field(default_factory=dict)
    auctions: Mapping[str, Auction] = field(default_factory=dict)
    # Without one, prices are stated and no money moves.
    bank: Bank | None = None

    def __post_init__(self) -> None:
        if self.currency is None:
            if self.rates or self.exchange or self.currencies or self.auctions or self.bank:
                raise InvalidSite('Prices need a currency. Add currency = "EUR" under [market].')
            return
        for name in (self.currency, *self.exchange):
            check_identifier(name, "The currency")
        for pool, rate in self.rates.items():
            if not (rate.is_finite() and 0 <= rate <= LARGEST):
                raise InvalidSite(f'Pool "{pool}": price must be from 0 to {LARGEST:,}.')
        for pool, lower in self.off_peak.items():
            if not (lower.amount.is_finite() and 0 <= lower.amount < self.rates.get(pool, 0)):
                raise InvalidSite(f'Pool "{pool}": the off-peak price must be below its price.')
        if self.auctions and not self.bank:
            raise InvalidSite("An auction needs money to bid with. Add a [bank] table.")
        for name, rate in self.exchange.items():
            if not (rate.is_finite() and SMALLEST <= rate <= LARGEST):
                raise InvalidSite(f"market.exchange.{name} must be above 0.")
        for tenant, name in self.currencies.items():
            if name.upper() not in self._worth():
                raise InvalidSite(
                    f'tenants.{tenant}: the currency "{name}" is unknown. Give its rate in '
                    "[market.exchange]."
                )

    def converted(self, price: Price, currency: str) -> Price:
        if price.currency.upper() == currency.upper():
            return price
        worth = self._worth()
        for name in (price.currency, currency):
            if name.upper() not in worth:
                raise InvalidOffer(
                    f'The currency "{name[:80]}" is unknown here. '
                    f"This site knows {', '.join(worth) or 'none'}."
                )
        amount = price.amount * worth[currency.upper()] / worth[price.currency.upper()]
        return replace(price, amount=rounded(amount), currency=currency.upper())

    def _worth(self) -> dict[str, Decimal]:
        own = {self.currency: Decimal(1)} if self.currency else {}
        return {name.upper(): rate for name, rate in {**self.exchange, **own}.items()}
