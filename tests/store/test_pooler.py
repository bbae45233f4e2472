"""PostgreSQL through PgBouncer in session mode."""

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.site import Site
from tests.support import Clock
from tests.support.parts import ALICE, once
from tests.support.postgres import connect, pgbouncer
from tests.support.processes import eventually

pytestmark = pytest.mark.parametrize("dialect", ["postgres"])
SETTINGS = ("synchronous_commit", "lock_timeout", "idle_in_transaction_session_timeout")


@pytest.fixture
def pooled_url(postgres, site_url):
    with connect(site_url) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET synchronous_commit = off")
    with pgbouncer(postgres, site_url) as url:
        yield url


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", ["on", "30s", "2min"]),
        ("&options=-c%20lock_timeout%3D10s", ["on", "10s", "2min"]),
        ("&options=--idle-in-transaction-session-timeout%3D9%5C%20min", ["on", "30s", "9min"]),
    ],
)
def test_a_site_books_with_its_settings_in_force(pooled_url, options, expected):
    # The second gets a session that the pooler has reset.
    for _ in range(2):
        with Site.open(pooled_url + options) as site:
            create_agreement(site, ALICE, Offer((once(1),)), Clock().now)
            with site.writing() as records:
                run = records.connection.exec_driver_sql
                assert [run(f"SHOW {name}").scalar() for name in SETTINGS] == expected


def test_a_task_has_one_leader_and_passes_on_when_its_server_ends(pooled_url):
    with (
        Site.open(pooled_url) as first,
        Site.open(pooled_url) as second,
        first.leading("judge") as first_leads,
        second.leading("judge") as second_leads,
    ):
        assert (first_leads(), second_leads()) == (True, False)
        first.close()
        assert eventually(second_leads)
