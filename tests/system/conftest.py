from datetime import UTC, datetime

import pytest

from quartermaster.model.pools import Pool
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.queries import history
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from tests.support import PASSWORD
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


@pytest.fixture
def deployment(empty_url):
    return Deployment(empty_url)
