"""The Slurm back end, on four nodes of four cores."""

from dataclasses import replace
from datetime import timedelta, timezone
from pathlib import Path

import pytest

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.slurm.backend import Slurm
from quartermaster.enforcement.slurm.commands import expand_hosts
from quartermaster.enforcement.slurm.lookups import knows_access
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool
from tests.enforcement.clusters.allotments import SECOND, actual_state, allotment, now
from tests.support.daemons import free_ports
from tests.support.parts import DAY, HOUR
from tests.support.processes import eventually
from tests.support.slurm import JOB_USER


def backend_for(slurm, units="nodes", pool="compute"):
    setup = SlurmSetup(conf=slurm.environment["SLURM_CONF"], partition="compute")
    return Slurm(Pool(pool, 16, units), setup)


@pytest.fixture
def nodes(slurm):
    return backend_for(slurm)


@pytest.fixture
def cores(slurm):
    return backend_for(slurm, "cores")


def provided(backend, amount, identity=JOB_USER, **terms):
    return changed(backend, allotment(amount, identity, **terms))


def changed(backend, old, **terms):
    new = replace(old, **terms)
    backend.provide(new, now())
    assert actual_state(backend, new) == ActualState(new.amount)
    return new


def name_of(allotment):
    return f"{allotment.name}.compute"


def inside(allotment):
    return f"--reservation={name_of(allotment)}"


@pytest.mark.parametrize(("units", "all_of_it"), [("nodes", 4), ("cores", 16)])
def test_neighbours_meet_at_any_second_in_any_zone(slurm, monkeypatch, units, all_of_it):
    monkeypatch.setenv("TZ", "America/New_York")
    monkeypatch.setenv("SLURM_TIME_FORMAT", "relative")
    backend = backend_for(slurm, units)
    utc = (now() + HOUR).replace(second=7, microsecond=600_000)
    meeting = utc.astimezone(timezone(timedelta(hours=5, minutes=45)))
    second = provided(backend, all_of_it, "bin", start=meeting, end=meeting + 20 * SECOND)
    first = provided(backend, all_of_it, start=meeting - 95 * SECOND, end=meeting)
    made = slurm.reservations()
    assert made[name_of(first)]["EndTime"] == f"{utc:%Y-%m-%dT%H:%M:%S}"
    assert made[name_of(second)]["StartTime"] == f"{utc:%Y-%m-%dT%H:%M:%S}"


def test_only_the_pools_own_reservations_are_seen_or_touched(slurm, nodes):
    others = provided(backend_for(slurm, pool="x.compute"), 1)
    by_hand = ["ReservationName=qm-abc", "StartTime=now", "Duration=60", "NodeCnt=1", "Users=root"]
    slurm.scontrol("create", *by_hand)
    own = provided(nodes, 1)
    assert nodes.report([], now()) == {own.name: ActualState(1)}
    assert all(nodes.withdraw(name, now()) for name in (own.name, others.name, "qm-abc"))
    assert slurm.reservations().keys() == {"qm-abc", f"{others.name}.x.compute"}


def test_a_reservation_that_came_out_short_says_so_and_is_filled_later(slurm, nodes):
    rival, short = provided(nodes, 3), allotment(3, "bin")
    nodes.provide(short, now())
    assert actual_state(nodes, short) == ActualState(1)
    with pytest.raises(BackendError, match="Slurm has no nodes"):
        provided(nodes, 1)
    assert nodes.withdraw(rival.name, now())
    changed(nodes, short)


def test_nodes_in_maintenance_do_not_count_and_are_replaced(slurm, nodes):
    own = provided(nodes, 2)
    taken = slurm.reservations()[name_of(own)]["Nodes"]
    times = ["StartTime=now", "Duration=60"]
    slurm.scontrol("create", "reservation", f"Nodes={taken}", "Flags=MAINT", "Users=root", *times)
    assert actual_state(nodes, own) == ActualState(0)
    changed(nodes, own)
    given = slurm.reservations()[name_of(own)]["Nodes"]
    assert expand_hosts(given) == expand_hosts("node[1-4]") - expand_hosts(taken)


def test_nodes_with_anothers_job_count_only_when_it_has_gone(slurm, nodes):
    slurm.start_job("--nodes=1")
    provided(nodes, 2)
    rest = allotment(2, "bin")
    nodes.provide(rest, now())
    assert actual_state(nodes, rest) == ActualState(1)


def test_a_job_without_time_limit_does_not_keep_the_next_reservation_from_being_made(slurm, nodes):
    first = provided(nodes, 4)
    slurm.start_job(inside(first), "--nodes=4")
    second = provided(nodes, 4, "bin", start=first.end, end=first.end + HOUR)
    assert slurm.reservations()[name_of(second)]["NodeCnt"] == "4"


def test_later_reservations_move_aside_for_one_that_fits_only_then(slurm, nodes):
    at = now() + HOUR
    early = provided(nodes, 2, start=at, end=at + 2 * HOUR)
    late = provided(nodes, 2, start=at + 3 * HOUR, end=at + 5 * HOUR)
    others = expand_hosts("node[1-4]") - expand_hosts(slurm.reservations()[name_of(early)]["Nodes"])
    slurm.scontrol("update", f"ReservationName={name_of(late)}", f"Nodes={','.join(others)}")
    between = provided(nodes, 2, start=at + HOUR, end=at + 4 * HOUR)
    all_three = [early, between, late]
    assert nodes.report(all_three, now()) == {each.name: ActualState(2) for each in all_three}


def test_a_running_reservation_is_extended_past_a_later_one_on_its_nodes(slurm, nodes):
    running = provided(nodes, 2)
    later = provided(nodes, 2, start=running.end, end=running.end + HOUR)
    held = slurm.reservations()[name_of(running)]["Nodes"]
    slurm.scontrol("update", f"ReservationName={name_of(later)}", f"Nodes={held}")
    changed(nodes, running, end=later.end)
    assert actual_state(nodes, later) == ActualState(2)


def test_shrinking_ends_only_the_jobs_that_no_longer_fit(slurm, nodes):
    own = provided(nodes, 4)
    older, newer = (slurm.start_job(inside(own), "--exclusive", f"-wnode{n}") for n in (4, 2))
    own = changed(nodes, own, amount=2)
    assert slurm.jobs() == {older: "RUNNING", newer: "RUNNING"}
    own = changed(nodes, own, amount=1)
    eventually(lambda: slurm.jobs() == {older: "RUNNING"})
    assert slurm.reservations()[name_of(own)]["Nodes"] == "node4"
    changed(nodes, own, amount=3)


def test_withdrawing_ends_running_and_waiting_jobs_and_lets_no_more_in(slurm, nodes):
    own = provided(nodes, 1)
    outside = slurm.start_job()
    slurm.start_job(inside(own), "--exclusive")
    assert slurm.submit(inside(own), "--array=1-3").returncode == 0
    assert not nodes.withdraw(own.name, now())
    assert "Access denied" in slurm.submit(inside(own)).stderr
    eventually(lambda: nodes.withdraw(own.name, now()))
    assert (slurm.jobs(), slurm.reservations()) == ({outside: "RUNNING"}, {})


@pytest.mark.parametrize(("units", "all_of_it", "held"), [("nodes", 4, 1), ("cores", 16, 4)])
def test_nothing_passes_on_while_a_cancelled_job_is_completing(slurm, units, all_of_it, held):
    backend = backend_for(slurm, units)
    first = provided(backend, all_of_it)
    second = provided(backend, all_of_it, "bin", start=first.end, end=first.end + HOUR)
    # The job outlasts its cancelling for as long as its file is there.
    folder = Path(slurm.environment["SLURM_CONF"]).with_name(first.name)
    folder.mkdir()
    folder.chmod(0o777)
    alive = folder / "alive"
    script = f"trap '' TERM; touch {alive}; while [ -e {alive} ]; do sleep 0.05; done"
    job = slurm.submit(inside(first), "--exclusive", "--time=5", script=script).stdout.strip()
    eventually(alive.exists)

    def at_the_hand_over():
        return backend.report([second], second.start)[second.name].amount

    try:
        assert at_the_hand_over() == all_of_it - held
        assert not backend.withdraw(first.name, first.end)
        # As Slurm does by itself with one that has ended.
        slurm.scontrol("delete", f"ReservationName={name_of(first)}")
        assert backend.withdraw(first.name, first.end)
        assert not backend.clean_up(first, first.end)
        assert at_the_hand_over() == all_of_it - held
        assert slurm.jobs() == {job: "COMPLETING"}
    finally:
        alive.unlink()
    eventually(lambda: backend.clean_up(first, first.end))
    assert (slurm.jobs(), at_the_hand_over()) == ({}, all_of_it)


@pytest.mark.parametrize("units", ["nodes", "cores"])
def test_a_wrong_user_or_time_is_seen_and_put_right(slurm, units):
    backend = backend_for(slurm, units)
    own = provided(backend, 2, start=now() + HOUR, end=now() + 2 * HOUR)
    for edit in (f"Users={JOB_USER},bin", "Duration=5", "StartTime=now+5minutes"):
        slurm.scontrol("update", f"ReservationName={name_of(own)}", edit)
        assert not actual_state(backend, own).intact
        changed(backend, own)
    begun = changed(backend, own, start=now())
    assert not actual_state(backend, own).intact
    changed(backend, begun, start=own.start)


def test_an_open_end_is_pushed_on_before_it_is_reached(slurm, nodes):
    own = provided(nodes, 1, end=None)
    later = now() + 200 * DAY
    assert not nodes.report([own], later)[own.name].intact
    nodes.provide(own, later)
    assert slurm.reservations()[name_of(own)]["EndTime"] > f"{later + 360 * DAY:%Y-%m-%d}"


def test_part_of_a_node_is_a_whole_one_and_nothing_is_no_reservation(slurm, nodes):
    own = provided(nodes, 1.5)
    assert slurm.reservations()[name_of(own)]["NodeCnt"] == "2"
    nodes.provide(replace(own, amount=0), now())
    assert slurm.reservations() == {}


def test_cores_come_and_go_beside_a_running_job(slurm, cores):
    own = provided(cores, 2)
    job = slurm.start_job(inside(own), "--ntasks=2")
    for amount in (7, 5, 2):
        own = changed(cores, own, amount=amount, end=own.end + HOUR)
        assert sum(int(each["CoreCnt"]) for each in slurm.reservations().values()) == amount
    assert slurm.jobs() == {job: "RUNNING"}
    # On the same node, and none the less for the job there.
    provided(cores, 14, "bin")
    with pytest.raises(BackendError, match="no longer booked"):
        changed(cores, own, amount=1)
    eventually(lambda: not slurm.jobs())
    changed(cores, own, amount=1)


def test_cores_of_a_drained_node_are_replaced_or_else_lacking(slurm, cores):
    own = provided(cores, 8)
    slurm.drain(min(expand_hosts(slurm.reservations()[name_of(own)]["Nodes"])))
    assert actual_state(cores, own) == ActualState(4)
    changed(cores, own)
    cores.provide(replace(own, amount=15), now())
    assert actual_state(cores, own) == ActualState(12)
    assert cores.withdraw(own.name, now())
    assert slurm.reservations() == {}


@pytest.mark.parametrize(
    "identity",
    [
        "nobody,daemon",
        "-nobody",
        "nobody Flags=MAINT",
        "",
        "a;b",
        "users:bin,-nobody",
        "users:",
        "account:a,b",
        "group:-a",
        "team:a",
    ],
)
def test_an_identity_is_one_user_and_nothing_more(slurm, nodes, identity):
    with pytest.raises(InvalidSite, match=r"identities\.alice"):
        Slurm(Pool("compute", 4, "nodes"), SlurmSetup(identities={"alice": identity}))
    with pytest.raises(BackendError, match="one Slurm user"):
        provided(nodes, 1, identity)
    assert slurm.reservations() == {}


def test_an_unknown_user_is_told_in_slurms_words(slurm, nodes):
    setup = SlurmSetup(conf=slurm.environment["SLURM_CONF"])
    assert [knows_access(setup, user, 30) for user in (JOB_USER, "no-such-user")] == [True, False]
    words = "Unspecified error" if slurm.version == "26.05" else "Invalid user id"
    with pytest.raises(BackendError, match=words):
        provided(nodes, 1, "no-such-user")


def test_a_controller_that_is_down_is_an_error_and_not_an_empty_report(tmp_path):
    conf = tmp_path / "slurm.conf"
    backend = Slurm(Pool("compute", 4, "nodes"), SlurmSetup(conf=str(conf)))
    with pytest.raises(BackendError, match=r"No such file.*slurm\.conf"):
        backend.report([], now())
    conf.write_text(
        "ClusterName=down\nSlurmctldHost=localhost(127.0.0.1)\nMessageTimeout=1\n"
        f"SlurmctldPort={free_ports(1)[0]}\n"
    )
    with pytest.raises(BackendError, match="Unable to contact slurm controller"):
        backend.report([], now())


def test_memory_cannot_be_reserved():
    with pytest.raises(InvalidSite, match='"nodes", "cores" or "gpus"'):
        Slurm(Pool("memory", 4, "GiB"), SlurmSetup())


def test_host_lists_are_read_as_slurm_reads_them(slurm):
    hosts = "gpu7,rack[1-2]n[08-10,12],n[9-11]"
    assert expand_hosts(hosts) == set(slurm.scontrol("show", "hostnames", hosts).split())
