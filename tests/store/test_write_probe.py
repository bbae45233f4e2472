"""A database that cannot be written fails the check behind /readyz and database_up."""

import pytest
from sqlalchemy import select

from quartermaster.model.errors import Unavailable
from quartermaster.server.application import create_application
from quartermaster.services.site import Site
from quartermaster.store import write_probe
from quartermaster.store.admin.settings import settings
from tests.support.monitoring import fetch
from tests.support.postgres import connect
from tests.support.threads import serving


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(write_probe, "_PAUSE_SECONDS", 0)


def run(site, statement):
    """One thread always gets the same connection."""
    with site.reading() as records:
        records.connection.exec_driver_sql(statement)
        records.commit()


@pytest.mark.parametrize("dialect", ["sqlite"])
@pytest.mark.parametrize(
    ("trouble", "cure"),
    [("query_only=ON", "query_only=OFF"), ("max_page_count=1", "max_page_count=999999")],
    ids=["read-only", "full"],
)
def test_sqlite_fails_the_check_while_it_takes_no_writes(site, trouble, cure):
    run(site, f"PRAGMA {trouble}")
    with pytest.raises(Unavailable, match="cannot be written"):
        site.check()
    run(site, f"PRAGMA {cure}")
    site.check()


@pytest.mark.parametrize("dialect", ["postgres"])
def test_a_server_of_a_read_only_postgresql_is_not_ready(site_url):
    with connect(site_url) as connection:
        name = connection.info.dbname
        connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    with Site.open(site_url) as site, serving(create_application(site)) as server:
        ready = fetch(f"{server}/readyz")
        assert (ready.status_code, "cannot be written" in ready.text) == (503, True)
        assert "quartermaster_database_up 0" in fetch(f"{server}/metrics").text


def test_the_check_leaves_no_row_and_waits_for_no_writer(site):
    with site.reading() as records:
        before = records.connection.execute(select(settings)).all()
    site.check()
    with site.writing() as records:
        site.check()
        assert records.connection.execute(select(settings)).all() == before
