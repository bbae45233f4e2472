"""What ordinary jobs hold in each pool's cluster, so that it is not sold before they leave."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from time import monotonic

from quartermaster.model.delivery.enforcement import Setup
from quartermaster.model.delivery.occupancy import Occupancy
from quartermaster.model.log_events import LogEvent
from quartermaster.model.pools import Pool
from quartermaster.services.worker_slots import yield_worker_slot

log = logging.getLogger(__name__)

# A request waits this long after the question was put, because a broker has a deadline.
_WAIT_SECONDS = 2
# A cluster is asked again after ten times as long as it took to answer, within these bounds.
_LEAST_REST_SECONDS, _LONGEST_REST_SECONDS = 2, 60
_USABLE_SECONDS = 120


@dataclass
class _Lookup:
    pool: Pool
    setup: Setup
    # Until it is done, these are the answer of the look-up before.
    answer: Occupancy | None = None
    answered_at: float = 0
    asked_at: float = 0
    due_at: float = float("inf")
    done: Event = field(default_factory=Event)


class Occupancies:
    """One process's cache of the clusters' answers. They are asked outside any transaction."""

    def __init__(self) -> None:
        # Gives None if no job is in the way, or the cluster does not say. The server sets this.
        self.read: Callable[[Pool, Setup], Occupancy | None] | None = None
        self._lookups: dict[str, _Lookup] = {}
        self._lock = Lock()

    def refresh(self, pools: Iterable[tuple[Pool, Setup]]) -> None:
        """Ask the clusters whose answers are not recent, all at once, and wait briefly for them."""
        with self._lock:
            lookups = [self._lookup(pool, setup) for pool, setup in pools]
        for each in lookups:
            if not each.done.is_set() and (left := each.asked_at + _WAIT_SECONDS - monotonic()) > 0:
                yield_worker_slot()
                each.done.wait(left)

    def of(self, pool: str) -> Occupancy | None:
        found = self._lookups.get(pool)
        return found.answer if found and monotonic() < found.answered_at + _USABLE_SECONDS else None

    def _lookup(self, pool: Pool, setup: Setup) -> _Lookup:
        last = self._lookups.get(pool.name)
        lookup = _Lookup(pool, setup, asked_at=monotonic())
        if last and (last.pool, last.setup) == (pool, setup):
            if lookup.asked_at < last.due_at:
                return last
            lookup.answer, lookup.answered_at = last.answer, last.answered_at
        self._lookups[pool.name] = lookup
        # Not an executor's thread, for which an exiting process would wait.
        Thread(target=self._ask, args=(lookup,), name="occupancy", daemon=True).start()
        return lookup

    def _ask(self, lookup: _Lookup) -> None:
        try:
            lookup.answer = self.read(lookup.pool, lookup.setup) if self.read else None
            lookup.answered_at = monotonic()
        except Exception:
            log.exception(LogEvent("duty_failed", duty="occupancy", pool=lookup.pool.name))
        rest = max(10 * (monotonic() - lookup.asked_at), _LEAST_REST_SECONDS)
        lookup.due_at = monotonic() + min(rest, _LONGEST_REST_SECONDS)
        lookup.done.set()
