"""The dumps of format 0010: a site with every feature on, and a broker in front of it."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from quartermaster.broker.peers.status import peer_status, unsettled
from quartermaster.services.accounts import sessions
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history, read_any_agreement
from quartermaster.services.billing import bank as banking
from quartermaster.services.delivery.guarantees import verdicts
from quartermaster.services.delivery.status import deliveries
from quartermaster.services.site import Site
from quartermaster.store import documents
from quartermaster.store.billing import bank
from quartermaster.store.broker import forwarded_offers, peers, sub_agreements
from quartermaster.store.capacity import degradations
from quartermaster.store.database import sqlite_url
from quartermaster.store.delivery import enforced_pools
from tests.support.parts import ALICE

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


def opened(kind, folder):
    url = sqlite_url(folder)
    with closing(sqlite3.connect(folder / "quartermaster.db")) as database:
        database.executescript((Path(__file__).parent / f"formats/0010-{kind}.sql").read_text())
    return Site.open(url)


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
                for (text,) in database.execute(query):
                    again = format.write(format.read(text))
                    assert leaves(json.loads(text)) <= leaves(json.loads(again)), query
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
