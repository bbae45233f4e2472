"""The report: whether the promise was kept, for whom not, and what overbooking earned."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.billing.money import rounded
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.report import (
    GAPS,
    ROWS,
    Consumption,
    Cost,
    Gap,
    PartReport,
    PoolReport,
    Report,
    ReportedShortfall,
    TenantReport,
    elapsed_span,
)
from quartermaster.model.time.instants import HOUR, Span, joined, length, to_instant, to_time
from quartermaster.services.delivery.bursts import pools_with_bursts, update_bursts
from quartermaster.services.delivery.overbooking import overbooking
from quartermaster.services.delivery.sales import Sale, sales_by_pool
from quartermaster.services.delivery.shortfalls import pool_shortfalls
from quartermaster.services.site import Site
from quartermaster.services.usage.history import PoolHistory, pool_history
from quartermaster.store.billing.export import every_pool
from quartermaster.store.delivery.report import booked_agreements

_DIGITS = 6


def report_for(
    site: Site, caller: Account, start: datetime | None, end: datetime | None, now: datetime
) -> Report:
    """Report what this account may see: an operator all, and a tenant its own part."""
    tenant = None if caller.role is Role.OPERATOR else caller.name
    return delivery_report(site, start, end, tenant, now)


def delivery_report(
    site: Site, start: datetime | None, end: datetime | None, tenant: str | None, now: datetime
) -> Report:
    """Report on every pool or, for a tenant, on its own part of the pools that it booked in."""
    start, end = elapsed_span(start, end, now)
    for name in pools_with_bursts(site):
        # No server may be running, and then nothing else brings these up to date.
        update_bursts(site, name, now)
    with site.snapshot() as records:
        pools = every_pool(records.connection)
        every = list(booked_agreements(records.connection, start, end))
        own = [each for each in every if tenant in (None, each.versions[-1].tenant)]
        sales = sales_by_pool(records, own, pools, start, end)
        names = {*sales, *(pool.name for pool in records.pools.all() if tenant is None)}
        agreements = {each.life.key: each.versions[-1] for each in own}
        found = []
        for name in sorted(names):
            history = pool_history(records, pools[name], start, end, now, points=1, booked=every)
            reporter = _PoolReporter(history, pool_shortfalls(records, history, every, now))
            found.append(reporter.report(sales.get(name, {}), agreements, tenant))
        return Report(start=start, end=end, pools=tuple(found))


class _PoolReporter:
    """Puts together one pool's measured time, shortfalls and use."""

    def __init__(self, history: PoolHistory, shortfalls: Sequence[ReportedShortfall]) -> None:
        self._pool, self._shortfalls = history.pool, shortfalls
        self._start, self._end = to_instant(history.start), to_instant(history.end)
        self._self_reported = length(history.self_reported)
        self._use = {PartKey(p.agreement.key, p.part): p for p in history.parts if p.sampled_hours}
        self._short: dict[PartKey, list[Span]] = defaultdict(list)
        for each in shortfalls:
            span = to_instant(each.start), min(to_instant(each.end), self._end)
            self._short[PartKey(each.key, each.part)].append(span)
        self._measured = joined([*history.measured, *self._short_spans(self._short)])
        self._measured_time = length(self._measured)

    def report(
        self, sales: Mapping[PartKey, Sale], agreements: Mapping[str, Agreement], tenant: str | None
    ) -> PoolReport:
        shortfalls = [each for each in self._shortfalls if tenant in (None, each.tenant)]
        by_tenant: dict[str, list[PartKey]] = defaultdict(list)
        parts = []
        for key in sales:
            agreement, use = agreements[key.agreement], self._use.get(key)
            by_tenant[agreement.tenant].append(key)
            parts.append(
                PartReport(
                    **vars(self._consumption(agreement.tenant, [key], sales)),
                    agreement=agreement.agreement_id,
                    key=key.agreement,
                    part=key.part,
                    highest_use=use.highest if use else None,
                )
            )
        tenants = [
            TenantReport(**vars(self._consumption(name, keys, sales)), kept=self._kept(keys))
            for name, keys in by_tenant.items()
        ]
        edges = [self._start, *(edge for span in self._measured for edge in span), self._end]
        gaps = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]
        gaps.sort(key=lambda gap: gap[0] - gap[1])
        longest = sorted(shortfalls, key=lambda each: to_instant(each.start) - to_instant(each.end))
        return PoolReport(
            pool=self._pool.name,
            units=self._pool.units,
            promised=self._pool.assurance,
            kept=self._kept(self._short),
            coverage=self._measured_time / max(self._end - self._start, 1),
            self_reported=self._self_reported / max(self._end - self._start, 1),
            shortfalls=tuple(sorted(longest[:ROWS], key=lambda each: each.start)),
            gaps=tuple(Gap(*map(to_time, gap)) for gap in gaps[:GAPS]),
            tenants=tuple(sorted(tenants, key=_most_notable_first)[:ROWS]),
            parts=tuple(sorted(parts, key=_most_notable_first)[:ROWS]),
            shortfall_count=len(shortfalls),
            gap_count=len(gaps),
            tenant_count=len(tenants),
            part_count=len(parts),
            overbooking=None if tenant else overbooking([*sales.values()], self._pool.capacity),
        )

    def _short_spans(self, keys: Iterable[PartKey]) -> list[Span]:
        return [span for key in keys for span in self._short.get(key, ())]

    def _kept(self, keys: Iterable[PartKey]) -> float | None:
        if not self._measured_time:
            return None
        return (self._measured_time - length(self._short_spans(keys))) / self._measured_time

    def _consumption(
        self, tenant: str, keys: Sequence[PartKey], sales: Mapping[PartKey, Sale]
    ) -> Consumption:
        def total(amounts: Iterable[float]) -> float:
            return round(float(sum(amounts)), _DIGITS)

        own, uses = [sales[key] for key in keys], [self._use[k] for k in keys if k in self._use]
        costs: dict[str, Decimal] = defaultdict(Decimal)
        for currency, amount in (pair for sale in own for pair in sale.best_effort_price.items()):
            costs[currency] += amount
        return Consumption(
            tenant=tenant,
            peak_unit_hours=total(sale.peak_unit_hours for sale in own),
            used_unit_hours=total(use.used_unit_hours for use in uses) if uses else None,
            burst_unit_hours=total(use.above_floor_unit_hours for use in uses) if uses else None,
            best_effort_unit_hours=total(sale.best_effort_unit_hours for sale in own),
            best_effort_cost=tuple(Cost(rounded(costs[name]), name) for name in sorted(costs)),
            short_hours=length(self._short_spans(keys)) / HOUR,
        )


def _most_notable_first(use: Consumption) -> tuple[float, ...]:
    figures = use.short_hours, use.best_effort_unit_hours, use.burst_unit_hours or 0
    return tuple(-figure for figure in (*figures, use.peak_unit_hours))
