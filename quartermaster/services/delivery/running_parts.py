"""This process's view of the parts that run in one pool, read again only where it changed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.delivery.bursts import BurstState, PartKey, Reading
from quartermaster.model.delivery.tracking import Acquisition
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, SECOND, to_instant
from quartermaster.planner.bursts.declaration import Declaration, declarations_since
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.timeline.scanning import DemandTotals
from quartermaster.services.delivery.schedules import FOREVER, Schedule, TimedLevel
from quartermaster.services.ledger_cache import CachedLedger
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.bursts import STATE

# Totals that took longer than this to compute are kept for ten times as long, bookings or not.
_SLOW_SECONDS = 0.05


@dataclass
class RunningPart:
    """A part, for as long as its terms and its level stay the same."""

    schedule: Schedule
    level: TimedLevel
    period_end: datetime
    each: dict[str, float]
    _acquired: tuple[Acquisition | None, float] = (None, 0)

    @property
    def width(self) -> float:
        """How far its peak is above its floor."""
        return self.level.extra(self.level.peak)

    @property
    def agreed_at(self) -> int:
        return to_instant(self.schedule.agreement.agreed_at)

    @property
    def created_at(self) -> datetime:
        return self.schedule.agreement.created_at

    def has_run_since(self, time: datetime, now: datetime) -> bool:
        period = next(self.schedule.periods(time, now), None)
        return period is not None and period.start <= time and now < period.end

    def acquired(self, acquisition: Acquisition | None, now: datetime) -> float:
        if acquisition != self._acquired[0]:
            self._acquired = acquisition, self.level.extra(self.schedule.acquired(acquisition, now))
        return self._acquired[1]


@dataclass
class _Seen:
    stamp: str
    agreement: Agreement
    start: datetime = FOREVER
    end: datetime = FOREVER
    parts: dict[PartKey, RunningPart] = field(default_factory=dict)
    declarations: dict[str, Declaration] = field(default_factory=dict)


class PoolView:
    """Callers hold `lock`, and never wait for the database's write lock while they do."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        # This process's last answer from the back end or meter, and what it last stored of it.
        self.measured_at: int | None = None
        self.sampled: dict[PartKey, tuple[int, Reading]] = {}
        self._basis: tuple[Pool, timedelta] | None = None
        self._seen: dict[str, _Seen] = {}
        self._states: dict[str, BurstState] = {}
        self._ledger = CachedLedger()
        self._totals: tuple[object, DemandTotals, float] | None = None

    def running(
        self, records: Repositories, pool: Pool, now: datetime
    ) -> dict[PartKey, RunningPart]:
        """Return the leased parts that are in an active period."""
        setup = records.settings.get().enforcement.get(pool.name)
        basis = pool, setup.clean_up_time if setup else timedelta(0)
        known = self._seen if basis == self._basis else {}
        self._basis, self._seen = basis, {}
        running = {}
        for key, version in records.allotments.watches.begun(pool.name, now).items():
            seen, stamp = known.get(key), str(version)
            if seen is None or seen.stamp != stamp:
                if (agreement := records.agreements.get(key, now)) is None:
                    continue
                seen = _Seen(stamp, agreement)
            if not seen.start <= now < seen.end:
                _look_at(seen, *basis, now)
            self._seen[key] = seen
            running.update(seen.parts)
        return running

    def stamp_of(self, agreement: str) -> str:
        """Return what changes with an agreement's terms. It is empty unless that has begun."""
        return seen.stamp if (seen := self._seen.get(agreement)) else ""

    def next_change(self, agreement: str) -> int:
        """Return when a part of an agreement that has begun next starts or changes level."""
        return to_instant(self._seen[agreement].end)

    def history(
        self, records: Repositories, key: PartKey, since: int, now: datetime
    ) -> tuple[Agreement, list[tuple[int, Declaration]], datetime | None]:
        """Return a part's agreement, its declarations from `since` on, and its end if passed."""
        seen = self._seen.get(key.agreement)
        agreement = seen.agreement if seen else records.agreements.get(key.agreement, now)
        if agreement is None or self._basis is None:
            raise LookupError(f"The burst state of {key} has no agreement.")
        life = None if seen else records.allotments.watches.life_of(key.agreement)
        ended = life.ended_at if life else None
        if agreement.termination_time and agreement.termination_time <= now:
            ended = earliest(ended, agreement.termination_time)
        cache = seen.declarations if seen else {}
        if key.part in cache and not ended and to_instant(agreement.agreed_at) < since:
            return agreement, [(since, cache[key.part])], None
        versions = records.agreements.all_versions(agreement)
        history = declarations_since(versions, key.part, self._basis[0], since)
        cache[key.part] = history[-1][1]
        if ended:
            end = max(to_instant(ended), since)
            history.append((end, Declaration.of(versions, key.part, self._basis[0], end)))
        return agreement, history, ended

    def states(self, documents: dict[PartKey, str]) -> dict[PartKey, BurstState]:
        """Parse stored states. They are shared, so parse a document again to change its state."""
        known = self._states
        self._states = {text: known.get(text) or STATE.read(text) for text in documents.values()}
        return {key: self._states[text] for key, text in documents.items()}

    def totals(self, records: Repositories, pool: Pool, now: datetime, until: int) -> DemandTotals:
        """Return the ledger's totals from now to `until`, from a copy that needs no lock."""
        start = to_instant(now)
        version, expired = records.pools.version(pool.name), records.entries.expired(pool.name, now)
        if self._totals:
            basis, totals, fresh_until = self._totals
            is_current = basis == (pool, version, expired) or time.monotonic() < fresh_until
            if is_current and totals.starts[0] <= start and until <= totals.end:
                return totals.between(start, until)
        began = time.monotonic()
        with self._current_ledger(records, pool, now) as ledger:
            totals = ledger.totals(start, max(until, start + SECOND) + HOUR)
        took = time.monotonic() - began
        fresh_until = began + 10 * took if self._totals and took > _SLOW_SECONDS else 0
        self._totals = (pool, version, expired), totals, fresh_until
        return totals.between(start, until)

    def highest_floor(
        self, records: Repositories, pool: Pool, now: datetime, until: int, dimension: str
    ) -> float:
        """Return the most that the floors take of a dimension from now to `until`."""
        with self._current_ledger(records, pool, now) as ledger:
            return ledger.highest_floor(to_instant(now), until, dimension)

    @contextmanager
    def _current_ledger(self, records: Repositories, pool: Pool, now: datetime) -> Iterator[Ledger]:
        ledger = self._ledger.catch_up(pool, records.pools.version(pool.name), records)
        with ledger.trial():
            for id in records.entries.expired(pool.name, now):
                ledger.remove(id)
            yield ledger


def _look_at(seen: _Seen, pool: Pool, clean_up_time: timedelta, now: datetime) -> None:
    agreement, seen.start, seen.end, seen.parts = seen.agreement, now, FOREVER, {}
    for part in agreement.parts:
        if part.pool != pool.name or agreement.bid:
            continue
        schedule = Schedule(agreement, part, pool, clean_up_time)
        if (period := schedule.next_period(now)) is None:
            continue
        level = period.level_at(now)
        seen.end = min(seen.end, level.end if period.start <= now else period.start)
        if period.start <= now:
            running = RunningPart(schedule, level, period.end, schedule.each)
            seen.parts[PartKey(agreement.key, part.name)] = running
