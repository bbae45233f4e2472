"""Backing up and restoring a whole site."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from quartermaster.services.site import Site
from quartermaster.store.admin.backups import (
    batches,
    fill,
    reading_backup,
    with_key_encrypted,
    write_backup,
)
from quartermaster.store.database import sqlite_url
from quartermaster.store.engines.fence import fence_off
from quartermaster.store.key_file import KEY_FILE_NAME, KeyFile


def back_up(site: Site, path: Path, *, replace: bool = False) -> dict[str, int]:
    """Write a snapshot of the site without blocking writers. Return each table's row count."""
    with site.snapshot() as records:
        return write_backup(records.connection, path, records.keys.file, replace=replace)


@contextmanager
def scratch_copy(site: Site) -> Iterator[Site]:
    """Yield a private copy of the site as it is now, for trying a change. It is deleted after."""
    with (
        TemporaryDirectory(prefix="quartermaster-") as folder,
        Site.open(sqlite_url(Path(folder))) as copy,
    ):
        with site.snapshot() as source, copy.writing() as target:
            fill(target.connection, batches(source.connection))
            target.commit()
        copy.operator, copy.identities = site.operator, site.identities
        yield copy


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
