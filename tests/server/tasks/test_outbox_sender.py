"""The outbox sender's threads, with real receivers on loopback."""

import queue
import threading
from contextlib import ExitStack, contextmanager

import pytest
from lxml import etree
from werkzeug import Request, Response

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.notifications import Endpoint
from quartermaster.model.settings import Settings
from quartermaster.server.tasks import outbox_sender
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.notifications.outbox import due_messages
from quartermaster.services.notifications.subscriptions import subscribe
from quartermaster.wire.notification.messages import read_notices
from tests.support.notices import listen
from tests.support.parts import ALICE, DAY, MINUTE, once
from tests.support.settings import apply_settings
from tests.support.threads import serving


@pytest.fixture
def hosts(site, monkeypatch):
    """Two hosts. Calls below /slow hang until `release` is set, and the first to /flaky fails."""
    monkeypatch.setattr(outbox_sender, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(outbox_sender, "_TIMEOUT_SECONDS", 600)
    calls, release, failures = queue.Queue(), threading.Event(), [503]

    @Request.application
    def application(request):
        if request.path.startswith("/slow"):
            release.wait(600)
        else:
            calls.put(etree.fromstring(request.get_data()))
        return Response(status=failures.pop() if request.path == "/flaky" and failures else 202)

    with ExitStack() as stack:
        urls = tuple(stack.enter_context(serving(application)) for _ in range(2))
        stack.callback(release.set)
        apply_settings(site, Settings(callback_urls=urls))
        yield urls, calls, release


@contextmanager
def running(site, clock, release):
    stop = threading.Event()
    thread = outbox_sender.start_outbox_sender(site, clock, stop)
    try:
        yield
    finally:
        stop.set()
        release.set()
        thread.join(60)
    assert not thread.is_alive()


def book(site, clock, names):
    for name in names:
        create_agreement(site, ALICE, Offer((once(1),), agreement_id=name), clock.now)


def test_slow_receivers_hold_up_nobody_on_their_host_or_another(site, clock, hosts):
    (crowded, shared), calls, release = hosts
    for nth in range(12):
        listen(site, clock.now, to=f"{crowded}/slow/{nth}")
        listen(site, clock.now, to=f"{shared}/slow")
    listen(site, clock.now, to=f"{shared}/quick")
    book(site, clock, "abcde")
    with running(site, clock, release):
        heard = [read_notices(calls.get(timeout=60))[0].agreement_id for _ in range(5)]
    assert heard == list("abcde")
    assert len(due_messages(site, clock.now + DAY)) == 24


def test_a_refused_notice_comes_again_as_it_was_before_the_next(site, clock, hosts):
    (url, _), calls, release = hosts
    to = Endpoint(f"{url}/flaky", ('<Order xmlns="urn:shop">7</Order>',))
    subscribe(site, ALICE, None, to, frozenset(), None, clock.now)
    book(site, clock, ["<a> & é", "b"])
    with running(site, clock, release):
        envelopes = [calls.get(timeout=60)]
        clock.advance(MINUTE)
        envelopes += [calls.get(timeout=60) for _ in range(2)]
    notices = [read_notices(envelope)[0] for envelope in envelopes]
    assert [notice.agreement_id for notice in notices] == ["<a> & é", "<a> & é", "b"]
    ids = [envelope.findtext("{*}Header/{*}MessageID") for envelope in envelopes]
    assert ids == [notice.id for notice in notices]
    assert ids[0] == ids[1] != ids[2]
    assert envelopes[0].findtext("{*}Header/{urn:shop}Order") == "7"
    assert due_messages(site, clock.now + DAY) == []
