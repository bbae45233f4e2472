import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import State
from quartermaster.model.errors import InvalidRequest, ResourceUnknown
from quartermaster.services.agreements import history, lifetime
from quartermaster.services.billing import bank
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, once
from tests.support.priced import market
from tests.support.settings import apply_settings


def test_the_history_says_how_and_when_each_ended_page_by_page(site, clock, book):
    start = clock.now
    book(once(1), agreement_id="ran")
    book(once(1), agreement_id="ran too")
    book(once(1, 48, 50), agreement_id="live")
    book(once(1), agreement_id="held", initial_termination=5 * MINUTE)
    book(once(1), by=BOB, agreement_id="bob's")
    cancelled, destroyed = (book(once(1), agreement_id=id).key for id in ("off", "gone"))
    lifetime.terminate(site, ALICE, cancelled, "Plans changed", start + MINUTE)
    for key in (cancelled, destroyed):
        lifetime.destroy(site, ALICE, key, start + 2 * MINUTE)
    now, found = MONDAY + DAY, []
    while page := history.list_ended(site, ALICE, 1, found[-1].key if found else None, now):
        found += page
    assert found == history.list_ended(site, ALICE, 50, None, now)
    assert [(each.ending.how, each.ending.at, each.ending.reason) for each in found] == [
        *[("completed", MONDAY + 17 * HOUR, None)] * 2,
        ("lapsed", start + 5 * MINUTE, None),
        ("destroyed", start + 2 * MINUTE, None),
        ("cancelled", start + MINUTE, "Plans changed"),
    ]
    assert found[-1].state is State.DESTROYED
    with pytest.raises(InvalidRequest, match="1 to 500"):
        history.list_ended(site, ALICE, 501, None, now)


def test_only_its_owner_and_operators_read_an_ended_agreement(site, book):
    key, now = book(once(1), agreement_id="job").key, MONDAY + DAY
    for caller in (ALICE, Account("bob", role=Role.OPERATOR)):
        assert history.find_ended(site, caller, "job", now).key == key
        assert history.read_live_or_ended(site, caller, key, now).state is State.COMPLETE
    assert history.list_ended(site, BOB, 50, None, now) == []
    for read in (history.find_ended, history.read_live_or_ended):
        with pytest.raises(ResourceUnknown):
            read(site, BOB, key, now)
    with pytest.raises(ResourceUnknown):
        history.list_ended(site, BOB, 50, key, now)


def test_a_statement_names_its_tenants_ended_agreements_and_no_others(site, clock, book):
    apply_settings(site, market())
    key = book(once(1), agreement_id="job", name="Training").key
    lifetime.destroy(site, ALICE, key, clock.now)
    bank.deposit(site, "bob", Decimal(1), key, clock.now)

    def names(tenant):
        lines = bank.statement(site, tenant, clock.now - DAY, clock.now + DAY, clock.now)
        return {(line.agreement_id, line.name) for line in lines if line.subject == key}

    assert (names("alice"), names("bob")) == ({("job", "Training")}, {(None, None)})


def test_an_upgrade_recovers_the_endings_that_a_destroy_overwrote(tmp_path):
    dump = Path(__file__).parents[2] / "store/formats/0010-site.sql"
    with closing(sqlite3.connect(tmp_path / "quartermaster.db")) as old:
        old.executescript(dump.read_text())
        keys = [key for (key,) in old.execute("SELECT key FROM agreements LIMIT 3")]
        old.execute("UPDATE agreements SET state = 'Destroyed', ended_at = created_at")
        old.executemany(
            "INSERT INTO audit_events (at, actor, action, subject, detail) "
            "VALUES ('2027-01-01 00:00:00.000000', 'alice', ?, ?, '')",
            zip(
                ("agreement.terminate", "agreement.reject", "agreement.destroy"), keys, strict=True
            ),
        )
        old.commit()
    with Site.open(sqlite_url(tmp_path)) as site:
        endings = [history.ending_of(site, key, MONDAY).how for key in keys]
    assert endings == ["cancelled", "rejected", "destroyed"]
