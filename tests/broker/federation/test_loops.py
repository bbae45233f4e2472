"""Two brokers that are each other's peers, with a site behind each."""

from collections import Counter
from functools import partial

import pytest

from quartermaster.broker.peers.status import peer_status
from quartermaster.client import InvalidOffer
from tests.broker.federation.topology import BROKER, Witness, new_offer
from tests.support.processes import eventually


@pytest.fixture(scope="module")
def loop(federation, sites):
    left, right = federation.member("left"), federation.member("right")
    # Deeper than the loop is long, so that it is not the depth that cuts it.
    left.apply(BROKER + "depth = 8", [right, sites["north"]])
    right.apply(BROKER + "depth = 8", [left, sites["south"]])
    yield left.start(), right.start()
    left.kill()
    right.kill()


@pytest.fixture(scope="module")
def alice(loop):
    with loop[0].client() as client:
        # It started before its peer, and may not have heard from it yet.
        eventually(lambda: "gpus" in [pool.name for pool in client.pools()])
        yield client


@pytest.fixture(autouse=True)
def _nobody_waits_out_a_deadline(loop, clock):
    yield
    for broker in loop:
        with broker.site() as site:
            problems = [peer.problem or "" for peer in peer_status(site, clock.now)]
        assert not [problem for problem in problems if "in time" in problem]


@pytest.mark.parametrize(
    ("pool", "route", "asked"),
    [("compute", "north", ["north"]), ("gpus", "right/south", ["right", "south"])],
)
def test_a_site_is_asked_once_and_its_offer_comes_once(alice, loop, sites, pool, route, asked):
    rounds = Counter()

    def count(name, moment, operation, *_):
        if (moment, operation) == ("before", "Negotiate"):
            rounds[name] += 1

    for member in (*loop, *sites.values()):
        member.proxy.watch = partial(count, member.name)
    reply = alice.quote(new_offer(**{pool: 1}))
    assert [answer.sites for answer in reply.proposals] == [{pool: route}]
    assert rounds == Counter(asked)


def test_a_booking_through_the_loop_is_made_once(federation, alice, sites):
    offer = new_offer(compute=2, gpus=3)
    assert alice.reserve(offer).read().sites == {"compute": "north", "gpus": "right/south"}
    assert Witness(federation, sites).taken(offer) == {"north": 2, "south": 3, "west": 0}


def test_capacity_is_not_counted_again_on_the_way_round(alice):
    assert {pool.name: pool.capacity for pool in alice.pools()} == {"compute": 10, "gpus": 10}


def test_a_pool_that_nobody_has_is_refused(alice):
    with pytest.raises(InvalidOffer, match='"tapes" is unknown'):
        alice.reserve(new_offer(tapes=1))
