"""The tables of the site file about prices, auctions and the bank."""

from datetime import timedelta
from decimal import Decimal, InvalidOperation
from typing import Annotated

from pydantic import BeforeValidator, Field

from quartermaster.formats.parsing.weekly_hours import parse_weekly_hours
from quartermaster.formats.toml import Length, Section
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Auction, OffPeak
from quartermaster.model.errors import InvalidOffer, InvalidSite
from quartermaster.model.time.zones import check_zone


def _exact(value: object) -> Decimal:
    try:
        return Decimal(str(value))
    except InvalidOperation:
        raise ValueError(f"{value!r:.80} is no amount. Write it like 0.12.") from None


Exact = Annotated[Decimal, BeforeValidator(_exact)]


class MarketSection(Section):
    currency: str | None = None
    exchange: dict[str, Exact] = Field(default={})


class OffPeakSection(Section):
    price: Exact
    during: str
    time_zone: str = "UTC"

    def off_peak(self, pool: str) -> OffPeak:
        try:
            check_zone(self.time_zone)
            recurrence, levels = parse_weekly_hours(self.during, Constant(1))
        except InvalidOffer as error:
            raise InvalidSite(f"pools.{pool}.off_peak: {error}") from None
        intervals = tuple(Interval(*level) for level in sorted(levels.items()))
        return OffPeak(
            amount=self.price, recurrence=recurrence, intervals=intervals, time_zone=self.time_zone
        )


class AuctionSection(Section):
    size: float
    lease_multiple: Exact = Auction.lease_multiple

    def auction(self, pool: str, capacity: float) -> Auction:
        if not 0 < self.size <= capacity:
            raise InvalidSite(
                f"pools.{pool}.auction.size must be above 0 and at most the capacity."
            )
        if not (self.lease_multiple.is_finite() and 1 <= self.lease_multiple <= 1000):
            raise InvalidSite(f"pools.{pool}.auction.lease_multiple must be from 1 to 1000.")
        return Auction(**dict(self))


class FundingSection(Section):
    amount: Exact
    every: Length | None = None
    cap: Exact | None = None
    recharge: Length | None = None

    def funding(self, place: str) -> Funding:
        try:
            return Funding(**dict(self))
        except InvalidSite as error:
            raise InvalidSite(f"{place}: {error}") from None


class BankSection(Section):
    funding: FundingSection | None = None
    tenants: dict[str, FundingSection] = Field(default={})
    notice: Length = timedelta(0)
    cancellation_fee: Exact = Bank.cancellation_fee

    def bank(self) -> Bank:
        return Bank(
            funding=self.funding.funding("bank.funding") if self.funding else None,
            fundings={n: each.funding(f"bank.tenants.{n}") for n, each in self.tenants.items()},
            notice=self.notice,
            cancellation_fee=self.cancellation_fee,
        )
