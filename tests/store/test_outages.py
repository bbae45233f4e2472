"""A database that is down, slow or full gives Unavailable, and a retry finds nothing lost."""

import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from random import Random

import pytest
from sqlalchemy import text

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.errors import Unavailable
from quartermaster.services import ledger_cache
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import history
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.site import Site
from quartermaster.store.database import Database
from tests.support import PASSWORD, POOLS, Clock
from tests.support.parts import ALICE, HOUR, MONDAY, once
from tests.support.postgres import new_postgres
from tests.support.processes import eventually
from tests.support.relays import relay_to

NOW = Clock().now
on_postgres = pytest.mark.parametrize("dialect", ["postgres"])
on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])

FREEZER = """
import os, signal, sys
from quartermaster.services.site import Site
from quartermaster.model.errors import Unavailable
from quartermaster.store.database import Database
from tests.support import Clock
from tests.support.parts import once
try:
    with Site(Database(sys.argv[1], wait_seconds=1.5)).transaction(Clock().now) as work:
        work.lock(["compute"])
        work.book("alice", {"frozen/1": [once(7, 0, 1)]}, None)
        print("locked", flush=True)
        os.kill(os.getpid(), signal.SIGSTOP)
        work.commit()
except Unavailable:
    print("refused")
"""


def impatient(url):
    return Site(Database(url, wait_seconds=0.5))


def book(site, amount, hour=0, pool="compute"):
    id = f"{amount if isinstance(amount, int) else 'uncertain'}-{hour}"
    offer = Offer((once(amount, hour, hour + 1, pool=pool),), agreement_id=id)
    return create_agreement(site, ALICE, offer, NOW)


def free(site, hour=0):
    start = MONDAY + hour * HOUR
    (vacancy,) = retried(lambda: availability(site, "compute", start, start + HOUR, NOW))
    return vacancy.free


def retried(call):
    def attempt():
        with suppress(Unavailable):
            return [call()]

    return eventually(attempt)[0]


def assert_a_retry_books_once(site):
    """After 4 nodes were booked, and a request for 5 failed."""
    assert free(site) == 6
    retried(lambda: book(site, 5))
    assert (free(site), len(retried(lambda: history(site, NOW)))) == (1, 2)


@pytest.fixture(scope="module")
def breakable():
    # Small segments let the log go on under a limit on files. We must not rely on its default.
    with new_postgres("--wal-segsize=1", fsync="off", synchronous_commit="off") as postgres:
        yield postgres


@pytest.fixture
def own(breakable):
    """A PostgreSQL that the test may break, and a site on it with 4 nodes booked."""
    with breakable.database() as name:
        url = breakable.url_of(name)
        with Site.open(url) as site:
            apply_pools(site, POOLS, NOW)
            add_account(site, "alice", PASSWORD)
        with impatient(url) as site:
            retried(lambda: book(site, 4))
            yield breakable, site


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_site_and_its_tasks_outlive_a_restart_of_postgresql(own, mode):
    postgres, site = own
    with site.leading("judge") as leads:
        eventually(leads)
        postgres.stop(mode)
        try:
            assert not leads()
            for call in (site.check, lambda: book(site, 5)):
                with pytest.raises(Unavailable):
                    call()
        finally:
            postgres.start()
        eventually(leads)
    assert_a_retry_books_once(site)


def test_a_frozen_postgresql_is_not_waited_for(own):
    postgres, site = own
    with ExitStack() as thaw, ExitStack() as transaction:
        work = transaction.enter_context(site.transaction(NOW))
        work.lock(["compute"])
        thaw.enter_context(postgres.frozen())
        with pytest.raises(Unavailable), transaction:
            # Several rows go in a pipeline, which has waits of its own.
            work.book("alice", {"hold/1": [once(2, 0, 1), once(3, 0, 1)]}, None)
    assert_a_retry_books_once(site)


def test_no_new_connection_waits_for_a_frozen_postgresql(breakable):
    with breakable.frozen(), pytest.raises(Unavailable):
        Database(f"{breakable.url}&connect_timeout=2")


def test_a_full_postgresql_takes_nothing_and_can_still_be_read(own):
    postgres, site = own
    postgres.stop("fast")
    postgres.start(largest_file=2**20)
    random = Random(1)

    def fill(size):
        for _ in range(5000):
            with site.writing() as records:
                records.audit.add("alice", "fill", "", random.randbytes(size).hex(), NOW)
                records.commit()

    try:
        for size in (800, 1):
            with pytest.raises(Unavailable) as failure:
                fill(size)
        assert "could not extend file" in str(failure.value.__cause__)
        with pytest.raises(Unavailable):
            book(site, 5)
        with pytest.raises(Unavailable, match="cannot be written"):
            site.check()
        assert free(site) == 6
    finally:
        postgres.stop("fast")
        postgres.start()
    assert_a_retry_books_once(site)


@contextmanager
def no_file_can_grow():
    """This fails the COMMIT itself, which is when SQLite writes its log."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def another_server_has_the_pool(site, site_url):
    with Site.open(site_url) as other, other.transaction(NOW) as work:
        work.lock(["compute"])
        yield


@contextmanager
def another_thread_has_the_pool(site, site_url):
    with ThreadPoolExecutor(1) as thread, ExitStack() as stack:
        work = thread.submit(stack.enter_context, site.transaction(NOW)).result()
        work.lock(["compute"])
        yield


@contextmanager
def every_connection_is_busy(site, site_url):
    with ExitStack() as stack:
        with suppress(Unavailable):
            for _ in range(100):
                stack.enter_context(site.reading())
        yield


@pytest.mark.parametrize(
    "trouble", [another_server_has_the_pool, another_thread_has_the_pool, every_connection_is_busy]
)
def test_a_request_gives_up_waiting(site_url, trouble):
    with impatient(site_url) as site:
        retried(lambda: book(site, 4))
        with trouble(site, site_url), pytest.raises(Unavailable):
            book(site, 5)
        assert_a_retry_books_once(site)


@on_sqlite
def test_a_commit_that_sqlite_cannot_write_takes_nothing(site, site_url):
    book(site, 4)
    with no_file_can_grow(), pytest.raises(Unavailable) as failure:
        book(site, 5)
    assert failure.value.__cause__.orig.sqlite_errorname == "SQLITE_IOERR_WRITE"
    assert_a_retry_books_once(site)


@on_sqlite
def test_a_full_sqlite_keeps_all_that_it_acknowledged(site):
    def limit(pages):
        # One thread always gets the same connection.
        with site.reading() as records:
            records.connection.execute(text(f"PRAGMA max_page_count={pages}"))

    limit(1)
    booked = []
    with pytest.raises(Unavailable) as failure:
        booked.extend(book(site, 5, hour) for hour in range(500))
    assert failure.value.__cause__.orig.sqlite_errorname == "SQLITE_FULL"
    assert [free(site, hour) for hour in range(len(booked) + 1)] == [5] * len(booked) + [10]
    limit(10**6)
    book(site, 5, len(booked))
    assert len(history(site, NOW)) == len(booked) + 1


def test_a_server_that_freezes_with_a_pool_locked_books_nothing(site_url, dialect, request):
    command = [sys.executable, "-c", FREEZER, site_url]
    with impatient(site_url) as site, ExitStack() as stack:
        retried(lambda: book(site, 4))
        frozen = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, cwd=request.config.rootpath)
        )
        stack.callback(frozen.kill)
        assert frozen.stdout.readline() == b"locked\n"
        with pytest.raises(Unavailable):
            book(site, 5)
        if dialect == "sqlite":
            # Nothing can take a file's lock from a process that lives.
            frozen.kill()
        assert_a_retry_books_once(site)
        if dialect == "postgres":
            frozen.send_signal(signal.SIGCONT)
            assert frozen.stdout.readline() == b"refused\n"
            assert free(site) == 1


@on_postgres
def test_a_locked_pool_holds_up_no_other(site, site_url):
    with another_server_has_the_pool(site, site_url):
        assert book(site, 5, pool="storage").parts[0].pool == "storage"


@on_postgres
@pytest.mark.parametrize("delivered", [False, True], ids=["request lost", "answer lost"])
def test_the_ledger_stays_right_wherever_a_connection_is_cut(
    site, site_url, postgres, monkeypatch, delivered
):
    # So that transactions also write snapshots of the ledger.
    monkeypatch.setattr(ledger_cache, "_SNAPSHOT_CHANGES", 1)
    uncertain = Pmf(((1, 0.5), (4, 0.5)))
    commits_cut = 0
    with (
        relay_to(postgres) as relay,
        Site.open(site_url.replace(str(postgres.folder), relay.folder)) as cut_off,
    ):

        def cut(message, call, hour, before, after):
            nonlocal commits_cut
            relay.cut_at(message, delivered)
            is_answered = False
            with suppress(Unavailable):
                call()
                is_answered = True
            lost = relay.cut
            relay.cut_at(None)
            if is_answered:
                # What was cut, if anything, is the snapshot that follows the change.
                assert free(site, hour) == after
            elif lost and b"COMMIT\0" in lost:
                commits_cut += 1
                assert free(site, hour) == (after if delivered else before)
            assert free(cut_off, hour) == free(site, hour)
            call()
            assert free(cut_off, hour) == free(site, hour) == after
            return lost

        def cut_both(message, hour):
            key = book(site, uncertain, hour).key
            return [
                cut(message, lambda: book(cut_off, 5, hour), hour, 6, 1),
                cut(message, lambda: terminate(cut_off, ALICE, key, None, NOW), hour, 1, 5),
            ]

        for message in count():
            if not any(cut_both(message, hour=message)):
                break
        # A call's number of messages varies, so counting may step over its commit.
        commits_cut = 0
        cut_both(b"COMMIT\0", hour=message + 1)
    assert commits_cut == 2
