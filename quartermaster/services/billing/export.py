"""What each tenant reserved, used, owes and was credited in a span, for billing."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

import numpy as np

from quartermaster.market.accrual import accrued, as_booked, cuts_of
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.money import rounded
from quartermaster.model.delivery.bursts import BestEffortUse
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, to_instant, to_time
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.timeline.unit_hours import unit_hours
from quartermaster.services.agreements.queries import no_such_agreement
from quartermaster.services.billing.bank import check_tenant
from quartermaster.services.billing.cuts import unpaid_cuts
from quartermaster.services.delivery.lapses import lapses
from quartermaster.services.site import Site
from quartermaster.services.usage.stored_usage import usage_of
from quartermaster.store.billing.export import BilledPeriod, billed_periods, every_pool
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey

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
    # What the part had beyond its allowance, and how much of `price` is for that.
    best_effort_unit_hours: float | None = None
    best_effort_price: Decimal | None = None
    # What it was assured of and did not get.
    shortfall_unit_hours: float | None = None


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
            borrowed = defaultdict(list)
            for name in pools:
                for use in records.best_effort.in_pool(
                    name, start, end, [tenant] if tenant else None
                ):
                    borrowed[use.agreement].append(_cut(use, start, end))
            for billed in billed_periods(records.connection, start, end, tenant):
                agreement, uses = _stored(records, billed.key, now), borrowed[billed.key]
                yield from _parts(records, agreement, billed, uses, pools, (start, end), now)
            yield from _fees_and_credits(records, start, end, tenant, now)

        with closing(lines()) as found:
            yield found


def _parts(
    records: Repositories,
    agreement: Agreement,
    billed: BilledPeriod,
    borrowed: Sequence[BestEffortUse],
    pools: Mapping[str, Pool],
    span: tuple[datetime, datetime],
    now: datetime,
) -> Iterator[ExportLine]:
    def place(part: Part) -> tuple[str, str, str]:
        return part.name, part.placed_in, as_booked(pools, part).units

    versions, (start, end) = records.agreements.all_versions(agreement), span
    first, last = max(start, billed.start), min(end, billed.end or end)
    cuts = cuts_of(records, agreement)
    reserved: dict[tuple[str, str, str], Floats] = defaultdict(lambda: np.zeros(3))
    for version, until in zip(versions, [*(v.changed_at for v in versions[1:]), last], strict=True):
        opens, closes = max(first, version.changed_at or first), min(last, until or last)
        for part in version.parts if opens < closes else ():
            own = [cut for name, cut in cuts if name == part.name]
            reserved[place(part)] += unit_hours(part, as_booked(pools, part), opens, closes, own)
    prices: dict[tuple[str, str, str], dict[str, Decimal]] = defaultdict(dict)
    unpaid = unpaid_cuts(records, agreement, now) if any(v.price for v in versions) else ()
    for part, amount, currency in accrued(versions, billed, start, end, unpaid, pools):
        sums = prices[place(part)]
        sums[currency] = rounded(sums.get(currency, 0) + amount)
    extra: dict[tuple[str, str, str], list[BestEffortUse]] = defaultdict(list)
    places = {place(part)[:2]: place(part) for version in versions for part in version.parts}
    for use in borrowed:
        extra[where := places[use.part, use.pool]].append(use)
        if use.currency and use.price is not None:
            prices[where][use.currency] = prices[where].get(use.currency, 0) + use.price
    short = _hours_short(records, versions, first, min(last, now))
    for where in dict.fromkeys([*reserved, *prices, *extra]):
        (name, pool_name, units), hours, sums = where, reserved[where], prices[where]
        used, reported = hours_used(records, SeriesKey(agreement.key, name, pool_name), first, last)
        if hours.any() or reported or any(sums.values()) or extra.get(where):
            heading = replace(_heading(agreement), part=name, pool=pool_name, units=units)
            # It has several only if the site changed its currency between two versions.
            uses = extra.get(where, [])
            priced = [
                replace(heading, price=p, currency=c, best_effort_price=_price_in(c, uses))
                for c, p in sums.items()
            ]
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
                best_effort_unit_hours=round(math.fsum(use.unit_hours for use in uses), _DIGITS),
                shortfall_unit_hours=round(short.get((name, pool_name), 0.0), _DIGITS),
            )
            yield from more


def _cut(use: BestEffortUse, start: datetime, end: datetime) -> BestEffortUse:
    """Prorate best effort to a span, so that the prices of neighbouring spans add up."""
    whole = to_instant(use.end) - to_instant(use.start)
    before, until = (
        min(max(to_instant(time) - to_instant(use.start), 0), whole) for time in (start, end)
    )
    price = use.price
    if price is not None:
        price = rounded(price * until / whole) - rounded(price * before / whole)
    return replace(use, unit_hours=use.unit_hours * (until - before) / whole, price=price)


def _price_in(currency: str, uses: Sequence[BestEffortUse]) -> Decimal:
    own = (use.price for use in uses if use.price and use.currency == currency)
    return rounded(sum(own, Decimal(0)))


def _hours_short(
    records: Repositories, versions: Sequence[Agreement], start: datetime, end: datetime
) -> dict[tuple[str, str], float]:
    """Return the unit-hours of an agreement's shortfalls, by part and pool."""
    hours: dict[tuple[str, str], float] = defaultdict(float)
    for lapse in lapses(records, versions[-1].key, start, end) if start < end else ():
        then = [each for each in versions if each.agreed_at <= lapse.start] or versions[:1]
        pools = (p.placed_in for each in then[::-1] for p in each.parts if p.name == lapse.part)
        length = to_instant(lapse.end or end) - to_instant(lapse.start)
        hours[lapse.part, next(pools, "")] += (lapse.owed - lapse.delivered) * length / HOUR
    return hours


def hours_used(
    records: Repositories, series: SeriesKey, start: datetime, end: datetime
) -> tuple[float, float]:
    """Return unit-hours used, and hours with a sample."""
    span = to_instant(start), to_instant(end)
    steps = usage_of(records, series, *span).steps.between(*span)
    hours = steps.lengths / HOUR
    return float(hours @ steps.used), float(hours.sum())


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
