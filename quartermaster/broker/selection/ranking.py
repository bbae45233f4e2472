"""The order in which a broker shows offers. No I/O and no clock."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from quartermaster.broker.selection.expressions import Facts, Filter, Rank
from quartermaster.broker.selection.matching import SKEW
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import ChangeKind, Proposal, Stance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.peers import Preference
from quartermaster.model.pools import Pool
from quartermaster.model.units import conversion
from quartermaster.planner.probability.points import points_of

_HOUR = timedelta(hours=1)
# CEL has no time that never comes.
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)
_KINDS = list(ChangeKind)
_LESS = {ChangeKind.SMALLER, ChangeKind.OTHER_SHAPE}


def check(preference: Preference | None) -> None:
    """Raise InvalidOffer for a mistake in an expression."""
    _expressions(preference)


def ranked(
    asked: Offer,
    proposals: Sequence[Proposal],
    order: Sequence[str],
    preference: Preference | None,
    tariff: Tariff,
    currency: str | None,
    pools_by_site: Mapping[str, Sequence[Pool]],
    now: datetime,
) -> list[Proposal]:
    """Return the offers that pass the filter, best first, and then the rejections.

    `order` is the selector's. `currency` is the tenant's, unless the preference names another.
    """
    wanted, rank = _expressions(preference)
    currency = (preference and preference.currency) or currency or tariff.currency
    offers = [_in(currency, p, tariff) for p in proposals if p.stance is not Stance.REJECTED]
    currency = currency or _only_currency(offers)
    places = {name: place for place, name in enumerate(order)}

    def facts(offer: Proposal) -> Iterator[Facts]:
        return _facts(offer, currency, pools_by_site, now)

    def usual_place(offer: Proposal) -> tuple[object, ...]:
        peers = (_peer(site) for site in offer.sites.values())
        place = max((places.get(p, len(order)) for p in peers), default=-1)
        return *_distance(asked, offer, now), place

    offers.sort(key=usual_place)
    if wanted:
        offers = [offer for offer in offers if all(map(wanted.passes, facts(offer)))]
    if rank:
        offers.sort(key=lambda offer: max(map(rank.of, facts(offer)), default=(True, ())))
    return offers + [p for p in proposals if p.stance is Stance.REJECTED]


def _distance(asked: Offer, offer: Proposal, now: datetime) -> tuple[int, timedelta, float]:
    """Return how far the offer is from what was asked: in kind, then time, then amount."""
    # Each site has its own present, and the selector decides among those that start at once.
    soon, parts = now + SKEW, offer.offer.parts
    starts: dict[str, list[datetime]] = {}
    for part in asked.tree.every_part():
        starts.setdefault(part.name, []).append(max(part.start, soon))
    shifts = (min(abs(max(p.start, soon) - start) for start in starts[p.name]) for p in parts)
    kinds = {change.kind for change in offer.changes}
    amount = sum(_peak(part, None) for part in parts) if kinds & _LESS else 0
    return max(map(_KINDS.index, kinds), default=-1), max(shifts, default=timedelta(0)), -amount


def _expressions(preference: Preference | None) -> tuple[Filter | None, Rank | None]:
    given = preference or Preference()
    return Filter(given.filter) if given.filter else None, Rank(given.rank) if given.rank else None


def _in(currency: str | None, offer: Proposal, tariff: Tariff) -> Proposal:
    if currency is None or offer.price is None:
        return offer
    try:
        return replace(offer, price=tariff.converted(offer.price, currency))
    except InvalidOffer:
        return offer


def _only_currency(offers: Sequence[Proposal]) -> str | None:
    """Return the one currency of all prices, if any, so that they compare without rates."""
    currencies = {offer.price.currency.upper() for offer in offers if offer.price}
    return currencies.pop() if len(currencies) == 1 else None


def _peer(site: str) -> str:
    return site.partition("/")[0]


def _facts(
    offer: Proposal,
    currency: str | None,
    pools_by_site: Mapping[str, Sequence[Pool]],
    now: datetime,
) -> Iterator[Facts]:
    price = math.inf
    if offer.price and currency and offer.price.currency.upper() == currency.upper():
        price = float(offer.price.amount)
    for part in offer.offer.parts:
        site = offer.sites.get(part.name, "")
        pool = next((p for p in pools_by_site.get(_peer(site), ()) if p.name == part.pool), None)
        start = max(part.start, now)
        yield Facts(
            price=price,
            changed=bool(offer.changes),
            part=part.name,
            site=site,
            pool=part.pool or "",
            start=start,
            end=part.end or _NEVER,
            wait=(start - now) / _HOUR,
            hours=(part.end - start) / _HOUR if part.end else math.inf,
            quantity=_peak(part, pool),
            assurance=float(pool.assurance) if pool else 0.0,
            attributes=pool.attributes if pool else {},
        )


def _peak(part: Part, pool: Pool | None) -> float:
    """Return the highest expected level, in the pool's units where those are known."""
    peak = 0.0
    for quantity in {interval.quantity for interval in part.intervals}:
        try:
            size = float(conversion(quantity.units, pool.units)) if pool else 1
        except InvalidOffer:
            # The pool has changed since it was published.
            size = 1
        peak = max(peak, sum(value * prob for value, prob in points_of(quantity)) * size)
    return peak
