"""Bursts on real Slurm, with eight nodes of two cores, by the real clock."""

import subprocess
import time
from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.enforcement.reconciler import reconcile
from quartermaster.enforcement.slurm.commands import Controller, expand_hosts
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.billing.bank import balance, deposit
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.acquisition import acquire, release
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.delivery.status import deliveries, pool_health
from quartermaster.store.delivery.bursts import STATE
from tests.enforcement.clusters.allotments import SECOND, now
from tests.support.parts import ALICE, BOB, DAY, HOUR, once
from tests.support.processes import eventually, launched
from tests.support.slurm import JOB_USER

BURSTY = Pmf(((2, 0.95), (6, 0.05)))
# In an hour, this assures 7.2 seconds.
BRIEF = Pmf(((2, 0.998), (6, 0.002)))
PREEMPTION = "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\nKillWait=1\n"


@pytest.fixture
def cluster(shared_slurm, slurm_version, site):
    eight_nodes = shared_slurm(nodes=8, cores=2, settings=PREEMPTION, version=slurm_version)
    with eight_nodes.in_use() as slurm:
        yield Cluster(slurm, site)


class Cluster:
    """An enforced pool. Passes run while a test waits."""

    def __init__(self, slurm, site):
        self.slurm, self.site = slurm, site
        self.enforce()

    def enforce(self, units="nodes", tariff=None, **setup):
        identities = {"alice": JOB_USER, "bob": JOB_USER}
        setup = SlurmSetup(
            conf=self.slurm.environment["SLURM_CONF"], identities=identities, **setup
        )
        self.pool = Pool("compute", 8 if units == "nodes" else 16, units, grace=3 * SECOND)
        settings = Settings(enforcement={"compute": setup}, tariff=tariff or Tariff())
        apply_pools(self.site, [self.pool], now(), settings=settings)

    def open_bank(self, funds):
        """A node costs 1 EUR a second."""
        self.enforce(tariff=Tariff(currency="EUR", rates={"compute": Decimal(3600)}, bank=Bank()))
        deposit(self.site, "alice", Decimal(funds), "", now())

    def book(self, amount, by=ALICE, after=0 * HOUR):
        part = replace(once(amount), start=now() + after, end=now() + after + HOUR)
        agreement = create_agreement(self.site, by, Offer((part,)), now())
        self.run()
        return agreement

    def run(self):
        reconcile(self.site, "compute", now())

    def until(self, condition, seconds=30):
        return eventually(lambda: self.run() or time.sleep(0.2) or condition(), seconds)

    def delivery(self, agreement):
        return deliveries(self.site, agreement, now())[0]

    def submit(self, agreement, *flags):
        inside = [f"--reservation={self.delivery(agreement).allotment}"] if agreement else []
        submitted = self.slurm.submit(*inside, *flags)
        assert submitted.returncode == 0, submitted.stderr
        return submitted.stdout.strip()

    def start(self, agreement, *flags):
        job = self.submit(agreement, *flags)
        self.until(lambda: self.state(job) == "RUNNING")
        return job

    def state(self, job):
        return self.slurm.jobs().get(job)

    def cancel(self, job):
        subprocess.run(["scancel", job], env=self.slurm.environment, check=True)

    def fill(self, running):
        """Ordinary jobs take all that they can, and more of them wait."""
        jobs = [self.submit(None, "--exclusive") for _ in range(8)]
        self.until(lambda: self.running(jobs) == running)
        return jobs

    def running(self, jobs):
        states = self.slurm.jobs()
        return sum(states.get(job) == "RUNNING" for job in jobs)

    def nodes(self, agreement):
        return expand_hosts(self.slurm.reservations()[self.delivery(agreement).allotment]["Nodes"])

    def headroom(self):
        found = self.slurm.reservations().items()
        steps = [each for name, each in found if name.startswith("qm-headroom")]
        return [int(each["NodeCnt"]) for each in sorted(steps, key=lambda r: r["StartTime"])]

    def problem(self):
        return pool_health(self.site, now())["compute"].problem

    def best_effort(self):
        with self.site.reading() as records:
            return records.best_effort.in_pool("compute", now() - DAY, now() + DAY)


def nodes(count):
    return f"--nodes={count}", "--exclusive"


def test_a_job_at_the_peak_starts_on_a_busy_cluster_and_is_metered(cluster):
    began, hers = now(), cluster.book(BURSTY)
    ordinary = cluster.fill(running=2)
    job = cluster.submit(hers, *nodes(6))
    # No pass runs: Slurm does it alone.
    eventually(lambda: cluster.state(job) == "RUNNING", seconds=10)
    cluster.until(lambda: cluster.delivery(hers).demand == 6)
    cluster.run()
    cluster.cancel(job)
    pair = [cluster.submit(hers, *nodes(2)) for _ in range(2)]
    cluster.until(lambda: cluster.running(pair) == 2 and cluster.delivery(hers).demand == 4)
    assert (cluster.running(ordinary), cluster.problem()) == (2, None)
    [pool] = delivery_report(cluster.site, began, None, None, now()).pools
    [part] = pool.parts
    assert (pool.kept, part.highest_use, part.best_effort_unit_hours) == (1, 6, 0)
    assert part.burst_unit_hours > 0


def test_a_pass_in_which_nothing_changes_makes_three_calls(cluster, monkeypatch):
    cluster.start(cluster.book(BURSTY), *nodes(3))
    cluster.book(Pmf(((1, 0.5), (3, 0.5))), BOB, after=2 * HOUR)
    cluster.run()
    assert cluster.headroom() == [4, 2]
    calls, run = [], Controller._run
    monkeypatch.setattr(
        Controller, "_run", lambda *words, **more: calls.append(words[1]) or run(*words, **more)
    )
    reconcile(cluster.site, "compute", now() + 2 * SECOND)
    assert sorted(calls) == ["scontrol", "sinfo", "squeue"]


def test_only_jobs_that_could_run_are_demand(cluster):
    hers = cluster.book(BURSTY)
    first = cluster.start(hers, *nodes(2))
    for flag in ("--hold", "--begin=now+600", f"--dependency=afterany:{first}"):
        cluster.submit(hers, *nodes(3), flag)
    cluster.run()
    assert cluster.delivery(hers).demand == 2


def test_acquire_delivers_on_a_busy_cluster_and_release_gives_back(cluster):
    hers = cluster.book(BURSTY)
    ordinary, before = cluster.fill(running=2), cluster.nodes(hers)
    acquire(cluster.site, ALICE, hers.key, None, 3, now())
    cluster.run()
    assert (cluster.delivery(hers).delivered, cluster.headroom()) == (5, [1])
    job = cluster.start(hers, *nodes(6))
    release(cluster.site, ALICE, hers.key, None, 3, now())
    cluster.until(lambda: cluster.headroom() == [4])
    assert (cluster.state(job), cluster.nodes(hers)) == ("RUNNING", before)
    assert (cluster.running(ordinary), cluster.problem()) == (2, None)


def test_tenants_share_the_headroom_and_one_needs_no_floor(cluster):
    hers, his = cluster.book(BURSTY), cluster.book(Pmf(((0, 0.99), (4, 0.01))), BOB)
    cluster.fill(running=2)
    first = cluster.start(hers, *nodes(6))
    second = cluster.submit(his, *nodes(4))
    cluster.until(lambda: cluster.delivery(his).demand == 4)
    assert (cluster.state(first), cluster.state(second)) == ("RUNNING", "PENDING")
    cluster.cancel(first)
    cluster.until(lambda: cluster.state(second) == "RUNNING")
    floor = cluster.start(hers, *nodes(2))
    assert (cluster.running([second, floor]), cluster.problem()) == (2, None)


def test_a_job_within_the_floor_takes_no_headroom_wherever_slurm_puts_it(cluster):
    hers, his = cluster.book(BURSTY), cluster.book(Pmf(((0, 0.99), (4, 0.01))), BOB)
    cluster.fill(running=2)
    on_headroom = ",".join(sorted(cluster.nodes(his))[:2])
    floor = cluster.start(hers, *nodes(2), f"--nodelist={on_headroom}")
    burst = cluster.start(his, *nodes(4))
    assert (cluster.running([floor, burst]), cluster.delivery(hers).delivered) == (2, 2)


def test_a_waiting_job_is_pointed_at_idle_nodes(cluster):
    often = Pmf(((1, 0.5), (3, 0.5)))
    hers, his = cluster.book(often), cluster.book(often, BOB)
    jobs = [cluster.start(each, *nodes(3)) for each in (hers, his)]
    assert cluster.running(jobs) == 2


def test_a_spent_allowance_without_funds_is_narrowed_after_the_grace(cluster):
    cluster.open_bank(7300)
    hers = cluster.book(BRIEF)
    floor, burst = cluster.start(hers, *nodes(2)), cluster.start(hers, *nodes(4))
    reclaim_at = cluster.until(lambda: cluster.delivery(hers).reclaim_at)
    assert cluster.state(burst) == "RUNNING"
    cluster.until(lambda: cluster.state(burst) != "RUNNING")
    assert now() >= reclaim_at
    assert (cluster.state(floor), len(cluster.nodes(hers))) == ("RUNNING", 2)


def test_a_later_booking_kills_no_assured_burst(cluster):
    hers = cluster.book(Pmf(((2, 0.991), (6, 0.009))))
    job = cluster.start(hers, *nodes(6))
    cluster.run()
    with pytest.raises(NoCapacity):
        cluster.book(4, BOB)
    beside, later = cluster.book(2, BOB), cluster.book(4, BOB, after=HOUR / 2)
    cluster.run()
    assert (cluster.delivery(beside).delivered, len(cluster.nodes(later))) == (2, 4)
    assert (cluster.state(job), cluster.problem()) == ("RUNNING", None)


def test_a_killed_server_kills_no_job_and_charges_best_effort_once(cluster, site_url):
    cluster.open_bank(100_000)
    hers = cluster.book(BRIEF)
    funds = balance(cluster.site, "alice", now()).available
    with launched("--database", site_url, "--workers", 1) as server:
        job = cluster.submit(hers, *nodes(6))
        eventually(lambda: cluster.delivery(hers).best_effort == 4)
        server.kill()
    time.sleep(3)
    with launched("--database", site_url, "--workers", 1):
        restarted = now()
        eventually(lambda: pool_health(cluster.site, now())["compute"].checked_at > restarted)
        assert cluster.state(job) == "RUNNING"
        cluster.cancel(job)
        eventually(lambda: cluster.delivery(hers).demand < 6)
    [ran] = [
        j
        for j in Controller(cluster.slurm.environment["SLURM_CONF"]).jobs()
        if j.number == int(job)
    ]
    rows = cluster.best_effort()
    seconds = (rows[-1].end - rows[0].start).total_seconds()
    paid = funds - balance(cluster.site, "alice", now()).available
    with cluster.site.reading() as records:
        [state] = map(STATE.read, records.bursts.documents("compute").values())
    assert float(paid + state.unbilled) == pytest.approx(4 * seconds, abs=0.05)
    # Slurm's times are whole seconds, and the server looks once a second.
    assert seconds == pytest.approx(ran.end - ran.start - 7.2, abs=3)


def test_a_reservation_without_headroom_is_taken_over_with_its_jobs(cluster):
    """As release 4d5d4d3 left it: the floor and what was acquired, and no OVERLAP."""
    hers = cluster.book(BURSTY)
    acquire(cluster.site, ALICE, hers.key, None, 1, now())
    cluster.run()
    name = cluster.delivery(hers).allotment
    old = cluster.slurm.reservations()[name]
    cluster.slurm.reset()
    times = [f"{key}={old[key]}" for key in ("StartTime", "EndTime", "Users")]
    cluster.slurm.scontrol("create", f"ReservationName={name}", "NodeCnt=3", *times)
    job = cluster.slurm.start_job(f"--reservation={name}", *nodes(3))
    more = cluster.start(hers, *nodes(3))
    assert (cluster.running([job, more]), cluster.problem()) == (2, None)


def test_the_headroom_goes_when_the_pool_is_no_longer_enforced(cluster):
    cluster.book(BURSTY, after=HOUR)
    assert cluster.headroom() == [4]
    apply_pools(cluster.site, [cluster.pool], now(), settings=Settings())
    cluster.until(lambda: not cluster.slurm.reservations())


def test_lent_headroom_is_taken_back_and_no_floor_is_lent(cluster):
    cluster.enforce(preemption_notice=2 * SECOND)
    hers = cluster.book(BURSTY)
    ordinary = cluster.fill(running=2)
    for job in ordinary[2:]:
        cluster.cancel(job)
    borrowers = [cluster.submit(None, "--exclusive", "--signal=R:USR1@1") for _ in range(6)]
    cluster.until(lambda: cluster.running(borrowers) == 4)
    assert cluster.delivery(cluster.run() or hers).delivered == 2
    cluster.start(hers, *nodes(6))
    assert (cluster.running(borrowers), cluster.running(ordinary)) == (0, 2)


def test_cores_burst_on_a_busy_cluster(cluster):
    cluster.enforce("cores")
    hers = cluster.book(BURSTY)
    cluster.fill(running=4)
    jobs = [cluster.start(hers, "--ntasks=2") for _ in range(3)]
    over = cluster.submit(hers, "--ntasks=2")
    cluster.until(lambda: cluster.delivery(hers).demand == 6)
    assert (cluster.running(jobs), cluster.state(over)) == (3, "PENDING")
    for job in (over, *jobs):
        cluster.cancel(job)
    name = cluster.delivery(hers).allotment
    both = f"--reservation={name},{name.replace('.', '-burst.')}"
    cluster.cancel(cluster.start(None, both, "--ntasks=6"))
    acquire(cluster.site, ALICE, hers.key, None, 3, now())
    cluster.until(lambda: cluster.delivery(hers).delivered == 5)


def test_cores_burst_with_no_floor(cluster):
    cluster.enforce("cores")
    hers = cluster.book(Pmf(((0, 0.95), (4, 0.05))))
    cluster.start(hers, "--ntasks=4")
    cluster.run()
    assert (cluster.delivery(hers).demand, cluster.problem()) == (4, None)
