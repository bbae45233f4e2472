"""The rates behind a brokered agreement's price, by which its export is reckoned.

A site states only a sum, so each site's is spread evenly over the time of its own parts.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from quartermaster.market.accrual import basis_of, spread
from quartermaster.market.pricing import period_after
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.billing.prices import Basis, Price, Rate, Tariff
from quartermaster.model.errors import InvalidOffer
from quartermaster.store.database import Repositories


def with_rates(
    records: Repositories,
    new: Agreement,
    shares: Sequence[Proposal],
    since: datetime,
    old: Agreement | None = None,
) -> Agreement:
    """Rate the parts of the sites' offers, which are priced from `since`, and keep the rest."""
    if (price := new.price) is None:
        return new
    tariff, start = records.settings.get().tariff, max(new.start, since)
    peers = records.sub_agreements.peers.all().values()
    pools = {p.name: p for peer in peers for p in peer.pools or ()}
    pools |= {pool.name: pool for pool in records.pools.all()}
    names = [{part.name for part in share.offer.parts} for share in shares]
    kept = {part.name for part in new.parts}.difference(*names)
    rates: dict[str, Rate] = {}
    # An exchange rate may have left the site file since the offer was made.
    with suppress(InvalidOffer):
        amounts = [_worth(share.price, price.currency, tariff) for share in shares]
        if not kept and (total := sum(amounts)):
            amounts = [price.amount * amount / total for amount in amounts]
        if kept and old and old.price:
            if (before := basis_of(old, old.agreed_at, pools)) is None:
                return new
            factor = _exchange(old.price.currency, price.currency, tariff)
            rates = {n: replace(r, amount=r.amount * factor) for n, r in before.rates.items()}
        for own, amount in zip(names, amounts, strict=True):
            parts = [part for part in new.parts if part.name in own]
            first = max(min((part.start for part in parts), default=since), since)
            rates |= spread(amount, parts, first, _priced_until(new, price, first), pools)
        basis = Basis(rates, start, _priced_until(new, price, start))
        return replace(new, price=replace(price, basis=basis))
    return new


def _priced_until(agreement: Agreement, price: Price, start: datetime) -> datetime:
    last = agreement.last_moment
    return period_after(start, last) if price.per or last is None else last


def _worth(price: Price | None, currency: str, tariff: Tariff) -> Decimal:
    return tariff.converted(price, currency).amount if price else Decimal(0)


def _exchange(old: str, new: str, tariff: Tariff) -> Decimal:
    # Of a large amount, since a converted one is rounded.
    large = Decimal(10**9)
    return _worth(Price(large, old), new, tariff) / large
