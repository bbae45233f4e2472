from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug import Response

from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.errors import Unavailable
from quartermaster.server.soap import headers
from quartermaster.wire.addressing import REPEAT
from tests.support.brokering import COMPUTE
from tests.support.parts import HOUR, MONDAY, once
from tests.support.soap import Tenant, constant, interval, offer


@pytest.fixture
def pair(grid, monkeypatch):
    monkeypatch.setattr("quartermaster.client.transport._BACKOFF_SECONDS", (0, 0))
    north = grid.site(COMPUTE)
    return grid.site().link({"north": north}), north


@pytest.fixture
def running(pair, clock):
    """A running agreement, whose site's reply to the first Acquire is lost."""
    broker, north = pair
    handle = broker.client().reserve([once(Pmf(((2, 0.5), (8, 0.5))))])
    clock.now, lost = MONDAY + 10 * HOUR, [Response("lost", 502)]

    def meddle(body, truth):
        reply = truth()
        return lost.pop() if lost and b"Acquire" in body else reply

    north.meddle = meddle
    return handle


def test_an_acquire_counts_once_at_the_peer_whose_reply_was_lost(running):
    assert running.acquire(2).acquired == 2
    assert running.acquire(2).acquired == 4


def test_an_acquire_is_not_repeated_at_a_peer_that_would_count_it_again(running, monkeypatch, pair):
    _, north = pair
    lose = north.meddle

    def as_released(body, truth):
        with monkeypatch.context() as patch:
            patch.setattr(headers, "_UNDERSTOOD", headers._UNDERSTOOD - {REPEAT})
            return lose(body, truth)

    north.meddle = as_released
    with pytest.raises(Unavailable):
        running.acquire(2)
    assert running.deliveries()[0].acquired == 2


@pytest.mark.parametrize("nodes", [1, 10], ids=["room for both", "room for one"])
def test_copies_of_an_offer_without_an_id_book_once(pair, nodes):
    broker, north = pair
    body, header = offer(interval(constant(nodes))), "<wsa:MessageID>urn:a</wsa:MessageID>"
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(lambda _: Tenant(broker.url).send(body, None, header), "ab"))
    assert replies[0].address == replies[1].address
    assert (len(broker.live()), len(north.live())) == (1, 1)
