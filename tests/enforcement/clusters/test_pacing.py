"""How often a pool's task calls a real cluster, with passes a second apart on a set clock."""

from dataclasses import replace

import pytest

from quartermaster.enforcement.kubernetes.api import Api
from quartermaster.enforcement.pacing import Pace
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.enforcement.slurm.commands import Controller
from quartermaster.formats.site_file.site import read_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.load import pool_loads
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.status import deliveries, pool_health
from tests.enforcement.clusters.allotments import SECOND, now
from tests.enforcement.clusters.test_enforcement import KUBERNETES_SITE, SLURM_SITE
from tests.support.parts import ALICE, HOUR, once
from tests.support.slurm import JOB_USER


class Task:
    def __init__(self, site, file):
        self.site, self.file, self.now, self.pace, self.calls = site, file, now(), Pace(), 0

    def apply(self, template, **values):
        self.file.write_text(template.format(user=JOB_USER, lead_time="P1D", **values))
        pools, settings = read_site(self.file)
        apply_pools(self.site, pools, self.now, settings=settings)

    def book(self, quantity, after=0, length=HOUR):
        start = self.now + after * SECOND
        part = replace(once(quantity), start=start, end=start + length)
        return create_agreement(self.site, ALICE, Offer((part,)), self.now)

    def run(self, seconds):
        """Returns how many calls it made."""
        before = self.calls
        for _ in range(seconds):
            reconcile(self.site, "compute", self.now, self.pace)
            self.now += SECOND
        return self.calls - before

    def state(self, agreement):
        return deliveries(self.site, agreement, self.now)[0].state


@pytest.fixture
def dialect():
    return "sqlite"


@pytest.fixture
def task(site, tmp_path, monkeypatch):
    task = Task(site, tmp_path / "site.toml")

    def counted(call):
        def counting(*arguments, **options):
            task.calls += 1
            return call(*arguments, **options)

        return counting

    monkeypatch.setattr(Controller, "_run", counted(Controller._run))
    monkeypatch.setattr(Api, "call", counted(Api.call))
    return task


def test_an_idle_slurm_pool_makes_few_calls_and_acts_at_once(slurm, task):
    task.apply(SLURM_SITE, slurm=slurm)
    task.run(2)
    assert 0 < task.run(60) <= 6

    agreement = task.book(2, after=5, length=20 * SECOND)
    task.run(1)
    assert len(slurm.reservations()) == 1
    task.run(1)
    assert task.run(3) == 0
    assert task.run(1) > 0
    assert task.state(agreement) == "Ready"
    task.run(19)
    assert len(slurm.reservations()) == 1
    task.run(1)
    assert slurm.reservations() == {}


def test_a_steady_slurm_pool_makes_few_calls_and_stays_measured(slurm, task, site):
    task.apply(SLURM_SITE, slurm=slurm)
    agreement = task.book(2)
    task.run(2)
    with site.reading() as records:
        measured_since = records.bursts.of_pool("compute")[1].measured_since
    calls = 0
    for _ in range(90):
        calls += task.run(1)
        health = pool_health(site, task.now)["compute"]
        assert health.problem is None
        assert task.now - health.checked_at <= 15 * SECOND
    assert 0 < calls <= 27
    assert pool_loads(site, ["compute"], task.now)["compute"].is_measured
    with site.reading() as records:
        assert measured_since == records.bursts.of_pool("compute")[1].measured_since is not None
        assert not records.allotments.lapses.open_in("compute")

    [name] = slurm.reservations()
    slurm.scontrol("delete", f"ReservationName={name}")
    task.run(15)
    assert slurm.reservations().keys() == {name}
    assert task.state(agreement) == "Ready"


def test_a_pool_in_which_a_part_may_burst_is_read_at_each_pass(slurm, task):
    task.apply(SLURM_SITE, slurm=slurm)
    task.book(Pmf(((1, 0.5), (3, 0.5))))
    task.run(3)
    assert all(task.run(1) for _ in range(3))


def test_an_idle_pool_asks_a_cluster_that_is_away_less_and_less_often(task, site, tmp_path):
    task.apply(SLURM_SITE.replace("{slurm.environment[SLURM_CONF]}", f"{tmp_path}/none.conf"))
    task.run(32)
    assert 0 < task.run(60) <= 6
    assert "Cannot run" in pool_health(site, task.now)["compute"].problem


def test_a_kubernetes_pool_makes_few_calls_and_acts_at_once(kubernetes, task):
    own, others = kubernetes.new_namespace(), kubernetes.new_namespace()
    task.apply(KUBERNETES_SITE, cluster=kubernetes, alice=own, bob=others)
    task.run(2)
    assert 0 < task.run(60) <= 6

    task.book(2, length=100 * SECOND)
    task.run(1)
    assert kubernetes.limits(own) == ["2"]
    task.run(1)
    assert 0 < task.run(90) <= 9
    task.run(9)
    assert kubernetes.limits(own) == ["0"]
