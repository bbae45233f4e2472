"""What it costs a broker to watch its sub-agreements, and how soon it notices."""

from dataclasses import replace

import pytest

from quartermaster.broker.peers.status import unsettled
from quartermaster.model.accounts import Account
from quartermaster.model.errors import Unavailable
from quartermaster.services.agreements import lifetime
from tests.support.brokering import COMPUTE, SECOND
from tests.support.parts import HOUR, MINUTE, once


@pytest.fixture
def pair(grid):
    north = grid.site(COMPUTE)
    return grid.site().link({"north": north}), north


def calls(pair, after):
    """How many lists and how many full reads one pass of the recovery task asks for."""
    broker, north = pair
    north.heard.clear()
    broker.tend(after)
    lists = sum(b"AgreementSummary" in body for body in north.heard)
    return lists, sum(b"wsag:Terms" in body for body in north.heard)


def test_sub_agreements_that_are_as_agreed_cost_one_call_together_and_a_rare_read_each(pair):
    alice = pair[0].client()
    for part in once(1), once(1, 10, None), once(1, 11, 12):
        alice.reserve([part])
    alice.hold([once(1)], lifetime=HOUR)

    passes = [calls(pair, after) for after in (15 * SECOND, SECOND, 14 * SECOND, 10 * MINUTE)]

    assert passes == [(1, 0), (0, 0), (1, 0), (0, 4)]


def test_only_the_sub_agreement_that_is_lost_is_read_and_at_the_next_poll(pair, clock):
    broker, north = pair
    kept, lost = (broker.client().reserve([once(1, hour)]) for hour in (9, 10))
    broker.tend()
    lifetime.destroy(north.site, Account("broker"), north.live()[1].key, clock())

    assert calls(pair, 15 * SECOND) == (1, 1)
    assert (len(kept.read().degradations), len(lost.read().degradations)) == (0, 1)


@pytest.mark.parametrize(
    ("change", "noticed_after"),
    [({"extend": HOUR}, 15 * SECOND), ({"quantity": 3}, 10 * MINUTE)],
)
def test_terms_that_were_altered_at_the_site_are_noticed(pair, change, noticed_after):
    broker, north = pair
    handle = broker.client().reserve([once(4)])
    north.client("broker").agreement(north.live()[0].key).change(**change)

    broker.tend(noticed_after)

    assert "changed its terms" in handle.read().degradations[0].cause


def test_a_life_that_was_cut_short_at_the_site_is_given_back(pair, clock):
    broker, north = pair
    broker.client().reserve([once(4)])
    key = north.live()[0].key
    lifetime.set_termination_time(north.site, Account("broker"), key, clock() + HOUR, clock())

    broker.tend(15 * SECOND)
    broker.tend()

    assert north.live()[0].termination_time == once(4).end


def test_without_a_list_each_sub_agreement_is_read_and_the_peer_is_not_taken_for_silent(pair):
    broker, north = pair
    handle = broker.client().reserve([once(4)])
    north.fail(b"AgreementSummary")

    assert [calls(pair, 2 * MINUTE) for _ in range(3)] == [(1, 1)] * 3
    assert (handle.read().degradations, unsettled(broker.site)) == ((), [])


def test_a_change_that_never_arrived_is_looked_for_only_while_the_site_holds_it(pair, monkeypatch):
    monkeypatch.setattr("quartermaster.client.transport._BACKOFF_SECONDS", ())
    broker, north = pair
    handle = broker.client().reserve([replace(once(4), end=None)])
    north.fail(b"CreateAgreementInput")
    with pytest.raises(Unavailable, match="did not confirm"):
        handle.change(quantity=9)

    passes = [calls(pair, after) for after in (15 * SECOND, HOUR, 15 * SECOND, 15 * SECOND)]

    assert passes == [(0, 1), (0, 1), (0, 1), (1, 0)]
