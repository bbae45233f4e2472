"""Bookings that share a transaction are answered as if each had had its own."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial

import pytest
from sqlalchemy import Engine, event

from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import Bank, InsufficientFunds
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.errors import AgreementIdInUse, Unavailable
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import PolicyRefused, Quota, Sharing
from quartermaster.services import group_commit
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import history
from quartermaster.services.billing import bank
from quartermaster.services.capacity.pools import availability
from quartermaster.services.repeats import answer_once
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from tests.support import Clock
from tests.support.parts import ALICE, BOB, HOUR, MONDAY, once
from tests.support.processes import eventually
from tests.support.settings import apply_settings

NOW = Clock().now

KILLED = """
import os, signal, sys
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from tests.services import test_group_commit as tests
tests.group_commit._PATIENCE_SECONDS = tests.group_commit._MOST_SECONDS = 60
def commit_and_die(work, commit=UnitOfWork.commit):
    if sys.argv[2] == "after":
        commit(work)
    os.kill(os.getpid(), signal.SIGKILL)
UnitOfWork.commit = commit_and_die
site = Site.open(sys.argv[1])
def book(amount):
    print(tests.booking(site, amount)(), flush=True)
tests.together(site, *(lambda amount=amount: book(amount) for amount in (1, 2, 3)))
"""


@pytest.fixture(autouse=True)
def _whole_groups(monkeypatch):
    monkeypatch.setattr(group_commit, "_PATIENCE_SECONDS", 60)
    monkeypatch.setattr(group_commit, "_MOST_SECONDS", 60)


def booking(site, amount, caller=ALICE, id=None):
    offer = Offer((once(amount, 0, 1),), agreement_id=id or f"of-{amount}")
    return partial(create_agreement, site, caller, offer, NOW)


def together(site, *calls):
    """Each call's result or error, after all have queued, in order, for the locked pool."""
    site.load_ledgers(["compute"])
    queues, futures = group_commit._queues._waiting, []

    def has_queued():
        queue = queues.get((site, frozenset(["compute"])))
        return queue is not None and len(queue) == len(futures) - 1

    with ThreadPoolExecutor(len(calls)) as threads, site.writing() as records:
        records.pools.lock(["compute"])
        for call in calls:
            futures.append(threads.submit(call))
            eventually(has_queued)
    return [future.exception() or future.result() for future in futures]


def kinds(outcomes):
    return [type(outcome) for outcome in outcomes]


def free(site):
    (vacancy,) = availability(site, "compute", MONDAY, MONDAY + HOUR, NOW)
    return vacancy.free


def assert_stored(site, site_url, ids, left):
    """In the database, and in the ledger that the next booking meets."""
    with Site.open(site_url) as restarted:
        assert sorted(each.agreement_id for each in history(restarted, NOW)) == ids
        assert free(restarted) == free(site) == left
    with pytest.raises(NoCapacity):
        booking(site, left + 1, BOB, "too much")()
    booking(site, left, BOB, "the rest")()


def test_waiting_bookings_share_one_commit(site, site_url):
    commits = []
    event.listen(Engine, "commit", note := lambda connection: commits.append(connection))
    try:
        made = together(site, booking(site, 1, BOB), booking(site, 2), booking(site, 3))
    finally:
        event.remove(Engine, "commit", note)
    assert [(each.tenant, each.agreement_id) for each in made] == [
        ("bob", "of-1"),
        ("alice", "of-2"),
        ("alice", "of-3"),
    ]
    assert len(commits) == 1
    assert_stored(site, site_url, ["of-1", "of-2", "of-3"], 4)


def test_a_group_does_not_overbook(site, site_url):
    outcomes = together(site, booking(site, 6), booking(site, 5), booking(site, 3))
    assert kinds(outcomes) == [Agreement, NoCapacity, Agreement]
    assert_stored(site, site_url, ["of-3", "of-6"], 1)


def test_a_quota_counts_the_earlier_members(site):
    quota = Quota(tenant="alice", pool="compute", peak=4)
    apply_settings(site, Settings(sharing=Sharing(quotas=(quota,))))
    outcomes = together(site, booking(site, 3), booking(site, 2), booking(site, 1))
    assert kinds(outcomes) == [Agreement, PolicyRefused, Agreement]


def test_a_member_that_fails_after_writing_undoes_no_other(site, site_url):
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=Bank())
    apply_settings(site, Settings(tariff=tariff))
    bank.deposit(site, "alice", Decimal(100), "", NOW)
    outcomes = together(site, booking(site, 1), booking(site, 2, BOB), booking(site, 3))
    assert kinds(outcomes) == [Agreement, InsufficientFunds, Agreement]
    bank.deposit(site, "bob", Decimal(100), "", NOW)
    assert_stored(site, site_url, ["of-1", "of-3"], 6)


def test_an_agreement_id_counts_once_in_a_group(site, site_url):
    first, again, other = together(
        site, booking(site, 2), booking(site, 2), booking(site, 3, id="of-2")
    )
    assert (again.key, type(other)) == (first.key, AgreementIdInUse)
    assert_stored(site, site_url, ["of-2"], 8)


@pytest.mark.parametrize("digests", ["abc", "aba"])
def test_each_message_id_gets_its_own_reply_once(site, digests):
    book = partial(create_agreement, site, ALICE, Offer((once(1, 0, 1),)), NOW)
    sends = [
        partial(answer_once, site, digest, NOW, book, lambda agreement: agreement.key.encode())
        for digest in digests
    ]
    replies = together(site, *sends)
    assert replies == [send() for send in sends]
    assert len(set(replies)) == len(set(digests)) == 10 - free(site)


@pytest.mark.parametrize("is_made", [False, True])
def test_a_commit_in_doubt_is_neither_acknowledged_nor_made_twice(
    site, site_url, monkeypatch, is_made
):
    def commit(work):
        durable = work.records.commit

        def fail():
            if is_made:
                durable()
            raise Unavailable("The connection was lost.")

        work.records.commit = fail
        usual(work)

    usual = UnitOfWork.commit
    with monkeypatch.context() as patch:
        patch.setattr(UnitOfWork, "commit", commit)
        assert kinds(together(site, booking(site, 1), booking(site, 2))) == [Unavailable] * 2
    assert_stored(site, site_url, *((["of-1", "of-2"], 7) if is_made else ([], 10)))


def test_a_member_gives_up_on_a_leader_that_cannot_get_the_lock(site, site_url, monkeypatch):
    monkeypatch.setattr(group_commit, "_PATIENCE_SECONDS", 0.01)
    locks = site, frozenset(["compute"])
    group_commit._queues.join(locks, group_commit._Member(None, NOW))
    try:
        booking(site, 2)()
    finally:
        group_commit._queues.hand_over(locks)
    assert_stored(site, site_url, ["of-2"], 8)


@pytest.mark.parametrize(("moment", "ids"), [("before", []), ("after", ["of-1", "of-2", "of-3"])])
def test_a_kill_at_the_commit_leaves_a_whole_group_or_none(site, site_url, request, moment, ids):
    command = [sys.executable, "-c", KILLED, site_url, moment]
    killed = subprocess.run(command, capture_output=True, cwd=request.config.rootpath, check=False)
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, b""), killed.stderr
    assert_stored(site, site_url, ids, 4 if ids else 10)
