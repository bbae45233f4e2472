"""Bursts under a real kube-scheduler, on two nodes of 4 cores that are made by hand."""

from dataclasses import replace

import pytest

from quartermaster.client import Client
from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.kubernetes.api import Api
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.delivery.bursts import Reading
from quartermaster.model.delivery.enforcement import KubernetesSetup
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools, read_settings
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.delivery.status import pool_health
from tests.enforcement.clusters.allotments import SECOND, actual_state, now
from tests.enforcement.clusters.test_kubernetes import backend_for, provided, quota_path
from tests.support import PASSWORD
from tests.support.kubernetes import EXAMPLES
from tests.support.parts import ALICE, BOB, HOUR, once
from tests.support.processes import eventually, launched

BOOKED = {"priorityClassName": "quartermaster"}


@pytest.fixture(scope="module")
def _scheduler(_kubernetes):
    _kubernetes.remove_pods_and_nodes()
    with _kubernetes.scheduler():
        yield


@pytest.fixture
def cluster(kubernetes, _scheduler):
    for name in ("one", "two"):
        kubernetes.add_node(name, cpu="4")
    yield kubernetes
    kubernetes.remove_pods_and_nodes()


@pytest.fixture
def namespace(cluster):
    return cluster.new_namespace()


@pytest.fixture
def backend(cluster):
    return backend_for(cluster)


@pytest.fixture
def pool(site, cluster, namespace):
    return EnforcedCores(site, cluster, namespace)


@pytest.fixture
def default_priority(cluster):
    namespace = cluster.new_namespace()
    policy = EXAMPLES / "kubernetes-default-priority.yaml"
    cluster.kubectl("apply", "--validate=false", "--filename", policy)
    eventually(lambda: priority_given(cluster, namespace) == 1000)
    yield
    cluster.kubectl("delete", "--filename", policy)
    eventually(lambda: priority_given(cluster, namespace) == 0)


class EnforcedCores:
    """A pool of the cluster's 8 cores. Times are seconds from its start, on a set clock."""

    def __init__(self, site, cluster, namespace):
        self.site, self.start, self.bobs = site, now(), cluster.new_namespace()
        setup = KubernetesSetup(
            server=cluster.url,
            token_file=cluster.token_file,
            ca_file=cluster.ca_file,
            identities={"alice": namespace, "bob": self.bobs},
        )
        settings = replace(read_settings(site), enforcement={"compute": setup})
        pools = [Pool("compute", 8, "cores", assurance=0.95, grace=60 * SECOND)]
        apply_pools(site, pools, self.start, settings=settings)

    def book(self, quantity, by=ALICE):
        part = replace(once(quantity), start=self.start, end=self.start + HOUR)
        create_agreement(self.site, by, Offer((part,)), self.start)

    def run(self, *seconds):
        for second in seconds:
            self.now = self.start + second * SECOND
            reconcile(self.site, "compute", self.now)

    def report(self):
        [report] = delivery_report(self.site, self.start, None, None, self.now).pools
        return report

    def problem(self):
        return pool_health(self.site, self.now)["compute"].problem


def priority_given(cluster, namespace, spec=None):
    """None if the pod is refused."""
    reply = cluster.create_pod(namespace, "trial", spec, "?dryRun=All")
    return reply.json()["spec"]["priority"] if reply.ok else None


def fill(cluster, cores, spec=None):
    """With an outsider's pods of 2 cores. Two more wait, and are older than any tenant's."""
    outsider = cluster.new_namespace(bound=False)
    for number in range(cores // 2 + 2):
        assert cluster.admits(outsider, f"ordinary{number}", spec, cpu="2")
    eventually(lambda: len(cluster.bound(outsider)) == cores // 2)
    return outsider


def start(cluster, namespace, name, spec=None, **requested):
    """Makes a pod, and waits for the scheduler's answer."""
    assert cluster.admits(namespace, name, spec, **requested)
    path = f"namespaces/{namespace}/pods/{name}"
    eventually(lambda: cluster.call("GET", path)["status"].get("conditions"))


def demand(backend, *allotments):
    backend.report(list(allotments), now())
    readings = backend.demand(list(allotments), now())
    return [readings[each.name] for each in allotments]


def burst_on_a_busy_cluster(cluster, namespace, pool, spec=None, ordinary=None):
    pool.book(Pmf(((2, 0.95), (6, 0.05))))
    pool.run(0)
    outsider = fill(cluster, 8, ordinary)
    for name in "abc":
        assert cluster.admits(namespace, name, spec, cpu="2")
    eventually(lambda: len(cluster.bound(namespace)) == 3, seconds=10)
    assert len(cluster.bound(outsider)) == 1


def test_plain_pods_reach_their_peak_on_a_busy_cluster_and_are_reported(
    cluster, namespace, default_priority, pool, site_url
):
    outsider = fill(cluster, 8)
    with (
        launched("--database", site_url, "--workers", 1) as server,
        Client(server.url, "alice", PASSWORD) as alice,
    ):
        booking = alice.reserve("compute", {2: 0.95, 6: 0.05}, duration="PT1H")
        eventually(lambda: booking.deliveries()[0].state == "Ready")
        for name in "abc":
            assert cluster.admits(namespace, name, cpu="2")
        eventually(lambda: len(cluster.bound(namespace)) == 3, seconds=10)
        assert len(cluster.bound(outsider)) == 1
        assert not cluster.admits(namespace, "beyond", cpu="1m")

        def has_burst():
            pool.now = now()
            return [part for part in pool.report().parts if part.highest_use == 6]

        [part] = eventually(has_burst)
    assert (part.tenant, part.best_effort_unit_hours) == ("alice", 0)


def test_pods_that_name_the_class_need_no_default(cluster, namespace, pool):
    burst_on_a_busy_cluster(cluster, namespace, pool, spec=BOOKED)


def test_plain_pods_need_no_class_where_ordinary_ones_have_a_lower_one(cluster, namespace, pool):
    cluster.kubectl("create", "priorityclass", "ordinary", "--value=-1")
    burst_on_a_busy_cluster(cluster, namespace, pool, ordinary={"priorityClassName": "ordinary"})


def test_an_outsider_cannot_have_the_priority(cluster, default_priority):
    outsider = cluster.new_namespace(bound=False)
    refusal = cluster.create_pod(outsider, "named", BOOKED)
    assert "Only the namespaces of Quartermaster's tenants" in refusal.text
    assert priority_given(cluster, outsider, {"priority": 1000}) is None
    assert priority_given(cluster, outsider) == 0


def test_assured_pods_that_find_no_room_are_a_shortfall(cluster, namespace, pool):
    pool.book(Pmf(((2, 0.95), (6, 0.05))))
    pool.run(0)
    start(cluster, namespace, "floor", cpu="2")
    outsider = fill(cluster, 6)
    start(cluster, namespace, "burst", cpu="4")
    pool.run(10, 20)
    [short] = pool.report().shortfalls
    assert (short.tenant, short.short_by, short.cause, short.end) == ("alice", 4, "back_end", None)
    assert 'need the PriorityClass "quartermaster"' in pool.problem()

    cluster.call("DELETE", f"namespaces/{outsider}/pods", {"gracePeriodSeconds": 0})
    eventually(lambda: len(cluster.bound(namespace)) == 2)
    pool.run(30, 40)
    report = pool.report()
    assert [(each.end - each.start).seconds for each in report.shortfalls] == [20]
    assert (report.kept, pool.problem()) == (pytest.approx(0.5), None)


def test_a_spent_allowance_lowers_the_quota_after_the_grace(cluster, namespace, pool):
    # 180 seconds of allowance. The rest of the pool is assured to Bob, so none can be lent.
    pool.book(Pmf(((2, 0.95), (6, 0.05))))
    pool.book(Pmf(((0, 0.9), (6, 0.1))), by=BOB)
    pool.run(0)
    for name in "abc":
        start(cluster, namespace, name, cpu="2")
    pool.run(1, 60, 121, 175)
    assert (cluster.limits(namespace), cluster.bound(namespace)) == (["6"], ["a", "b", "c"])
    pool.run(182, 190)
    assert (cluster.limits(namespace), cluster.bound(namespace)) == (["2"], ["a"])


def test_a_part_with_no_floor_can_burst_until_it_ends(cluster, namespace, pool):
    pool.book(Pmf(((0, 0.5), (4, 0.5))))
    pool.run(0)
    start(cluster, namespace, "burst", cpu="4")
    pool.run(10, 100)
    report = pool.report()
    assert (report.kept, report.parts[0].used_unit_hours) == (1, pytest.approx(4 * 90 / 3600))
    assert cluster.bound(namespace) == ["burst"]
    pool.run(3600)
    assert (cluster.limits(namespace), cluster.bound(namespace)) == (["0"], [])


def test_only_a_lack_of_what_was_booked_makes_it_unavailable(cluster, namespace, backend):
    own = provided(backend, 2, namespace, limit=16)
    start(cluster, namespace, "bound", cpu="2")
    fill(cluster, 6)
    start(cluster, namespace, "nowhere", {"nodeSelector": {"no": "such"}}, cpu="1")
    start(cluster, namespace, "larger-than-a-node", cpu="5")
    start(cluster, namespace, "unbooked-memory", cpu="1", memory="1Ti")
    start(cluster, namespace, "gated", {"schedulingGates": [{"name": "later"}]}, cpu="1")
    assert demand(backend, own) == [Reading(2, 7)]
    start(cluster, namespace, "no-room", cpu="3")
    assert demand(backend, own) == [Reading(2, 10, available=9)]


def test_nodes_that_are_out_make_it_unavailable(cluster, namespace, backend):
    own = provided(backend, 2, namespace)
    cluster.call("PATCH", "nodes/one", {"spec": {"unschedulable": True}})
    lost = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
    cluster.call("PATCH", "nodes/two", {"spec": {"taints": [lost]}})
    start(cluster, namespace, "stranded", cpu="2")
    assert demand(backend, own) == [Reading(0, 2, available=0)]


def test_pools_that_share_a_namespace_count_each_pod_once(cluster, namespace, backend):
    other = backend_for(cluster, Pool("other", 8000, "millicores"))
    first = provided(backend, 1, namespace, name="qm-1", limit=3)
    second = provided(other, 2000, namespace, name="qm-2", limit=5000)
    assert cluster.limits(namespace) == ["8", "8"]
    for name in "ab":
        start(cluster, namespace, name, cpu="3")
    assert demand(backend, first) + demand(other, second) == [Reading(3), Reading(3000)]
    backend.keep_headroom([replace(first, limit=1)], [], now())
    assert (cluster.limits(namespace), cluster.bound(namespace)) == (["6", "6"], ["a", "b"])


def test_allowance_is_used_before_best_effort(cluster, namespace, backend):
    spent = provided(backend, 1, namespace, name="qm-1", limit=4, assured=1)
    fresh = provided(backend, 1, namespace, name="qm-2", limit=3, assured=3)
    start(cluster, namespace, "assured", cpu="4")
    assert demand(backend, spent, fresh) == [Reading(1), Reading(3)]
    start(cluster, namespace, "lent", cpu="2")
    assert demand(backend, spent, fresh) == [Reading(3), Reading(3)]


def test_memory_above_the_floor_is_a_burst_too(cluster, namespace):
    backend = backend_for(cluster, dimensions={"memory": "requests.memory"})
    terms = {"limit": 4, "each": {"memory": 2}, "dimensions": {"memory": Constant(2)}}
    own = provided(backend, 1, namespace, **terms)
    start(cluster, namespace, "large", cpu="1", memory="6Gi")
    assert demand(backend, own) == [Reading(3)]
    assert not cluster.admits(namespace, "over", cpu="1", memory="2049Mi")


def test_volume_claims_are_metered_by_their_quota(cluster, namespace):
    backend = backend_for(cluster, Pool("disk", 100, "GiB"), resource="requests.storage")
    own = provided(backend, 1, namespace, limit=8)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}
    eventually(lambda: cluster.quotas(namespace)[0]["status"].get("used"))
    claim = {"metadata": {"name": "data"}, "spec": spec}
    cluster.call("POST", f"namespaces/{namespace}/persistentvolumeclaims", claim)
    assert demand(backend, own) == [Reading(5)]


def test_a_pass_in_which_nothing_changed_makes_one_call(cluster, namespace, pool, monkeypatch):
    pool.book(Pmf(((2, 0.5), (4, 0.5))))
    pool.book(2, by=BOB)
    pool.run(0)
    start(cluster, namespace, "hers", cpu="3")
    start(cluster, pool.bobs, "his", cpu="1")
    pool.run(1)
    calls, call = [], Api.call
    monkeypatch.setattr(Api, "call", lambda api, *args: calls.append(args) or call(api, *args))
    pool.run(2)
    assert calls == [("GET", "resourcequotas")]
    start(cluster, namespace, "more", cpu="1")
    pool.run(3, 10)
    used = {part.tenant: part.used_unit_hours * 3600 for part in pool.report().parts}
    assert used == pytest.approx({"alice": 3 * 2 + 4 * 7, "bob": 9}, abs=0.01)


def test_a_quota_from_before_bursts_is_opened_and_loses_no_pod(cluster, namespace, backend):
    own = provided(backend, 2, namespace)
    start(cluster, namespace, "floor", cpu="2")
    without_limits = {"metadata": {"annotations": {"quartermaster/limits": None}}}
    cluster.call("PATCH", quota_path(cluster, namespace), without_limits)
    own = replace(own, limit=6)
    assert actual_state(backend, own) == ActualState(2)
    backend.keep_headroom([own], [], now())
    assert actual_state(backend, own) == ActualState(2)
    assert (cluster.limits(namespace), cluster.bound(namespace)) == (["6"], ["floor"])


def test_a_quota_that_caps_bursts_is_a_problem_and_costs_no_floor(cluster, namespace, backend):
    theirs = {"metadata": {"name": "a-cap"}, "spec": {"hard": {"cpu": "3"}}}
    cluster.call("POST", f"namespaces/{namespace}/resourcequotas", theirs)
    own = provided(backend, 2, namespace, limit=6)
    with pytest.raises(BackendError, match="Another ResourceQuota"):
        backend.keep_headroom([own], [], now())


def test_a_namespace_whose_pods_cannot_be_listed_holds_up_no_other(cluster, namespace, backend):
    closed = cluster.new_namespace()
    first, second = provided(backend, 2, closed), provided(backend, 2, namespace)
    start(cluster, closed, "counted", cpu="1")
    cluster.kubectl("delete", "rolebinding", "quartermaster", "--namespace", closed)
    assert demand(backend, first, second) == [Reading(1), Reading(0)]
    with pytest.raises(BackendError, match=f"pods is forbidden.*{closed}"):
        backend.keep_headroom([first, replace(second, limit=4)], [], now())
    assert cluster.limits(namespace) == ["4"]
