"""How much of an agreement's price falls in a span of time, matching what the bank keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from quartermaster.market.pricing import PERIOD, cost, period_after
from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.prices import HOURLY, Basis, Price, Rate
from quartermaster.model.time.instants import to_instant
from quartermaster.store.billing.export import BilledPeriod


class Accrued(NamedTuple):
    part: Part
    amount: Decimal
    currency: str


def accrued(
    versions: Sequence[Agreement], billed: BilledPeriod, start: datetime, end: datetime
) -> Iterator[Accrued]:
    """Yield the amount for each part of each priced version that was in force in the span."""
    bases: list[Basis | None] = []
    # When each version began to hold, and from when its price counts.
    turns: list[tuple[datetime, datetime]] = []
    for before, version in zip([None, *versions], versions, strict=False):
        since = max(version.changed_at or billed.start, billed.start)
        is_moved = before is not None and _is_only_moved(before, version)
        bases.append(basis := bases[-1] if is_moved else _basis(version, since))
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
            for part in version.parts:
                amount = _between(part, version, price, basis, opens, closes)
                yield Accrued(part, amount, price.currency)


def _is_only_moved(old: Agreement, new: Agreement) -> bool:
    """Return whether the site only moved parts to another pool, which keeps their price."""
    was, stays = (
        (each.price, each.price and each.price.basis, [replace(p, pool=None) for p in each.parts])
        for each in (old, new)
    )
    return was == stays


def _basis(version: Agreement, since: datetime) -> Basis | None:
    """Return the rates behind a version's price, or None if they cannot be known.

    A broker knows no rates, so its price is spread evenly over the time of the parts.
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
    spans = ((max(part.start, start), earliest(part.end, end)) for part in version.parts)
    length = sum(max(to_instant(closes) - to_instant(opens), 0) for opens, closes in spans)
    hourly = price.amount * (HOURLY // HOURLY.resolution) / length if length else Decimal(0)
    return Basis({part.name: Rate(hourly, flat=True) for part in version.parts}, start, end)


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
