"""Fixtures for tests/ and interop/."""

import os
import shutil
from pathlib import Path

import pytest

from quartermaster.agreements.accounts import add_account
from quartermaster.agreements.catalogue import apply_pools
from quartermaster.agreements.site import Site
from quartermaster.server.application import create_application
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, POOLS, Clock
from tests.support.soap import SOAP11, SOAP12, Tenant
from tests.support.threads import serving


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI runs every test, but this one was skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("QUARTERMASTER_SHARED", Path(__file__).parents[1] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"No sample data in {folder}; set QUARTERMASTER_SHARED.")
    return folder.resolve()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="session")
def _first_site(tmp_path_factory):
    """Migrating and hashing passwords are slow, so each test gets a copy of this."""
    folder = tmp_path_factory.mktemp("first-site")
    with Site.open(sqlite_url(folder)) as site:
        apply_pools(site, POOLS, Clock().now)
        for name in ("alice", "bob"):
            add_account(site, name, PASSWORD)
    return folder


@pytest.fixture
def site(tmp_path, _first_site):
    with Site.open(sqlite_url(shutil.copytree(_first_site, tmp_path / "site"))) as site:
        yield site


@pytest.fixture
def server(site, clock):
    with serving(create_application(site, clock=clock)) as url:
        yield url


@pytest.fixture(params=[SOAP11, SOAP12], ids=["soap11", "soap12"])
def tenant(request, server):
    """Alice, sending raw XML in each SOAP version."""
    return Tenant(server, soap=request.param)


@pytest.fixture
def alice(server):
    return Tenant(server)
