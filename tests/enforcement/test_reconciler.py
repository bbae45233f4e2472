"""The back end follows the agreements."""

from dataclasses import replace
from datetime import timedelta

import pytest

from quartermaster.enforcement.reconciler import forget, pools_to_reconcile, reconcile
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.pools import Dimension
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.services.agreements.approvals import approve
from quartermaster.services.agreements.lifetime import set_termination_time, terminate
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.store.documents import TERMS
from tests.support import POOLS
from tests.support.bargaining import Talks
from tests.support.enforcing import hour
from tests.support.parts import ALICE, BOB, HOUR, MINUTE, daily, once

COMPUTE = POOLS[0]


def levels(*steps):
    return tuple(Interval(at * HOUR, Constant(amount)) for at, amount in steps)


@pytest.mark.usefixtures("any_site")
def test_a_period_is_provided_at_its_start_and_withdrawn_and_cleaned_at_its_end(yard, machines):
    key = yard.book(once(4))
    assert yard.run(8.99) == {}
    assert yard.run(9) == {"alice": 4}
    given = machines.only()
    assert (given["agreement"], given["part"], given["units"]) == (key, "main", "nodes")
    assert (given["start"], given["end"]) == ("2027-02-01T09:00:00Z", "2027-02-01T17:00:00Z")
    assert yard.run(16.99) == {"alice": 4}
    assert yard.run(17) == {}
    assert [step for step, _ in machines.calls] == ["provide", "withdraw", "clean_up"]


@pytest.mark.usefixtures("any_site")
def test_case_16_the_first_ends_before_the_second_starts_after_downtime(yard, machines):
    yard.book(once(10, 12, 15), by=BOB)
    yard.book(once(10, 9, 12))
    yard.run(9)
    assert yard.run(12.5) == {"bob": 10}
    assert machines.calls[1:] == [("withdraw", "alice"), ("clean_up", "alice"), ("provide", "bob")]


def test_the_next_tenant_waits_while_a_withdrawal_is_under_way(yard, machines):
    yard.book(once(8, 9, 12))
    bob = yard.book(once(10, 12, 15), by=BOB)
    yard.run(9)
    machines.broken["withdraw"] = "202 Accepted"
    assert yard.run(12) == {"alice": 8, "bob": 2}
    assert yard.delivery(bob).state == "NotReady"
    machines.broken.clear()
    assert yard.run(12.25) == {"bob": 10}
    assert yard.lapses(bob) == [(12, 12.25, 10, 2)]


def test_a_change_of_level_keeps_the_allotment(yard, machines):
    yard.book(once(0, intervals=levels((0, 2), (1, 6), (2, 3))))
    names = set()
    for at, amount in [(9, 2), (10, 6), (11, 3)]:
        assert yard.run(at) == {"alice": amount}
        names.add(machines.only()["name"])
    assert len(names) == 1
    assert {step for step, _ in machines.calls} == {"provide"}


def test_one_goes_down_before_another_goes_up(yard, machines):
    yard.book(once(0, intervals=levels((0, 2), (1, 8))))
    yard.book(once(0, intervals=levels((0, 8), (1, 2))), by=BOB)
    yard.run(9)
    assert yard.run(10) == {"alice": 8, "bob": 2}
    assert machines.calls[2:] == [("provide", "bob"), ("provide", "alice")]


def test_levels_that_never_reach_zero_are_one_period_without_end(yard, machines):
    yard.book(once(0, 0, None, recurrence="HOURLY", intervals=levels((0, 1), (0.5, 2))))
    assert yard.run(0) == {"alice": 1}
    assert yard.run(500.5) == {"alice": 2}
    assert machines.only()["end"] is None
    assert machines.calls == [("provide", "alice")] * 2


def test_each_day_is_a_period_of_its_own_even_if_the_night_was_missed(yard, machines):
    yard.book(daily(3))
    yard.run(10)
    first = machines.only()["name"]
    assert yard.run(34) == {"alice": 3}
    assert machines.only()["name"] != first
    assert [step for step, _ in machines.calls] == ["provide", "withdraw", "clean_up", "provide"]


def test_spikes_add_skips_pause_and_trends_grow(yard):
    spike, skip = Spike(hour(12), hour(19), Constant(3)), Skip(hour(24), hour(48))
    yard.book(daily(2, days=60, spikes=(spike,), skips=(skip,), trend=Trend(0.1)))
    seen = [yard.run(at).get("alice") for at in (9, 12, 17, 19, 33, 57, 30 * 24 + 9)]
    assert seen == [2, 5, 3, None, None, 2, 2.2]


def test_amounts_and_dimensions_are_in_the_units_of_the_pool(yard, machines):
    pool = replace(COMPUTE, units="cores", dimensions={"memory": Dimension(64, "GiB")})
    apply_pools(yard.site, [pool], yard.now)
    yard.enforce(identities={"alice": "lab-a"})
    yard.book(once(Constant(2500, units="millicores"), each={"memory": Constant(512, units="MiB")}))
    assert yard.run(9) == {"alice": 2.5}
    assert machines.only()["dimensions"] == {"memory": {"amount": 1.25, "units": "GiB"}}
    assert machines.only()["identity"] == "lab-a"


def test_a_hold_gets_nothing(yard):
    Talks(yard.site, clock_at(yard, 9)).ask(once(4))
    assert yard.run(9.01) == {}


def clock_at(yard, at):
    """The yard, which can stand in for a clock."""
    yard.now = hour(at)
    return yard


def test_a_pending_agreement_gets_nothing_and_is_owed_nothing_until_it_is_approved(yard):
    apply_pools(yard.site, [replace(COMPUTE, approval=True)], yard.now)
    key = yard.book(once(4), may_wait=True)
    assert yard.run(10) == {}
    approve(yard.site, key, hour(11))
    assert yard.run(11) == {"alice": 4}
    assert yard.lapses(key) == []


@pytest.mark.usefixtures("any_site")
def test_an_allotment_ends_at_the_termination_time_and_follows_a_renewal(yard, machines):
    yard.enforce(clean_up_time=2 * HOUR)
    key = yard.book(once(4), initial_termination=hour(10))
    yard.run(9)
    assert machines.only()["end"] == "2027-02-01T10:00:00Z"
    set_termination_time(yard.site, ALICE, key, hour(11), hour(9.5))
    assert yard.run(10.5) == {"alice": 4}
    assert machines.only()["end"] == "2027-02-01T11:00:00Z"
    assert yard.run(11) == {}
    assert yard.lapses(key) == []


@pytest.mark.usefixtures("any_site")
def test_a_change_and_a_cancellation_reach_the_back_end_in_the_next_pass(yard, machines):
    key = yard.book(once(4))
    yard.run(9)
    name = machines.only()["name"]
    talks = Talks(yard.site, clock_at(yard, 10), agreement=key)
    talks.commit(talks.ask(once(6, end=20), to=key)[0])
    assert yard.run() == {"alice": 6}
    assert (machines.only()["name"], machines.only()["end"]) == (name, "2027-02-01T20:00:00Z")
    terminate(yard.site, ALICE, key, None, yard.now)
    assert yard.run() == {}


@pytest.mark.usefixtures("any_site")
def test_a_degraded_part_gets_what_is_left_and_all_again_when_it_is_restored(yard):
    key = yard.book(once(8))
    yard.run(9)
    window, _ = maintenance.plan(
        yard.site, "compute", hour(10), None, yard.now, amount=5, displace=True
    )
    assert yard.run(9.5) == {"alice": 8}
    assert yard.run(10) == {"alice": 5}
    delivery = yard.delivery(key)
    assert (delivery.state, delivery.floor, delivery.delivered) == ("Ready", 5, 5)
    assert "maintenance" in delivery.problem
    maintenance.cancel(yard.site, window.key, hour(11))
    assert yard.run(11) == {"alice": 8}
    assert yard.lapses(key) == []


def test_an_allotment_follows_its_part_to_another_pool(yard, machines):
    pools = [replace(COMPUTE, name=name, kind="server") for name in ("compute", "spare")]
    apply_pools(yard.site, pools[:1], yard.now)
    key = yard.book(once(8, pool=None, kind="server"))
    apply_pools(yard.site, pools, yard.now)
    yard.configure(enforcement={"compute": yard.setup, "spare": yard.setup})
    yard.run(8)
    maintenance.plan(yard.site, "compute", hour(8), None, yard.now, displace=True)
    assert yard.run(9) == {}
    reconcile(yard.site, "spare", yard.now)
    assert (machines.only()["pool"], yard.delivery(key).state) == ("spare", "Ready")


@pytest.mark.parametrize(
    "change", [None, {"amount": 1}, {"amount": 9}, {"identity": "bob"}, {"end": None}]
)
def test_what_is_deleted_or_altered_behind_our_back_is_put_back(yard, machines, change):
    yard.book(once(4))
    yard.run(9)
    name, before = machines.allotments.popitem()
    if change:
        machines.allotments[name] = before | change
    yard.run()
    assert machines.only() == before


def test_a_stray_is_removed_and_counts_as_taken_until_it_is(yard, machines):
    stray = {"name": "qm-abc", "pool": "compute", "tenant": "nobody", "amount": 7}
    machines.allotments["qm-abc"] = stray
    machines.broken["withdraw"] = "500 Oops"
    yard.book(once(4))
    assert yard.run(9) == {"nobody": 7, "alice": 3}
    assert "qm-abc cannot be removed" in yard.health().problem
    machines.broken.clear()
    assert yard.run() == {"alice": 4}


def test_a_pass_with_nothing_due_reads_no_terms_and_changes_nothing(yard, machines, monkeypatch):
    for start in range(9, 14):
        yard.book(once(1, start))
    yard.run(10)
    monkeypatch.setattr(TERMS, "read", lambda _: pytest.fail("Terms were read."))
    assert yard.run(10.5) == {"alice": 2}
    assert len(machines.calls) == 2


def test_clean_up_has_the_last_part_of_a_period(yard, machines):
    yard.enforce(clean_up_time=30 * MINUTE)
    key = yard.book(once(4))
    yard.run(9)
    assert machines.only()["end"] == "2027-02-01T16:30:00Z"
    assert yard.run(16.5) == {}
    assert machines.calls[-1] == ("clean_up", "alice")
    yard.enforce(identities={"bob": "b"})
    assert yard.run(16.9) == {}
    assert (yard.delivery(key).state, yard.lapses(key)) == ("Completed", [])


def test_a_period_too_short_for_its_clean_up_time_is_cleaned_after_its_end(yard, machines):
    yard.enforce(clean_up_time=timedelta(hours=2))
    yard.book(once(4, 9, 10))
    assert [yard.run(at) for at in (9, 9.9, 10)] == [{"alice": 4}, {"alice": 4}, {}]
    assert machines.calls[-1] == ("clean_up", "alice")


@pytest.mark.usefixtures("any_site")
def test_without_enforcement_running_periods_are_seen_to_their_end_and_no_others_start(yard):
    yard.book(daily(4))
    yard.run(9)
    yard.configure(enforcement={})
    assert yard.run(10) == {"alice": 4}
    assert "removed from the site file" in yard.health().problem
    assert pools_to_reconcile(yard.site) == ["compute"]
    assert yard.run(33) == {}
    assert pools_to_reconcile(yard.site) == []


def test_only_a_pool_that_is_enforced_no_longer_can_be_forgotten(yard, machines):
    yard.book(once(4))
    yard.run(9)
    with pytest.raises(InvalidRequest, match="out of the site file"):
        forget(yard.site, "compute", yard.now)
    yard.configure(enforcement={})
    assert forget(yard.site, "compute", yard.now) == [machines.only()["name"]]
    assert pools_to_reconcile(yard.site) == []


def test_a_change_of_back_end_leaves_a_word_in_the_audit_log(yard):
    yard.book(once(4))
    yard.run(9)
    yard.enforce(url=yard.setup.url + "/other")
    with yard.site.reading() as records:
        (event,) = records.audit.latest(5, None, "reconciler", None)
    assert event.detail.startswith("1 allotments may be left at the earlier back end")


def test_a_start_that_failed_is_not_made_up_for_in_room_that_has_gone_since(yard, machines):
    yard.book(once(6, 9, 11))
    yard.run(9)
    yard.book(once(4, 10, 17), by=BOB)
    maintenance.plan(yard.site, "compute", hour(11), None, yard.now, amount=3)
    machines.broken = {"provide": "500 Oops"}
    yard.run(10)
    machines.broken = {"withdraw": "202 Accepted"}
    assert yard.run(11) == {"alice": 6}
    machines.broken = {}
    assert yard.run(11) == {"bob": 4}
