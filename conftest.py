"""Fixtures for tests/ and interop/."""

import os
from pathlib import Path

import pytest

from tests.support import PASSWORD, POOLS, Clock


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


@pytest.fixture
def site(tmp_path, clock):
    from quartermaster.agreements.accounts import add_account
    from quartermaster.agreements.catalogue import apply_pools
    from quartermaster.agreements.site import Site
    from quartermaster.store.database import sqlite_url

    with Site.open(sqlite_url(tmp_path / "site")) as site:
        apply_pools(site, POOLS, clock.now)
        for name in ("alice", "bob"):
            add_account(site, name, PASSWORD)
        yield site


@pytest.fixture
def server(site, clock):
    from quartermaster.server.application import create_application
    from tests.support.threads import serving

    with serving(create_application(site, clock=clock)) as url:
        yield url
