import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.client import NoCapacity, State
from tests.broker.federation.topology import POOLS, Witness, new_offer
from tests.support.processes import eventually

NOTHING = dict.fromkeys(POOLS, 0)


@pytest.fixture(scope="module")
def witness(federation, sites):
    return Witness(federation, sites)


@pytest.fixture(scope="module")
def alice(broker):
    with broker.client() as client:
        yield client


def test_a_topology_books_whole_and_is_released_whole(alice, witness):
    offer = new_offer(compute=2, gpus=3, storage=4)
    agreement = alice.reserve(offer)
    booked = agreement.read()
    assert booked.state is State.OBSERVED
    assert booked.sites == {pool: site for site, pool in POOLS.items()}
    assert witness.taken(offer) == {"north": 2, "south": 3, "west": 4}
    assert {(offer.parts[0].start, site) for site in POOLS} <= witness.lasting()
    agreement.terminate()
    assert witness.taken(offer) == NOTHING


def test_nothing_is_kept_when_one_part_does_not_fit(alice, witness):
    offer = new_offer(compute=2, gpus=11, storage=4)
    with pytest.raises(NoCapacity, match="gpus"):
        alice.reserve(offer)
    assert witness.taken(offer) == NOTHING


def test_nothing_is_kept_when_a_rival_takes_the_room_just_before_the_hold(alice, witness, sites):
    offer = new_offer()

    def rival(moment, operation, *_):
        if (moment, operation) == ("before", "CreateAgreement"):
            with sites["south"].client() as client:
                client.reserve([offer.parts[1]])

    sites["south"].proxy.watch = rival
    with pytest.raises(NoCapacity, match="gpus"):
        alice.reserve(offer)
    assert witness.taken(offer) == NOTHING | {"south": 6}


def test_the_operator_sees_a_failing_peer_and_what_it_leaves_unsettled(alice, broker, sites):
    def peers(*flags):
        result = CliRunner().invoke(application(), ["peers", f"--data={broker.data}", *flags])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if flags else result.stdout

    def lose_commits(_moment, operation, *_):
        if operation == "SetTerminationTime":
            raise ConnectionResetError

    sites["west"].proxy.watch = lose_commits
    offer = new_offer()
    alice.reserve(offer)
    shown, text = peers("--json"), peers()
    assert [peer["pools"] for peer in shown["peers"]] == [[pool] for pool in POOLS.values()]
    west = shown["peers"][-1]
    assert min(west["asked"], west["answered"], west["booked"]) >= 1
    assert "cannot be reached" in west["problem"]
    subs = [(sub["agreement_id"], sub["peer"], sub["step"]) for sub in shown["unsettled"]]
    assert subs == [(offer.agreement_id, "west", "committing")]
    assert "cannot be reached" in text
    assert text.splitlines()[-1].split()[:5] == ["alice", *subs[0][:2], "storage", "committing"]
    sites["west"].proxy.unwatch()
    eventually(lambda: not peers("--json")["unsettled"])


def test_the_example_books_across_three_sites_and_leaves_nothing(request, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, request.config.rootpath / "examples/federation.py"]
    output = subprocess.check_output(command, text=True, timeout=300)
    assert "first:\n  south: 5.12 EUR\n  north: 8.00 EUR\n" in output
    assert "Booked at north, south, west for 49.00 EUR" in output
    free = [line.split()[2] for line in output.splitlines() if " free in " in line]
    assert free == ["4", "1", "40"] * 2 + ["16", "4", "50"]
    assert not list(tmp_path.iterdir())
