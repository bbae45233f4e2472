"""Pools that a cluster's Nodes could back."""

import math
import re
from collections import defaultdict
from dataclasses import replace

from quartermaster.enforcement.inspection import INSPECTION_SECONDS, Discovery, pool_name
from quartermaster.enforcement.kubernetes.api import Api
from quartermaster.enforcement.kubernetes.gpus import GPU_KEY
from quartermaster.enforcement.kubernetes.nodes import Node, list_nodes
from quartermaster.model.delivery.enforcement import KubernetesSetup
from quartermaster.model.pools import Dimension, Pool

_GPU_RESOURCE = re.compile(r"[^/]+/gpu|nvidia\.com/.+|gpu\.intel\.com/(i915|xe)")


def discover(setup: KubernetesSetup, label: str | None) -> Discovery:
    """Propose a pool of cores for each value of the Node label, and one for each type of GPU."""
    nodes, found = list_nodes(Api(setup, INSPECTION_SECONDS)), Discovery()
    groups = _by_label(nodes, label) if label else {None: nodes}
    for value, group in groups.items():
        selector = label and (f"!{label}" if value is None else f"{label}={value}")
        _add_cores(found, value or "containers", group, replace(setup, node_selector=selector))
    resources = {name for node in nodes for name, count in node.allocatable.items() if count}
    for resource in sorted(filter(_GPU_RESOURCE.fullmatch, resources)):
        _add_gpus(found, resource, nodes, setup)
    if found.pools:
        found.notes.append(
            "Capacities are all that the Nodes can allocate. Take off what DaemonSets and the "
            "cluster's own services request."
        )
    if label and set(groups) <= {None}:
        found.notes.append(f"No Node has the label {label}.")
    elif len(groups) > 1:
        found.notes.append("A quota counts cores on any Node, so it keeps no pod to its pool's.")
    return found


def _add_cores(found: Discovery, name: str, nodes: list[Node], setup: KubernetesSetup) -> None:
    if cores := _total(nodes, "cpu"):
        memory = Dimension(_total(nodes, "memory") // 2**30, "GiB")
        pool = Pool(_free_name(found, name), cores, "cores", dimensions={"memory": memory})
        found.pools.append((pool, replace(setup, dimensions={"memory": "requests.memory"})))


def _add_gpus(found: Discovery, resource: str, nodes: list[Node], setup: KubernetesSetup) -> None:
    setup = replace(setup, resource=f"requests.{resource}")
    nodes = [node for node in nodes if node.allocatable.get(resource)]
    # Any other name, such as a MIG profile's, is a type by itself.
    groups = _by_label(nodes, setup.gpu_label) if setup.resource == GPU_KEY else {None: nodes}
    for gpu_type, group in groups.items():
        count = _total(group, resource)
        if not gpu_type and len(groups) > 1:
            found.notes.append(
                f"Left out: {count} of {resource}, on Nodes with no label {setup.gpu_label}."
            )
        else:
            name = _free_name(found, gpu_type or resource.replace(".com/", "-"))
            found.pools.append(
                (Pool(name, count, "gpus"), replace(setup, gpu_type=gpu_type or None))
            )


def _by_label(nodes: list[Node], label: str) -> dict[str | None, list[Node]]:
    groups = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.labels.get(label, "")):
        groups[node.labels.get(label)].append(node)
    return groups


def _total(nodes: list[Node], resource: str) -> int:
    return math.floor(sum(node.allocatable.get(resource, 0) for node in nodes))


def _free_name(found: Discovery, text: str) -> str:
    return pool_name(text, {pool.name for pool, _ in found.pools})
