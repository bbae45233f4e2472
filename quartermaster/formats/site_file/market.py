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
from quartermaster.model.site_rules import errors_at
from quartermaster.model.time.zone_names import check_zone


def _to_decimal(value: object) -> Decimal:
    try:
        return Decimal(str(value))
    except InvalidOperation:
        raise ValueError(f"{value!r:.80} is no amount. Write it like 0.12.") from None


ExactAmount = Annotated[Decimal, BeforeValidator(_to_decimal)]


class MarketSection(Section):
    currency: str | None = None
    exchange: dict[str, ExactAmount] = Field(default={})


class OffPeakSection(Section):
    price: ExactAmount
    during: str
    time_zone: str = "UTC"

    def off_peak(self, pool: str) -> OffPeak:
        with errors_at(f"pools.{pool}.off_peak"):
            check_zone(self.time_zone)
            recurrence, levels = parse_weekly_hours(self.during, Constant(1))
        intervals = tuple(Interval(*level) for level in sorted(levels.items()))
        return OffPeak(
            amount=self.price, recurrence=recurrence, intervals=intervals, time_zone=self.time_zone
        )


class AuctionSection(Section):
    size: float
    lease_multiple: ExactAmount = Auction.lease_multiple


class FundingSection(Section):
    amount: ExactAmount
    every: Length | None = None
    cap: ExactAmount | None = None
    recharge: Length | None = None

    def funding(self, place: str) -> Funding:
        with errors_at(place):
            return Funding(**dict(self))


class BankSection(Section):
    funding: FundingSection | None = None
    tenants: dict[str, FundingSection] = Field(default={})
    notice: Length = timedelta(0)
    cancellation_fee: ExactAmount = Bank.cancellation_fee

    def bank(self) -> Bank:
        return Bank(
            funding=self.funding.funding("bank.funding") if self.funding else None,
            fundings={n: each.funding(f"bank.tenants.{n}") for n, each in self.tenants.items()},
            notice=self.notice,
            cancellation_fee=self.cancellation_fee,
        )
