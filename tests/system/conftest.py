from datetime import UTC, datetime

import pytest

from quartermaster.agreements.accounts import add_account
from quartermaster.agreements.catalogue import apply_pools
from quartermaster.agreements.reading import history
from quartermaster.agreements.site import Site
from quartermaster.model.pools import Pool
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.postgres import running_postgres
from tests.support.processes import launched


class Deployment:
    """A database with 10 nodes and the tenant alice, for any number of real servers."""

    def __init__(self, url):
        self.url = url
        with Site.open(url) as site:
            apply_pools(site, [Pool("compute", 10, "nodes", correlation=0)], datetime.now(UTC))
            add_account(site, "alice", PASSWORD)

    def server(self, workers=1):
        return launched("--database", self.url, "--workers", workers)

    def stored(self):
        with Site.open(self.url) as site:
            return {summary.key: summary for summary in history(site, datetime.now(UTC))}


@pytest.fixture(params=["sqlite", "postgres"])
def deployment(request, tmp_path):
    if request.param == "sqlite":
        yield Deployment(sqlite_url(tmp_path))
    else:
        with running_postgres() as url:
            yield Deployment(url)
