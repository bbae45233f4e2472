"""GPUs on real Slurm. node1 and node2 have 4 A100s each, node3 2 V100s, and all 4 cores."""

import re
import shlex
import time
from dataclasses import replace

import pytest

from quartermaster.cli.views.batch_script import batch_script
from quartermaster.enforcement.checks import check_pools
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.enforcement.slurm.backend import Slurm
from quartermaster.enforcement.slurm.gres import gpus_in_gres, gpus_in_tres
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.schedules import Schedule
from quartermaster.services.delivery.status import deliveries, pool_health
from tests.enforcement.clusters.allotments import actual_state, allotment, now
from tests.support.parts import ALICE, DAY, HOUR, daily, once
from tests.support.processes import eventually
from tests.support.slurm import INSTALLED, JOB_USER, VERSIONS

with_gpus = pytest.mark.parametrize("slurm_version", [v for v in VERSIONS if v != INSTALLED])


def pool_and_setup(slurm, capacity=8, **keys):
    conf, identities = slurm.environment["SLURM_CONF"], {"alice": JOB_USER}
    return Pool("compute", capacity, "gpus"), SlurmSetup(conf=conf, identities=identities, **keys)


def backend(slurm, gpu_type="a100", **keys):
    return Slurm(*pool_and_setup(slurm, gpu_type=gpu_type, **keys))


def provided(backend, amount, **terms):
    hers = allotment(amount, JOB_USER, **terms)
    backend.provide(hers, now())
    assert actual_state(backend, hers).amount == amount
    return hers


def inside(hers, suffix=""):
    return f"--reservation={hers.name}{suffix}.compute"


def reserved(slurm):
    """The nodes, GPUs and cores of each reservation."""
    rows = slurm.reservations().values()
    return sorted((r["Nodes"], gpus_in_tres(r["TRES"]), int(r["CoreCnt"])) for r in rows)


def waits(slurm, *flags):
    """Submit a job, and see Slurm pass it over for want of resources."""
    job = slurm.submit(*flags).stdout.strip()
    eventually(lambda: "Reason=None" not in slurm.scontrol("show", "job", job))
    return slurm.jobs()[job] == "PENDING"


class Site:
    def __init__(self, slurm, site, **keys):
        self.site = site
        self.pool, setup = pool_and_setup(slurm, **keys)
        apply_pools(site, [self.pool], now(), settings=Settings(enforcement={"compute": setup}))

    def book(self, amount, **terms):
        part = replace(once(amount), **{"start": now(), "end": now() + HOUR} | terms)
        self.agreement = create_agreement(self.site, ALICE, Offer((part,)), now())
        self.until(lambda: self.delivery.allotment)

    def until(self, condition):
        eventually(
            lambda: reconcile(self.site, "compute", now()) or time.sleep(0.2) or condition(), 30
        )

    @property
    def delivery(self):
        return deliveries(self.site, self.agreement, now())[0]


@with_gpus
@pytest.mark.parametrize("gpu_type", ["a100", None])
@pytest.mark.parametrize("asked", ["gpu", "gpu:a100"])
def test_a_tenant_has_two_of_a_nodes_gpus_and_an_outsider_only_the_others(
    slurm, site, gpu_type, asked
):
    slurm.drain("node2,node3")
    pool = Site(slurm, site, capacity=4, gpu_type=gpu_type)
    pool.book(2)
    assert reserved(slurm) == [("node1", {"a100": 2}, 2)]
    # A core outside the reservation stays free, so only GPUs can hold up the second job.
    slurm.start_job(f"--gres={asked}:2")
    assert waits(slurm, f"--gres={asked}:1")
    slurm.start_job(f"--reservation={pool.delivery.allotment}", f"--gres={asked}:2")
    pool.until(lambda: pool.delivery.demand == 2)


@with_gpus
@pytest.mark.parametrize(
    ("keys", "amount", "expected"),
    [
        ({"gpu_type": "v100"}, 1, [("node3", {"v100": 1}, 2)]),
        ({"gpu_type": "v100", "cores_per_gpu": 1}, 2, [("node3", {"v100": 2}, 2)]),
        ({}, 7, [("node[1-2]", {"a100": 7}, 7)]),
        ({"gpu_type": None}, 10, [("node3", {"v100": 2}, 4), ("node[1-2]", {"a100": 8}, 8)]),
    ],
)
def test_gpus_come_with_their_cores_in_one_reservation_for_each_type(slurm, keys, amount, expected):
    provided(backend(slurm, **keys), amount)
    assert reserved(slurm) == expected


@with_gpus
def test_gpus_without_a_type_are_reserved(shared_slurm, slurm_version):
    shape = {"nodes": 1, "cores": 8, "version": slurm_version, "gpus": {"node1": "4"}}
    with shared_slurm(**shape).in_use() as slurm:
        hers = provided(backend(slurm, None), 2)
        assert reserved(slurm) == [("node1", {"": 2}, 4)]
        slurm.start_job("--gpus=2")
        assert waits(slurm, "--gpus=1")
        slurm.start_job(inside(hers), "--gpus=2")


@with_gpus
def test_an_idle_reservation_is_resized_under_its_name_and_keeps_its_waiting_job(slurm):
    gpus = backend(slurm)
    hers = provided(gpus, 2)
    job = slurm.submit(inside(hers), "--gpus=3").stdout.strip()
    for amount in (1, 6):
        provided(gpus, amount, name=hers.name)
        assert list(slurm.reservations()) == [f"{hers.name}.compute"]
    eventually(lambda: slurm.jobs()[job] == "RUNNING", 15)


@with_gpus
def test_a_running_job_survives_growth_and_the_way_back(slurm):
    gpus = backend(slurm)
    hers = provided(gpus, 2)
    job = slurm.start_job(inside(hers), "--gpus=2")
    provided(gpus, 5, name=hers.name)
    assert [n for _, n, _ in reserved(slurm)] == [{"a100": 2}, {"a100": 3}]
    provided(gpus, 2, name=hers.name)
    assert (len(reserved(slurm)), slurm.jobs()) == (1, {job: "RUNNING"})


@with_gpus
def test_gpus_that_others_hold_are_taken_last_and_are_not_ready(slurm):
    gpus = backend(slurm)
    slurm.start_job("--nodelist=node1", "--gpus=3")
    provided(gpus, 4)
    assert reserved(slurm) == [("node2", {"a100": 4}, 4)]
    his = allotment(2, JOB_USER)
    gpus.provide(his, now())
    # 24.11 reserves two that are held. 26.05 gives only the idle one.
    assert actual_state(gpus, his).amount == (0 if slurm.version == "24.11" else 1)


@with_gpus
def test_the_gpus_of_a_drained_node_are_replaced(slurm):
    gpus = backend(slurm)
    hers = provided(gpus, 2)
    slurm.drain("node1")
    provided(gpus, 2, name=hers.name)
    assert reserved(slurm) == [("node2", {"a100": 2}, 2)]


@with_gpus
def test_the_script_of_a_booking_on_two_nodes_runs_on_all_its_gpus(slurm, site):
    pool = Site(slurm, site, gpu_type="a100")
    pool.book(6)
    schedule = Schedule(pool.agreement, pool.agreement.parts[0], pool.pool, 0 * HOUR)
    script, _ = batch_script(schedule, pool.delivery, [], now())
    slurm.start_job(*shlex.split(" ".join(re.findall(r"#SBATCH (.*)", script))))
    pool.until(lambda: pool.delivery.demand == 6)


@with_gpus
def test_each_occurrence_of_a_series_has_its_gpus(slurm, site):
    pool = Site(slurm, site, gpu_type="a100", lead_time=4 * DAY)
    start = (now() + DAY).replace(hour=0, minute=0, second=0, microsecond=0)
    pool.book(3, recurrence="DAILY", intervals=daily(3).intervals, start=start, end=start + 3 * DAY)
    pool.until(lambda: len(slurm.reservations()) == 3)
    assert reserved(slurm) == [("node1", {"a100": 3}, 3)] * 3
    assert {(r["StartTime"], r["Duration"]) for r in slurm.reservations().values()} == {
        (f"{start + n * DAY:%F}T09:00:00", "08:00:00") for n in range(3)
    }


@with_gpus
def test_a_burst_runs_in_the_headroom_and_is_metered_in_gpus(slurm, site):
    pool = Site(slurm, site, gpu_type="a100")
    pool.book(Pmf(((1, 0.9), (4, 0.1))))
    pool.until(lambda: any("-burst" in name for name in slurm.reservations()))
    slurm.start_job("--gpus=a100:3")
    assert waits(slurm, "--gpus=a100:1")
    own = f"--reservation={pool.delivery.allotment}"
    jobs = [slurm.submit(own, f"--gpus={n}").stdout.strip() for n in (1, 3)]
    pool.until(lambda: all(slurm.jobs()[job] == "RUNNING" for job in jobs))
    pool.until(lambda: pool.delivery.demand == 4)
    assert pool_health(site, now())["compute"].problem is None


@pytest.mark.parametrize("slurm_version", [INSTALLED])
def test_a_slurm_that_cannot_reserve_gpus_is_told_what_it_needs(slurm):
    needs = "23.11 or later.*slurmdbd.*AccountingStorageTRES=gres/gpu,gres/gpu:a100"
    with pytest.raises(InvalidSite, match=needs):
        check_pools([pool_and_setup(slurm, gpu_type="a100")])


@pytest.mark.parametrize(
    ("units", "keys", "said"),
    [("nodes", {"gpu_type": "a100"}, "do not apply"), ("GPUs", {"gpu_type": "a,b"}, "one name")],
)
def test_gpu_keys_that_cannot_work_are_refused(units, keys, said):
    with pytest.raises(InvalidSite, match=said):
        Slurm(Pool("compute", 4, units), SlurmSetup(**keys))


def test_gpus_are_counted_by_type():
    gres = "gpu:a100:4(S:0,1),gpu:1g.5gb:7(S:0-1),shard:8,gpumem:no_consume:40G"
    assert gpus_in_gres(gres) == {"a100": 4, "1g.5gb": 7}
    assert (gpus_in_gres("gpu:2"), gpus_in_gres("(null)")) == ({"": 2}, {})
    assert gpus_in_tres("cpu=4,gres/gpu:a100=2,gres/gpu=3,gres/gpumem=9") == {"a100": 2, "": 1}
