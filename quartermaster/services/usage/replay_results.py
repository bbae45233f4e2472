"""Store and bill what a replay of the operator's files finds, in place of what it found before."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal

from quartermaster.market.account_transaction import account_transaction, has_bank
from quartermaster.market.pricing import Prices
from quartermaster.model.delivery.bursts import BestEffortUse, BurstState, PartKey
from quartermaster.model.delivery.status import Lapse
from quartermaster.model.delivery.usage_steps import UsageSteps, without
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, joined, to_instant, to_time
from quartermaster.services.billing import best_effort
from quartermaster.services.delivery.lapses import tell_of_shortfall
from quartermaster.services.site import Site
from quartermaster.services.usage.past_parts import PastPart
from quartermaster.services.usage.replay import Replay
from quartermaster.services.usage.roll_up import pool_turn
from quartermaster.services.usage.stored_usage import live_spans
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.bursts import STATE
from quartermaster.store.usage.replays import ReplayedUse

# Of one part. A day with more has them in one row.
_ROWS_A_DAY = 4


@dataclass(frozen=True)
class ReplayTotals:
    shortfalls: int = 0
    best_effort_unit_hours: float = 0


def replay_days(site: Site, pool: Pool, start: int, end: int, now: datetime) -> ReplayTotals:
    """Replay the UTC days that a span touches. The pool is locked only to store, part by part."""
    start, end = start // DAY * DAY, -(-end // DAY) * DAY
    days = to_time(start), to_time(end)
    with site.snapshot() as records:
        live = joined(live_spans(records, pool.name, *days))
        if not (spans := without([(start, min(end, to_instant(now)))], live)):
            return ReplayTotals()
        replay = Replay(records, pool, spans, with_tenants=False)
        shortfalls, prices = list(replay.shortfalls()), Prices(records, {pool.name: pool}, now)
        uses = {part: list(_priced(prices, part, steps)) for part, steps in replay.best_effort()}
        charged = records.usage.replays.in_pool(pool.name, *days)
    with pool_turn(site, pool.name) as records:
        _store_shortfalls(records, pool, days, shortfalls, now)
    for part, own in uses.items():
        if own or part.key in charged:
            with pool_turn(site, pool.name) as records:
                before = records.usage.replays.in_pool(pool.name, *days, only=part.key)
                more = _store_uses(records, part.key, before.get(part.key, []), own)
                if more and has_bank(records):
                    _settle(records, part, more, now)
    hours = math.fsum(use.unit_hours for own in uses.values() for use in own)
    return ReplayTotals(len(shortfalls), hours)


def _priced(prices: Prices, part: PastPart, steps: UsageSteps) -> Iterable[BestEffortUse]:
    by_day: dict[date, list[BestEffortUse]] = defaultdict(list)
    whose = part.key, part.series.pool, part.agreement.tenant
    for stretch in zip(
        steps.used.tolist(), steps.starts.tolist(), steps.ends.tolist(), strict=True
    ):
        for use in best_effort.priced_use(prices, *whose, *stretch):
            by_day[use.start.date()].append(use)
    for uses in by_day.values():
        if len(uses) <= _ROWS_A_DAY:
            yield from uses
        else:
            hours = math.fsum(use.unit_hours for use in uses)
            price = None if uses[0].price is None else _price_of(uses)
            yield replace(uses[0], end=uses[-1].end, unit_hours=hours, price=price)


def _store_shortfalls(
    records: Repositories,
    pool: Pool,
    days: tuple[datetime, datetime],
    shortfalls: Sequence[tuple[PastPart, Lapse]],
    now: datetime,
) -> None:
    before = records.allotments.lapses.take_replayed(pool.name, *days)
    known = {
        key: joined((to_instant(each.start), to_instant(each.end)) for each in own)
        for key, own in before.items()
    }
    told = set()
    for part, lapse in shortfalls:
        records.allotments.lapses.add(pool.name, part.key.agreement, lapse, replayed=True)
        span = to_instant(lapse.start), to_instant(lapse.end)
        # One notice for a part is enough, however many shortfalls the file shows.
        if part.key not in told and without([span], known.get(part.key, [])):
            agreement = records.agreements.get(part.key.agreement, now) or part.agreement
            tell_of_shortfall(records, agreement, lapse, pool.units, now)
            told.add(part.key)


def _store_uses(
    records: Repositories, key: PartKey, old: Sequence[ReplayedUse], new: Sequence[BestEffortUse]
) -> Decimal:
    """Replace the days whose use differs, so others keep their price. Returns the extra cost."""
    more = Decimal(0)
    for day in sorted({use.start.date() for use in old} | {use.start.date() for use in new}):
        was = [use for use in old if use.start.date() == day]
        found = [use for use in new if use.start.date() == day]
        hours = sum(use.unit_hours for use in was), sum(use.unit_hours for use in found)
        if not math.isclose(*hours, rel_tol=1e-7):
            records.usage.replays.replace(key, was, found)
            more += _price_of(found) - _price_of(was)
    return more


def _price_of(uses: Iterable[BestEffortUse | ReplayedUse]) -> Decimal:
    return sum((use.price or Decimal(0) for use in uses), Decimal(0))


def _settle(records: Repositories, part: PastPart, amount: Decimal, now: datetime) -> None:
    """Charge or refund. What the tenant cannot pay stays owed, like that of live best effort."""
    key, pool, tenant = part.key, part.series.pool, part.agreement.tenant
    state = records.bursts.of_agreement(key.agreement).get((key.part, pool))
    state = state or BurstState(tenant=tenant, at=to_instant(now))
    if (due := state.unbilled + amount) < 0:
        with account_transaction(records, tenant, now) as transaction:
            transaction.refund(-due, Decimal(0), key.agreement)
    rest = best_effort.bill(records, tenant, key.agreement, due, now) if due > 0 else Decimal(0)
    if rest != state.unbilled:
        state.unbilled, state.due = rest, 0
        records.bursts.put(pool, *records.bursts.of_pool(pool), {key: STATE.write(state)})
