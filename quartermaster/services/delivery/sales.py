"""What each part booked and cost in a span, for the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

import numpy as np

from quartermaster.market.accrual import Accrued, Cuts, accrued
from quartermaster.market.pricing import cost
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.errors import InvalidOffer, LimitReached
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, to_instant
from quartermaster.policy.use import Use, use_in
from quartermaster.services.billing.cuts import unpaid_cuts
from quartermaster.services.delivery.shortfalls import parts_in_force
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.report import BookedAgreement, agreements_with_cuts
from quartermaster.store.usage.consumption import Taken

# The changes of level that one report reads, over all calendars. It bounds time and memory.
_STEPS = 5_000_000


@dataclass
class Sale:
    """What one part booked and cost in a span. Money is by currency."""

    # One for each version of the part.
    booked: list[Use] = field(default_factory=list)
    price: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    best_effort_price: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    best_effort_unit_hours: float = 0

    @property
    def peak_unit_hours(self) -> float:
        return sum(float(use.peaks[:-1] @ np.diff(use.instants)) for use in self.booked) / HOUR


def sales_by_pool(
    records: Repositories,
    agreements: Sequence[BookedAgreement],
    pools: Mapping[str, Pool],
    start: datetime,
    end: datetime,
) -> dict[str, dict[PartKey, Sale]]:
    sales: dict[str, dict[PartKey, Sale]] = defaultdict(lambda: defaultdict(Sale))
    known, steps = _KnownShapes(pools), 0
    with_cuts = agreements_with_cuts(records.connection, start)
    for booked in agreements:
        key = booked.life.key
        for version, part, opens, closes in parts_in_force(booked, start, end):
            sale = sales[part.placed_in][PartKey(key, part.name)]
            # A bid has no peak of its own.
            if not version.bid and (use := known.use(part, opens, closes)):
                sale.booked.append(use)
                steps += len(use.instants)
        if steps > _STEPS:
            raise LimitReached(
                f"The calendars change more than {_STEPS:,} times in this span, which is the "
                "limit. Ask for a shorter one."
            )
        at_peers = {name for version in booked.versions for name in version.sites}
        last = booked.versions[-1]
        may_be_cut = last.price and (last.bid or key in with_cuts or _is_unseen(records, last))
        cuts = unpaid_cuts(records, last, end) if may_be_cut else ()
        for part, amount, currency in known.prices(booked, start, end, cuts):
            if amount and part.name not in at_peers:
                sales[part.placed_in][PartKey(key, part.name)].price[currency] += amount
    keys = {booked.life.key for booked in agreements}
    for pool, parts in sales.items():
        for row in records.best_effort.in_pool(pool, start, end):
            if row.agreement in keys:
                sale = parts[PartKey(row.agreement, row.part)]
                share = (min(row.end, end) - max(row.start, start)) / (row.end - row.start)
                sale.best_effort_unit_hours += row.unit_hours * share
                if row.price is not None and row.currency:
                    sale.best_effort_price[row.currency] += row.price * Decimal(share)
    return sales


def _is_unseen(records: Repositories, agreement: Agreement) -> bool:
    """Whether a pool's reconciler has never seen it, so that its lapses are not on record."""
    enforced = records.settings.get().enforcement.keys() & agreement.pools
    return any(records.allotments.watches.get(pool, agreement.key) is None for pool in enforced)


class _KnownShapes:
    """Works out the use and the price once for all parts that are alike throughout a span."""

    def __init__(self, pools: Mapping[str, Pool]) -> None:
        self._pools = pools
        self._uses: dict[object, Use | None] = {}
        self._costs: dict[object, Decimal] = {}

    def use(self, part: Part, start: datetime, end: datetime) -> Use | None:
        if (shape := _shape(part, start, end)) not in self._uses:
            taken, pool = Taken("", "", "", part, None, None), self._pools[part.placed_in]
            try:
                self._uses[shape] = use_in([taken], pool, to_instant(start), to_instant(end))
            except InvalidOffer:
                # The pool has since changed its kind of units.
                self._uses[shape] = None
        return self._uses[shape]

    def prices(
        self, booked: BookedAgreement, start: datetime, end: datetime, cuts: Cuts
    ) -> Iterator[Accrued]:
        price = booked.versions[-1].price
        basis = price.basis if price and not price.per and len(booked.versions) == 1 else None
        if cuts or not (price and basis) or start <= booked.life.start > basis.start:
            # It was cut or changed, is billed by period, or was priced from before it was agreed.
            yield from accrued(booked.versions, booked.life, start, end, cuts, self._pools)
            return
        for _, part, opens, closes in parts_in_force(booked, start, end):
            span = max(opens, basis.start), min(closes, basis.end)
            if (shape := (_shape(part, *span), basis.rates.get(part.name))) not in self._costs:
                self._costs[shape] = cost([part], basis, *span)
            yield Accrued(part, self._costs[shape], price.currency)


def _shape(part: Part, start: datetime, end: datetime) -> object:
    """Return what decides a part's amounts in a span within its life."""
    level, *others = part.intervals
    varies = others or level.offset or part.trend or part.skips or part.spikes
    is_steady = part.recurrence is Recurrence.NONE and not varies
    return (part.pool, level.quantity) if is_steady else part, start, end
