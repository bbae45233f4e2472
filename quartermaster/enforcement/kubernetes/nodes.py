"""The Nodes that supply a pool: what they offer, and whether they work."""

from dataclasses import dataclass
from fractions import Fraction
from urllib.parse import urlencode

from quartermaster.enforcement.cluster_health import ClusterHealth
from quartermaster.enforcement.kubernetes.api import Api, Json
from quartermaster.enforcement.kubernetes.gpus import quota_key
from quartermaster.enforcement.kubernetes.pods import counts_pods, read_quantity
from quartermaster.enforcement.kubernetes.quotas import QuotaUnits
from quartermaster.model.delivery.enforcement import KubernetesSetup

_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


@dataclass(frozen=True)
class Node:
    name: str
    labels: dict[str, str]
    # By resource, what is left for pods after the system's own share.
    allocatable: dict[str, Fraction]
    # Why it takes no pods now.
    fault: str | None


def list_nodes(api: Api, selector: str = "") -> list[Node]:
    """List the Nodes that match a label selector, except those kept for the control plane."""
    # Version 0 is answered from the API server's cache.
    query = urlencode({"labelSelector": selector, "resourceVersion": 0})
    return [
        Node(
            node["metadata"]["name"],
            node["metadata"].get("labels", {}),
            {k: read_quantity(v) for k, v in node["status"].get("allocatable", {}).items()},
            _fault(node),
        )
        for node in api.items(f"nodes?{query}")
        if not any(
            taint["key"] == _CONTROL_PLANE and taint["effect"] != "PreferNoSchedule"
            for taint in node["spec"].get("taints", [])
        )
    ]


def node_resource(key: str) -> str | None:
    """Name the resource of Nodes that a quota key uses up. Limits may exceed what Nodes have."""
    if key == "pods":
        return key
    is_request = key.startswith("requests.") and counts_pods(key)
    return quota_key(key).removeprefix("requests.") if is_request else None


def pool_nodes(api: Api, setup: KubernetesSetup, resource: str) -> list[Node]:
    terms = [setup.node_selector, setup.gpu_type and f"{setup.gpu_label}={setup.gpu_type}"]
    nodes = list_nodes(api, ",".join(filter(None, terms)))
    return [node for node in nodes if resource in node.allocatable]


def cluster_health(api: Api, units: QuotaUnits) -> ClusterHealth | None:
    """Report on the pool's Nodes. None if its capacity does not depend on them."""
    resource = node_resource(units.main_key)
    if resource is None:
        return None
    nodes = pool_nodes(api, api.setup, resource)
    return ClusterHealth(
        {node.name: units.in_pool_units(node.allocatable[resource] * 1000) for node in nodes},
        {node.name: node.fault for node in nodes if node.fault},
    )


def _fault(node: Json) -> str | None:
    conditions = node["status"].get("conditions", [])
    if any(each["type"] == "Ready" and each["status"] != "True" for each in conditions):
        return "not ready"
    return "cordoned" if node["spec"].get("unschedulable") else None
