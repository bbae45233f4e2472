"""One block in one process has each task."""

import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from quartermaster.store.database import Database
from tests.support.postgres import connect
from tests.support.processes import eventually

HOLDER = """
import sys, time
from quartermaster.store.database import Database
with Database(sys.argv[1], wait_seconds=float(sys.argv[2])).leading("judge") as leads:
    print(leads(), flush=True)
    while True:
        time.sleep(0.05)
        leads()
"""


@pytest.fixture
def other(site_url):
    with closing(Database(site_url)) as database:
        yield database


@contextmanager
def holder(url, wait_seconds=30):
    command = [sys.executable, "-c", HOLDER, url, str(wait_seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"True\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("same_process", [True, False])
def test_a_task_has_one_holder_until_its_block_ends(site, other, same_process):
    rival = site if same_process else other
    with rival.leading("judge") as second, rival.leading("reconcile ä/../b") as unrelated:
        with site.leading("judge") as first:
            assert [first(), second(), first(), unrelated()] == [True, False, True, True]
        assert second()


def test_a_block_that_never_led_takes_nothing_from_the_holder(site, other):
    with site.leading("judge") as first, other.leading("judge") as third:
        assert first()
        with site.leading("judge") as second:
            assert not second()
        assert [third(), first()] == [False, True]


def test_the_task_of_a_killed_process_is_free(site, site_url):
    with holder(site_url) as process, site.leading("judge") as leads:
        assert not leads()
        process.kill()
        eventually(leads)


@pytest.mark.parametrize("dialect", ["postgres"])
def test_the_task_of_a_frozen_process_is_free(site, site_url):
    with holder(site_url, wait_seconds=2) as process, site.leading("judge") as leads:
        assert not leads()
        process.send_signal(signal.SIGSTOP)
        eventually(leads)


@pytest.mark.parametrize("dialect", ["postgres"])
def test_all_tasks_share_a_connection_and_are_lost_with_it(site, site_url, other):
    with site.leading("judge") as judges, site.leading("purge") as purges:
        assert [judges(), purges()] == [True, True]
        with connect(site_url) as connection:
            ((pid,),) = connection.execute(
                "SELECT DISTINCT pid FROM pg_locks JOIN pg_database d ON d.oid = database "
                "WHERE locktype = 'advisory' AND datname = current_database()"
            )
            connection.execute("SELECT pg_terminate_backend(%s, 30000)", [pid])
        with other.leading("judge") as rival:
            assert [rival(), purges(), judges()] == [True, True, False]
        assert judges()


def test_a_closed_site_can_be_used_again(site, other):
    # A server closes its site before it forks, and each worker goes on with it.
    with site.leading("judge") as leads:
        assert leads()
    site.close()
    site.check()
    with site.leading("judge") as leads, other.leading("judge") as rival:
        assert [leads(), rival()] == [True, False]
