"""What a server with no settings keeps from strangers, and from one tenant's flood."""

import subprocess
from itertools import count

import pytest

from quartermaster.model.accounts import Role
from quartermaster.model.errors import RateLimited
from quartermaster.model.settings import Settings
from quartermaster.services.accounts import rate_limits
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.accounts.management import set_role
from tests.support import PASSWORD
from tests.support.monitoring import SCRAPER, add_scraper, fetch, scrape
from tests.support.processes import launched
from tests.support.settings import apply_settings
from tests.support.soap import Tenant, offer


def test_only_an_operator_reads_of_pools_in_the_metrics(site, server, alice):
    add_scraper(site)
    assert [alice.send(offer()).code for _ in range(2)] == [None, "NoCapacity"]
    apply_settings(site, Settings(require_signatures=True))
    assert scrape(server, SCRAPER)["pool_capacity", "compute", "nodes"] == 10
    public = scrape(server)
    assert public["database_up",] == 1
    assert {name.partition("_")[0] for name, *_ in public} == {"database", "request"}
    for auth, status in ((("alice", PASSWORD), 403), ((SCRAPER[0], "wrong"), 401)):
        refused = fetch(f"{server}/metrics", auth)
        assert (refused.status_code, "compute" in refused.text) == (status, False)


@pytest.mark.parametrize(
    ("role", "per_second", "is_limited"),
    [(Role.TENANT, 250, False), (Role.TENANT, 2000, True), (Role.BROKER, 2000, False)],
)
def test_the_default_rate_limit_stops_only_a_flood(
    site, clock, monkeypatch, role, per_second, is_limited
):
    set_role(site, "alice", role)
    monkeypatch.setattr(rate_limits, "monotonic", count(0, 1 / per_second).__next__)
    authenticator, refusals = Authenticator(site), []
    for _ in range(800):
        try:
            authenticator.by_password("alice", PASSWORD, "here", clock.now)
        except RateLimited as refusal:
            refusals.append(refusal)
    assert bool(refusals) == is_limited


def test_a_rate_limit_holds_across_workers(site, site_url):
    apply_settings(site, Settings(rate_limit=0.001))
    with launched("--database", site_url, "--workers", 2, stderr=subprocess.DEVNULL) as server:
        statuses = [Tenant(server.url).send(offer()).status for _ in range(40)]
    assert statuses == [200] + [429] * 39
