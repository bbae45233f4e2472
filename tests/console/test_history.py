"""An agreement's page tells all that has happened to it."""

from dataclasses import replace

import pytest
import sqlalchemy as sa

from quartermaster.model.accounts import Account, ProjectRole, Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.pools import Pool
from quartermaster.model.time.occurrences import moving, skipping
from quartermaster.services.accounts.projects import join
from quartermaster.services.agreements import approvals, lifetime
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.changes import amend
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.store.accounts.audit import audit
from tests.support import POOLS
from tests.support.console import words
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, MONDAY, daily, once

PAGE = "/console/agreements/"


def told(page):
    return [words(each) for each in page.xpath("//ol[@class='history']/li/div")]


@pytest.fixture
def change(site, clock):
    def change(key, part):
        clock.advance(MINUTE)
        with site.transaction(clock.now, "alice") as work:
            work.lock(["compute"])
            work.release(work.records.entries.owned_by(key))
            amend(work, ALICE, key, Offer((part,)), None)
            work.commit()
        return part

    return change


def test_maintenance_that_cut_it_and_was_withdrawn_is_told_with_its_money(
    busy, site, clock, browse
):
    noon, as_olga = MONDAY + 18 * DAY + 12 * HOUR, site.acting_as("olga")
    window, _ = maintenance.plan(
        as_olga, "compute", noon, noon + 2 * HOUR, clock.now, displace=True
    )
    clock.advance(HOUR)
    maintenance.cancel(as_olga, window.key, clock.now)
    page = browse("alice", timezone_id="Europe/Berlin")
    page.goto(PAGE + busy["workshop"])
    entries = [" ".join(each.split()) for each in page.locator(".history li").all_inner_texts()]
    assert entries == [
        "Sun 31 Jan 2027, 01:00 Booked by alice 1 node of compute, Fri 19 Feb 2027, 10:00 to "
        "18:00.",
        "Sun 31 Jan 2027, 01:00 Charged 0.96 EUR",
        'Wed 10 Feb 2027, 11:30 Cut The pool "compute" has maintenance. It is assured of at most '
        "0 nodes from Fri 19 Feb 2027, 13:00 to Fri 19 Feb 2027, 15:00.",
        # 2 hours at 0.12.
        "Wed 10 Feb 2027, 11:30 Refunded 0.24 EUR What is cut is not paid for.",
        'Wed 10 Feb 2027, 12:30 Restored Maintenance of the pool "compute" was withdrawn. It has '
        "its whole assurance again.",
        "Wed 10 Feb 2027, 12:30 Charged 0.24 EUR What is no longer cut is paid for again.",
    ]


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_maintenance_that_moved_it_is_told_with_its_withdrawal(site, clock, visitor):
    pools = [Pool(name, 10, "nodes", kind="cpu") for name in ("compute", "spare")]
    apply_pools(site, pools, clock.now)
    part = replace(once(8), pool=None, kind="cpu")
    made = create_agreement(site, ALICE, Offer((part,)), clock.now)
    (was,) = made.pools
    window, _ = maintenance.plan(site, was, MONDAY, MONDAY + DAY, clock.now, displace=True)
    (now,) = read_any_agreement(site, made.key, clock.now).pools
    # Neither another pool's window nor a later one had a part in it.
    span = MONDAY + DAY, MONDAY + 2 * DAY
    elsewhere, _ = maintenance.plan(site, now, *span, clock.now)
    clock.advance(MINUTE)
    later, _ = maintenance.plan(site, was, *span, clock.now)
    for each in (elsewhere, later, window):
        maintenance.cancel(site, each.key, clock.now)
    assert told(visitor("alice").get(PAGE + made.key))[1:] == [
        f'Moved The pool "{was}" has maintenance. It was moved from pool "{was}" to "{now}".',
        f'Maintenance withdrawn The maintenance of the pool "{was}" that moved it was withdrawn. '
        "It is not moved back.",
    ]


def test_changes_skips_moves_and_the_end_are_told_even_once_the_log_has_dropped_them(
    site, clock, visitor, change
):
    part = daily(2, days=4)
    key = create_agreement(site, ALICE, Offer((part,)), clock.now).key
    part = change(key, daily(1, days=4))
    change(key, skipping(part, MONDAY + DAY + 9 * HOUR))
    change(key, part)
    change(key, moving(part, MONDAY + 9 * HOUR, MONDAY + 18 * HOUR))
    clock.now = MONDAY + 5 * DAY
    alice = visitor("alice")
    expected = [
        "Booked by alice 2 nodes of compute, Mon 1 Feb 2027, 00:00 to Fri 5 Feb 2027, 00:00 "
        "(daily).",
        "Changed by alice Quantity: 1 node, instead of 2 nodes.",
        "Changed by alice Skipped Tue 2 Feb 2027, 09:00 to 17:00.",
        "Changed by alice Restored Tue 2 Feb 2027, 09:00 to 17:00.",
        "Changed by alice Moved the occurrence of Mon 1 Feb 2027, 09:00 to Mon 1 Feb 2027, 18:00.",
        "Completed",
    ]
    assert told(alice.get(PAGE + key)) == expected
    with site.writing() as records:
        records.audit._connection.execute(sa.delete(audit))
        records.commit()
    assert told(alice.get(PAGE + key)) == [each.replace(" by alice", "") for each in expected]


def test_only_an_operator_learns_which_operator_acted(site, clock, visitor, operator):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    key = create_agreement(site, ALICE, Offer((once(1),)), clock.now, may_wait=True).key
    approvals.approve(site.acting_as("bob"), key, clock.now)
    reason = "<b>Moved</b> to 2027-03-01T09:00:00Z"
    lifetime.terminate(site, Account("bob", Role.OPERATOR), key, reason, clock.now)
    for reader, who in ((visitor("alice"), "an operator"), (operator, "bob")):
        first, *rest = told(reader.get(PAGE + key))
        assert first.startswith("Requested by alice 1 node of compute")
        assert rest == [f"Approved by {who}", f"Cancelled by {who} Reason: {reason}"]


def test_a_long_history_shows_its_end_and_leads_to_the_rest(
    site, clock, visitor, change, monkeypatch
):
    monkeypatch.setattr("quartermaster.console.agreements._ENTRIES", 2)
    key = create_agreement(site, ALICE, Offer((once(1),)), clock.now).key
    change(key, once(2))
    change(key, once(3))
    alice = visitor("alice")
    page = alice.get(PAGE + key)
    (link,) = page.xpath("//a[.='Show 1 earlier event']/@href")
    assert told(alice.get(link))[1:] == told(page)


def test_a_viewer_is_offered_nothing_that_it_may_not_do(busy, site, clock, visitor):
    join(site, "climate", "alice", ProjectRole.VIEWER, clock.now)
    address = PAGE + busy["forecast"]

    def offered(page):
        links = page.xpath("//main//a/@href")
        return [each for each in links if each.endswith(("/change", "/cancel", "/book"))]

    assert len(offered(visitor("carol").get(address))) == 2
    alice = visitor("alice")
    page = alice.get(address)
    assert told(page)[0].startswith("Booked by carol")
    assert (offered(page), page.xpath("//main//button")) == ([], [])
    assert "skip or move" not in words(page)
