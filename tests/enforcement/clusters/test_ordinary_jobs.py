"""Booking while ordinary jobs hold the nodes of a real Slurm."""

from datetime import timedelta

import pytest

from quartermaster.client import Client, NoCapacity
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.enforcement.slurm.commands import expand_hosts
from quartermaster.formats.site_file.site import read_site
from quartermaster.services.capacity.pools import apply_pools
from tests.enforcement.clusters.allotments import now
from tests.enforcement.clusters.test_enforcement import SLURM_SITE
from tests.support import PASSWORD
from tests.support.parts import HOUR
from tests.support.slurm import JOB_USER

MINUTE = timedelta(minutes=1)


@pytest.fixture
def dialect():
    return "sqlite"


@pytest.fixture
def units():
    return 'capacity = 4\nunits = "nodes"'


@pytest.fixture
def alice(slurm, site, server, clock, tmp_path, units):
    clock.now = now()
    text = SLURM_SITE.format(slurm=slurm, user=JOB_USER, lead_time="P1D")
    (file := tmp_path / "site.toml").write_text(
        text.replace('capacity = 4\nunits = "nodes"', units)
    )
    pools, settings = read_site(file)
    apply_pools(site, pools, clock.now, settings=settings)
    with Client(server, "alice", PASSWORD) as client:
        yield client


def test_a_full_partition_is_sold_only_from_when_its_jobs_leave(slurm, alice, site, clock):
    slurm.start_job("--nodelist=node[1-2]", "--nodes=2", "--exclusive", "--time=300")
    slurm.start_job("--nodelist=node[3-4]", "--nodes=2", "--exclusive", "--time=60")

    with pytest.raises(NoCapacity, match=r"short by 2 nodes.*Other jobs .* time limits"):
        alice.reserve("compute", 2, duration="PT10M")

    full, half, empty = alice.availability("compute", clock.now, clock.now + 9 * HOUR)
    assert (full.free, half.free, empty.free) == (0, 2, 4)
    assert 61 * MINUTE <= half.start - clock.now + MINUTE / 60 <= 64 * MINUTE
    assert abs(empty.start - half.start - 4 * HOUR) <= MINUTE

    booking = alice.reserve(
        "compute", 2, between=(clock.now, clock.now + 9 * HOUR), duration="PT2H"
    )
    assert booking.read().parts[0].start == half.start
    reconcile(site, "compute", now())
    [reserved] = slurm.reservations().values()
    assert expand_hosts(reserved["Nodes"]) == {"node3", "node4"}


@pytest.mark.parametrize("slurm_version", ["24.11"])
def test_what_the_jobs_leave_is_sold_once_and_delivered(slurm, alice, site):
    slurm.start_job("--nodes=2", "--time=60")
    booking = alice.reserve("compute", 2, duration="PT30M")
    with pytest.raises(NoCapacity, match="Other jobs"):
        alice.reserve("compute", 1, duration="PT30M")
    reconcile(site, "compute", now())
    assert booking.deliveries()[0].delivered == 2


@pytest.mark.parametrize("slurm_version", ["24.11"])
def test_a_tenants_own_jobs_are_not_in_its_way(slurm, alice, site, monkeypatch):
    monkeypatch.setattr("quartermaster.services.delivery.occupancy._LONGEST_REST_SECONDS", 0)
    booking = alice.reserve("compute", 2, duration="PT2H")
    reconcile(site, "compute", now())
    slurm.start_job(f"--reservation={booking.deliveries()[0].allotment}", "--nodes=2", "--time=60")
    alice.reserve("compute", 2, duration="PT30M")


def test_a_job_with_no_time_limit_gives_no_start_time(slurm, alice, clock):
    slurm.start_job("--nodes=4")
    with pytest.raises(NoCapacity, match="some with no time limit"):
        alice.reserve("compute", 1, between=(clock.now, clock.now + 90 * HOUR), duration="PT1H")
    alice.reserve("compute", 1, start=clock.now + 48 * HOUR, duration="PT1H")


@pytest.mark.parametrize("units", ['capacity = 16\nunits = "cores"'])
def test_cores_are_counted_one_by_one(slurm, alice, site):
    slurm.start_job("--ntasks=13", "--time=60")
    with pytest.raises(NoCapacity, match=r"short by 1 core.*at most 3 fit"):
        alice.reserve("compute", 4, duration="PT30M")
    booking = alice.reserve("compute", 3, duration="PT30M")
    reconcile(site, "compute", now())
    assert booking.deliveries()[0].delivered == 3


@pytest.mark.parametrize("slurm_version", ["24.11"])
@pytest.mark.parametrize("units", ['capacity = 10\nunits = "gpus"'])
def test_a_gpu_is_held_by_a_job_that_has_it_or_its_cores(slurm, alice, site):
    slurm.start_job("--account=chemistry", "--nodelist=node1", "--gres=gpu:3", "--time=60")
    slurm.start_job("--account=chemistry", "--nodelist=node2", "--ntasks=4", "--time=60")
    slurm.start_job("--account=chemistry", "--nodelist=node3", "--ntasks=1", "--time=60")
    slurm.start_job("--account=chemistry", "--nodelist=node3", "--ntasks=1", "--time=60")
    with pytest.raises(NoCapacity, match=r"at most 2 fit.*Other jobs"):
        alice.reserve("compute", 3, duration="PT30M")
    booking = alice.reserve("compute", 2, duration="PT30M")
    reconcile(site, "compute", now())
    assert booking.deliveries()[0].delivered == 2
