"""Settings under which alice has rules and nodes have a price."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Auction, Tariff
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Quota, Sharing

PRICED = Settings(
    sharing=Sharing(
        quotas=(
            Quota(tenant="alice", pool="compute", peak=6, unit_hours=100, window=timedelta(days=7)),
        )
    ),
    tariff=Tariff(currency="EUR", rates={"compute": Decimal("0.25")}),
)


def market(**more):
    """Nodes at 0.25 EUR, 4 of the 10 at auction, and 100 EUR a week for each tenant."""
    bank = Bank(funding=Funding(amount=Decimal(100), every=timedelta(days=7)))
    auctions = {"compute": Auction(size=4)}
    return Settings(tariff=replace(PRICED.tariff, auctions=auctions, bank=bank, **more))
