"""A site whose pool "compute" has an auction."""

from dataclasses import replace
from decimal import Decimal

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import HOURLY, Auction, Price, Tariff
from quartermaster.services.capacity.pools import apply_pools, read_settings
from tests.support import POOLS
from tests.support.parts import DAY, once

FUNDS = Decimal(1000)


def split(site, now, size=6, pools=POOLS, **options):
    """Each tenant has FUNDS. A size of None removes the auction."""
    tariff = Tariff(
        currency="EUR",
        auctions={"compute": Auction(size=size)} if size else {},
        bank=Bank(funding=Funding(amount=FUNDS, recharge=1000 * DAY)),
    )
    settings = replace(read_settings(site), tariff=tariff)
    return apply_pools(site, pools, now, settings=settings, **options)


def hourly(amount, currency="EUR"):
    return Price(Decimal(amount), currency, HOURLY)


def bid_of(amount, start=0, end=10, **offer):
    """Between two hours counted from MONDAY."""
    return Offer((once(1, start, end),), bid=hourly(amount), **offer)
