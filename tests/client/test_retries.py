import re
from collections import Counter
from datetime import timedelta
from io import BytesIO

import pytest
from sqlalchemy import select
from werkzeug import Request, Response

from quartermaster.client import Client, RateLimited, Unavailable, transport
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from quartermaster.server.soap import headers
from quartermaster.services.accounts import rate_limits
from quartermaster.store.accounts.audit import audit
from quartermaster.wire.addressing import REPEAT
from tests.support import PASSWORD
from tests.support.samples import allow_calls
from tests.support.settings import apply_settings
from tests.support.threads import serving


@pytest.fixture(autouse=True)
def pauses(monkeypatch, clock):
    """A pause moves the clock of both sides, and takes no time."""
    monkeypatch.setattr(rate_limits, "monotonic", lambda: clock.now.timestamp())
    pauses = []
    monkeypatch.setattr(transport, "monotonic", lambda: clock.now.timestamp())
    monkeypatch.setattr(
        transport, "sleep", lambda s: pauses.append(s) or clock.advance(timedelta(seconds=s))
    )
    return pauses


@pytest.fixture
def proxied(site, clock):
    """A client, and a list of answers that its proxy gives before it passes requests on."""
    application, answers = create_application(site, clock=clock), []

    @Request.application
    def proxy(request):
        return answers.pop() if answers else application

    with serving(proxy) as url, Client(url, "alice", PASSWORD) as client:
        client.pools()
        yield client, answers


def test_a_rate_limit_is_waited_out_for_any_call(site, client, pauses):
    booking = client.reserve("compute", 1, end="never")
    apply_settings(site, Settings(rate_limit=0.1))
    booking.read()
    booking.destroy()
    assert pauses == [9]


def test_a_wait_past_the_time_out_is_raised_at_once(site, client, pauses):
    apply_settings(site, Settings(rate_limit=0.01))
    client.pools()
    with pytest.raises(RateLimited) as refusal:
        client.reserve("compute", 1, end="never")
    assert (refusal.value.retry_after, pauses) == (99, [])


def test_waits_add_up_to_less_than_the_time_out(proxied, pauses):
    client, answers = proxied
    answers += [Response("", 429, {"Retry-After": "12"})] * 5
    with pytest.raises(RateLimited):
        client.pools()
    assert pauses == [12, 12]


@pytest.mark.parametrize("answer", [Response("", 503), Response("", 429, {"Retry-After": "soon"})])
def test_a_read_is_tried_three_times(proxied, answer):
    client, answers = proxied
    answers += [answer] * 5
    with pytest.raises(Unavailable):
        client.pools()
    assert len(client.pools()) == 2
    assert not answers


@pytest.fixture
def lossy(site, clock):
    """A client whose proxy loses the first reply to each request."""
    application, seen = create_application(site, clock=clock), set()

    @Request.application
    def proxy(request):
        body = request.get_data()
        environ = request.environ | {"wsgi.input": BytesIO(body)}
        reply = Response.from_app(application, environ, buffered=True)
        if not body or (id := re.search(rb"MessageID>([^<]+)", body)[1]) in seen:
            return reply
        seen.add(id)
        return Response("lost", 502)

    with serving(proxy) as url, Client(url, "alice", PASSWORD) as client:
        yield client


def test_every_change_is_retried_and_counts_once(lossy, site):
    booking = lossy.reserve("compute", {2: 0.5, 8: 0.5}, end="never")
    assert booking.acquire(3).acquired == 3
    assert booking.release(1).acquired == 2
    allow_calls(site, booking.address)
    subscription = booking.subscribe(booking.address)
    subscription.renew(timedelta(hours=1))
    subscription.unsubscribe()
    with lossy.negotiate():
        booking.renew(timedelta(hours=1))
    booking.terminate()
    booking.destroy()
    with site.reading() as records:
        actions = records.connection.scalars(select(audit.c.action).where(audit.c.actor == "alice"))
        assert list(Counter(actions).values()) == [1] * 11


def test_a_site_that_would_count_a_repeat_again_gets_only_harmless_ones(lossy, monkeypatch):
    monkeypatch.setattr(headers, "_UNDERSTOOD", headers._UNDERSTOOD - {REPEAT})
    booking = lossy.reserve("compute", {2: 0.5, 8: 0.5}, end="never")
    with pytest.raises(Unavailable, match="HTTP 502"):
        booking.acquire(3)
    assert booking.deliveries()[0].acquired == 3
