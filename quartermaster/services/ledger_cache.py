"""This process's copy of one pool's ledger."""

import threading
from collections.abc import Iterator

from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Contents, Ledger
from quartermaster.planner.timeline.demands import Rival
from quartermaster.store.capacity.entries import CALIBRATION, Entry
from quartermaster.store.database import Repositories

# A snapshot is due after this many changes, or after this share of the entries if that is more.
_SNAPSHOT_CHANGES, _SNAPSHOT_SHARE = 500, 0.01


class CachedLedger:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.version = 0
        self._ledger: Ledger | None = None
        self._saved = 0

    def catch_up(self, pool: Pool, version: int, records: Repositories) -> Ledger:
        # Put back only once it is whole, so that a failure here leaves nothing half done.
        ledger, self._ledger = self._ledger, None
        if (
            ledger is None
            or ledger.pool != pool
            or not _replay(ledger, self.version, version, records)
        ):
            ledger = self._load(pool, version, records)

        def source(ids: list[int]) -> Iterator[tuple[int, Contents]]:
            return ((entry.id, _contents(entry)) for entry in records.entries.with_ids(ids))

        ledger.source = source
        self._ledger, self.version = ledger, version
        return ledger

    def save_if_due(self, version: int, records: Repositories) -> None:
        ledger, unsaved = self._ledger, version - self._saved
        if ledger and unsaved >= max(_SNAPSHOT_CHANGES, _SNAPSHOT_SHARE * len(ledger)):
            records.entries.put_snapshot(ledger.pool.name, version, ledger.snapshot())
            self._saved = version

    def _load(self, pool: Pool, version: int, records: Repositories) -> Ledger:
        saved, data = records.entries.snapshot(pool.name) or (0, b"")
        ledger = Ledger.restored(pool, data) if data else None
        if ledger is not None and _replay(ledger, saved, version, records):
            self._saved = saved
            _calibrate(ledger, records)
            return ledger
        self._saved = 0
        return ledger_from(records, pool)


def _replay(ledger: Ledger, since: int, version: int, records: Repositories) -> bool:
    """Apply the changes after `since`. Return False if some are no longer stored."""
    changed = records.entries.changed(ledger.pool.name, since, version)
    is_recalibrated = False
    for id, entry in changed or ():
        if entry:
            enter(ledger, entry)
        elif id == CALIBRATION:
            is_recalibrated = True
        else:
            ledger.remove(id)
    if is_recalibrated:
        _calibrate(ledger, records)
    return changed is not None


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
