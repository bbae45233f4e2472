"""What other people's reservations, broken nodes and Slurm's versions must not do to a booking."""

from dataclasses import replace

import pytest

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.slurm.commands import Controller, Refused, expand_hosts
from quartermaster.model.delivery.bursts import Headroom
from tests.enforcement.clusters.allotments import actual_state, allotment, now
from tests.enforcement.clusters.test_slurm import backend_for, changed, inside, name_of, provided
from tests.support.parts import DAY, HOUR
from tests.support.processes import eventually
from tests.support.slurm import JOB_USER


def nodes_in(slurm, own):
    return expand_hosts(slurm.reservations()[name_of(own)]["Nodes"])


def reserve(slurm, nodes, start, *more, name="admin"):
    """As an administrator, for an hour."""
    fields = [f"Nodes={','.join(nodes)}", f"StartTime={start:%Y-%m-%dT%H:%M:%S}", "Duration=60"]
    slurm.scontrol("create", f"ReservationName={name}", f"Users={JOB_USER}", *fields, *more)


@pytest.mark.parametrize("slurm_version", ["24.11"])
def test_no_comment_is_read_as_a_field_or_a_reservation(slurm):
    nodes = backend_for(slurm)
    own = provided(nodes, 2)
    controller = Controller(slurm.environment["SLURM_CONF"])
    reserve(slurm, ["node4"], now() + DAY)
    plain = controller.reservations()
    real = controller._run("scontrol", "--oneliner", "show", "reservation", name_of(own))
    forged = "\n" + real.replace(own.name, "qm-abc")
    for comment in ("firmware, EndTime=tbd", "one\ntwo", "x Nodes=node1 Flags=MAINT", forged):
        for name in ("admin", name_of(own)):
            slurm.scontrol("update", f"ReservationName={name}", f"Comment={comment}")
        assert comment.strip() in slurm.scontrol("--oneliner", "show", "reservation")
        assert controller.reservations() == plain
        assert nodes.report([own], now()) == {own.name: ActualState(2)}
    for each in plain:
        controller.delete(each.name)


def test_no_name_or_reason_is_read_as_a_field_or_a_row(slurm):
    controller, name = Controller(slurm.environment["SLURM_CONF"]), "a|b EndTime=tbd"
    text = "x|y\n7|R|root|node1|1|0|0|1|OK|N/A|qm-abc.compute|None"
    reserve(slurm, ["node4"], now() + DAY, name=name)
    slurm.scontrol("update", "NodeName=node3", "State=DRAIN", f"Reason={text}")
    slurm.submit(f"--reservation={name}", f"--job-name={text}", f"--comment={text}")
    try:
        assert [each.name for each in controller.reservations()] == [name]
        assert [job.reservations for job in controller.jobs() if not job.has_ended] == [{name}]
        assert [name for name, node in controller.nodes().items() if node.is_broken] == ["node3"]
    finally:
        controller.cancel(job for job in controller.jobs() if not job.has_ended)
        eventually(lambda: not slurm.jobs())
        controller.delete(name)


@pytest.mark.parametrize(("units", "each"), [("nodes", 1), ("cores", 4)])
def test_a_drained_node_takes_only_itself_from_a_booking(slurm, units, each):
    backend, whole = backend_for(slurm, units), allotment(4 * each, JOB_USER)
    backend.provide(whole, now())
    slurm.drain("node2")
    for before in (None, 0, each):
        if before is not None:
            backend.provide(replace(whole, amount=before), now())
        backend.provide(whole, now())
        assert actual_state(backend, whole) == ActualState(3 * each)
        # A job runs in only one.
        assert len(slurm.reservations()) == (2 if before == 4 else 1)


def test_growth_passes_over_a_node_that_slurm_refuses(slurm):
    nodes = backend_for(slurm)
    own = provided(nodes, 1, start=now() + 20 * HOUR, end=now() + 30 * HOUR)
    taken = min(expand_hosts("node[1-4]") - nodes_in(slurm, own))
    reserve(slurm, [taken], now() + HOUR, "Flags=DAILY")
    nodes.provide(own := replace(own, amount=4), now())
    assert actual_state(nodes, own) == ActualState(3)
    assert taken not in nodes_in(slurm, own)


@pytest.mark.parametrize(
    ("units", "amount", "flags"),
    [("nodes", 2, []), ("nodes", 2, ["Flags=MAINT"]), ("cores", 8, [])],
)
def test_extending_into_an_administrators_reservation_moves(slurm, units, amount, flags):
    backend = backend_for(slurm, units)
    own = provided(backend, amount)
    taken = min(nodes_in(slurm, own))
    reserve(slurm, [taken], own.end + HOUR, *flags)
    changed(backend, own, end=own.end + 3 * HOUR)
    assert taken not in nodes_in(slurm, own)


@pytest.mark.parametrize(("units", "all_of_it"), [("nodes", 4), ("cores", 16)])
def test_an_extension_with_nowhere_to_move_loses_nothing(slurm, units, all_of_it):
    backend = backend_for(slurm, units)
    own = provided(backend, all_of_it)
    reserve(slurm, ["node1"], own.end + HOUR)
    with pytest.raises(Refused):
        backend.provide(replace(own, end=own.end + 3 * HOUR), now())
    assert actual_state(backend, own) == ActualState(all_of_it)


def test_a_job_outlives_a_move_until_the_administrators_reservation_begins(slurm):
    nodes = backend_for(slurm)
    own = provided(nodes, 1)
    job, old = slurm.start_job(inside(own)), nodes_in(slurm, own)
    reserve(slurm, old, begins := own.end + HOUR, "Flags=IGNORE_JOBS")
    own = changed(nodes, own, end=own.end + 3 * HOUR)
    nodes.keep_headroom([own], [], now())
    assert nodes_in(slurm, own) != old
    assert slurm.jobs() == {job: "RUNNING"}
    nodes.keep_headroom([own], [], begins)
    eventually(lambda: not slurm.jobs())


@pytest.mark.parametrize(("cores", "nodes"), [(4, 1), (7, 2)])
def test_cores_lie_on_as_few_nodes_as_hold_them(slurm, cores, nodes):
    assert len(nodes_in(slurm, provided(backend_for(slurm, "cores"), cores))) == nodes


def test_cores_come_from_the_headroom_when_there_are_no_others(slurm):
    cores = backend_for(slurm, "cores")
    cores.keep_headroom([], [Headroom(now(), now() + DAY, 16)], now())
    own = provided(cores, 6)
    held = expand_hosts(slurm.reservations()["qm-headroom-1.compute"]["Nodes"])
    assert (len(held), held & nodes_in(slurm, own)) == (2, set())


def test_the_headroom_takes_the_nodes_that_are_left(slurm):
    slurm.drain("node2")
    with pytest.raises(BackendError, match="3 of its 4 nodes"):
        backend_for(slurm).keep_headroom([], [Headroom(now(), now() + DAY, 4)], now())
    assert slurm.reservations()["qm-headroom-1.compute"]["Nodes"] == "node[1,3-4]"


def test_a_new_booking_takes_the_headroom_and_not_a_bursting_tenants_floor(slurm):
    nodes = backend_for(slurm)
    first = replace(provided(nodes, 2), limit=4)
    nodes.keep_headroom([first], [Headroom(now(), now() + DAY, 2)], now())
    second = provided(nodes, 2)
    assert actual_state(nodes, first) == ActualState(2)
    assert not nodes_in(slurm, first) & nodes_in(slurm, second)
