"""Keeping a process with a wrong clock from changing the site."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from quartermaster.model.log_events import LogEvent
from quartermaster.model.time.clocks import TOLERANCE, ClockJump, ClockReading, jump_between
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.capacity.overload import note_overselling, resolve_overload
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import Question, UnitOfWork
from quartermaster.store.admin.clock import SiteClock
from quartermaster.store.capacity.degradations import Overload
from quartermaster.store.database import Database, Repositories

log = logging.getLogger(__name__)

# Some server whose clock agrees leads this, which tells other processes that one is running.
TIMEKEEPER = "clock"
# How old the stored reading may grow. Well within the tolerance.
_HEARTBEAT = timedelta(seconds=20)
# How long a result is reused. A server renews it sooner, so that no request has to.
_AGREED_SECONDS, _JUMPED_SECONDS = 60, 1


def system_clock() -> datetime:
    return datetime.now(UTC)


class GuardedSite(Site):
    """A site that checks the clock before it writes. Servers and commands open this one."""

    def __init__(self, database: Database, clock: Callable[[], datetime] = system_clock) -> None:
        super().__init__(database)
        self._clock = clock
        self.guard = ClockGuard(Site(database), clock)

    def confirmed_time(self) -> datetime:
        """Return the clock's time, or the site's while the clock is ahead and not believed."""
        now, jump = self._clock(), self._jump_ahead()
        return jump.site_time if jump else now

    def check(self) -> None:
        super().check()
        self._jump_ahead()

    def reading(self) -> AbstractContextManager[Repositories]:
        # A server that may not write would also call live agreements ended, or ended ones live.
        if (jump := self.guard.last_jump) and not jump.may_book:
            self._jump_ahead()
        return super().reading()

    @contextmanager
    def writing(self) -> Iterator[Repositories]:
        jump = self._jump_ahead()
        with super().writing() as records:
            records.clock.jump = jump
            yield records

    @contextmanager
    def transaction(self, now: datetime, tenant: str | None = None) -> Iterator[UnitOfWork]:
        jump = self._jump_ahead()
        with super().transaction(now, tenant) as work:
            work.records.clock.jump = jump
            yield work

    @contextmanager
    def question(self, now: datetime) -> Iterator[Question]:
        jump = self._jump_ahead()
        with super().question(now) as work:
            work.records.clock.jump = jump
            yield work

    def _jump_ahead(self) -> ClockJump | None:
        """Return a jump that may only be time off. Raise Unavailable for any other."""
        if (jump := self.guard.jump()) and not jump.may_book:
            raise jump.refusal()
        return jump


@dataclass(frozen=True)
class _Result:
    jump: ClockJump | None
    time: datetime
    monotonic: float


class ClockGuard:
    """Compares this process's clock with the site's time."""

    def __init__(self, site: Site, clock: Callable[[], datetime]) -> None:
        self._site, self._clock = site, clock
        self._known: _Result | None = None

    @property
    def last_jump(self) -> ClockJump | None:
        return self._known.jump if self._known else None

    def jump(self, max_age: float = _AGREED_SECONDS) -> ClockJump | None:
        """Return how the clock disagrees, if it does. Call it outside any write transaction."""
        known, now, monotonic = self._known, self._clock(), time.monotonic()
        if known:
            age = monotonic - known.monotonic
            # Not the whole tolerance, of which the clock may have used some already.
            is_steady = abs((now - known.time).total_seconds() - age) < 1
            if is_steady and 0 <= age < (_JUMPED_SECONDS if known.jump else max_age):
                return known.jump
        jump = self._compare(has_agreed=known is not None and known.jump is None)
        if jump and not self.last_jump:
            log.warning(LogEvent("clock_jumped", shown=jump.shown, site_time=jump.site_time))
        self._known = _Result(jump, now, monotonic)
        return jump

    def _compare(self, *, has_agreed: bool) -> ClockJump | None:
        with self._site.reading() as records:
            stored, reading = records.clock.get(), records.clock.witnessed(self._clock())
        is_fresh = stored and abs(reading.time - stored.last.time) < _HEARTBEAT
        if stored and is_fresh and not stored.jumped and reading.continues(stored.last):
            return None
        with self._site.writing() as records:
            stored = records.clock.lock(SiteClock(reading))
            # Again, since the lock may have taken long.
            reading = records.clock.witnessed(self._clock())
            # A server that keeps step with the last reading outvotes a database clock that jumps.
            keeps_step = has_agreed and abs(reading.time - stored.last.time) <= TOLERANCE
            if not (keeps_step or reading.continues(stored.last)):
                return self._doubt(records, stored, reading)
            records.clock.put(SiteClock(reading))
            records.commit()
        return None

    def _doubt(
        self, records: Repositories, stored: SiteClock, reading: ClockReading
    ) -> ClockJump | None:
        """Record a jump. Once it has lasted, make its time the site's."""
        first = stored.jumped if stored.jumped and reading.continues(stored.jumped) else reading
        jump = jump_between(stored.last, first, reading)
        # Under the row's lock, so that two doubted processes do not take each other for right.
        with self._site.leading(TIMEKEEPER) as is_free:
            if not is_free():
                return replace(jump, believed_at=None)
        if jump.believed_at and reading.time < jump.believed_at:
            if first != stored.jumped:
                records.clock.put(SiteClock(stored.last, first))
                records.commit()
            return jump
        records.clock.put(SiteClock(reading))
        with ExitStack() as stack:
            work = UnitOfWork(records, {}, reading.time, stack)
            if reading.time < jump.site_time:
                _restore_expired(work, jump.site_time)
            work.audit("site", "clock.accept", "site", f"from {jump.site_time:%FT%TZ}")
            work.commit()
        log.warning(LogEvent("clock_accepted", shown=jump.shown, site_time=jump.site_time))
        return None


def _restore_expired(work: UnitOfWork, until: datetime) -> None:
    """Book again the live agreements that a later clock took out of the ledgers."""
    records, restored = work.records, set[str]()
    work.lock([pool.name for pool in records.pools.all()])
    note_overselling(work, work.ledgers)
    for summary in records.agreements.known_to(None, work.now):
        # A request in the queue never had entries.
        end = None if summary.place else summary.termination_time
        if end is None or end > until + TOLERANCE or records.entries.owned_by(summary.key):
            continue
        agreement = records.agreements.get(summary.key, work.now)
        parts = [part for part in local_parts(agreement) if part.pool in work.ledgers]
        if agreement and agreement.state.holds_capacity and not agreement.bid and parts:
            work.book_agreement(agreement, parts)
            restored.update(part.placed_in for part in parts)
    for pool in sorted(restored):
        cause = "The site sold this capacity twice while its clock was wrong."
        resolve_overload(work, Overload(pool, cause, work.now, None))
