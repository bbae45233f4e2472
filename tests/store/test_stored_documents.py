"""The dumps of format 0010: a site with every feature on, and a broker in front of it."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from sqlalchemy import MetaData, NullPool, create_engine, text

from quartermaster.broker.peers.status import peer_status, unsettled
from quartermaster.client import Client
from quartermaster.model.accounts import Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.errors import NotAllowed, NotAuthenticated
from quartermaster.model.sharing import PolicyRefused
from quartermaster.server.application import create_application
from quartermaster.services.accounts import sessions
from quartermaster.services.accounts.management import list_accounts
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.billing import bank as banking
from quartermaster.services.delivery.guarantees import verdicts
from quartermaster.services.delivery.status import deliveries
from quartermaster.services.site import Site
from quartermaster.store import documents, schema
from quartermaster.store.admin.backups import batches, fill
from quartermaster.store.billing import bank
from quartermaster.store.broker import forwarded_offers, peers, sub_agreements
from quartermaster.store.capacity import degradations
from quartermaster.store.database import sqlite_url
from quartermaster.store.delivery import enforced_pools
from tests.support import PASSWORD
from tests.support.parts import ALICE, DAY, HOUR, once
from tests.support.threads import serving

# When they were dumped.
NOW = datetime(2040, 1, 3, 1, 30, tzinfo=UTC)
DOCUMENTS = {
    "SELECT definition FROM pools": documents.POOL,
    "SELECT document FROM settings WHERE name = 'site'": documents.SETTINGS,
    "SELECT terms FROM agreements": documents.TERMS,
    "SELECT part FROM ledger_entries": documents.PART,
    "SELECT document FROM proposals": documents.PROPOSAL,
    "SELECT endpoint FROM subscriptions": documents.ENDPOINT,
    "SELECT document FROM outbox_notices": documents.NOTICE,
    "SELECT document FROM verdicts WHERE document IS NOT NULL": documents.VERDICT,
    "SELECT document FROM purses": bank._ACCOUNT,
    "SELECT document FROM charges": bank._CHARGE,
    "SELECT document FROM degradations": degradations._DEGRADATION,
    "SELECT setup FROM enforced_pools": enforced_pools._SETUP,
    "SELECT document FROM legs": sub_agreements._SUB_AGREEMENT,
    "SELECT document FROM passed_offers": forwarded_offers._OFFERS,
    "SELECT document FROM peers": peers._RECORD,
}


def dumped(kind, folder):
    url = sqlite_url(folder)
    with closing(sqlite3.connect(folder / "quartermaster.db")) as database:
        database.executescript((Path(__file__).parent / f"formats/0010-{kind}.sql").read_text())
    return url


def opened(kind, folder):
    return Site.open(dumped(kind, folder))


def connected(url):
    return create_engine(url, poolclass=NullPool).begin()


def rows_of(url, tables):
    """By table, the columns that `tables` has."""
    with connected(url) as connection:
        return {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in tables.tables.items()
        }


@pytest.fixture
def earlier(empty_url, tmp_path):
    """The tables of the site, which is at `empty_url` and not yet migrated.

    It gains an operator, a disabled account, and one with the name of alice's organisation.
    """
    copy = text("""INSERT INTO accounts (name, role, disabled, password_hash)
        SELECT :name, :role, :disabled, password_hash FROM accounts WHERE name = 'alice'""")
    with connected(dumped("site", tmp_path / "dump")) as source, connected(empty_url) as target:
        for name, role in (("olga", "operator"), ("gone", "tenant"), ("physics", "tenant")):
            source.execute(copy, {"name": name, "role": role, "disabled": name == "gone"})
        (tables := MetaData()).reflect(source, only=lambda name, _: name != "alembic_version")
        schema.migrate(target, "0010")
        fill(target, batches(source, tables), tables)
    return tables


def agreements_of(site):
    return {
        each.agreement_id: read_any_agreement(site, each.key, NOW) for each in history(site, NOW)
    }


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, each in items for leaf in leaves(each, (*path, key))}


def test_no_stored_field_is_dropped_in_reading(tmp_path):
    """A renamed field that has a default would be read without any error."""
    seen = set()
    for kind in ("site", "broker"):
        opened(kind, tmp_path / kind).close()
        with closing(sqlite3.connect(tmp_path / kind / "quartermaster.db")) as database:
            for query, format in DOCUMENTS.items():
                for (stored,) in database.execute(query):
                    again = format.write(format.read(stored))
                    assert leaves(json.loads(stored)) <= leaves(json.loads(again)), query
                    seen.add(query)
    assert seen == DOCUMENTS.keys()


def test_a_site_goes_on_with_its_money_cuts_deliveries_and_verdicts(tmp_path):
    with opened("site", tmp_path) as site:
        found = agreements_of(site)
        (cut,) = found["degraded"].degradations[0].cuts
        assert (cut.start.hour, cut.end.hour, cut.left) == (10, 12, 5)
        assert found["bid"].bid.amount == Decimal("0.5")
        assert [each.delivered for each in deliveries(site, found["enforced"], NOW)] == [4]
        assert [each.violations for each in verdicts(site, found["enforced"], NOW)] == [1]
        assert sessions.holder(site, "feed-of-alice", "feed", NOW) == ALICE
        before = banking.balance(site, "alice", NOW)
        assert (before.available, before.escrowed) == (Decimal("538.4"), Decimal("0.2"))
        terminate(site, ALICE, found["degraded"].key, None, NOW)
        refunded = banking.balance(site, "alice", NOW).available - before.available
        assert refunded == found["degraded"].price.amount == Decimal("6.4")


def test_a_broker_knows_what_it_must_release(tmp_path):
    with opened("broker", tmp_path) as broker:
        agreement = agreements_of(broker)["brokered"]
        assert (agreement.sites, unsettled(broker)) == ({"main": "north"}, [])
        assert [peer.booked for peer in peer_status(broker, NOW)] == [1]
        terminate(broker, ALICE, agreement.key, None, NOW)
        assert [(sub.agreement_id, sub.peer) for sub in unsettled(broker)] == [
            ("brokered", "north")
        ]


def test_migrating_keeps_every_row_as_it_was(earlier, empty_url):
    before = rows_of(empty_url, earlier)
    Site.open(empty_url).close()
    assert rows_of(empty_url, earlier) == before
    assert all(before[name] for name in ("accounts", "settings", "purses", "agreements"))


def test_accounts_sign_in_and_book_as_before_within_their_quotas_and_money(earlier, empty_url):
    def offer(nodes):
        return Offer((replace(once(nodes), start=NOW + 40 * DAY, end=NOW + 40 * DAY + HOUR),))

    with Site.open(empty_url) as site, serving(create_application(site, clock=lambda: NOW)) as url:
        assert [(each.name, each.role, each.disabled) for each in list_accounts(site)] == [
            ("alice", Role.TENANT, False),
            ("broker", Role.BROKER, False),
            ("gone", Role.TENANT, True),
            ("olga", Role.OPERATOR, False),
            ("physics", Role.TENANT, False),
        ]
        with Client(url, "gone", PASSWORD) as gone, pytest.raises(NotAuthenticated):
            gone.agreements()
        with Client(url, "alice", PASSWORD, project="physics") as alice, pytest.raises(NotAllowed):
            alice.agreements()
        for name, count, money in (("olga", 6, None), ("physics", 0, None), ("broker", 2, "598.8")):
            with Client(url, name, PASSWORD) as client:
                assert len(client.agreements()) == count
                assert money is None or client.balance().available == Decimal(money)
        with Client(url, "alice", PASSWORD) as alice:
            ids = {each.agreement_id for each in alice.agreements()}
            assert ids == {"degraded", "enforced", "hold", "bid"}
            assert [each.rule for each in alice.entitlements()] == [
                'quota of "alice" in "compute" (9 at once, 1000 unit-hours in any 7 days)',
                'commitment share of "physics" in "compute" '
                "(90% over 1 hour, bursts of 90% over 1 minute)",
            ]
            with pytest.raises(PolicyRefused):
                alice.reserve(offer(10))
            booked = alice.reserve(offer(2)).read()
            assert (booked.tenant, booked.price.amount) == ("alice", Decimal("0.1"))
            assert alice.balance().available == Decimal("538.3")
