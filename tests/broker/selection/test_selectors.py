from collections import Counter
from random import Random

import pytest

from quartermaster.broker.selection.selectors import order
from quartermaster.model.peers import PeerRecord, Selector

PEERS = dict.fromkeys("cab", PeerRecord())


def best_first(selector, records, turn=0):
    return "".join(order(selector, records, turn, Random(1)))


@pytest.mark.parametrize("selector", Selector)
def test_a_selector_leaves_no_peer_out(selector):
    assert sorted(best_first(selector, PEERS, turn=7)) == ["a", "b", "c"]
    assert best_first(selector, {}) == ""


def test_round_robin_gives_each_peer_its_turn():
    turns = [best_first(Selector.ROUND_ROBIN, PEERS, turn=turn) for turn in range(4)]
    assert turns == ["abc", "bca", "cab", "abc"]


def test_random_favours_no_peer():
    random = Random(7)
    firsts = Counter(order(Selector.RANDOM, PEERS, 0, random)[0] for _ in range(3000))
    assert all(900 < firsts[name] < 1100 for name in "abc")


def test_least_used_puts_an_unknown_load_last_and_spreads_ties():
    peers = {
        "a": PeerRecord(),
        "b": PeerRecord(load=0.9),
        "c": PeerRecord(load=0.1, last_used=20),
        "d": PeerRecord(load=0.1, last_used=10),
    }
    assert best_first(Selector.LEAST_USED, peers) == "dcba"


def test_least_recently_used_starts_with_a_peer_that_was_never_used():
    peers = {"a": PeerRecord(last_used=5), "b": PeerRecord(last_used=0), "c": PeerRecord()}
    assert best_first(Selector.LEAST_RECENTLY_USED, peers) == "cba"


def test_the_record_prefers_the_reliable_and_then_the_quick():
    peers = {
        "a": PeerRecord(asked=10, answered=10, booked=2, failed=8, seconds=0.01),
        "b": PeerRecord(asked=10, answered=5, seconds=0.01),
        "c": PeerRecord(asked=1000, answered=1000, booked=50, seconds=2),
        "d": PeerRecord(asked=1000, answered=999, booked=50, seconds=0.1),
        "e": PeerRecord(),
    }
    assert best_first(Selector.RECORD, peers) == "edcba"
