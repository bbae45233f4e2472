"""States and lapses follow what really happened."""

from quartermaster.model.notifications import Event
from quartermaster.services.agreements.lifetime import terminate
from tests.support.enforcing import hour
from tests.support.notices import HOOKS, drain, listen
from tests.support.parts import ALICE, BOB, DAY, daily, once

SECOND = 1 / 3600


def test_a_part_is_ready_only_while_it_has_its_floor(yard, machines):
    key = yard.book(daily(4, days=2))
    assert yard.delivery(key, at=9).state == "NotReady"
    states = []
    for at in (8, 9, 17, 33, 41):
        yard.run(at)
        states.append(yard.delivery(key).state)
    assert states == ["NotReady", "Ready", "NotReady", "Ready", "Completed"]
    assert yard.lapses(key) == []


def test_a_part_of_a_pool_that_is_not_enforced_follows_the_clock(yard):
    key = yard.book(daily(4, days=2, pool="storage"))
    seen = [yard.delivery(key, at) for at in (-1, 10, 20, 48)]
    assert [(d.enforced, d.state, d.delivered) for d in seen] == [
        (False, "NotReady", 0),
        (False, "Ready", 4),
        (False, "Ready", 0),
        (False, "Completed", 0),
    ]
    assert yard.lapses(key, until=48) == []


def test_a_back_end_that_gives_less_than_it_accepted_is_found_out(yard, machines):
    key = yard.book(once(4))
    machines.most = 3
    yard.run(9)
    assert (yard.delivery(key).state, yard.delivery(key).delivered) == ("NotReady", 3)
    assert "asked for 4 nodes, and reports 3" in yard.health().problem
    assert (yard.health().lacking, yard.lapses(key, until=9.5)) == (1, [(9, None, 4, 3)])
    machines.most = 10
    yard.run(10)
    assert (yard.health().problem, yard.lapses(key)) == (None, [(9, 10, 4, 3)])
    assert yard.lapses(key, since=9.25, until=9.5) == [(9.25, 9.5, 4, 3)]


def test_a_back_end_that_is_down_shows_and_loses_nothing(yard, machines, any_site):
    alice, bob = yard.book(once(4)), yard.book(once(4, 10), by=BOB)
    yard.run(9)
    machines.broken["report"] = "503 Down"
    yard.run(10)
    health = yard.health()
    assert (health.checked_at, health.lacking) == (hour(9), 1)
    assert "503" in health.problem
    assert [yard.delivery(key).state for key in (alice, bob)] == ["Ready", "NotReady"]
    machines.broken.clear()
    assert yard.run(11) == {"alice": 4, "bob": 4}
    assert (yard.lapses(alice), yard.lapses(bob)) == ([], [(10, 11, 4, 0)])


def test_a_tenant_never_reads_the_words_of_the_back_end(yard, machines):
    key = yard.book(once(4))
    machines.broken["provide"] = "500 Oops"
    yard.run(9)
    assert "switch-7" in yard.health().problem
    assert yard.delivery(key).problem == (
        "0 of 4 nodes are there. The site could not set up the rest, and keeps trying."
    )


def test_starts_that_no_reconciler_saw_are_lapses_before_and_after_it_is_back(yard, any_site):
    key = yard.book(daily(4))
    yard.run(0)
    assert yard.lapses(key, until=34) == [(9, 17, 4, 0), (33, None, 4, 0)]
    yard.run(34)
    assert yard.lapses(key, until=35) == [(9, 17, 4, 0), (33, 34, 4, 0)]


def test_an_agreement_that_came_and_went_unseen_has_its_lapse(yard):
    key = yard.book(once(4))
    terminate(yard.site, ALICE, key, None, hour(11))
    yard.run(20)
    assert yard.lapses(key) == [(9, 11, 4, 0)]


def test_a_loss_counts_from_when_it_was_last_seen(yard, machines):
    key = yard.book(once(4))
    yard.run(9)
    yard.run(10)
    machines.allotments.clear()
    yard.run(10.5)
    assert yard.lapses(key) == [(10, 10.5, 4, 0)]


def test_the_seconds_that_a_start_takes_are_no_lapse(yard):
    key = yard.book(once(4))
    yard.run(9 - 60 * SECOND)
    yard.run(9 + 2 * SECOND)
    assert yard.lapses(key, until=10) == []


def test_a_pool_that_no_server_reconciles_says_so(yard):
    assert yard.health().problem is None
    yard.now += DAY
    assert "No server is reconciling" in yard.health().problem


def test_subscribers_hear_each_change_of_a_service_state_once(yard):
    yard.configure(callback_urls=(HOOKS,))
    key = yard.book(daily(4, days=2))
    listen(yard.site, yard.now, Event.SERVICE_STATE_CHANGED, key=key)
    heard = []
    for at in (8, 9, 10, 17, 33, 41, 42):
        yard.run(at)
        heard += [(notice.event, notice.detail, notice.at) for notice in drain(yard.site, yard.now)]
    assert heard == [
        (Event.SERVICE_STATE_CHANGED, f'Part "main" is {state}.', hour(at))
        for at, state in [(9, "Ready"), (17, "NotReady"), (33, "Ready"), (41, "Completed")]
    ]
