"""The Kubernetes back end, with a token that has only the rights of the shipped manifest."""

from dataclasses import replace
from pathlib import Path

import pytest

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.kubernetes.backend import Kubernetes
from quartermaster.enforcement.kubernetes.pods import read_quantity, usage
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.delivery.enforcement import KubernetesSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Dimension, Pool
from tests.enforcement.clusters.allotments import SECOND, actual_state, allotment, now
from tests.support.daemons import free_ports
from tests.support.processes import eventually

CORES = Pool("compute", 16, "cores", dimensions={"memory": Dimension(64, "GiB")})


def backend_for(cluster, pool=CORES, **setup):
    access = {"server": cluster.url, "token_file": cluster.token_file, "ca_file": cluster.ca_file}
    return Kubernetes(pool, KubernetesSetup(**access | setup))


@pytest.fixture
def backend(kubernetes):
    return backend_for(kubernetes)


@pytest.fixture
def namespace(kubernetes):
    return kubernetes.new_namespace()


def provided(backend, amount, namespace, **terms):
    own = allotment(amount, namespace, **terms)
    backend.provide(own, now())
    assert actual_state(backend, own) == ActualState(amount)
    return own


def quota_path(kubernetes, namespace):
    [quota] = kubernetes.quotas(namespace)
    return f"namespaces/{namespace}/resourcequotas/{quota['metadata']['name']}"


def test_a_namespaces_allotments_add_up_and_leave_a_quota_of_zero(kubernetes, backend, namespace):
    first, second = provided(backend, 2, namespace), provided(backend, 0.1, namespace)
    assert kubernetes.limits(namespace) == ["2100m"]
    assert backend.report([], now()) == {first.name: ActualState(2), second.name: ActualState(0.1)}
    assert backend.withdraw(first.name, now())
    assert kubernetes.limits(namespace) == ["100m"]
    assert backend.withdraw(second.name, now())
    assert backend.report([], now()) == {}
    assert kubernetes.limits(namespace) == ["0"]


def test_pools_that_share_a_key_add_up_too(kubernetes, backend, namespace):
    other = backend_for(kubernetes, Pool("Compute", 8000, "millicores"), resource="cpu")
    gpus = backend_for(kubernetes, Pool("g@pu", 8, "GPUs"), resource="requests.example.com/gpu")
    first, second = provided(backend, 2, namespace), provided(other, 3000, namespace)
    provided(gpus, 1, namespace)
    assert kubernetes.admits(namespace, "large", cpu="5")
    assert not kubernetes.admits(namespace, "more", cpu="1m")
    assert backend.report([first], now()) == {first.name: ActualState(2)}
    assert backend.withdraw(second.name, now())
    assert set(kubernetes.limits(namespace)) == {"5", None}
    assert backend.withdraw(first.name, now())
    assert set(kubernetes.limits(namespace)) == {"3", None}
    assert actual_state(other, second) == ActualState(3000)


def test_a_listed_namespace_is_closed_before_its_first_booking(kubernetes, namespace, caplog):
    assert kubernetes.admits(namespace, "earlier", cpu="1")
    backend = backend_for(kubernetes, identities={"alice": namespace, "bob": "absent"})
    assert backend.report([], now()) == {}
    assert not kubernetes.admits(namespace, "later", cpu="1m")
    backend.report([], now())
    assert kubernetes.pods(namespace) == ["earlier"]
    assert caplog.text.count("namespace_unguarded namespace=absent") == 1


def test_shrinking_and_ending_evict_only_the_pods_that_no_longer_fit(
    kubernetes, backend, namespace
):
    small, large = provided(backend, 1, namespace), provided(backend, 4, namespace)
    for name, cpu in [("a", "1"), ("b", "3"), ("c", "1")]:
        assert kubernetes.admits(namespace, name, cpu=cpu)
    backend.provide(replace(large, amount=1), now())
    assert kubernetes.pods(namespace) == ["a", "c"]
    assert backend.withdraw(large.name, now())
    assert kubernetes.pods(namespace) == ["a"]
    assert backend.withdraw(small.name, now())
    assert kubernetes.pods(namespace) == []


def test_withdrawing_waits_for_a_pod_to_stop_but_not_as_long_as_it_likes(
    kubernetes, backend, namespace
):
    own = provided(backend, 1, namespace)
    slow = {"nodeName": "somewhere", "terminationGracePeriodSeconds": 86400}
    assert kubernetes.admits(namespace, "slow", slow, cpu="1")
    assert not backend.withdraw(own.name, now())
    assert kubernetes.limits(namespace) == ["0"]
    assert backend_for(kubernetes).report([], now()) == {own.name: ActualState(0)}
    assert backend.withdraw(own.name, now() + 31 * SECOND)


def test_putting_a_quota_back_evicts_only_what_came_on_top(kubernetes, backend, namespace):
    both = [provided(backend, 1, namespace), provided(backend, 1, namespace)]
    assert kubernetes.admits(namespace, "booked", cpu="2")
    kubernetes.call("DELETE", quota_path(kubernetes, namespace))
    eventually(lambda: kubernetes.admits(namespace, "unbooked", cpu="1"))
    assert backend.report(both, now()) == {}
    for each in both:
        backend.provide(each, now())
    eventually(lambda: backend.report(both, now()) and len(kubernetes.pods(namespace)) < 2)
    assert kubernetes.pods(namespace) == ["booked"]


def test_pods_go_with_their_allotment_though_its_quota_was_deleted(kubernetes, backend, namespace):
    own = provided(backend, 1, namespace)
    assert kubernetes.admits(namespace, "booked", cpu="1")
    kubernetes.call("DELETE", quota_path(kubernetes, namespace))
    backend.report([own], now())
    assert backend.withdraw(own.name, now())
    assert kubernetes.pods(namespace) == []


@pytest.mark.parametrize(
    "edit",
    [
        {"spec": {"hard": {"requests.cpu": "99"}}},
        {"spec": {"hard": {"requests.cpu": None}}},
        {"metadata": {"annotations": {"quartermaster/allotments": "[oops"}}},
    ],
)
def test_an_edited_quota_is_seen_and_put_right(kubernetes, backend, namespace, edit):
    own = provided(backend, 2, namespace)
    kubernetes.call("PATCH", quota_path(kubernetes, namespace), edit)
    assert actual_state(backend, own) != ActualState(2)
    backend.provide(own, now())
    assert (actual_state(backend, own), kubernetes.limits(namespace)) == (ActualState(2), ["2"])


def test_a_lower_quota_of_someone_elses_shows_as_lacking(kubernetes, backend, namespace):
    own = provided(backend, 4, namespace)
    theirs = {"metadata": {"name": "a-cap"}, "spec": {"hard": {"cpu": "1"}}}
    kubernetes.call("POST", f"namespaces/{namespace}/resourcequotas", theirs)
    assert actual_state(backend, own) == ActualState(1)
    with pytest.raises(BackendError, match="Another ResourceQuota"):
        backend.provide(own, now())
    assert kubernetes.limits(namespace, "cpu") == ["1", None]


def test_an_allotment_follows_its_tenant_to_another_namespace(kubernetes, backend, namespace):
    moved = replace(provided(backend, 2, namespace), identity=kubernetes.new_namespace())
    assert not actual_state(backend, moved).intact
    backend.provide(moved, now())
    assert (kubernetes.limits(namespace), kubernetes.limits(moved.identity)) == (["0"], ["2"])


def test_dimensions_are_limited_in_their_own_units(kubernetes, namespace):
    backend = backend_for(kubernetes, dimensions={"memory": "requests.memory"})
    provided(backend, 1, namespace, dimensions={"memory": Constant(1.5)})
    provided(backend, 1, namespace, dimensions={"memory": Constant(512, units="MiB")})
    assert not kubernetes.admits(namespace, "over", cpu="1", memory="2049Mi")
    assert kubernetes.admits(namespace, "within", cpu="1", memory="2Gi")


def test_pods_are_counted_as_the_quota_counts_them(kubernetes, backend, namespace):
    def container(name, cpu, **more):
        return {"name": name, "image": "none", "resources": {"requests": {"cpu": cpu}}, **more}

    provided(backend, 16, namespace)
    sidecar = container("sidecar", "250m", restartPolicy="Always")
    specs = [
        {"initContainers": [sidecar, container("large", "2")]},
        {"initContainers": [container("small", "1100m"), sidecar]},
        {"resources": {"requests": {"cpu": "3"}}},
    ]
    for number, spec in enumerate(specs):
        assert kubernetes.admits(namespace, f"pod{number}", spec, cpu="1")
    pods = kubernetes.call("GET", f"namespaces/{namespace}/pods")["items"]
    assert [usage(pod, "requests.cpu") for pod in pods] == [2.25, 1.25, 3]
    eventually(lambda: kubernetes.quotas(namespace)[0]["status"]["used"]["requests.cpu"] == "6500m")
    assert [read_quantity(text) for text in ("1e3", "1k", "1Ki", "1E")] == [1e3, 1e3, 1024, 1e18]


def finish(kubernetes, namespace, name):
    path = f"namespaces/{namespace}/pods/{name}/status"
    kubernetes.call("PATCH", path, {"status": {"phase": "Succeeded"}})


@pytest.mark.parametrize(
    ("key", "used", "kept"), [("count/pods", 2, ["running"]), ("pods", 1, ["done", "running"])]
)
def test_finished_pods_count_only_as_objects_and_then_go_first(
    kubernetes, namespace, key, used, kept
):
    backend = backend_for(kubernetes, Pool("pods", 8, "pods"), resource=key)
    own = provided(backend, 2, namespace)
    assert kubernetes.limits(namespace, key) == ["2"]
    for name in ("done", "running"):
        assert kubernetes.admits(namespace, name, {"nodeName": "somewhere"})
    finish(kubernetes, namespace, "done")
    eventually(lambda: kubernetes.quotas(namespace)[0]["status"]["used"][key] == str(used))
    assert kubernetes.create_pod(namespace, "third", query="?dryRun=All").ok == (used < 2)
    backend.report([own], now())
    assert backend.demand([own], now())[own.name].used == used
    backend.provide(replace(own, amount=1), now())
    assert kubernetes.pods(namespace) == kept


def test_a_change_of_key_deletes_no_pod_that_fits(kubernetes, namespace):
    pool = Pool("pods", 8, "pods")
    own = provided(backend_for(kubernetes, pool, resource="pods"), 2, namespace)
    assert kubernetes.admits(namespace, "booked")
    backend = backend_for(kubernetes, pool, resource="count/pods")
    backend.report([own], now())
    eventually(lambda: kubernetes.quotas(namespace)[0]["status"]["used"] == {"count/pods": "1"})
    backend.report([own], now())
    backend.provide(own, now())
    assert (actual_state(backend, own), kubernetes.pods(namespace)) == (ActualState(2), ["booked"])


def test_a_namespace_that_was_not_opened_to_us_is_left_alone(kubernetes, backend):
    closed = kubernetes.new_namespace(bound=False)
    with pytest.raises(BackendError, match="forbidden"):
        provided(backend, 1, closed)
    with pytest.raises(BackendError, match="cannot be a namespace"):
        provided(backend, 1, f"x/../{closed}")
    assert kubernetes.quotas(closed) == []


def test_trouble_with_access_names_its_cause_and_never_the_token(kubernetes, tmp_path):
    token, file = Path(kubernetes.token_file).read_text().strip(), tmp_path / "token"
    backend = backend_for(kubernetes, token_file=str(file))
    with pytest.raises(BackendError, match="Cannot read the token_file"):
        backend.report([], now())
    for text, cause in [(f"{token}\n{token}", "one token"), (f"x{token}", "Unauthorized")]:
        file.write_text(text)
        with pytest.raises(BackendError, match=cause) as caught:
            backend.report([], now())
        assert token not in str(caught.value)
    file.write_text(f"{token}\r\n", encoding="utf-8-sig")
    assert backend.report([], now()) == {}
    for setup, cause in [
        ({"ca_file": None}, "check ca_file"),
        ({"ca_file": str(tmp_path / "absent")}, "absent"),
        ({"server": f"https://127.0.0.1:{free_ports(1)[0]}"}, "Cannot reach"),
    ]:
        with pytest.raises(BackendError, match=cause):
            backend_for(kubernetes, **setup).report([], now())


@pytest.mark.parametrize(
    ("units", "setup", "cause"),
    [
        ("nodes", {}, 'counted in cores or millicores, not in "nodes"'),
        ("cores", {"resource": "requests.memory"}, "units of data"),
        ("cores", {"resource": "request.cpu"}, "no quota key"),
        ("cores", {"dimensions": {"memroy": "memory"}}, 'Did you mean "memory"'),
        ("cores", {"dimensions": {"memory": "cpu"}}, "used twice"),
        ("cores", {"identities": {"alice": "Team A"}}, r"identities\.alice"),
        ("gpus", {"gpu_type": "Tesla T4"}, "no label can hold"),
        ("gpus", {"gpu_type": "T4", "gpu_label": "a=b"}, "cannot name a label"),
        ("gpus", {"gpu_type": "T4", "resource": "pods"}, "gpu_type needs a resource"),
        ("cores", {"server": "http://127.0.0.1"}, "https://"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(units, setup, cause):
    access = {"server": "https://127.0.0.1", "token_file": "token"}
    with pytest.raises(InvalidSite, match=cause):
        Kubernetes(replace(CORES, units=units), KubernetesSetup(**access | setup))
