from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy import event, func, select

from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.settings import Retention, Settings
from quartermaster.services import ledger_cache
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.admin.retention import purge, purge_rows
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history
from quartermaster.services.billing.export import hours_used
from quartermaster.services.site import Site
from quartermaster.services.usage.samples import report_usage
from quartermaster.store.admin import retention
from quartermaster.store.tables import metadata
from quartermaster.store.usage.series import SeriesKey
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, MONDAY, once
from tests.support.settings import apply_settings

LATER = MONDAY + 40 * DAY


def keep(site, **days):
    lengths = {kind: number * DAY for kind, number in days.items()}
    apply_settings(site, Settings(retention=Retention(**lengths)))


def rows(site, *tables):
    with site.reading() as records:
        counts = (select(func.count()).select_from(metadata.tables[name]) for name in tables)
        return [records.connection.scalar(count) for count in counts]


def report(site, key, start, count):
    samples = [Sample("main", start + nth * MINUTE, 1) for nth in range(count)]
    report_usage(site, ALICE, key, samples, None, samples[-1].time)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(retention, "_KEYS_AT_ONCE", 3)
    monkeypatch.setattr(retention, "_ROWS_AT_ONCE", 7)


def test_nothing_of_the_users_goes_unless_a_retention_is_set(site, book):
    key = book(once(1)).key
    report(site, key, MONDAY, 5)

    def stored():
        with site.reading() as records:
            used = hours_used(records, SeriesKey(key, "main", "compute"), MONDAY - DAY, LATER)
        return rows(site, "agreements", "audit_events"), used

    before = stored()
    purge(site, MONDAY + 9999 * DAY)
    assert stored() == before
    assert all(before[1])


def test_an_agreement_goes_with_all_that_refers_to_it(site, book, talks, small_batches):
    old, live = book(once(1), agreement_id="old").key, book(once(1, 0, None)).key
    for key in (old, live):
        change = talks(agreement=key)
        change.commit(change.ask(once(2, 0, 17 if key == old else None))[0])
        report(site, key, MONDAY, 20)
    keep(site, agreements=30)
    assert purge_rows(site, LATER)["agreements"] == 1
    assert [summary.key for summary in history(site, LATER)] == [live]
    assert rows(site, "agreement_versions", "usage_series", "usage_samples") == [1, 1, 20]


def test_retention_counts_from_the_real_end(site, book):
    cancelled, complete = book(once(1, 0, None)).key, book(once(1, 0, 48)).key
    terminate(site, ALICE, cancelled, None, MONDAY + DAY)
    keep(site, agreements=30)
    for days, left in ((31, {cancelled, complete}), (31.5, {complete}), (32.5, set())):
        purge(site, MONDAY + days * DAY)
        assert {summary.key for summary in history(site, LATER)} == left


def test_an_agreement_stays_until_it_is_cleaned_up_and_judged(site, book):
    unclean, unjudged = book(once(1)).key, book(once(1)).key
    names = {"name": "a", "pool": "compute", "part": "main", "tenant": "alice", "identity": "alice"}
    sizes = {"start": MONDAY, "end": MONDAY + DAY, "floor": 1, "peak": 1}
    with site.writing() as records:
        records.allotments.add(
            TrackedAllotment(agreement=unclean, phase=Phase.QUARANTINED, **names, **sizes)
        )
        records.verdicts.open(unjudged, ["uptime"], MONDAY)
        records.commit()
    keep(site, agreements=7)
    assert purge_rows(site, LATER)["agreements"] == 0
    with site.writing() as records:
        records.allotments.delete("a")
        (case,) = records.verdicts.due(LATER)
        records.verdicts.advance(replace(case, revision=case.revision + 1), None)
        records.commit()
    assert purge_rows(site, LATER)["agreements"] == 2


def test_a_purged_agreement_id_can_be_used_again(site, book, clock):
    old = book(once(10), agreement_id="again")
    keep(site, agreements=30)
    clock.now = LATER
    purge(site, LATER)
    assert book(once(10, 1000, 1001), agreement_id="again").key != old.key


def test_old_samples_and_events_go_and_newer_ones_stay(site, book, clock, small_batches):
    keys = [book(once(1, 0, None)).key for _ in range(2)]
    for key in keys:
        report(site, key, MONDAY, 10)
    clock.now = MONDAY + 5 * MINUTE
    newest = book(once(1)).key
    keep(site, usage=30, audit=30)
    counts = purge_rows(site, MONDAY + 30 * DAY + 4 * MINUTE)
    assert (counts["usage_samples"], rows(site, "usage_samples")) == (8, [12])
    created = [e.subject for e in audit_log(site, 99) if e.action == "agreement.create"]
    assert created == [newest]


def test_a_dry_run_counts_what_a_purge_deletes(site, book, talks):
    report(site, book(once(1)).key, MONDAY, 5)
    talks().ask(once(1))
    keep(site, agreements=7, usage=7)
    counted = purge_rows(site, LATER, dry_run=True)
    assert (counted["agreements"], counted["usage_samples"], counted["negotiations"]) == (1, 5, 1)
    assert purge_rows(site, LATER) == counted
    assert not any(purge_rows(site, LATER).values())


def test_a_negotiation_stays_while_its_commit_may_be_sent_again(site, talks, clock):
    deal = talks()
    answer = deal.ask(once(1))[0]
    offer = replace(answer.offer, agreement_id="deal")
    key = deal.commit(answer, offer).key
    clock.advance(6 * DAY)
    purge(site, clock.now)
    assert deal.commit(answer, offer).key == key
    purge(site, clock.now + 2 * DAY)
    assert rows(site, "negotiations", "proposals", "agreements") == [0, 0, 1]


def test_a_signed_request_is_remembered_while_any_server_would_take_it(site):
    with site.writing() as records:
        records.keys.is_first_sight("digest", MONDAY, MONDAY)
        records.commit()
    assert purge_rows(site, MONDAY + 30 * MINUTE)["seen_requests"] == 0
    assert purge_rows(site, MONDAY + 2 * HOUR)["seen_requests"] == 1


def test_two_purges_at_once_delete_each_row_once(site, book, small_batches):
    for _ in range(9):
        report(site, book(once(1)).key, MONDAY, 9)
    keep(site, agreements=7)
    with ThreadPoolExecutor(2) as threads:
        counts = list(threads.map(partial(purge_rows, site), [LATER, LATER]))
    assert sum(each["agreements"] for each in counts) == 9
    assert rows(site, "agreements", "usage_series", "usage_samples") == [0, 0, 0]


def test_a_server_that_missed_purged_changes_reads_the_ledger_anew(
    site, site_url, book, free, clock, monkeypatch
):
    monkeypatch.setattr(retention, "_CHANGES_KEPT", 1)
    first = book(once(5))
    with Site.open(site_url) as other:
        terminate(other, ALICE, first.key, None, clock.now)
        for nodes in (1, 2, 4):
            book(once(nodes), at=other)
        assert purge_rows(other, clock.now)["ledger_changes"] == 4
    assert free(9, 17) == [3]


def test_a_snapshot_older_than_the_purged_changes_is_not_used(
    site, site_url, book, clock, monkeypatch
):
    monkeypatch.setattr(retention, "_CHANGES_KEPT", 1)
    monkeypatch.setattr(ledger_cache, "_SNAPSHOT_CHANGES", 4)
    for _ in range(7):
        book(once(1))
    purge(site, clock.now)
    assert rows(site, "ledger_snapshots", "ledger_changes") == [1, 1]
    with Site.open(site_url) as fresh:
        book(once(3), at=fresh)
        with pytest.raises(NoCapacity):
            book(once(1), at=fresh)


def test_noticing_a_purge_costs_a_booking_no_query(site, site_url, book):
    book(once(1))
    statements = []
    with site.reading() as records:
        engine = records.connection.engine
    event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def reads_of_changes():
        statements.clear()
        book(once(1))
        return sum("FROM ledger_changes" in text for text in statements)

    assert reads_of_changes() == 0
    with Site.open(site_url) as other:
        book(once(1), at=other)
    assert reads_of_changes() == 1
