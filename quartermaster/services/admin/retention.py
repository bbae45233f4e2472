"""Deleting what is past its retention, and what no server needs any more."""

import logging
import time
from datetime import datetime

from quartermaster.model.log_events import LogEvent
from quartermaster.services.site import Site
from quartermaster.services.usage.roll_up import roll_up
from quartermaster.store.admin.retention import Key, OldRows, old_rows

log = logging.getLogger(__name__)


def purge(site: Site, now: datetime) -> None:
    """Delete old rows, log the counts, and roll up usage. Servers run this periodically."""
    for kind, count in purge_rows(site, now).items():
        if count:
            log.info(LogEvent("purged", kind=kind, count=count))
    roll_up(site, now)


def purge_rows(site: Site, now: datetime, *, dry_run: bool = False) -> dict[str, int]:
    """Delete old rows, and return how many of each kind. A dry run only counts."""
    with site.reading() as records:
        kinds = old_rows(records.settings.get().retention, now)
        if dry_run:
            return {kind: records.retention.count(old) for kind, old in kinds.items()}
    return {kind: _delete_all(site, old) for kind, old in kinds.items()}


def _delete_all(site: Site, old: OldRows) -> int:
    total = 0
    after: Key | None = None
    while True:
        with site.reading() as records:
            keys = records.retention.find(old, after)
        if not keys:
            return total
        while (count := _delete_some(site, old, keys)) is None:
            pass
        total, after = total + count, keys[-1]


def _delete_some(site: Site, old: OldRows, keys: list[Key]) -> int | None:
    with site.writing() as records:
        records.clock.check()
        began = time.monotonic()
        count = records.retention.delete(old, keys)
        records.commit()
    # Other processes poll for SQLite's write lock, and would starve without a gap.
    time.sleep(time.monotonic() - began)
    return count
