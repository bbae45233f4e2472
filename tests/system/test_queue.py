import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest

from quartermaster.client import Client
from quartermaster.model.agreements.agreement import State
from quartermaster.model.notices import MAIL, ContactChange
from quartermaster.model.settings import Settings
from quartermaster.services.agreements import queue
from quartermaster.services.notifications.contacts import set_contact
from quartermaster.services.site import Site
from quartermaster.services.site_service import SiteService
from tests.support import PASSWORD
from tests.support.mail import smtp_server
from tests.support.parts import ALICE
from tests.support.processes import eventually
from tests.support.settings import apply_settings
from tests.system.tenants import offer_of, state_of

KILLED_BEFORE_ITS_COMMIT = """
import os, signal, sys
from datetime import UTC, datetime
from quartermaster.services.agreements.queue import serve_queue
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
UnitOfWork.commit = lambda work: os.kill(os.getpid(), signal.SIGKILL)
serve_queue(Site.open(sys.argv[1]), datetime.now(UTC))
"""


def bookings(site):
    """How many entries the pool has, and how many agreements are Observed."""
    with site.reading() as records:
        states = [each.state for each in records.agreements.history(datetime.now(UTC))]
        return len(records.entries.refs("compute")), states.count(State.OBSERVED)


def unsent(site):
    with site.reading() as records:
        return records.personal_outbox.backlogs(MAIL)


@pytest.mark.parametrize("dialect", ["postgres"])
def test_a_cancellation_books_one_request_and_sends_one_mail_across_a_kill(deployment):
    with Site.open(deployment.url) as site, smtp_server() as mailbox:
        apply_settings(site, Settings(notices=mailbox.settings()))
        set_contact(site, "alice", ContactChange(address="alice@example.org"), "alice")
        with deployment.server() as one, deployment.server() as two:
            with Client(one.url, "alice", PASSWORD) as client:
                client.reserve(offer_of(4, "stays"))
                leaving = client.reserve(offer_of(6, "leaves"))
                sizes = {"large": 8, "first": 3, "second": 4}
                keys = [client.reserve(offer_of(n, id), wait=True).key for id, n in sizes.items()]
                leaving.terminate()
            one.kill()
            eventually(lambda: mailbox.mails and not unsent(site))
            assert [state_of(two.url, key) for key in keys] == ["Pending", "Observed", "Pending"]
        # There is room to book it twice.
        queue.serve_queue(site, datetime.now(UTC) + timedelta(minutes=2))
        assert (bookings(site), unsent(site)) == ((2, 2), [])
    (mail,) = mailbox.mails
    assert mail.to == ["alice@example.org"]
    assert "first" in mail["Subject"]
    assert "your turn has come" in mail["Subject"]


def test_a_booking_that_was_killed_is_made_once_by_two_that_found_it(deployment, monkeypatch):
    now = datetime.now(UTC)
    with Site.open(deployment.url) as one, Site.open(deployment.url) as two:
        service = SiteService(one, now)
        full = service.create_agreement(ALICE, offer_of(10, "full"))
        waiting = offer_of(3, "waits", wait_until=timedelta(days=1))
        service.create_agreement(ALICE, waiting, may_wait=True)
        service.terminate(ALICE, full.key, None)
        command = [sys.executable, "-c", KILLED_BEFORE_ITS_COMMIT, deployment.url]
        assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
        assert bookings(one) == (0, 0)

        both_found, book = Barrier(2, timeout=60), queue._book
        monkeypatch.setattr(queue, "_book", lambda *args: (both_found.wait(), book(*args)))
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(queue.serve_queue, (one, two), (now, now)))
        assert bookings(one) == (1, 1)
