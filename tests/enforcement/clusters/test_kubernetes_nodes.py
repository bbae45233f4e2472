"""What is read from a real cluster's Nodes: health, pools, and the checks of a site file."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

from quartermaster.cli import application
from quartermaster.enforcement.checks import check_pools
from quartermaster.enforcement.cluster_health import ClusterHealth
from quartermaster.enforcement.kubernetes import checks
from quartermaster.enforcement.kubernetes.api import Api
from quartermaster.enforcement.kubernetes.backend import Kubernetes
from quartermaster.enforcement.kubernetes.checks import check
from quartermaster.enforcement.kubernetes.discovery import discover
from quartermaster.enforcement.kubernetes.nodes import list_nodes
from quartermaster.enforcement.reconciler import reconcile
from quartermaster.model.delivery.enforcement import KubernetesSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Dimension, Pool
from quartermaster.services.capacity.pools import apply_pools, availability, read_settings
from tests.enforcement.clusters.allotments import SECOND, now
from tests.enforcement.clusters.test_kubernetes import provided
from tests.support.processes import eventually

GPU, LABEL = "nvidia.com/gpu", "nvidia.com/gpu.product"
CORES = Pool("compute", 16, "cores")


@pytest.fixture
def cluster(kubernetes):
    kubernetes.remove_pods_and_nodes()
    kubernetes.add_node("plain", {"team": "web"}, cpu="4")
    kubernetes.add_node("a100", {"team": "ml", LABEL: "A100"}, cpu="8", **{GPU: "4"})
    kubernetes.add_node("t4", {LABEL: "Tesla-T4"}, cpu="4", **{GPU: "2"})
    kubernetes.add_node("control", cpu="2")
    taint = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    kubernetes.call("PATCH", "nodes/control", {"spec": {"taints": [taint]}})
    yield kubernetes
    kubernetes.remove_pods_and_nodes()


@pytest.fixture
def setup(cluster):
    setup = KubernetesSetup(
        server=cluster.url,
        token_file=cluster.token_file,
        ca_file=cluster.ca_file,
        identities={"alice": cluster.new_namespace()},
    )
    # Nodes are listed from the API server's cache, which is a moment behind.
    eventually(lambda: len(list_nodes(Api(setup))) == 3)
    return setup


@pytest.fixture
def quota_rights_only(cluster):
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/quartermaster-read"
    rules = cluster.request("GET", path).json()["rules"]
    assert cluster.request("PATCH", path, {"rules": rules[:1]}).ok
    yield
    assert cluster.request("PATCH", path, {"rules": rules}).ok


def problems(*pools):
    return [f"{finding.pool}: {finding.text}" for finding in check(pools)]


def test_nodes_that_are_cordoned_not_ready_or_gone_show_within_half_a_minute(cluster, setup):
    backend, start = Kubernetes(CORES, setup), now()
    whole = ClusterHealth({"plain": 4, "a100": 8, "t4": 4}, {})
    assert backend.health(start) == whole
    cluster.call("DELETE", "nodes/t4")
    cluster.call("PATCH", "nodes/plain", {"spec": {"unschedulable": True}})
    silent = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    cluster.call("PATCH", "nodes/a100/status", silent)
    eventually(lambda: all(node.fault for node in list_nodes(Api(setup))))
    assert backend.health(start + 29 * SECOND) == whole
    assert backend.health(start + 30 * SECOND) == ClusterHealth(
        {"plain": 4, "a100": 8}, {"plain": "cordoned", "a100": "not ready"}
    )


def test_a_cordoned_node_is_off_sale_until_it_is_uncordoned(cluster, setup, site):
    start = now()
    settings = replace(read_settings(site), enforcement={"compute": setup})
    apply_pools(site, [CORES], start, settings=settings)
    for minute, is_cordoned, free in [(0, True, 12), (2, False, 16)]:
        cluster.call("PATCH", "nodes/t4", {"spec": {"unschedulable": is_cordoned}})
        eventually(lambda due=is_cordoned: any(n.fault for n in list_nodes(Api(setup))) == due)
        for passed in (minute, minute + 1):
            reconcile(site, "compute", moment := start + passed * 60 * SECOND)
        [vacancy] = availability(site, "compute", moment, moment + 3600 * SECOND, moment)
        assert vacancy.free == free


def test_apply_takes_what_discover_prints(setup, tmp_path):
    def run(*words):
        result = CliRunner().invoke(application(), list(map(str, words)))
        assert result.exit_code == 0, result.output
        return result

    access = "--server", setup.server, "--token-file", setup.token_file, "--ca-file", setup.ca_file
    printed = run("discover", "kubernetes", *access).stdout
    assert 'gpu_type = "Tesla-T4"' in printed
    (tmp_path / "site.toml").write_text(printed.replace("capacity = 2\n", "capacity = 3\n"))
    applied = run("apply", tmp_path / "site.toml", "--data", tmp_path / "site")
    assert "only 2 gpus" in applied.output


def test_a_pool_has_only_the_nodes_that_supply_it(setup):
    def nodes(units, **keys):
        health = Kubernetes(Pool("pool", 1, units), replace(setup, **keys)).health(now())
        return health and health.nodes

    assert nodes("millicores", node_selector="team in (web)") == {"plain": 4000}
    assert nodes("gpus", resource=f"requests.{GPU}") == {"a100": 4, "t4": 2}
    assert nodes("gpus", gpu_type="Tesla-T4") == {"t4": 2}
    assert nodes("cores", resource="limits.cpu") is None
    assert nodes("GiB", resource="requests.storage") is None


def test_a_token_that_may_not_list_nodes_still_enforces(setup, quota_rights_only):
    eventually(lambda: problems((CORES, setup)))
    [problem] = problems((CORES, setup))
    assert "may not list Nodes" in problem
    backend = Kubernetes(CORES, setup)
    assert backend.health(now()) is None
    provided(backend, 2, setup.identities["alice"])


def test_pools_come_from_node_labels_and_pass_the_checks(setup):
    found = discover(setup, "team").pools
    assert [
        (pool.name, pool.capacity, pool.units, its.node_selector, its.gpu_type)
        for pool, its in found
    ] == [
        ("containers", 4, "cores", "!team", None),
        ("ml", 8, "cores", "team=ml", None),
        ("web", 4, "cores", "team=web", None),
        ("a100", 4, "gpus", None, "A100"),
        ("tesla-t4", 2, "gpus", None, "Tesla-T4"),
    ]
    assert problems(*found) == []
    cores, _ = discover(setup, None).pools[0]
    assert (cores.capacity, cores.dimensions["memory"].capacity) == (16, 3 * 64)


def test_checks_name_what_cannot_be_delivered(cluster, setup, monkeypatch):
    closed, gpus = cluster.new_namespace(bound=False), Pool("gpus", 4, "gpus")
    for pools, cause in [
        ([(CORES, replace(setup, identities={"bob": closed}))], f"--namespace {closed}"),
        ([(replace(CORES, capacity=17), setup)], "only 16 cores"),
        ([(gpus, replace(setup, gpu_type="a100"))], "types are: A100, Tesla-T4."),
    ]:
        [problem] = problems(*pools)
        assert cause in problem
    [finding] = check([(CORES, replace(setup, node_selector="team in web"))])
    assert finding.is_fatal
    monkeypatch.setattr(checks, "_OLDEST", (1, 999))
    [problem] = problems((CORES, setup))
    assert "Upgrade it to 1.999" in problem


def test_pools_that_would_sell_the_same_nodes_twice_are_refused(setup):
    def pool(name, capacity, selector="", units="cores", memory=0, **keys):
        sizes = {"memory": Dimension(memory, "GiB")} if memory else {}
        keys["dimensions"] = dict.fromkeys(sizes, "requests.memory")
        its = replace(setup, node_selector=selector or None, **keys)
        return Pool(name, capacity, units, dimensions=sizes), its

    gpus = {"units": "gpus", "resource": f"requests.{GPU}"}
    for pools in [
        (pool("a", 16), pool("b", 4, "team=web")),
        (pool("a", 20), pool("b", 20)),
        (pool("a", 8), pool("b", 8001, units="millicores")),
        # Neither lies within the other.
        (pool("a", 9, "team"), pool("b", 8, LABEL)),
        (pool("a", 3, **gpus), pool("b", 4, gpu_type="A100", **gpus)),
        (pool("a", 1, memory=100), pool("b", 1, memory=100)),
    ]:
        with pytest.raises(InvalidSite, match='Pools "a", "b": They share Nodes'):
            check_pools(pools)
    assert check_pools([pool("a", 8, "team"), pool("b", 8, LABEL)]) == []
    (warning,) = check_pools([pool("a", 20), pool("b", 0)])
    assert "only 16 cores" in warning


def test_checks_find_a_missing_priority_class(cluster, setup):
    path = "/apis/scheduling.k8s.io/v1/priorityclasses"
    assert cluster.request("DELETE", f"{path}/quartermaster").ok
    try:
        [problem] = problems((CORES, setup))
    finally:
        cluster.request("POST", path, {"metadata": {"name": "quartermaster"}, "value": 1000})
    assert "no PriorityClass" in problem
