"""SIGKILL before and after each message of a co-reservation."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import product
from threading import Event

import pytest
import requests
from lxml import etree

from quartermaster.broker.peers.status import unsettled
from quartermaster.wire.agreement.creation import write_create
from tests.broker.federation.topology import POOLS, Witness, new_offer
from tests.support.processes import eventually
from tests.support.soap import Tenant

# The broker logs its decision between these two.
HOLDING = ["InitiateNegotiation", "Negotiate", "CreateAgreement", "GetMultipleResourceProperties"]
DECIDED = ["SetTerminationTime", "Terminate"]
MOMENTS = ["before", "after"]
_OPENING = {"InitiateNegotiation", "CreateAgreement"}
_WAIT_SECONDS = 60


class Tap:
    """Watches one co-reservation at a time: what opens it, and what goes to the addresses it got.

    The broker also reads templates and looks after earlier bookings, at times of its own.
    """

    def __init__(self, broker, sites):
        self._broker = broker
        self._begin(None, None, None)
        for name, site in sites.items():
            site.proxy.watch = partial(self._watch, name)

    def _begin(self, step, action, lost):
        self._step, self._action, self._lost = step, action, lost
        self._opened = []
        self._answered, self._done, self.sent = defaultdict(Event), Event(), []

    def book(self, step, action, lost=None):
        """Calls `action` when south is at `step`, and the others have answered that message."""
        self._begin(step, action, lost)
        offer = new_offer()
        message = write_create(offer)
        # Sent once, since a tenant that tries again would help the broker to recover.
        with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            Tenant(self._broker.server.url).send(etree.tostring(message, encoding="unicode"))
        assert self._done.wait(_WAIT_SECONDS), f"South never came to {step}, only to {self.sent}"
        return offer

    def _watch(self, site, moment, operation, path, message):
        if operation not in _OPENING:
            if not any(f"{path}<".encode() in reply for reply in self._opened):
                return
        elif moment == "after":
            self._opened.append(message)
        if moment == "after":
            self._answered[site, operation].set()
            if (site, operation) == self._lost:
                raise ConnectionResetError
        if site != "south" or self._done.is_set():
            return
        if moment == "before":
            self.sent.append(operation)
        if (operation, moment) == self._step:
            for other in POOLS.keys() - {site, self._lost and self._lost[0]}:
                assert self._answered[other, operation].wait(_WAIT_SECONDS)
            self._action()
            self._done.set()
            raise ConnectionResetError


@pytest.fixture
def tap(broker, sites):
    return Tap(broker, sites)


@pytest.fixture
def outcomes(federation, broker, sites):
    """Once the broker has no more to do: "booked", "released", or what is wrong."""

    def outcomes(offers):
        with broker.site() as site:
            eventually(lambda: not unsettled(site), seconds=120)
        with broker.client() as alice:
            agreed = {s.agreement_id for s in alice.agreements() if s.state.holds_capacity}
        witness = Witness(federation, sites)
        lasting = witness.lasting()

        def outcome(offer):
            taken = witness.taken(offer)
            kept = [site for site in POOLS if (offer.parts[0].start, site) in lasting]
            found = offer.agreement_id in agreed, taken, kept
            if found == (True, dict.fromkeys(POOLS, 6), list(POOLS)):
                return "booked"
            return "released" if found == (False, dict.fromkeys(POOLS, 0), []) else found

        return {step: outcome(offer) for step, offer in offers.items()}

    return outcomes


def test_the_steps_are_all_the_messages_that_a_site_gets(tap):
    tap.book((DECIDED[-1], "after"), lambda: None)
    assert tap.sent == HOLDING + DECIDED


@pytest.mark.parametrize("killed", ["broker", "south"])
def test_a_kill_at_any_step_leaves_all_booked_or_all_released(killed, tap, broker, sites, outcomes):
    victim, offers = {"broker": broker, **sites}[killed], {}
    # The later steps take longest to recover from, so they go first.
    for step in product(reversed(HOLDING + DECIDED), MOMENTS):
        offers[step] = tap.book(step, victim.kill)
        victim.start()
    expected = {step: "booked" if step[0] in DECIDED else "released" for step in offers}
    if victim is broker:
        # West's hold is made but its answer lost, and the broker dies while it releases the others.
        for step in product(["Destroy"], MOMENTS):
            offers[step] = tap.book(step, broker.kill, lost=("west", "CreateAgreement"))
            expected[step] = "released"
            broker.start()
    assert outcomes(offers) == expected
