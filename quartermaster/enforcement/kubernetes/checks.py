"""Checks of a cluster's version, rights and settings, made when a site file is applied."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache

from quartermaster.enforcement.inspection import INSPECTION_SECONDS, Finding
from quartermaster.enforcement.kubernetes.api import Api, BadRequest, Forbidden, NotFound
from quartermaster.enforcement.kubernetes.nodes import Node, list_nodes, node_resource, pool_nodes
from quartermaster.enforcement.kubernetes.overlaps import Claim, overlaps
from quartermaster.enforcement.kubernetes.quotas import QuotaUnits
from quartermaster.model.delivery.enforcement import KubernetesSetup
from quartermaster.model.pools import Pool
from quartermaster.model.units import format_with_units

# The first with the admission policies that the manifest uses.
_OLDEST = (1, 30)
_APPLY = "Apply examples/kubernetes-rbac.yaml."
_TENANT_RIGHTS = [
    ("create", "resourcequotas"),
    ("update", "resourcequotas"),
    ("list", "pods"),
    ("delete", "pods"),
]
_BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
_PRIORITY_CLASS = "/apis/scheduling.k8s.io/v1/priorityclasses/quartermaster"


def check(pools: Sequence[tuple[Pool, KubernetesSetup]]) -> list[Finding]:
    """Check the pools of one cluster. Raises BackendError if it does not answer."""
    findings, accounts = [], dict[tuple[str, str | None], _Account]()
    claims = defaultdict[str, list[Claim]](list)
    for pool, setup in pools:
        problems: list[str] = []
        if (account := accounts.get((setup.token_file, setup.ca_file))) is None:
            account = accounts[setup.token_file, setup.ca_file] = _Account(setup)
            problems += _cluster_problems(account)
        problems += _pool_problems(account, setup)
        units = QuotaUnits(pool, setup)
        resource = node_resource(units.main_key)
        if resource and setup.follow_health and account.may("list", "nodes", ""):
            try:
                nodes = pool_nodes(account.api, setup, resource)
            except BadRequest as error:
                findings.append(Finding(pool.name, f"Correct node_selector. {error}", True))
            else:
                has = units.in_pool_units(_total(nodes, resource) * 1000)
                if not nodes:
                    problems.append(_no_nodes(account.api, setup, resource))
                elif has < pool.capacity:
                    problems.append(
                        f"Its Nodes have only {format_with_units(has, pool.units)}, "
                        "so no more is sold. Lower capacity, or set follow_health = false if they "
                        "come on demand."
                    )
                for key, size in units.capacities().items():
                    if size and (name := node_resource(key)):
                        supply = {
                            n.name: n.allocatable[name] for n in nodes if name in n.allocatable
                        }
                        claims[name].append(Claim(pool.name, size, supply))
        findings += [Finding(pool.name, text) for text in problems]
    for resource, of_resource in claims.items():
        findings += overlaps(resource, of_resource)
    return findings


class _Account:
    """The service account that a token stands for."""

    def __init__(self, setup: KubernetesSetup) -> None:
        self.api = Api(setup, INSPECTION_SECONDS)
        self.may = cache(self._may)

    def _may(self, verb: str, resource: str, namespace: str) -> bool:
        """Whether it has the right in a namespace or, with "", in the whole cluster."""
        asked = {"verb": verb, "resource": resource, "namespace": namespace}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = self.api.call("POST", path, {"spec": {"resourceAttributes": asked}})
        return bool(review["status"]["allowed"])

    def lacks(self, path: str) -> bool:
        """Whether the cluster is known not to have an object."""
        try:
            self.api.call("GET", path)
        except (NotFound, Forbidden) as error:
            return isinstance(error, NotFound)
        return False


def _cluster_problems(account: _Account) -> Iterator[str]:
    version = account.api.call("GET", "/version")["gitVersion"]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        yield (
            f"Kubernetes {version} has no admission policies to guard priorities and GPU types. "
            f"Upgrade it to {_OLDEST[0]}.{_OLDEST[1]} or later."
        )
    if not account.may("list", "resourcequotas", ""):
        yield f"The token may not list the cluster's quotas, so nothing is enforced. {_APPLY}"
    if not account.may("list", "nodes", ""):
        yield f"The token may not list Nodes, so lost ones stay on sale. {_APPLY}"
    if account.may("delete", "pods", ""):
        yield (
            "The token may delete pods in every namespace. Bind quartermaster-enforce in "
            "tenants' namespaces only."
        )
    if account.lacks(_PRIORITY_CLASS):
        yield f'There is no PriorityClass "quartermaster" for tenants\' pods. {_APPLY}'
    elif account.lacks(f"{_BINDINGS}/quartermaster-priority"):
        yield f'Anyone may use the PriorityClass "quartermaster". {_APPLY}'


def _pool_problems(account: _Account, setup: KubernetesSetup) -> Iterator[str]:
    for namespace in sorted(set(setup.identities.values())):
        if lacking := [" ".join(it) for it in _TENANT_RIGHTS if not account.may(*it, namespace)]:
            yield (
                f'In the namespace "{namespace}", the token may not {", ".join(lacking)}. Run: '
                f"kubectl create rolebinding quartermaster --namespace {namespace} --clusterrole "
                "quartermaster-enforce --serviceaccount quartermaster:quartermaster"
            )
    if setup.gpu_type and account.lacks(f"{_BINDINGS}/quartermaster-gpu-type"):
        yield f"Pods that take another type of GPU are deleted instead of refused. {_APPLY}"


def _no_nodes(api: Api, setup: KubernetesSetup, resource: str) -> str:
    if not setup.gpu_type:
        return f"None of its Nodes has {resource}. Check resource and node_selector."
    types = {node.labels.get(setup.gpu_label) for node in list_nodes(api)}
    return (
        f"None of its Nodes has {resource} and the label {setup.gpu_label}={setup.gpu_type}. "
        f"The cluster's types are: {', '.join(sorted(filter(None, types))) or 'none'}."
    )


def _total(nodes: list[Node], resource: str) -> Fraction:
    return sum((node.allocatable[resource] for node in nodes), Fraction(0))
