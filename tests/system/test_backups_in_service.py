"""Backups and the move to PostgreSQL, with real servers, clients and commands."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.capacity.pools import availability
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.processes import eventually, launched
from tests.system.conftest import Deployment
from tests.system.tenants import FIRST_DAY, book, offer_of, state_of

CLIENTS, MOST_DAYS = 4, 2000


def quartermaster(*arguments):
    line = [*map(str, arguments), "--json"]
    done = CliRunner().invoke(application(), line, input=PASSWORD, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def test_a_backup_taken_under_load_restores_to_the_same_agreements(
    any_site, site_url, empty_url, tmp_path
):
    acknowledged, stop, file = [], Event(), tmp_path / "backup.db"

    def client(url, number):
        for day in range(MOST_DAYS):
            if stop.is_set():
                break
            outcome, key = book(url, offer_of(number, f"{number}-{day}", day))
            assert outcome == "admitted"
            acknowledged.append(key)

    with (
        launched("--database", site_url, "--workers", 2) as server,
        ThreadPoolExecutor() as threads,
    ):
        runs = [threads.submit(client, server.url, nth + 1) for nth in range(CLIENTS)]
        try:
            eventually(lambda: len(acknowledged) >= 40)
            before = set(acknowledged)
            quartermaster("backup", file, "--database", site_url)
            by_its_end = len(acknowledged)
            eventually(lambda: len(acknowledged) > by_its_end + CLIENTS)
        finally:
            stop.set()
        for run in runs:
            run.result()
    quartermaster("restore", file, "--database", empty_url)

    now = datetime.now(UTC)
    with Site.open(empty_url) as restored:
        keys = {summary.key for summary in history(restored, now)}
        # Strictly fewer: the clients were still booking after the backup's moment.
        assert before <= keys < set(acknowledged)
        agreements = [read_any_agreement(restored, key, now) for key in keys]
        assert agreements == [read_any_agreement(any_site, key, now) for key in keys]
        with restored.reading() as records:
            entries = {(entry.owner, entry.part) for entry in records.entries.all("compute")}
        assert entries == {(each.key, each.parts[0]) for each in agreements}
        end = FIRST_DAY + timedelta(days=MOST_DAYS)
        vacancies = availability(restored, "compute", FIRST_DAY, end, now)
    taken = sum((10 - v.free) * ((v.end - v.start) / timedelta(hours=8)) for v in vacancies)
    assert taken == sum(each.parts[0].intervals[0].quantity.value for each in agreements)


@pytest.mark.parametrize("dialect", ["postgres"])
def test_a_site_moves_from_sqlite_to_postgres(empty_url, tmp_path):
    old = Deployment(sqlite_url(tmp_path / "old"))
    receipt = "receipt", "--user", "alice", "--password-stdin", "--out", tmp_path
    with old.server() as server:
        _, key = book(server.url, offer_of(6, "before"))
        (old_receipt,) = quartermaster(*receipt, key, "--url", server.url)["files"]
    quartermaster("restore", tmp_path / "old" / "quartermaster.db", "--database", empty_url)

    with launched("--database", empty_url, "--workers", 1) as server:
        assert state_of(server.url, key) == "Observed"
        assert book(server.url, offer_of(6, "before")) == ("admitted", key)
        assert book(server.url, offer_of(5, "too-many"))[0] == "NoCapacity"
        _, new_key = book(server.url, offer_of(4, "after"))
        (new_receipt,) = quartermaster(*receipt, new_key, "--url", server.url)["files"]
    # Each is checked with the certificates of the other database.
    assert "before" in json.dumps(quartermaster("verify", old_receipt, "--database", empty_url))
    assert "after" in json.dumps(quartermaster("verify", new_receipt, "--database", old.url))
