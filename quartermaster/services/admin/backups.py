"""Backing up and restoring a whole site."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from quartermaster.services.site import Site
from quartermaster.store.admin.backups import fill, reading_backup, with_key_encrypted, write_backup
from quartermaster.store.engines.fence import fence_off
from quartermaster.store.key_file import KEY_FILE_NAME, KeyFile


def back_up(site: Site, path: Path, *, replace: bool = False) -> dict[str, int]:
    """Write a snapshot of the site without blocking writers. Return each table's row count."""
    with site.snapshot() as records:
        return write_backup(records.connection, path, records.keys.file, replace=replace)


def restore(open_site: Callable[[], Site], path: Path, now: datetime) -> dict[str, int]:
    """Restore into an empty site, all or nothing. A refused file leaves no new site behind.

    A key file beside the source, as in a site's own folder, hands its signing key over.
    """
    beside = KeyFile(path.parent / KEY_FILE_NAME)
    with reading_backup(path) as backup, open_site() as site, site.writing() as records:
        rows = with_key_encrypted(backup.rows, records.keys.file, beside)
        counts = fill(records.connection, rows)
        # The servers of the lost database may still be running.
        fence_off(records.connection, backup.revision)
        records.audit.add(site.operator, "site.restore", "site", ascii(path.name), now)
        records.commit()
        return counts
