"""Reservations of cores and GPUs that shrink around their jobs. Each node has 4 of either."""

from contextlib import suppress
from dataclasses import replace

import pytest

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.backend import Slurm
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.pools import Pool
from tests.enforcement.clusters.allotments import actual_state, allotment, now
from tests.support.processes import eventually
from tests.support.slurm import INSTALLED, JOB_USER, VERSIONS

pytestmark = pytest.mark.parametrize(
    ("slurm_version", "units"),
    [(v, units) for v in VERSIONS for units in ("cores", "gpus")[: 1 + (v != INSTALLED)]],
)


class Tenant:
    def __init__(self, slurm, units, amount):
        setup = SlurmSetup(conf=slurm.environment["SLURM_CONF"])
        self.slurm, self.backend = slurm, Slurm(Pool("compute", 8, units), setup)
        self.flag = "--gpus" if units == "gpus" else "--ntasks"
        self.allotment = allotment(amount, JOB_USER)
        self.resize(amount)

    def resize(self, amount):
        self.allotment = replace(self.allotment, amount=amount)

        def is_done():
            with suppress(BackendError):
                self.backend.provide(self.allotment, now())
                return True

        eventually(is_done, 20)
        assert actual_state(self.backend, self.allotment).amount == amount

    def flags(self, size, suffix=""):
        return f"--reservation={self.allotment.name}{suffix}.compute", f"{self.flag}={size}"

    def start(self, size, suffix=""):
        return self.slurm.start_job(*self.flags(size, suffix))


def test_only_the_excess_goes_and_the_next_tenant_can_use_what_is_freed(slurm, units):
    slurm.drain("node2,node3,node4")
    outsider = slurm.start_job("--gpus=1" if units == "gpus" else "--ntasks=1")
    alice = Tenant(slurm, units, 3)
    kept, _ = alice.start(1), alice.start(2)
    waiting = slurm.submit(*alice.flags(1)).stdout.strip()

    alice.resize(1)

    assert slurm.jobs() == {outsider: "RUNNING", kept: "RUNNING", waiting: "PENDING"}
    assert list(slurm.reservations()) == [name := f"{alice.allotment.name}.compute"]
    assert all(f"Reservation={name}" in slurm.scontrol("show", "job", j) for j in (kept, waiting))
    Tenant(slurm, units, 2).start(2)


def test_jobs_that_fit_together_stay_on_several_nodes_and_in_several_reservations(slurm, units):
    slurm.drain("node3,node4")
    alice = Tenant(slurm, units, 6)
    jobs = [slurm.start_job(*alice.flags(2), "--nodes=2")]
    alice.resize(8)
    jobs.append(alice.start(1, "-2"))

    alice.resize(4)

    assert slurm.jobs() == dict.fromkeys(jobs, "RUNNING")
    alice.start(1)
    bob = Tenant(slurm, units, 4)
    for _ in range(4):
        bob.start(1)
