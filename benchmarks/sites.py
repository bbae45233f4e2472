"""Create a temporary site for one measurement."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from quartermaster.model.pools import Pool
from quartermaster.services.accounts.management import add_account
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.parts import ALICE, DAY


@contextmanager
def new_site(pool: Pool) -> Iterator[tuple[Site, Path]]:
    """Yield a site with this pool and Alice's account, and its data directory."""
    with TemporaryDirectory() as folder, Site.open(sqlite_url(Path(folder))) as site:
        apply_pools(site, [pool], datetime.now(UTC))
        add_account(site, ALICE.name, PASSWORD)
        yield site, Path(folder)


def fullness(site: Site, pool: Pool, first: datetime, days: int, now: datetime) -> float:
    """Return the share of the pool's unit-hours that can no longer be booked."""
    vacancies = availability(site, pool.name, first, first + days * DAY, now)
    return 1 - sum(v.free * ((v.end - v.start) / DAY) for v in vacancies) / (pool.capacity * days)
