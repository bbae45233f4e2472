"""This process's copies of each pool's ledger: one for changes, and spares for questions."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Contents, Ledger
from quartermaster.planner.timeline.demands import Rival
from quartermaster.planner.timeline.registers import basis_of
from quartermaster.services.worker_slots import yield_worker_slot
from quartermaster.store.capacity.entries import CALIBRATION, Entry
from quartermaster.store.database import Repositories

# A snapshot is due after this many changes, or after this share of the entries if that is more.
_SNAPSHOT_CHANGES, _SNAPSHOT_SHARE = 500, 0.01
# A ledger that lacks more changes than this catches up before a transaction, not within it.
_FEW_CHANGES = 25
# How many changes a ledger can take back, for a question that reads an older version.
_REWIND_CHANGES = 2000
# A question waits this long for a spare before it loads another, up to this many for a pool.
_SPARE_WAIT_SECONDS, _SPARES = 0.25, 3
# How long a spare waits to hand its sweeps to the copy for changes.
_SWAP_SECONDS = 0.1


class CachedLedger:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.version = 0
        self._ledger: Ledger | None = None
        # The version of the stored snapshot, as far as this copy knows.
        self.saved = 0
        # The ids of the changes that led up to `version`, the latest first.
        self._recent: deque[int] = deque(maxlen=_REWIND_CHANGES)

    def is_outdated_by(self, pool: Pool) -> bool:
        """Return whether it has a ledger, which cannot take this definition of its pool."""
        return (ledger := self._ledger) is not None and basis_of(ledger.pool) != basis_of(pool)

    def catch_up_if_near(self, pool: Pool, version: int, records: Repositories) -> bool:
        """Catch up if that is quick, and return whether it was."""
        ledger = self._ledger
        is_near = 0 <= version - self.version <= _FEW_CHANGES
        if ledger is None or not is_near or not ledger.redefine(pool):
            return False
        changed = list(records.entries.changed(pool.name, self.version, version) or ())
        if len(changed) != version - self.version or any(id == CALIBRATION for id, _ in changed):
            return False
        self._ledger = None
        self._recent.extendleft(_apply(ledger, changed, records))
        self._ledger, self.version = ledger, version
        return True

    def catch_up(self, pool: Pool, version: int, records: Repositories) -> Ledger:
        """Return the ledger at this version, which is the one that `records` sees."""
        # Put back only once it is whole, so that a failure here leaves nothing half done.
        ledger, self._ledger = self._ledger, None
        if ledger is None or not ledger.redefine(pool) or not self._move(ledger, version, records):
            ledger = self._load(pool, version, records)

        def source(ids: list[int]) -> Iterator[tuple[int, Contents]]:
            return ((entry.id, _contents(entry)) for entry in records.entries.with_ids(ids))

        ledger.source = source
        self._ledger, self.version = ledger, version
        return ledger

    def committed(self, ledger: Ledger, version: int) -> None:
        """Keep the ledger that a transaction has brought to this version."""
        self._ledger, self.version = ledger, version
        self._recent.clear()

    @property
    def lacks_sweep(self) -> bool:
        return (ledger := self._ledger) is not None and ledger.lacks_sweep

    def take_sweeps_of(self, spare: "CachedLedger") -> None:
        """Swap ledgers with an idle spare, if a change had no time for a sweep that it needed."""
        if self.lacks_sweep and spare._ledger is not None and not spare.lacks_sweep:
            self._ledger, spare._ledger = spare._ledger, self._ledger
            self.version, spare.version = spare.version, self.version
            self._recent, spare._recent = spare._recent, self._recent

    def is_snapshot_due(self) -> bool:
        return is_snapshot_due(self.version - self.saved, len(self._ledger or ()))

    def _move(self, ledger: Ledger, version: int, records: Repositories) -> bool:
        """Bring the ledger to another version. Return False if the changes are not all known."""
        if (ahead := self.version - version) <= 0:
            return self._replay(ledger, self.version, version, records)
        if ahead > len(self._recent):
            return False
        ids = list(islice(self._recent, ahead))
        stored = {entry.id: entry for entry in records.entries.with_ids(ids)}
        _apply(ledger, ((id, stored.get(id)) for id in ids), records)
        for _ in ids:
            self._recent.popleft()
        return True

    def _replay(self, ledger: Ledger, since: int, version: int, records: Repositories) -> bool:
        if (changed := records.entries.changed(ledger.pool.name, since, version)) is None:
            return False
        self._recent.extendleft(_apply(ledger, changed, records))
        return True

    def _load(self, pool: Pool, version: int, records: Repositories) -> Ledger:
        self._recent.clear()
        saved, data = records.entries.snapshot(pool.name) or (0, b"")
        ledger = Ledger.restored(pool, data) if data else None
        if ledger is not None and self._replay(ledger, saved, version, records):
            self.saved = saved
            _calibrate(ledger, records)
            return ledger
        self.saved = 0
        return ledger_from(records, pool)


class PoolLedgers:
    """The copies of one pool's ledger. Each serves one thread at a time."""

    def __init__(self) -> None:
        self.for_changes = CachedLedger()
        # The version of the stored snapshot, when this process last looked.
        self.saved = 0
        self._free, self._made = list[CachedLedger](), 0
        self._returned = threading.Condition()

    @contextmanager
    def spare(self) -> Iterator[CachedLedger]:
        """Borrow a copy that no change waits for."""
        if self._made and not self._free:
            yield_worker_slot()
        with self._returned:
            if self._made:
                self._returned.wait_for(lambda: self._free, _SPARE_WAIT_SECONDS)
            self._returned.wait_for(lambda: self._free or self._made < _SPARES)
            self._made += not self._free
            cached = self._free.pop() if self._free else CachedLedger()
        try:
            yield cached
        finally:
            changing = self.for_changes
            if changing.lacks_sweep and changing.lock.acquire(timeout=_SWAP_SECONDS):
                changing.take_sweeps_of(cached)
                changing.lock.release()
            with self._returned:
                self._free.append(cached)
                self._returned.notify()


def stored_pool(records: Repositories, name: str) -> tuple[Pool, int] | None:
    """Return a pool and its version, from a view that does not change between two reads."""
    pool = next((pool for pool in records.pools.all() if pool.name == name), None)
    return (pool, records.pools.version(name)) if pool else None


def is_snapshot_due(unsaved_changes: int, entries: int = 0) -> bool:
    return unsaved_changes >= max(_SNAPSHOT_CHANGES, _SNAPSHOT_SHARE * entries)


def _apply(
    ledger: Ledger, changed: Iterable[tuple[int, Entry | None]], records: Repositories
) -> list[int]:
    """Make these entries as they are stored, and return their ids."""
    ids = []
    for id, entry in changed:
        ids.append(id)
        if entry:
            enter(ledger, entry)
        elif id != CALIBRATION:
            ledger.remove(id)
    if CALIBRATION in ids:
        _calibrate(ledger, records)
    return ids


def _calibrate(ledger: Ledger, records: Repositories) -> None:
    if calibration := records.calibrations.get(ledger.pool.name):
        ledger.calibrate(calibration.forecast, records.entries.calibrated(ledger.pool.name))
    else:
        ledger.calibrate(None)


def ledger_from(records: Repositories, pool: Pool) -> Ledger:
    ledger = Ledger(pool)
    for entry in records.entries.all(pool.name):
        enter(ledger, entry)
    _calibrate(ledger, records)
    return ledger


def enter(ledger: Ledger, entry: Entry) -> None:
    ledger.add(entry.id, *_contents(entry), entry.calibrated)


def _contents(entry: Entry) -> Contents:
    return entry.part, entry.tenant, Rival(entry.slot, entry.owner) if entry.slot else None
