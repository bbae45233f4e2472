"""What one step over a pool's bursts has to write: states, shortfalls, charges and notices."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from quartermaster.market.pricing import Prices
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.bursts import (
    BestEffortUse,
    BurstState,
    PartKey,
    PoolBursts,
    Reading,
)
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.notifications import Event
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, SECOND, Span, to_instant, to_time
from quartermaster.services.billing import best_effort
from quartermaster.services.delivery.bursts.accounts import BurstAccount
from quartermaster.services.delivery.lapses import tell_of_shortfall
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.bursts import STATE

# Best effort is billed soon after it begins and then ever less often, which bounds statements.
_SOONEST, _LATEST = 2 * SECOND, 6 * HOUR


@dataclass
class BurstChanges:
    pool: Pool
    now: datetime
    # The revision that the step has read, and what the pool's parts share after it.
    revision: int
    shared: PoolBursts
    is_needed: bool = False
    agreements: dict[str, Agreement] = field(default_factory=dict)
    # Parts whose agreement has ended, and parts that are billed whether or not that is due.
    ended: set[PartKey] = field(default_factory=set)
    bill_now: set[PartKey] = field(default_factory=set)
    samples: dict[PartKey, Reading] = field(default_factory=dict)
    # Time in which all demand was measured.
    span: Span | None = None
    _states: dict[PartKey, BurstState] = field(default_factory=dict)
    _uses: dict[PartKey, list[BestEffortUse]] = field(default_factory=dict)
    _closed: dict[PartKey, datetime] = field(default_factory=dict)
    _opened: dict[PartKey, Lapse] = field(default_factory=dict)
    _notices: list[tuple[PartKey, Event, str]] = field(default_factory=list)

    def tell(self, key: PartKey, event: Event, news: str) -> None:
        self._notices.append((key, event, f'Part "{key.part}" {news}'))

    def cost_of(self, records: Repositories, key: PartKey, account: BurstAccount) -> Decimal:
        """Return the price of the best effort that this step has accounted for a part."""
        if key not in self._uses and account.best_effort:
            prices, tenant = Prices(records, {self.pool.name: self.pool}, self.now), account.state
            self._uses[key] = [
                use
                for stretch in account.best_effort
                for use in best_effort.priced_use(
                    prices, key, self.pool.name, tenant.tenant, *stretch
                )
            ]
        return sum((use.price or Decimal(0) for use in self._uses.get(key, ())), Decimal(0))

    def add(
        self, records: Repositories, key: PartKey, account: BurstAccount, before: BurstState | None
    ) -> None:
        """Take in a part's new state."""
        state, now = account.state, to_instant(self.now)
        self._states[key], self.is_needed = state, True
        cost = self.cost_of(records, key, account)
        if records.settings.get().tariff.bank:
            state.unbilled += cost
        if state.borrowed_at is None and (state.best_effort or cost):
            state.borrowed_at = state.billed_at = now
        if state.best_effort:
            state.due = min(state.due, now + min(self._billing_interval(state), 60 * SECOND))
        was, lapse = before and _lapse(key, before, self.now), _lapse(key, state, self.now)
        has_ended = account.owed_until < now
        if was and before and (was != lapse or has_ended):
            self._closed[key] = to_time(max(min(account.owed_until, now), before.at))
        if lapse and (was != lapse or has_ended):
            self._opened[key] = lapse

    def write(self, records: Repositories) -> None:
        """Write everything. The caller holds the pool's lock, and commits."""
        pool, lapses = self.pool.name, records.allotments.lapses
        for key, end in self._closed.items():
            lapses.close(pool, key.agreement, key.part, end, Cause.CAPACITY)
        for key, lapse in self._opened.items():
            lapses.add(pool, key.agreement, lapse)
            if self._closed.get(key) != self.now:
                agreement = self.agreements[key.agreement]
                tell_of_shortfall(records, agreement, lapse, self.pool.units, self.now)
        for key, event, detail in self._notices:
            notify(records, self.agreements[key.agreement], event, detail, self.now)
        for uses in self._uses.values():
            for use in uses:
                records.best_effort.add(use)
        # In order of tenant, since each one's bank account is locked.
        for key, state in sorted(self._states.items(), key=lambda pair: pair[1].tenant):
            self._bill(records, key, state)
        documents = {
            key: None if key in self.ended and not state.unbilled else STATE.write(state)
            for key, state in self._states.items()
        }
        records.bursts.put(pool, self.revision, self.shared, documents)
        if self.span:
            records.bursts.put_span(pool, *map(to_time, self.span))
        if self.samples:
            records.usage.put_readings(pool, to_instant(self.now), self.samples)

    def _billing_interval(self, state: BurstState) -> int:
        age = to_instant(self.now) - (state.borrowed_at or 0)
        return min(max(age // 8, _SOONEST), _LATEST)

    def _bill(self, records: Repositories, key: PartKey, state: BurstState) -> None:
        now, interval = to_instant(self.now), self._billing_interval(state)
        is_due = key in self.ended or key in self.bill_now or state.billed_at + interval <= now
        if state.unbilled and is_due:
            rest = best_effort.bill(records, state.tenant, key.agreement, state.unbilled, self.now)
            state.unbilled, state.billed_at = rest, now
        if state.unbilled:
            state.due = min(state.due, state.billed_at + interval)


def _lapse(key: PartKey, state: BurstState, now: datetime) -> Lapse | None:
    if not state.owed:
        return None
    owed, delivered = (round_amount(state.floor + burst) for burst in (state.owed, state.granted))
    return Lapse(
        part=key.part, start=now, end=None, owed=owed, delivered=delivered, cause=Cause.CAPACITY
    )
