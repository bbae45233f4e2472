"""What each tenant reserved, used, owes and was credited in a span, for billing."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

import numpy as np

from quartermaster.forecast.overuse import sample_lengths
from quartermaster.market.accrual import accrued
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.money import rounded
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, NEVER, to_instant, to_time
from quartermaster.model.units import conversion
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.timeline.unit_hours import unit_hours
from quartermaster.services.agreements.queries import no_such_agreement
from quartermaster.services.billing.bank import check_tenant
from quartermaster.services.site import Site
from quartermaster.store.billing.export import BilledPeriod, billed_periods, every_pool
from quartermaster.store.database import Repositories
from quartermaster.store.usage.samples import SeriesKey

_DIGITS = 6


@dataclass(frozen=True, kw_only=True)
class ExportLine:
    """One part's time in one pool, or an agreement's fees and credits in one currency."""

    tenant: str
    on_behalf_of: str | None
    agreement_id: str
    key: str
    part: str | None = None
    pool: str | None = None
    units: str | None = None
    floor_unit_hours: float | None = None
    expected_unit_hours: float | None = None
    peak_unit_hours: float | None = None
    used_unit_hours: float | None = None
    # How much of the span the samples of usage cover.
    reported_hours: float | None = None
    price: Decimal | None = None
    credit: Decimal | None = None
    currency: str | None = None


@contextmanager
def exporting(
    site: Site, start: datetime, end: datetime, tenant: str | None, now: datetime
) -> Iterator[Iterator[ExportLine]]:
    """Yield the export's lines, computed lazily from one snapshot of the site."""
    if end <= start:
        raise InvalidRequest("The end must come after the start.")
    with site.snapshot() as records:
        if tenant is not None:
            check_tenant(records, tenant, now)
        peers = records.sub_agreements.peers.all().values()
        at_peers = {pool.name: pool for peer in peers for pool in peer.pools or ()}
        pools = at_peers | every_pool(records.connection)

        def lines() -> Generator[ExportLine, None, None]:
            for billed in billed_periods(records.connection, start, end, tenant):
                yield from _parts(
                    records, _stored(records, billed.key, now), billed, pools, start, end
                )
            yield from _fees_and_credits(records, start, end, tenant, now)

        with closing(lines()) as found:
            yield found


def _parts(
    records: Repositories,
    agreement: Agreement,
    billed: BilledPeriod,
    pools: Mapping[str, Pool],
    start: datetime,
    end: datetime,
) -> Iterator[ExportLine]:
    def place(part: Part) -> tuple[str, str, str]:
        return part.name, part.placed_in, _as_booked(pools, part).units

    versions = records.agreements.all_versions(agreement)
    first, last = max(start, billed.start), min(end, billed.end or end)
    cuts = records.degradations.shortened(agreement.key, first, last)
    reserved: dict[tuple[str, str, str], Floats] = defaultdict(lambda: np.zeros(3))
    for version, until in zip(versions, [*(v.changed_at for v in versions[1:]), last], strict=True):
        opens, closes = max(first, version.changed_at or first), min(last, until or last)
        for part in version.parts if opens < closes else ():
            own = [cut for name, cut in cuts if name == part.name]
            reserved[place(part)] += unit_hours(part, _as_booked(pools, part), opens, closes, own)
    prices: dict[tuple[str, str, str], dict[str, Decimal]] = defaultdict(dict)
    for part, amount, currency in accrued(versions, billed, start, end):
        sums = prices[place(part)]
        sums[currency] = rounded(sums.get(currency, 0) + amount)
    for where in dict.fromkeys([*reserved, *prices]):
        (name, pool_name, units), hours, sums = where, reserved[where], prices[where]
        used, reported = hours_used(records, SeriesKey(agreement.key, name, pool_name), first, last)
        if hours.any() or reported or any(sums.values()):
            heading = replace(_heading(agreement), part=name, pool=pool_name, units=units)
            # It has several only if the site changed its currency between two versions.
            priced = [replace(heading, price=p, currency=c) for c, p in sums.items()]
            line, *more = priced or [heading]
            floor, expected, peak = (round(each, _DIGITS) for each in hours.tolist())
            yield replace(
                line,
                # A bid is promised nothing, and its peak is the whole auction.
                floor_unit_hours=0.0 if agreement.bid else floor,
                expected_unit_hours=None if agreement.bid else expected,
                peak_unit_hours=peak,
                used_unit_hours=round(used, _DIGITS) if reported else None,
                reported_hours=round(reported, _DIGITS),
            )
            yield from more


def _as_booked(pools: Mapping[str, Pool], part: Part) -> Pool:
    """Return the part's pool, allowing for one that has since gone or changed its kind of units."""
    pool = pools.get(part.placed_in) or Pool(part.placed_in, 0, "units")
    for level in part.levels:
        try:
            conversion(level.quantity.units, pool.units)
        except InvalidOffer:
            return replace(pool, units=level.quantity.units or pool.units)
    return pool


def hours_used(
    records: Repositories, series: SeriesKey, start: datetime, end: datetime
) -> tuple[float, float]:
    """Return unit-hours used and hours with a sample. All samples are read, so spans add up."""
    instants, amounts = records.usage.since(series, -NEVER)
    if not len(instants) or end <= start:
        return 0, 0
    opens, closes = (
        edges.clip(to_instant(start), to_instant(end))
        for edges in (instants, instants + sample_lengths(instants))
    )
    hours = (closes - opens) / HOUR
    return float(hours @ amounts), float(hours.sum())


def _fees_and_credits(
    records: Repositories, start: datetime, end: datetime, tenant: str | None, now: datetime
) -> Iterator[ExportLine]:
    kept_in = records.settings.get().tariff.currency or ""
    fees = {(whose, key, kept_in): fee for whose, key, fee in records.bank.fees(start, end)}
    credits: dict[tuple[str, str, str], Decimal] = defaultdict(Decimal)
    # A credit is dated at its interval's end, so one dated at the span's end was earned within it.
    for credit in records.verdicts.credits(*(to_time(to_instant(t) + 1) for t in (start, end))):
        credits[credit.tenant, credit.agreement, credit.currency] += credit.amount
    for each in sorted(fees.keys() | credits.keys()):
        whose, key, currency = each
        if tenant in (None, whose):
            heading = _heading(_stored(records, key, now))
            yield replace(
                heading, price=fees.get(each), credit=credits.get(each), currency=currency
            )


def _heading(agreement: Agreement) -> ExportLine:
    return ExportLine(
        tenant=agreement.tenant,
        on_behalf_of=agreement.on_behalf_of,
        agreement_id=agreement.agreement_id,
        key=agreement.key,
    )


def _stored(records: Repositories, key: str, now: datetime) -> Agreement:
    if agreement := records.agreements.get(key, now):
        return agreement
    raise no_such_agreement()
