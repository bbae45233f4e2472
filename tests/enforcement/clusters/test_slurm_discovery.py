"""`discover slurm` and the checks of `apply`, against a real cluster."""

import os
import subprocess
import tomllib
from functools import partial
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.commands import Controller
from tests.support.slurm import INSTALLED, JOB_USER


def run(*words, status=0):
    words = list(map(str, words))
    result = CliRunner().invoke(application(words), words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def conf(slurm):
    return slurm.environment["SLURM_CONF"]


@pytest.fixture
def partitions(slurm):
    """Adds partitions to `compute`, which has node[1-4], and gives each a MaxTime."""
    made = []

    def add(name, nodes, *fields):
        slurm.scontrol("create", f"PartitionName={name}", f"Nodes={nodes}", "MaxTime=60", *fields)
        made.append(name)

    slurm.scontrol("update", "PartitionName=compute", "MaxTime=60")
    yield add
    slurm.scontrol("update", "PartitionName=compute", "MaxTime=UNLIMITED")
    for name in made:
        slurm.scontrol("delete", f"PartitionName={name}")


def pool(name, capacity, units, conf, **keys):
    keys = {"kind": "slurm", "conf": str(conf), "clean_up_time": "2m"} | keys
    table = ", ".join(f"{key} = {value!r}" for key, value in keys.items())
    return f'[pools.{name}]\ncapacity = {capacity}\nunits = "{units}"\nenforcement = {{{table}}}\n'


@pytest.fixture
def apply(tmp_path):
    """Gives the notes, or the refusal."""

    def apply(*pools, status=0, flags=("--dry-run",)):
        (file := tmp_path / "site.toml").write_text("".join(pools))
        return run("apply", file, "--data", tmp_path / "site", *flags, status=status).stderr

    return apply


def sizes(printed):
    pools = tomllib.loads(printed)["pools"]
    return {name: (each["capacity"], each["units"]) for name, each in pools.items()}


def test_a_discovered_pool_is_applied_as_it_is(slurm, conf, partitions, apply):
    partitions("long", "node4", "MaxTime=3-0")
    # A node that is out for a while still belongs to the pool.
    slurm.drain("node1")
    printed = run("discover", "slurm", "compute", "--units", "Cores", "--conf", conf).stdout
    assert sizes(printed) == {"compute": (16, "cores")}
    assert tomllib.loads(printed)["pools"]["compute"]["enforcement"] == {
        "kind": "slurm",
        "partition": "compute",
        "conf": conf,
        "lead_time": "P3D",
        "clean_up_time": "PT2M",
    }
    assert apply(printed, flags=()) == ""
    assert slurm.reservations() == {}


def test_gpus_are_found_by_type_and_no_node_is_sold_twice(slurm, conf, partitions, apply):
    partitions("GPU.x", "node[1-3]")
    partitions("cpu", "node4")
    result = run("discover", "slurm", "--conf", conf)
    if slurm.version == "22.05":
        expected = {"gpu-x": (3, "nodes")}
        assert "Slurm needs version" in result.stderr
    else:
        expected = {"gpu-x-a100": (8, "gpus"), "gpu-x-v100": (2, "gpus")}
    assert sizes(result.stdout) == expected | {"cpu": (1, "nodes")}
    assert 'Left out the partition "compute". It shares nodes with "GPU.x"' in result.stderr
    assert apply(result.stdout) == ""


def test_odd_names_stay_text(conf, partitions, apply, tmp_path):
    partitions("a]b", "node1")
    partitions("a.b", "node2")
    partitions("a_b", "node3")
    (odd := tmp_path / 'x"]\\ é.conf').symlink_to(conf)
    result = run("discover", "slurm", "a]b", "a.b", "a_b", "--units", "nodes", "--conf", odd)
    setups = [each["enforcement"] for each in tomllib.loads(result.stdout)["pools"].values()]
    assert [(s["partition"], s["conf"]) for s in setups] == [("a.b", str(odd)), ("a_b", str(odd))]
    assert 'Left out the partition "a]b"' in result.stderr
    assert apply(result.stdout) == ""


def test_a_partition_that_does_not_exist_is_refused(conf, apply, tmp_path):
    refusal = apply(pool("a", 4, "nodes", conf, partition="compte"), status=2, flags=())
    assert 'Pool "a": Slurm has no partition "compte". Did you mean "compute"' in refusal
    assert not (tmp_path / "site").exists()
    assert "Did you mean" in run("discover", "slurm", "compte", "--conf", conf, status=2).stderr


def test_settings_that_could_fail_a_booking_are_warnings(conf, apply):
    notes = apply(pool("a", 5, "nodes", conf, clean_up_time="0s", preemption_notice="2m"))
    for words in (
        'capacity is 5, but the partition "compute" has 4 nodes',
        'lead_time is 1 day, and MaxTime is longer in "compute" (unlimited)',
        "may take 30 seconds to leave",
        "Slurm does not preempt",
    ):
        assert words in notes


def test_a_partition_for_reservations_alone_may_allow_long_jobs(conf, partitions, apply):
    partitions("booked", "node[1-4]", "ReqResv=YES", "MaxTime=7-0")
    printed = run("discover", "slurm", "booked", "--conf", conf).stdout
    assert "lead_time" not in printed
    assert apply(printed) == ""


def test_pools_that_overlap_are_refused(conf, partitions, apply, tmp_path):
    partitions("left", "node[1-2]")
    partitions("right", "node[3-4]")
    (alias := tmp_path / "alias.conf").symlink_to(conf)
    nodes = pool("whole", 2, "nodes", conf, partition="left")
    for where in ({"partition": "left"}, {"partition": "compute"}, {}):
        refusal = apply(nodes, pool("shared", 4, "cores", alias, **where), status=2)
        assert 'Pool "shared": It shares nodes with the pool "whole"' in refusal
    assert apply(nodes, pool("shared", 8, "cores", conf, partition="right")) == ""
    assert apply(nodes, pool("retired", 0, "cores", conf)) == ""
    assert apply(pool("a", 2, "nodes", conf), pool("b", 2, "nodes", conf)) == ""
    assert '("whole") may leave 2' in apply(nodes, pool("more", 3, "nodes", conf), status=2)
    # These fit, but only if Slurm happens to give the second pool the other two nodes.
    assert '("more") may leave 0' in apply(nodes, pool("more", 2, "nodes", conf))


@pytest.mark.parametrize("slurm_version", [INSTALLED])
def test_cloud_nodes_that_sinfo_hides_belong_to_their_partition(shared_slurm, slurm_version, apply):
    with shared_slurm(nodes=8, version=slurm_version).in_use() as slurm:
        conf = slurm.environment["SLURM_CONF"]
        printed = run("discover", "slurm", "--conf", conf).stdout
        assert sizes(printed) == {"compute": (8, "nodes")}
        assert "capacity" not in apply(pool("a", 4, "cores", conf), pool("b", 4, "cores", conf))
        assert "shares nodes" in apply(printed, pool("b", 4, "cores", conf), status=2)


def test_gpu_pools_are_checked(slurm, conf, partitions, apply):
    a100 = pool("a100", 8, "gpus", conf, gpu_type="a100")
    if slurm.version == "22.05":
        refusal = apply(a100, status=2)
        assert all(words in refusal for words in ("(this is 22.05", "slurmdbd", "gres/gpu:a100"))
        return
    assert apply(a100, pool("v100", 2, "gpus", conf, gpu_type="v100", cores_per_gpu=2)) == ""
    for rival, words in (
        (pool("b", 4, "cores", conf), "cannot keep reserved cores apart from reserved gpus"),
        (pool("b", 2, "gpus", conf), "Give both a gpu_type"),
        (pool("b", 2, "gpus", conf, gpu_type="h100"), "Set gpu_type to one of: a100, v100"),
        (pool("b", 2, "gpus", conf, gpu_type="v100", cores_per_gpu=3), "Set it to 2 or less"),
    ):
        assert words in apply(a100, rival, status=2)


def test_a_user_who_may_not_reserve_is_told(conf, partitions, apply):
    # Only root can be someone else. Any other user is SlurmUser here, so the refusal is mocked.
    outsider = (
        patch("subprocess.run", partial(subprocess.run, user=JOB_USER))
        if os.geteuid() == 0
        else patch.object(Controller, "create", side_effect=BackendError("Invalid user id"))
    )
    with outsider:
        assert "adminlevel=operator" in apply(pool("a", 4, "nodes", conf))


def test_a_cluster_out_of_reach_is_a_warning_but_a_plain_overlap_is_refused(
    apply, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    nodes = pool("a", 4, "nodes", tmp_path / "slurm.conf", partition="x")
    notes = apply(nodes, flags=())
    assert "The cluster was not checked. PATH lacks scontrol, sinfo, squeue, scancel" in notes
    cores = pool("b", 4, "cores", tmp_path / "slurm.conf", partition="x")
    assert 'shares nodes with the pool "a"' in apply(nodes, cores, status=2)
    assert "Cannot run scontrol" in run("discover", "slurm", status=4).stderr
