"""The dumps of format 0029: a site with every feature on, and a broker in front of it.

Their secrets, the key file among them, were made for these tests.
"""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from lxml import etree
from sqlalchemy import MetaData, text

from quartermaster.broker.peers.status import peer_status, unsettled
from quartermaster.model.oidc import Identity
from quartermaster.services.accounts import signing_keys
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.accounts.oidc import sign_on
from quartermaster.services.accounts.projects import projects_of
from quartermaster.services.agreements.history import ending_of
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.agreements.queue import serve_queue
from quartermaster.services.billing.bank import balance
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.calibration_status import calibration_status
from quartermaster.services.capacity.pools import list_pools
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.notifications.contacts import read_contact
from quartermaster.services.site import Site
from quartermaster.store import documents, schema
from quartermaster.store.admin import clock
from quartermaster.store.admin.backups import batches, fill
from quartermaster.store.capacity import calibrations
from quartermaster.store.database import sqlite_url
from quartermaster.store.delivery import bursts, node_health
from quartermaster.store.notifications import personal
from tests.store import test_stored_documents as earlier_format
from tests.store.test_stored_documents import connected, leaves, rows_of
from tests.support import PASSWORD
from tests.support.parts import ALICE, HOUR, MONDAY

FORMAT, KINDS = "0029", ("site", "broker")
FORMATS = Path(__file__).parent / "formats"
# When they were dumped.
NOW = MONDAY + 25 * HOUR
TOKEN = "qmt_a80e223845a9b898317455f9c7c26ae5b27a39c556291934"
DOCUMENTS = earlier_format.DOCUMENTS | {
    "SELECT terms FROM agreement_versions": documents.TERMS,
    "SELECT acceptance FROM agreements WHERE acceptance IS NOT NULL": documents.ENDPOINT,
    "SELECT pool FROM enforced_pools": documents.POOL,
    "SELECT document FROM outbox": documents.DECISION,
    "SELECT offer FROM queued_requests": documents.OFFER,
    "SELECT document FROM burst_states": bursts.STATE,
    "SELECT document FROM pool_bursts": bursts._SHARED,
    "SELECT document FROM calibrations": calibrations._CALIBRATION,
    "SELECT health FROM node_health": node_health._HEALTH,
    "SELECT document FROM outbox_personal": personal._NOTICE,
    "SELECT document FROM site_clock": clock._FORMAT,
}


def agreements_of(site):
    return {
        each.agreement_id: read_any_agreement(site, each.key, NOW) for each in history(site, NOW)
    }


def load(kind, database):
    database.executescript((FORMATS / f"{FORMAT}-{kind}.sql").read_text())
    return closing(database)


@pytest.fixture
def stored(empty_url, dialect, tmp_path, monkeypatch):
    """Puts a dump at `empty_url`, not yet migrated, and returns its tables."""
    monkeypatch.setenv("QUARTERMASTER_KEY_FILE", str(FORMATS / f"{FORMAT}-site.key"))

    def stored(kind):
        folder = tmp_path / ("empty" if dialect == "sqlite" else "dump")
        url, tables = sqlite_url(folder), MetaData()
        with load(kind, sqlite3.connect(folder / "quartermaster.db")), connected(url) as source:
            tables.reflect(source, only=lambda name, _: name != "alembic_version")
            if dialect == "postgres":
                with connected(empty_url) as target:
                    schema.migrate(target, FORMAT)
                    fill(target, batches(source, tables), tables)
        return tables

    return stored


def test_every_table_has_rows_and_every_kind_of_document_is_listed():
    rows, objects = Counter(), set()
    for kind in KINDS:
        with load(kind, sqlite3.connect(":memory:")) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            for (table,) in tables.fetchall():
                found = database.execute(f"SELECT * FROM {table}")
                names, values = [each[0] for each in found.description], found.fetchall()
                rows[table] += len(values)
                objects |= {
                    (name, table)
                    for row in values
                    for name, value in zip(names, row, strict=True)
                    if str(value).startswith(('{"', '[{"'))
                }
    assert [table for table, count in rows.items() if not count] == []
    assert objects == {re.match(r"SELECT (\w+) FROM (\w+)", query).groups() for query in DOCUMENTS}


@pytest.mark.parametrize("kind", KINDS)
def test_no_row_is_changed_in_opening_and_no_field_is_dropped_in_reading(kind, stored, empty_url):
    tables = stored(kind)
    before = rows_of(empty_url, tables)
    Site.open(empty_url).close()
    assert rows_of(empty_url, tables) == before
    with connected(empty_url) as connection:
        found = [(query, row) for query in DOCUMENTS for row in connection.scalars(text(query))]
    assert found
    for query, document in found:
        again = DOCUMENTS[query].write(DOCUMENTS[query].read(document))
        assert leaves(json.loads(document)) <= leaves(json.loads(again)), query


def test_a_site_goes_on_with_its_people_keys_measurements_and_queue(stored, empty_url):
    stored("site")
    with Site.open(empty_url) as site:
        signing_in = Authenticator(site)
        assert signing_in.by_password("bob", PASSWORD, "here", NOW).name == "bob"
        assert signing_in.by_token("alice", TOKEN, "here", NOW).bound_to == "physics"
        carol = Identity(
            issuer="https://login.example",
            subject="subject-1",
            preferred_name="renamed",
            groups=frozenset({"physicists"}),
        )
        assert sign_on(site, carol, NOW).name == "carol"
        assert [each.project for each in projects_of(site, "alice")] == ["physics"]
        assert read_contact(site, "alice").contact.address == "alice@north.example"
        (certificate,) = signing_keys.site_certificates(site, NOW)
        assert signing_keys.site_signer(site, NOW).certificate == certificate

        with site.reading() as records:
            digests = records.connection.scalars(text("SELECT digest FROM replies")).all()
            replies = [etree.fromstring(records.replies.get(each)) for each in digests]
        assert "ReportUsageResponse" in {etree.QName(each).localname for each in replies}

        storage = next(pool for pool in list_pools(site) if pool.name == "storage")
        status = calibration_status(site, storage, NOW)
        assert (status.parts, status.has_lapsed) == (1, False)
        pools = {pool.pool: pool for pool in delivery_report(site, MONDAY, NOW, None, NOW).pools}
        (reported,), (live,) = pools["storage"].parts, pools["vlans"].parts
        assert (reported.used_unit_hours, reported.burst_unit_hours) == (25 * 30, 25 * 20)
        assert (live.highest_use, live.best_effort_unit_hours) == (6, 94.97)
        assert [(each.cause, each.short_by) for each in pools["vlans"].shortfalls] == [
            ("back_end", 4)
        ]
        assert balance(site, "alice", NOW).available == Decimal("387.557576")

        found = agreements_of(site)
        assert ending_of(site, found["signed"].key, NOW).reason == "Not needed"
        assert (found["queued"].state, found["queued"].place) == ("Pending", 1)
        terminate(site, ALICE, found["degraded"].key, None, NOW)
        (cooling,) = (w for w in maintenance.list_windows(site, NOW) if w.reason == "Cooling")
        maintenance.cancel(site, cooling.key, NOW)
        serve_queue(site, NOW)
        assert agreements_of(site)["queued"].state == "Observed"


def test_a_broker_knows_what_it_must_release(stored, empty_url):
    stored("broker")
    with Site.open(empty_url) as broker:
        agreement = agreements_of(broker)["brokered"]
        assert (agreement.sites, unsettled(broker)) == ({"main": "north"}, [])
        assert agreement.price.amount == Decimal("0.8")
        assert [peer.booked for peer in peer_status(broker, NOW)] == [1]
        terminate(broker, ALICE, agreement.key, None, NOW)
        assert [sub.agreement_id for sub in unsettled(broker)] == ["brokered"]
