"""How much of an agreement's price falls in a span of time, matching what the bank keeps."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from quartermaster.market.pricing import PERIOD, cost, cost_in_cut, period_after
from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.prices import HOURLY, Basis, Price, Rate
from quartermaster.model.delivery.status import Lapse
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import LAST_INSTANT, to_instant, to_time
from quartermaster.model.units import conversion
from quartermaster.planner.probability.points import points_of
from quartermaster.store.billing.export import BilledPeriod
from quartermaster.store.database import Repositories

_LAST = to_time(LAST_INSTANT)
# Each with the name of its part.
Cuts = Sequence[tuple[str, Cut]]


class Accrued(NamedTuple):
    part: Part
    amount: Decimal
    currency: str


def cuts_of(records: Repositories, agreement: Agreement, lapses: Sequence[Lapse] = ()) -> Cuts:
    """Return all that the site has taken from an agreement, or will, and these lapses as cuts."""
    if agreement.bid:
        return _cuts_of_bid(records, agreement.parts[0], lapses)
    cuts = records.degradations.shortened(agreement.key, agreement.created_at, _LAST)
    return cuts + [(each.part, Cut(each.start, each.end, each.delivered)) for each in lapses]


def _cuts_of_bid(records: Repositories, part: Part, lapses: Sequence[Lapse]) -> Cuts:
    """Return what is left of the auction, whose size at the bid is the part's quantity.

    A lapse takes the share of it that the bid did not get of its own amount.
    """
    last, agreed = part.end or _LAST, points_of(part.intervals[0].quantity)[0][0]
    windows = records.maintenance.between(part.placed_in, part.start, last)
    sizes = records.bids.sizes(part.placed_in)
    shares = _without_overlap([Cut(x.start, x.end, x.delivered / x.owed) for x in lapses])
    edges = {edge for window in windows for edge in (window.start, window.end or last)}
    edges |= {edge for each in shares for edge in (each.start, each.end or last)}
    cuts = []
    for start, end in pairwise(sorted({*edges, *sizes, last})):
        size = next((size for since, size in reversed(sizes.items()) if since <= start), agreed)
        out = sum(w.amount or size for w in windows if w.start <= start < (w.end or last))
        left = min(max(size - out, 0), agreed)
        if (nth := bisect(shares, start, key=lambda each: each.start)) and (
            start < (shares[nth - 1].end or last)
        ):
            left *= shares[nth - 1].left
        if left < agreed and part.start < end:
            cuts.append((part.name, Cut(start, end, left)))
    return cuts


def price_of_cuts(agreement: Agreement, cuts: Cuts, start: datetime, end: datetime) -> Decimal:
    """Return how much less a span costs because of the cuts, at the agreed rates."""
    if not (cuts and (price := agreement.price) and (basis := price.basis)):
        return Decimal(0)
    taken = (_taken(part, agreement, price, basis, cuts, start, end) for part in agreement.parts)
    return sum(taken, Decimal(0))


def accrued(
    versions: Sequence[Agreement],
    billed: BilledPeriod,
    start: datetime,
    end: datetime,
    cuts: Cuts,
    pools: Mapping[str, Pool],
) -> Iterator[Accrued]:
    """Yield the amount for each part of each priced version that was in force in the span."""
    bases: list[Basis | None] = []
    # When each version began to hold, and from when its price counts.
    turns: list[tuple[datetime, datetime]] = []
    for before, version in zip([None, *versions], versions, strict=False):
        since = max(version.changed_at or billed.start, billed.start)
        is_moved = before is not None and _is_only_moved(before, version)
        bases.append(basis := bases[-1] if is_moved else basis_of(version, since, pools))
        # A held offer is priced from when it was made, but a wait for approval is free.
        was_held = not is_moved and (before is not None or billed.start == version.created_at)
        turns.append((since, min(since, basis.start) if basis and was_held else since))
    last = billed.end or end
    for version, basis, (since, counts_from), (until, counts_until) in zip(
        versions, bases, turns, [*turns[1:], (last, last)], strict=True
    ):
        if basis and (price := version.price) and since < end and start <= until:
            opens = counts_from if start <= since else counts_until if start == until else start
            closes = counts_until if until <= end else end
            # Cuts are priced from where the bank begins, so that both round alike.
            first = basis.start if billed.start == version.created_at else billed.start
            for part in version.parts:
                amount = _between(part, version, price, basis, opens, closes)
                amount += _taken(part, version, price, basis, cuts, first, opens)
                amount -= _taken(part, version, price, basis, cuts, first, closes)
                yield Accrued(part, amount, price.currency)


def as_booked(pools: Mapping[str, Pool], part: Part) -> Pool:
    """Return the part's pool, allowing for one that has since gone or changed its kind of units."""
    pool = pools.get(part.placed_in) or Pool(part.placed_in, 0, "units")
    for level in part.levels:
        try:
            conversion(level.quantity.units, pool.units)
        except InvalidOffer:
            return replace(pool, units=level.quantity.units or pool.units)
    return pool


def _is_only_moved(old: Agreement, new: Agreement) -> bool:
    """Return whether the site only moved parts to another pool, which keeps their price."""
    was, stays = (
        (each.price, each.price and each.price.basis, [replace(p, pool=None) for p in each.parts])
        for each in (old, new)
    )
    return was == stays


def basis_of(version: Agreement, since: datetime, pools: Mapping[str, Pool]) -> Basis | None:
    """Return the rates behind a version's price, or None if they cannot be known.

    A broker's price that was stored without any is spread evenly over the time of the parts.
    """
    if (price := version.price) is None or price.basis:
        return price.basis if price else None
    sites = {version.sites.get(part.name) for part in version.parts}
    if version.changed_at and version.start < since and (None in sites or len(sites) > 1):
        # It sums prices that count from different times, and does not say which.
        return None
    start = max(version.start, version.changed_at or version.created_at)
    end = period_after(start, version.last_moment) if price.per else version.last_moment
    if end is None:
        return None
    return Basis(spread(price.amount, version.parts, start, end, pools), start, end)


def spread(
    amount: Decimal,
    parts: Sequence[Part],
    start: datetime,
    end: datetime,
    pools: Mapping[str, Pool],
) -> dict[str, Rate]:
    """Return the one flat rate at which the parts cost this amount in a span, by part."""
    spans = ((max(part.start, start), earliest(part.end, end)) for part in parts)
    length = sum(max(to_instant(closes) - to_instant(opens), 0) for opens, closes in spans)
    hourly = amount * (HOURLY // HOURLY.resolution) / length if length else Decimal(0)
    return {p.name: Rate(hourly, flat=True, units=as_booked(pools, p).units) for p in parts}


def _taken(
    part: Part,
    version: Agreement,
    price: Price,
    basis: Basis,
    cuts: Cuts,
    start: datetime,
    end: datetime,
) -> Decimal:
    """Return the price of what the cuts take from a part in a span."""
    total = Decimal(0)
    for cut in _without_overlap([cut for name, cut in cuts if name == part.name]):
        opens, closes = max(cut.start, start, basis.start), min(cut.end or end, end)
        if opens < closes:
            periods = _periods(version, basis, opens, closes) if price.per else [basis]
            kept = sum(cost_in_cut(part, period, cut, opens, closes) for period in periods)
            total += max(_between(part, version, price, basis, opens, closes) - kept, Decimal(0))
    return total


def _without_overlap(cuts: Sequence[Cut]) -> list[Cut]:
    """Return the cuts in order, the deepest counting, and with equal neighbours joined."""
    found: list[Cut] = []
    edges = sorted({edge for cut in cuts for edge in (cut.start, cut.end) if edge})
    coming, begun = sorted(cuts, key=lambda cut: cut.start, reverse=True), list[Cut]()
    for opens, closes in pairwise(edges):
        while coming and coming[-1].start <= opens:
            begun.append(coming.pop())
        begun = [cut for cut in begun if opens < (cut.end or closes)]
        if lefts := [cut.left for cut in begun]:
            goes_on = found and (found[-1].end, found[-1].left) == (opens, min(lefts))
            found.append(Cut(found.pop().start if goes_on else opens, closes, min(lefts)))
    return found


def _between(
    part: Part, version: Agreement, price: Price, basis: Basis, start: datetime, end: datetime
) -> Decimal:
    """Return a span's cost as the difference of two refunds, so that split spans add up exactly."""
    periods = _periods(version, basis, min(start, end), max(start, end)) if price.per else [basis]
    return sum(
        (cost([part], p, start, p.end) - cost([part], p, end, p.end) for p in periods), Decimal(0)
    )


def _periods(version: Agreement, first: Basis, start: datetime, end: datetime) -> Iterator[Basis]:
    opens = first.start + PERIOD * max((start - first.start) // PERIOD, 0)
    while opens < end and opens < (closes := period_after(opens, version.last_moment)):
        yield Basis(first.rates, opens, closes)
        opens = closes
