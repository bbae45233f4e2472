"""GPUs by type under a real kube-scheduler, on three Nodes of 4 GPUs that are made by hand."""

from dataclasses import replace

import pytest

from quartermaster.enforcement.backend import ActualState
from quartermaster.model.delivery.bursts import Reading
from quartermaster.model.pools import Pool
from tests.enforcement.clusters.allotments import actual_state, now
from tests.enforcement.clusters.test_kubernetes import backend_for, provided
from tests.support.processes import eventually

GPU, LABEL = "nvidia.com/gpu", "nvidia.com/gpu.product"


@pytest.fixture(scope="module")
def _scheduler(_kubernetes):
    _kubernetes.remove_pods_and_nodes()
    with _kubernetes.scheduler():
        yield


@pytest.fixture
def cluster(kubernetes, _scheduler):
    for gpu_type in ("A100", "T4", "H100"):
        kubernetes.add_node(gpu_type.lower(), {LABEL: gpu_type}, cpu="4", **{GPU: "4"})
    yield kubernetes
    kubernetes.remove_pods_and_nodes()


@pytest.fixture
def namespace(cluster):
    return cluster.new_namespace()


def typed(cluster, gpu_type):
    return backend_for(cluster, Pool(gpu_type, 4, "gpus"), gpu_type=gpu_type)


def selecting(gpu_type):
    return {"nodeSelector": {LABEL: gpu_type}} if gpu_type else {}


def refusal(cluster, namespace, gpu_type, count=1):
    spec, asked = selecting(gpu_type), {GPU: str(count)}
    reply = cluster.create_pod(namespace, "trial", spec, "?dryRun=All", **asked)
    return "" if reply.ok else reply.json()["message"]


def start(cluster, namespace, name, gpu_type, count):
    """Makes a pod, and returns the Node that the scheduler gives it."""
    eventually(lambda: not refusal(cluster, namespace, gpu_type, count))
    assert cluster.admits(namespace, name, selecting(gpu_type), **{GPU: str(count)})
    path = f"namespaces/{namespace}/pods/{name}"
    eventually(lambda: cluster.call("GET", path)["status"].get("conditions"))
    return cluster.call("GET", path)["spec"].get("nodeName")


def reading(backend, own):
    backend.report([own], now())
    return backend.demand([own], now())[own.name]


def test_a_tenant_gets_its_type_and_no_other(cluster, namespace):
    provided(typed(cluster, "A100"), 2, namespace)
    eventually(lambda: "not booked" in refusal(cluster, namespace, "T4"))
    assert "in nodeSelector" in refusal(cluster, namespace, None)
    assert start(cluster, namespace, "job", "A100", 2) == "a100"
    assert "exceeded quota" in refusal(cluster, namespace, "A100")
    assert cluster.admits(namespace, "without-gpus", cpu="1")


def test_two_types_are_limited_and_metered_apart(cluster, namespace):
    a100, t4 = typed(cluster, "A100"), typed(cluster, "T4")
    large, small = provided(a100, 1, namespace), provided(t4, 3, namespace)
    assert start(cluster, namespace, "small", "T4", 2) == "t4"
    assert "not booked" in refusal(cluster, namespace, "A100", 2)
    assert "not booked" in refusal(cluster, namespace, "H100")
    assert (reading(a100, large), reading(t4, small)) == (Reading(0), Reading(2))
    assert start(cluster, namespace, "first", "A100", 1) == "a100"
    # Admission sees one pod at a time, and the quota only the sum of both types.
    assert start(cluster, namespace, "second", "A100", 1) == "a100"
    a100.report([large], now())
    assert cluster.bound(namespace) == ["first", "small"]
    assert (reading(a100, large), reading(t4, small)) == (Reading(1), Reading(2))
    eventually(lambda: cluster.bound(namespace) and t4.withdraw(small.name, now()))
    assert cluster.bound(namespace) == ["first"]
    assert actual_state(a100, large) == ActualState(1)


def test_a_full_type_is_a_shortfall_though_another_is_idle(cluster, namespace):
    backend = typed(cluster, "A100")
    assert start(cluster, cluster.new_namespace(bound=False), "theirs", "A100", 3) == "a100"
    own = provided(backend, 1, namespace)
    own = replace(own, floor=1, peak=3, limit=3)
    backend.keep_headroom([own], [], now())
    assert start(cluster, namespace, "floor", "A100", 1) == "a100"
    assert start(cluster, namespace, "burst", "A100", 2) is None
    assert reading(backend, own) == Reading(1, 2, 1)


def test_pods_that_name_no_type_have_that_of_their_node(cluster, namespace):
    for node in ("t4", "a100"):
        assert cluster.admits(namespace, f"on-{node}", {"nodeName": node}, **{GPU: "1"})
    backend = typed(cluster, "A100")
    own = provided(backend, 2, namespace)
    assert cluster.bound(namespace) == ["on-a100"]
    assert reading(backend, own) == Reading(1)


def test_types_with_their_own_resource_names_need_only_quotas(cluster, namespace):
    small, large = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
    cluster.add_node("mig", cpu="4", **{small: "4", large: "1"})
    smalls, larges = (
        backend_for(
            cluster, Pool(name, 4, "gpus"), resource=f"requests.{key}", identities={"a": namespace}
        )
        for name, key in [("small", small), ("large", large)]
    )
    own = provided(smalls, 2, namespace)
    larges.report([], now())
    assert not cluster.admits(namespace, "large", **{large: "1"})
    assert cluster.admits(namespace, "small", **{small: "2"})
    eventually(lambda: reading(smalls, own) == Reading(2))
