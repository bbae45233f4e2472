"""What parts cost, by the tariff or by the market."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from math import inf

import numpy as np

from quartermaster.market.auction import lease_price, mean_price
from quartermaster.model.agreements.agreement import Offer, earliest, end_of
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.parts import Part, constant_part
from quartermaster.model.agreements.quantities import Constant, Quantity
from quartermaster.model.billing.money import OverBudget, rounded
from quartermaster.model.billing.prices import HOURLY, Basis, OffPeak, Price, Rate, Tariff
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import LAST_INSTANT, to_instant, to_time
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.model.units import conversion
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of
from quartermaster.policy.use import Use, use_in
from quartermaster.store.database import Repositories
from quartermaster.store.usage.consumption import Taken

PERIOD = timedelta(days=30)
# What lasts longer is priced period by period.
_PRICED_WHOLE = timedelta(days=366)
_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_LAST = to_time(LAST_INSTANT)


class Prices:
    """A site's prices at one moment."""

    def __init__(self, records: Repositories, pools: Mapping[str, Pool], now: datetime) -> None:
        self._records, self._pools, self._now = records, pools, now
        self._tariff = records.settings.get().tariff
        self.vary_by_the_hour = bool(self._tariff.off_peak)
        # A search for terms within a budget asks about the same parts many times.
        self._rates: dict[str, Rate] = {}
        self._costs: dict[tuple[Part, datetime, datetime], Decimal] = {}

    def of(self, parts: Sequence[Part], expiration: datetime | None = None) -> Price | None:
        """Return the price of what is still to come, or None at a site without prices."""
        tariff = self._tariff
        if tariff.currency is None or not (tariff.rates or tariff.auctions):
            return None
        start = max(self._now, min(part.start for part in parts))
        end, per = earliest(end_of(parts), expiration), None
        if end is None or end - start > _PRICED_WHOLE:
            end, per = period_after(start), PERIOD
        basis = Basis({part.name: self.rate_in(part.placed_in) for part in parts}, start, end)
        amount = sum((self._cost(part, basis) for part in parts), Decimal(0))
        return Price(rounded(amount), tariff.currency, per, basis)

    def of_span(self, pool: str, amount: float, start: datetime, end: datetime) -> Price | None:
        """Return what a steady amount costs at the pool's price, or None without prices."""
        if (currency := self._tariff.currency) is None:
            return None
        part = constant_part(pool, amount, start, end)
        basis = Basis({part.name: self.rate_in(pool)}, start, end)
        return Price(cost([part], basis, start, end), currency)

    def over(self, asked: Offer, parts: Sequence[Part]) -> OverBudget | None:
        price = self.of(parts, asked.expiration_time) if asked.budget and parts else None
        return over_budget(price, asked.budget, self._tariff) if price and asked.budget else None

    def off_peak_starts(self, parts: Sequence[Part], around: datetime) -> list[datetime]:
        """Return when off-peak hours start in the parts' pools, from a day before to a week on."""
        off_peak = {self._tariff.off_peak.get(part.placed_in) for part in parts}
        start, end = max(around - _DAY, self._now), min(around, _LAST - _WEEK) + _WEEK
        spans = (span for each in off_peak if each for span in _off_peak_spans(each, start, end))
        return sorted({span.start for span in spans})

    def rate_in(self, pool: str) -> Rate:
        if pool not in self._rates:
            # Only a part that has ended can be in a pool that is gone.
            found = self._pools.get(pool)
            self._rates[pool] = self._rate_of(found) if found else Rate(Decimal(0))
        return self._rates[pool]

    def _rate_of(self, pool: Pool) -> Rate:
        tariff, name = self._tariff, pool.name
        amount, off_peak = tariff.rates.get(name, Decimal(0)), tariff.off_peak.get(name)
        if auction := tariff.auctions.get(name):
            mean = mean_price(self._records.bids.total(name, self._now), auction.size)
            amount = lease_price(mean, auction.lease_multiple, amount)
            if off_peak:
                reduced = lease_price(mean, auction.lease_multiple, off_peak.amount)
                off_peak = replace(off_peak, amount=reduced)
        return Rate(amount, off_peak, units=pool.units, assurance=pool.assurance)

    def _cost(self, part: Part, basis: Basis) -> Decimal:
        key = part, max(basis.start, part.start), min(basis.end, part.end or basis.end)
        if key not in self._costs:
            self._costs[key] = cost([part], basis, basis.start, basis.end)
        return self._costs[key]


def over_budget(price: Price, budget: Price, tariff: Tariff) -> OverBudget | None:
    if price.amount <= tariff.converted(budget, price.currency).amount:
        return None
    return OverBudget(
        f"It costs {price}, and the budget is {budget.amount:f} {budget.currency}. "
        "Ask for less, or raise the budget."
    )


def period_after(start: datetime, last: datetime | None = None) -> datetime:
    return start + min(PERIOD, (last or _LAST) - start)


def cost(parts: Sequence[Part], basis: Basis, start: datetime, end: datetime) -> Decimal:
    """Return what the parts cost in a span, as far as the basis reaches.

    Each part is rounded by itself, so that a sum of parts is the same however it is taken.
    """
    total = Decimal(0)
    for part in parts:
        opens, closes = max(start, basis.start, part.start), min(end, basis.end, part.end or end)
        if opens < closes and (rate := basis.rates.get(part.name)) and rate.amount:
            total += rounded(_cost(part, rate, opens, closes))
    return total


def cost_in_cut(part: Part, basis: Basis, cut: Cut, start: datetime, end: datetime) -> Decimal:
    """Return what the part costs in a span of a cut, in which it has no more than is left."""
    opens, closes = max(start, basis.start, part.start), min(end, basis.end, part.end or end)
    if opens >= closes or not cut.left or not (rate := basis.rates.get(part.name)):
        return Decimal(0)
    if not rate.flat:
        return rounded(_cost(part, rate, opens, closes, cut.left))
    # A flat rate falls by the share of the unit-hours that the whole cut takes.
    span = max(cut.start, basis.start), earliest(cut.end, basis.end) or end
    # A bid's rate names no units. Its part is in those of the pool.
    if rate.units == Rate.units:
        rate = replace(rate, units=part.intervals[0].quantity.units or rate.units)
    kept, whole = (_billed_use(part, rate, *span, n).unit_hours(*span) for n in (cut.left, inf))
    return rounded(_cost(part, rate, opens, closes) * _exact(kept / whole if whole else 1))


def _billed_use(part: Part, rate: Rate, start: datetime, end: datetime, most: float) -> Use:
    pool = Pool("priced", 0, rate.units, rate.assurance)
    billed = replace(
        part,
        intervals=tuple(
            replace(i, quantity=_billed(i.quantity, pool, most)) for i in part.intervals
        ),
        spikes=tuple(replace(s, quantity=_billed(s.quantity, pool, most)) for s in part.spikes),
    )
    use = use_in([Taken("", "", "", billed, None, None)], pool, to_instant(start), to_instant(end))
    return replace(use, levels=np.minimum(use.levels, most))


def _cost(part: Part, rate: Rate, start: datetime, end: datetime, most: float = inf) -> Decimal:
    if rate.flat:
        return rate.amount * _exact((end - start) / HOURLY)
    use = _billed_use(part, rate, start, end, most)
    amount = rate.amount * _exact(use.unit_hours(start, end))
    if off_peak := rate.off_peak:
        spans = _off_peak_spans(off_peak, start, end)
        hours = sum(use.unit_hours(span.start, span.end or end) for span in spans)
        amount -= (rate.amount - off_peak.amount) * _exact(hours)
    return max(amount, Decimal(0))


def _off_peak_spans(off_peak: OffPeak, start: datetime, end: datetime) -> Iterator[Occurrence]:
    # Begun a cycle early, since a calendar holds nothing before its first setting.
    hours = Part(
        start=start - _WEEK - _DAY,
        end=end,
        intervals=off_peak.intervals,
        recurrence=off_peak.recurrence,
        time_zone=off_peak.time_zone,
    )
    return occurrences(hours, start)


def _exact(hours: float) -> Decimal:
    return Decimal(f"{hours:.12g}")


def _billed(quantity: Quantity, pool: Pool, most: float) -> Constant:
    values, probs = np.array(points_of(quantity)).T
    # A certain amount is capped later, once its trend has been applied.
    if most < inf and len(values) > 1:
        values = np.minimum(values, most / float(conversion(quantity.units, pool.units)))
    return Constant(billed_amount(values, probs, pool.assurance), units=quantity.units)


def billed_amount(values: Floats, probs: Floats, assurance: float) -> float:
    """Return the billed amount: halfway from the mean to the quantile at the pool's assurance."""
    mean = values @ probs / probs.sum()
    assured = values[min(int(probs.cumsum().searchsorted(assurance - 1e-9)), len(values) - 1)]
    return float(mean + max(assured, mean)) / 2
