from datetime import timedelta

import pytest
from werkzeug import Request, Response

from quartermaster.client import Client, RateLimited, Unavailable, transport
from quartermaster.model.settings import Settings
from quartermaster.server.application import create_application
from tests.support import PASSWORD
from tests.support.settings import apply_settings
from tests.support.threads import serving


@pytest.fixture(autouse=True)
def pauses(monkeypatch, clock):
    """A pause moves the clock of both sides, and takes no time."""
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


@pytest.mark.parametrize("method", ["renew", "terminate", "destroy"])
def test_what_may_have_been_done_is_not_sent_again(proxied, method, pauses):
    client, answers = proxied
    booking = client.reserve("compute", 1, end="never")
    answers.append(Response("", 502))
    with pytest.raises(Unavailable):
        getattr(booking, method)()
    assert not pauses
