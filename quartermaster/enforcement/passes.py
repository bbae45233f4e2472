"""The state that the steps of one reconciler pass over one pool share."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from quartermaster.enforcement.backend import ActualState, Backend, BackendError
from quartermaster.market.auction import whole_units
from quartermaster.model.delivery.bursts import BurstState, Headroom, PartKey, Reading
from quartermaster.model.delivery.tracking import (
    EnforcedPool,
    Phase,
    TrackedAllotment,
    round_amount,
)
from quartermaster.model.log_events import LogEvent
from quartermaster.services.capacity.free_capacity import auction_size
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

log = logging.getLogger(__name__)

# After this long a pass starts no more calls, so that a slow back end holds up no later change.
_PASS_SECONDS = 15
# The first and the longest wait, in seconds, before a step that failed is tried again.
_RETRY, _CLEAN_UP_RETRY = (1, 30), (30, 3600)
_PROBLEM_LENGTH = 500

Change = tuple[TrackedAllotment, dict[str, Any]]
NO_FAILURE: dict[str, Any] = {"failures": 0, "retry_at": None, "problem": None}


class ConcurrentChange(Exception):
    """Another server, or the operator, has changed an allotment since this pass read it."""


class Pass:
    def __init__(self, site: Site, enforced: EnforcedPool, now: datetime) -> None:
        self.site, self.enforced, self.pool, self.now = site, enforced, enforced.pool, now
        with site.reading() as records:
            self.rows = records.allotments.in_pool(self.pool.name)
            self.windows = records.maintenance.current(now)
            self.priorities = records.settings.get().priorities
            self.has_meter = self.pool.name in records.settings.get().meters
            self.auction_size = auction_size(records, self.pool, now)
            self._won = whole_units(records.bids.counting(self.pool.name, now), self.auction_size)
            # The agreements among the rows that are bids.
            self.bids = records.bids.allotted(self.pool.name)
        # What is in quarantine has come off the auction's size already.
        self._auctioned = [
            row
            for row in self.rows
            if row.agreement in self.bids and row.phase is not Phase.QUARANTINED
        ]
        # By name, as the back end last reported them.
        self.actual: dict[str, ActualState] = {}
        self.has_report = False
        # Whether this pass has seen the nodes, and they have been watched for long enough.
        self.has_health = False
        # What was measured, by name, and what was then decided about bursts.
        self.readings: dict[str, Reading] = {}
        self.bursts: dict[PartKey, BurstState] | None = None
        self.headroom: list[Headroom] = []
        self.problem: str | None = None
        self._deadline = time.monotonic() + _PASS_SECONDS

    def owed(self, row: TrackedAllotment) -> float:
        if not row.runs_at(self.now):
            return 0
        if row.agreement in self.bids:
            return self._won.get(row.agreement, 0)
        if (burst := self.burst_of(row)) is None:
            return row.floor
        # Work that a tenant starts by itself runs in the headroom, and needs no amount of its own.
        own = min(burst.granted, burst.acquired) if self.is_self_service else burst.granted
        return round_amount(min(row.floor + own, row.peak))

    @property
    def is_self_service(self) -> bool:
        return self.enforced.setup.is_self_service

    def burst_of(self, row: TrackedAllotment) -> BurstState | None:
        is_lease = row.runs_at(self.now) and row.agreement not in self.bids
        return (self.bursts or {}).get(PartKey(row.agreement, row.part)) if is_lease else None

    def limit(self, row: TrackedAllotment) -> float:
        """Return the most that a tenant may run by itself, if that is more than its floor."""
        if not self.is_self_service or row.over or row.agreement in self.bids:
            return 0
        if row.start > self.now:
            return row.peak if row.peak > row.floor else 0
        burst = self.burst_of(row)
        return round_amount(min(row.floor + burst.limit, row.peak)) if burst and burst.limit else 0

    def auction_left(self) -> float:
        """Return what no bid holds. An outbid one holds its share until it is withdrawn."""
        return self.auction_size - sum(row.held for row in self._auctioned)

    def in_phase(self, *phases: Phase) -> list[TrackedAllotment]:
        return [row for row in self.rows if row.phase in phases]

    def read_back(self, backend: Backend) -> dict[str, ActualState]:
        found = self.in_phase(Phase.PROVIDED, Phase.WITHDRAWING)
        known = [row.allotment(self.pool, row.held) for row in found]
        self.actual, self.has_report = dict(backend.report(known, self.now)), True
        return self.actual

    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def may_try(self, row: TrackedAllotment) -> bool:
        return self.has_time() and (row.retry_at is None or row.retry_at <= self.now)

    @contextmanager
    def writing(self) -> Iterator[Repositories]:
        with self.site.writing() as records:
            if records.allotments.pools.lock(self.pool.name) is None:
                raise ConcurrentChange
            yield records
            records.commit()

    def save(self, changes: Iterable[Change]) -> None:
        if changes := list(changes):
            with self.writing() as records:
                for row, values in changes:
                    if records.allotments.get(row.name) != row:
                        raise ConcurrentChange
                    records.allotments.change(row, **values)

    def finish(self, row: TrackedAllotment) -> None:
        """Mark an allotment as holding nothing: deleted if over, else to be provided again."""
        self.save([(row, {"phase": Phase.PLANNED, "held": 0, "admitted": False, **NO_FAILURE})])
        if row.over:
            with self.writing() as records:
                if records.allotments.get(row.name) == row:
                    records.allotments.delete(row.name)
            self.rows.remove(row)

    def fail(self, row: TrackedAllotment, problem: str, **values: Any) -> None:
        first, most = _CLEAN_UP_RETRY if values.get("phase") is Phase.QUARANTINED else _RETRY
        retry_at = self.now + timedelta(seconds=min(first * 2 ** min(row.failures, 20), most))
        problem = one_line(problem)
        if problem != row.problem:
            log.warning(
                LogEvent("allotment_failed", pool=row.pool, allotment=row.name, message=problem)
            )
        failed = {"failures": row.failures + 1, "retry_at": retry_at, "problem": problem}
        self.save([(row, failed | values)])

    @contextmanager
    def trying(self, row: TrackedAllotment, **on_failure: Any) -> Iterator[None]:
        try:
            yield
        except BackendError as error:
            self.fail(row, str(error), **on_failure)


def one_line(problem: str) -> str:
    """Make a back end's message one short printable line, fit for a log and any database."""
    words = "".join(c if c.isprintable() else " " for c in problem).split()
    return " ".join(words)[:_PROBLEM_LENGTH]
