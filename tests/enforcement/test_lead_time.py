"""Allotments that are provided ahead of their start, as Slurm's are. The webhook stands in."""

import pytest

from quartermaster.enforcement import reconciler
from quartermaster.enforcement.webhook import Webhook
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.names import series_of
from quartermaster.services.agreements.lifetime import terminate
from tests.support.parts import ALICE, BOB, HOUR, MINUTE, daily, once


@pytest.fixture(autouse=True)
def _ahead(yard, monkeypatch):
    webhook = yard.setup
    monkeypatch.setattr(reconciler, "open_backend", lambda pool, _: Webhook(pool, webhook))
    yard.enforce(SlurmSetup(lead_time=30 * HOUR, clean_up_time=10 * MINUTE))


def test_each_period_within_the_lead_time_is_provided(yard, machines):
    key = yard.book(daily(4))
    assert [yard.run(at) for at in (-21.1, -21, 3)] == [{}, {"alice": 4}, {"alice": 8}]
    assert yard.delivery(key).state == "NotReady"
    assert {f"{series_of(name)}.compute" for name in machines.allotments} == {
        yard.delivery(key).allotment
    }


def test_one_that_was_provided_ahead_starts_with_no_server(yard):
    key = yard.book(once(4))
    yard.run(0)
    assert yard.delivery(key, at=10).state == "Ready"
    yard.run(10)
    assert yard.lapses(key) == []


def test_one_that_never_began_needs_no_clean_up(yard, machines):
    key = yard.book(once(4))
    yard.run(0)
    terminate(yard.site, ALICE, key, None, yard.now)
    assert yard.run(1) == {}
    assert [step for step, _ in machines.calls] == ["provide", "withdraw"]


@pytest.mark.parametrize(("first", "left"), [(6, {"bob": 4}), (10, {})])
def test_at_its_start_it_keeps_only_what_is_clean(yard, machines, first, left):
    yard.book(once(first, 9, 12))
    yard.book(once(10, 12, 15), by=BOB)
    yard.run(0)
    yard.run(9)
    machines.broken["clean_up"] = "500 Oops"
    assert yard.run(12) == left
    machines.broken.clear()
    yard.run(13)
    assert yard.run(13) == {"bob": 10}
