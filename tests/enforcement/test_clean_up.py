"""Nothing passes to another tenant before it is clean."""

import sys
from datetime import timedelta

import pytest

from quartermaster.enforcement.quarantine import return_to_use
from quartermaster.enforcement.status import statuses
from quartermaster.enforcement.webhook import Webhook
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidRequest
from quartermaster.services.capacity import maintenance
from tests.support.parts import BOB, once
from tests.support.processes import eventually


@pytest.fixture
def bob(yard):
    """His agreement follows one of alice's for 6 of the 10 nodes, which is running."""
    yard.book(once(6, 9, 12))
    yard.run(9)
    return yard.book(once(10, 12, 40), by=BOB)


def windows(yard):
    return [(w.amount, w.end) for w in maintenance.list_windows(yard.site, yard.now)]


def run_until(yard, at, condition):
    """A command runs beside the passes, in real time."""
    eventually(lambda: yard.run(at) is not None and condition())


@pytest.mark.usefixtures("any_site")
def test_what_failed_its_clean_up_is_neither_handed_out_nor_sold(yard, machines, bob):
    machines.broken["clean_up"] = "500 Oops"
    assert yard.run(12) == {"bob": 4}
    assert windows(yard) == [(6, None)]
    assert yard.health().quarantined == 1
    with pytest.raises(NoCapacity):
        yard.book(once(5, 100, 101))
    assert yard.run(13) == {"bob": 4}
    assert windows(yard) == [(6, None)]
    assert yard.delivery(bob).floor == 4

    machines.broken.clear()
    yard.run(14)
    assert (yard.run(14), windows(yard), yard.health().quarantined) == ({"bob": 10}, [], 0)
    assert yard.book(once(10, 100, 101))


@pytest.mark.usefixtures("bob")
def test_a_clean_up_that_is_under_way_is_waited_for_and_is_no_failure(yard, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Webhook, "clean_up", lambda *_: False)
        assert (yard.run(12), windows(yard)) == ({"bob": 4}, [])
    assert yard.run() == {"bob": 10}


@pytest.mark.usefixtures("bob")
def test_a_failed_clean_up_is_tried_again_at_growing_intervals(yard, machines):
    machines.broken["clean_up"] = "500 Oops"
    waits = []
    for seconds in (0, 29, 30, 90):
        yard.run(12 + seconds / 3600)
        (trouble,) = (a for a in statuses(yard.site, yard.now)[0].allotments if a.tenant == "alice")
        waits.append(round((trouble.retry_at - yard.now).total_seconds()))
    assert waits == [30, 1, 60, 120]


@pytest.mark.usefixtures("bob")
def test_the_operator_can_return_it_to_use(yard, machines):
    name = machines.only()["name"]
    with pytest.raises(InvalidRequest, match="is in quarantine"):
        return_to_use(yard.site, name, yard.now)
    machines.broken["clean_up"] = "500 Oops"
    yard.run(12)
    return_to_use(yard.site, name, yard.now)
    assert windows(yard) == []
    assert yard.run() == {"bob": 10}


@pytest.mark.usefixtures("bob")
def test_cancelling_its_window_does_not_make_it_clean(yard, machines):
    machines.broken["clean_up"] = "500 Oops"
    yard.run(12)
    maintenance.cancel(yard.site, maintenance.list_windows(yard.site, yard.now)[0].key, yard.now)
    assert (yard.run(), windows(yard)) == ({"bob": 4}, [(6, None)])


def test_the_command_gets_the_allotment_as_text_and_none_of_our_secrets(
    yard, tmp_path, monkeypatch
):
    monkeypatch.setenv("QUARTERMASTER_DATABASE", "postgresql://user:secret@localhost/site")
    out = tmp_path / "out"
    yard.enforce(clean_up_command=("sh", "-c", '{ echo "$1"; env; } > "$0"', str(out), "$HOME; *"))
    yard.book(once(10, 9, 12, name="a; $(b)"))
    yard.book(once(10, 12, 15), by=BOB)
    yard.run(9)
    run_until(yard, 12, lambda: yard.machines.amounts() == {"bob": 10})
    argument, *variables = out.read_text().splitlines()
    assert argument == "$HOME; *"
    assert {"QUARTERMASTER_PART=a; $(b)", "QUARTERMASTER_AMOUNT=10"} <= set(variables)
    assert not any("QUARTERMASTER_DATABASE" in line for line in variables)


@pytest.mark.usefixtures("bob")
def test_a_slow_command_holds_back_only_what_it_cleans(yard, machines, tmp_path):
    done = tmp_path / "done"
    wait = 'while [ ! -e "$0" ]; do sleep 0.02; done'
    yard.enforce(clean_up_command=("sh", "-c", wait, str(done)))
    try:
        assert [yard.run(12), yard.run(12.1)] == [{"bob": 4}] * 2
    finally:
        done.touch()
    run_until(yard, 12.2, lambda: machines.amounts() == {"bob": 10})
    assert machines.calls.count(("clean_up", "alice")) == 1


@pytest.mark.parametrize(
    ("command", "limit", "words"),
    [
        (("sh", "-c", "echo disk 3 is stuck; exit 3"), 60, "status 3. disk 3 is stuck"),
        ((sys.executable, "-c", "import time; time.sleep(60)"), 0.1, "stopped after 0.1 seconds"),
        (("/no/such/program",), 60, "cannot be run"),
    ],
)
def test_a_command_that_fails_tells_the_operator_and_not_the_tenant(
    yard, bob, command, limit, words
):
    yard.enforce(clean_up_command=command, clean_up_limit=timedelta(seconds=limit))
    run_until(yard, 12, lambda: yard.health().quarantined)
    assert yard.machines.amounts() == {"bob": 4}
    assert words in yard.health().problem
    assert yard.delivery(bob).problem == 'The pool "compute" has maintenance.'
