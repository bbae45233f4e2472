"""Fixtures for tests/ and interop/."""

import gc
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from argon2 import PasswordHasher

from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import add_account
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, POOLS, Clock
from tests.support.postgres import new_postgres
from tests.support.soap import SOAP11, SOAP12, Tenant
from tests.support.threads import serving

_ON_BOTH = [Path(__file__).parent / "tests" / name for name in ("services", "store")]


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


def pytest_collection_finish():
    """What is loaded by now stays, so no collection of garbage need look at it again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session", autouse=True)
def _quick_hashes():
    """A real hash takes a third of a second. The processes that tests start still make those."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("management", "authentication"):
            patch.setattr(
                f"quartermaster.services.accounts.{module}.HASHER", PasswordHasher(1, 8, 1)
            )
        yield


@pytest.fixture(scope="session", autouse=True)
def _own_key_file(tmp_path_factory):
    """Sites on PostgreSQL would keep theirs in the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.delenv("QUARTERMASTER_KEY_FILE", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("QUARTERMASTER_SHARED", Path(__file__).parents[1] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"No sample data in {folder}; set QUARTERMASTER_SHARED.")
    return folder.resolve()


@pytest.fixture
def clock():
    return Clock()


def pytest_generate_tests(metafunc):
    """A test runs on both databases if it has `any_site` or `empty_url`, or lies in _ON_BOTH."""
    asks = {"any_site", "empty_url"} & {*metafunc.fixturenames}
    on_both = any(map(metafunc.definition.path.is_relative_to, _ON_BOTH))
    if "dialect" in metafunc.fixturenames and (asks or on_both):
        marks = metafunc.definition.iter_markers("parametrize")
        if not any(mark.args[0] == "dialect" for mark in marks):
            metafunc.parametrize("dialect", ["sqlite", "postgres"])


@pytest.fixture
def dialect():
    """To keep a test on one database, parametrize this."""
    return "sqlite"


@pytest.fixture(scope="session")
def postgres():
    """Shared by this process's tests, so none may stop it."""
    with new_postgres(fsync="off", full_page_writes="off", autovacuum="off") as postgres:
        yield postgres


def _furnish(url):
    """Migrating is slow, so each test gets a copy of this."""
    with Site.open(url) as site:
        apply_pools(site, POOLS, Clock().now)
        for name in ("alice", "bob"):
            add_account(site, name, PASSWORD)


@pytest.fixture(scope="session")
def _first_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-site")
    _furnish(sqlite_url(folder))
    return folder


@pytest.fixture(scope="session")
def _first_database(postgres):
    with postgres.database() as name:
        _furnish(postgres.url_of(name))
        yield name


@contextmanager
def _new_database(request, *template):
    postgres = request.getfixturevalue("postgres")
    with postgres.database(*template) as name:
        yield postgres.url_of(name)


@pytest.fixture
def empty_url(request, dialect, tmp_path):
    """Of a database without tables."""
    if dialect == "sqlite":
        yield sqlite_url(tmp_path / "empty")
    else:
        with _new_database(request) as url:
            yield url


@pytest.fixture
def site_url(request, dialect, tmp_path):
    """Of the database of `site`."""
    if dialect == "sqlite":
        yield sqlite_url(shutil.copytree(request.getfixturevalue("_first_site"), tmp_path / "site"))
    else:
        with _new_database(request, request.getfixturevalue("_first_database")) as url:
            yield url


@pytest.fixture
def site(site_url):
    with Site.open(site_url) as site:
        yield site


@pytest.fixture
def any_site(site):
    return site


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
