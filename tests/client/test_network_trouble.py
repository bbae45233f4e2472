import re
import socket
from contextlib import contextmanager
from io import BytesIO

import pytest

from quartermaster.client import Client, InvalidRequest, Unavailable
from quartermaster.server.application import create_application
from tests.support import PASSWORD
from tests.support.threads import serving


@contextmanager
def client_of(application):
    with serving(application) as url, Client(url, "alice", PASSWORD) as client:
        yield client


def page(status, start_response):
    start_response(status, [("Content-Type", "text/html")])
    return [b"<html><body>Not here</body></html>"]


@pytest.mark.parametrize("listening", [False, True])
def test_a_closed_port_and_a_silent_server_are_unavailable(listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        with Client(url, "alice", PASSWORD, timeout=0.1) as client:
            with pytest.raises(Unavailable, match=url):
                client.pools()
            with pytest.raises(Unavailable, match='its id is "job"'):
                client.reserve("compute", 1, end="never", agreement_id="job")


@pytest.mark.parametrize("status", ["200 OK", "404 Not Found"])
def test_another_kind_of_server_is_named_as_such(status):
    with (
        client_of(lambda _, start_response: page(status, start_response)) as client,
        pytest.raises(InvalidRequest, match="Check the URL"),
    ):
        client.pools()


def test_an_offer_whose_reply_is_lost_books_once(site, clock):
    application, posts = create_application(site, clock=clock), []

    def losing_the_first_reply(environ, start_response):
        if environ["REQUEST_METHOD"] == "POST":
            posts.append(environ)
            if len(posts) == 1:
                list(application(environ, lambda *_: None))
                return page("502 Bad Gateway", start_response)
        return application(environ, start_response)

    with client_of(losing_the_first_reply) as client:
        booking = client.reserve("compute", 1, end="never")
        assert len(posts) == 2
        assert [summary.key for summary in client.agreements()] == [booking.key]


def test_calls_go_to_the_url_given_whatever_the_site_calls_itself(site, clock, server):
    posts = []
    application = create_application(site, clock=clock, public_url=server)

    def counting(environ, start_response):
        posts.append(environ["REQUEST_METHOD"])
        return application(environ, start_response)

    with client_of(counting) as client:
        client.reserve("compute", 1, end="never").read()
    assert posts.count("POST") == 2


def test_rounds_and_commits_whose_replies_are_lost_count_once(site, clock):
    application, lost = create_application(site, clock=clock), []

    def losing_each_first_reply(environ, start_response):
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = BytesIO(body)
        offered = re.search(rb'OfferId="\w+"|site-\w+', body)
        if offered and offered[0] not in lost:
            lost.append(offered[0])
            list(application(environ, lambda *_: None))
            return page("502 Bad Gateway", start_response)
        return application(environ, start_response)

    with client_of(losing_each_first_reply) as client:
        booking = client.bargain("compute", 1, start="2040-01-02T09:00Z", duration="PT1H")
        changed = booking.change(extend="PT1H")
        assert (len(lost), changed.version, changed.end.hour) == (4, 2, 11)
        assert [summary.key for summary in client.agreements()] == [booking.key]


def test_a_site_that_calls_itself_otherwise_can_be_negotiated_with(site, clock, server):
    with client_of(create_application(site, clock=clock, public_url=f"{server}/qm")) as client:
        assert client.bargain("compute", 1, end="never").change(quantity=2).version == 2
