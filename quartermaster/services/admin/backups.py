"""Backing up and restoring a whole site."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from quartermaster.services.site import Site
from quartermaster.store.admin.backups import fill, reading_backup, write_backup


def back_up(site: Site, path: Path, *, replace: bool = False) -> dict[str, int]:
    """Write a snapshot of the site without blocking writers. Return each table's row count."""
    with site.snapshot() as records:
        return write_backup(records.connection, path, replace=replace)


def restore(open_site: Callable[[], Site], path: Path, now: datetime) -> dict[str, int]:
    """Restore into an empty site, all or nothing. A refused file leaves no new site behind."""
    with reading_backup(path) as rows, open_site() as site, site.writing() as records:
        counts = fill(records.connection, rows)
        records.audit.add(site.operator, "site.restore", "site", ascii(path.name), now)
        records.commit()
        return counts
