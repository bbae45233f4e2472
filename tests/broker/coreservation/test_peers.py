"""Peers that are slow, dead, wrong, or brokers themselves."""

import gzip
import socket
import threading
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import requests
from werkzeug import Response

from quartermaster.broker.peers.status import peer_status, unsettled
from quartermaster.client.peer_transport import REPLY_BYTES
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidOffer, Unavailable
from quartermaster.model.peers import Peer
from quartermaster.services.accounts.management import trust_certificate
from quartermaster.services.accounts.signing_keys import rotate_key
from quartermaster.wire.namespaces import GLUE
from tests.support import PASSWORD, key_files
from tests.support.brokering import COMPUTE, SECOND, STORAGE
from tests.support.parts import once
from tests.support.signing import signer
from tests.support.soap import Tenant


def problems(broker):
    return {each.name: each.problem for each in peer_status(broker.site, broker.grid.clock())}


def sites_in(reply):
    return [offer.sites["main"] for offer in reply.proposals]


def test_a_slow_or_dead_site_costs_only_its_offers_and_what_it_holds_late_is_released(
    grid, monkeypatch
):
    good, slow = grid.site(COMPUTE), grid.site(COMPUTE)
    broker = grid.site().link({"good": good, "slow": slow})
    alice = broker.client()
    alice.quote([once(1)])
    has_held = threading.Event()

    def hold_and_hang(body, truth):
        reply = truth()
        if b"NegotiateIn" in body:
            has_held.set()
            grid.gate.wait(60)
        return reply

    class Call(threading.Thread):
        """The slow site's time is up once it holds, however busy this machine is."""

        def join(self, timeout):
            if self.name == "peer/slow" and not grid.gate.is_set():
                assert has_held.wait(60)
            else:
                super().join(timeout)

    slow.meddle = hold_and_hang
    monkeypatch.setattr("quartermaster.broker.context.Thread", Call)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        dead = Peer(url=url, user="broker", password_file=str(grid.secret))
        broker.link({"good": good, "slow": slow, "dead": dead})

        with alice.negotiate() as negotiation:
            assert sites_in(negotiation.offer([once(8)])) == ["good"]
            grid.finish()
            assert (good.free(), slow.free()) == (2, 10)

    seen = problems(broker)
    assert (seen["good"], "in time" in seen["slow"], "reached" in seen["dead"]) == (
        None,
        True,
        True,
    )


def test_unavailable_is_for_when_no_site_with_the_pool_answers(grid, monkeypatch):
    monkeypatch.setattr("quartermaster.client.transport._BACKOFF_SECONDS", ())
    north, south, east = grid.site(COMPUTE), grid.site(COMPUTE), grid.site(STORAGE)
    alice = grid.site().link({"north": north, "south": south, "east": east}).client()
    north.fail()
    with pytest.raises(NoCapacity):
        alice.reserve([once(11)])
    south.fail()
    for ask in (alice.reserve, alice.quote):
        with pytest.raises(Unavailable, match='"north", "south"') as caught:
            ask([once(1)])
        assert "127.0.0.1" not in str(caught.value)


def bomb(_body, _truth):
    return Response(
        gzip.compress(b" " * (REPLY_BYTES + 1), mtime=0), headers={"Content-Encoding": "gzip"}
    )


def test_a_bad_reply_is_set_aside_logged_and_kept(grid, caplog):
    good, bad = grid.site(COMPUTE), grid.site(COMPUTE)
    broker = grid.site().link({"good": good, "bad": bad})
    alice, answer = broker.client(), b"NegotiateInput"
    assert len(alice.quote([once(3)]).proposals) == 2
    cases = [
        ("not answer as a Quartermaster", (answer, b"</", b"<")),
        ("malformed", (answer, b"wsag-neg:Advisory", b"wsag-neg:Maybe")),
        ("not asked for", (answer, b"T17:00", b"T16:00")),
        ("no answer", (answer, b"NegotiationCounterOffer", b"Other")),
        ("address in its reply", (b"InitiateNegotiationInput", b"/Negotiation/", b"/N/?")),
        ("past the limit", None),
    ]
    for problem, rewrite in cases:
        bad.meddle = bomb
        if rewrite:
            bad.rewrite(*rewrite)
        assert sites_in(alice.quote([once(3)])) == ["good"]
        assert problem in problems(broker)["bad"]
        assert problem in caplog.text


def test_a_reply_that_trickles_in_meets_the_deadline(grid, monkeypatch):
    # Else a busy machine could use up the request's time before the peer is asked.
    monkeypatch.setattr("quartermaster.broker.context.monotonic", lambda: 0)

    def trickle():
        while not grid.gate.wait(0.02):
            yield b" "

    north = grid.site(COMPUTE)
    north.meddle = lambda *_: Response(trickle())
    broker = grid.site(STORAGE).link({"north": north}, deadline=SECOND / 4)

    assert [pool.name for pool in broker.client().pools()] == ["storage"]
    assert "in time" in problems(broker)["north"]


def test_a_site_that_books_other_terms_is_released_and_the_next_one_is_tried(grid):
    a, b = grid.site(COMPUTE), grid.site(COMPUTE)
    a.rewrite(b"GetMultipleResourceProperties", b"T09:00", b"T10:00")
    broker = grid.site().link({"a": a, "b": b})

    assert broker.client().reserve([once(4)], rank='site != "a"').read().sites == {"main": "b"}
    assert (a.free(), b.free(), unsettled(broker.site)) == (10, 6, [])


def test_with_trust_only_replies_that_the_peer_signed_count(grid, tmp_path):
    grid.clock.now = datetime.now(UTC)
    north = grid.site(COMPUTE)
    trust_certificate(north.site, "broker", signer("broker").certificate)
    rotate_key(north.site, grid.clock(), signer("site"))
    certificate, key = map(str, key_files.save(tmp_path, "broker"))
    trust = str(key_files.save(tmp_path, "site")[0])
    peer = Peer(url=north.url, certificate=certificate, key=key, trust=trust)
    broker = grid.site().link({"north": peer, "other": grid.site(COMPUTE)})
    part = replace(once(1), start=grid.clock() + 3600 * SECOND, end=None)
    assert sites_in(broker.client().quote([part], rank='site != "north"')) == ["north", "other"]

    north.rewrite(b"NegotiateInput", b"wsse:Security", b"wsse:Nothing")

    assert sites_in(broker.client().quote([part])) == ["other"]
    assert "not signed" in problems(broker)["north"]


def test_a_chain_books_and_cancels_and_goes_no_deeper_than_its_first_broker_allows(grid):
    north = grid.site(COMPUTE)
    inner = grid.site(STORAGE).link({"north": north})
    outer = grid.site().link({"east": inner})

    handle = outer.client().bargain([once(4)])
    assert (handle.read().sites, north.free()) == ({"main": "east/north"}, 6)
    handle.destroy()
    assert north.free() == 10

    shallow = grid.site().link({"east": inner}, depth=1)
    assert [pool.name for pool in shallow.client().pools()] == ["storage"]


def test_two_brokers_in_a_loop_answer_once(grid):
    north, a, b = grid.site(COMPUTE), grid.site(), grid.site()
    a.link({"b": b, "self": a}, depth=8)
    b.link({"a": a, "north": north}, depth=8)

    assert [pool.capacity for pool in a.client().pools()] == [10]
    assert sites_in(a.client().quote([once(4)])) == ["b/north"]
    assert sites_in(b.client().quote([once(4)])) == ["north"]
    with pytest.raises(InvalidOffer, match="unknown"):
        a.client().reserve([once(4, pool="nowhere")])
    assert {**problems(a), **problems(b)} == dict.fromkeys(["a", "b", "self", "north"])


def test_a_malformed_route_is_refused_by_name(grid):
    north = grid.site(COMPUTE)
    north.client().pools()
    reply = requests.post(
        f"{north.url}/services/AgreementFactory",
        north.heard[-1],
        headers={"Quartermaster-Route": "via=me"},
        auth=("alice", PASSWORD),
        timeout=10,
    )
    assert "Quartermaster-Route is malformed" in reply.text


def test_glue_has_the_same_pools_as_the_templates(grid):
    broker = grid.site(STORAGE).link({"a": grid.site(COMPUTE), "b": grid.site(COMPUTE)})
    asked = f'<rp:GetResourceProperty xmlns:g="{GLUE.uri}">g:GLUE2</rp:GetResourceProperty>'

    reply = Tenant(broker.url).send(asked).envelope

    services = reply.iter(GLUE("ComputingService"), GLUE("StorageService"))
    assert sorted(each.findtext(GLUE("Name")) for each in services) == ["compute", "storage"]
    assert [each.text for each in reply.iter(GLUE("TotalInstances"))] == ["20"]
    assert "glue:GLUE2" in Tenant(broker.url).send(asked.replace("GLUE2", "GLUE3")).description
