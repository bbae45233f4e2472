"""Measuring what a namespace's pods request, and sharing that among its allotments."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from threading import Lock

from cachetools import LRUCache

from quartermaster.enforcement.kubernetes.api import Api, Forbidden, Json
from quartermaster.enforcement.kubernetes.gpus import quota_key
from quartermaster.enforcement.kubernetes.pods import counted_pods, counts_pods, is_finished, usage
from quartermaster.enforcement.kubernetes.quotas import QuotaUnits, ResourceQuota, all_shares
from quartermaster.model.delivery.bursts import Reading, split_reading
from quartermaster.model.delivery.enforcement import Allotment
from quartermaster.model.delivery.tracking import round_amount

# In the scheduler's message, as in "0/3 nodes are available: 2 Insufficient cpu, 1 node(s) ...".
_REASON = re.compile(r"[:,] \d+ (\D[^,]*?)(?=,|\.?$|\. )")
_NODE_IS_OUT = ("node(s) were unschedulable", "node(s) had untolerated taint")

# By a quota's uid, its resourceVersion and the readings when all the pods that it counted had a
# node. A pod that comes or goes changes the version, so until then the readings hold.
_settled = LRUCache[str, tuple[str, dict[str, Reading]]](maxsize=100_000)
_settled_lock = Lock()


@dataclass(frozen=True)
class Requested:
    """A namespace's demand by quota key, as Kubernetes counts it."""

    by_key: dict[str, Reading]
    # What the operator can put right.
    problem: str | None = None


def measure(api: Api, quota: ResourceQuota, keys: Sequence[str], now: datetime) -> Requested:
    """Measure the quota's namespace. Its pods are listed only if some may be waiting."""
    keys = [*quota.hard, *(key for key in keys if key not in quota.hard)]
    by_key = {key: Reading(float(quota.used.get(key, 0))) for key in keys}
    pod_keys = list(filter(counts_pods, keys))
    uid, version = (quota.document["metadata"][name] for name in ("uid", "resourceVersion"))
    with _settled_lock:
        settled_at, settled = _settled.get(uid, ("", {}))
    if settled_at == version and settled.keys() == by_key.keys():
        return Requested(settled)
    if not pod_keys:
        return Requested(by_key)
    try:
        pods = counted_pods(api, quota.namespace, pod_keys, now)
    except Forbidden as error:
        return Requested(by_key, str(error))
    bound = [pod for pod in pods if "nodeName" in pod["spec"] or is_finished(pod)]
    unbound = [pod for pod in pods if "nodeName" not in pod["spec"] and not is_finished(pod)]
    waiting = [pod for pod in unbound if not pod["spec"].get("schedulingGates")]
    blocked = [pod for pod in waiting if _lacks_room(pod, pod_keys)]
    is_settled = not unbound
    for key in pod_keys:
        used, more, short = (
            sum(usage(pod, key) for pod in group) for group in (bound, waiting, blocked)
        )
        available = float(used + more - short) if short else math.inf
        by_key[key] = Reading(float(used), float(more), available)
        is_settled &= used == quota.used.get(key) or key != quota_key(key)
    if is_settled:
        with _settled_lock:
            _settled[uid] = version, by_key
    if any(map(_cannot_preempt, blocked)):
        return Requested(
            by_key,
            f'Pods in "{quota.namespace}" find no room, and have no priority over ordinary pods. '
            'They need the PriorityClass "quartermaster"; see docs/enforcement.md.',
        )
    return Requested(by_key)


def readings(
    by_key: dict[str, Reading],
    allotments: list[Allotment],
    quotas: list[ResourceQuota],
    units: QuotaUnits,
) -> dict[str, Reading]:
    """Share a namespace's demand among the allotments of all its pools, and return this pool's.

    An allotment needs as many units as its most demanding key does, or memory would burst free.
    """
    shares = all_shares(quotas)
    sizes = {each.name: units.unit_sizes(each) for each in allotments}
    parts = defaultdict(list)
    for key in units.metered_keys:
        # Every pool must split alike: those that sell the key come first, and then by name.
        bounds = {
            name: (
                next(iter(share.amount)) != key,
                share.amount[key] / 1000,
                max(share.amount[key], share.limit.get(key, 0)) / 1000,
            )
            for name, share in shares.items()
            if key in share.amount
        }
        for each in allotments:
            size, own = sizes[each.name][key], max(each.floor, each.amount)
            bounds[each.name] = key != units.main_key, own * size, max(own, each.limit) * size
        names = sorted(bounds, key=lambda name: (bounds[name][0], name))
        split = split_reading(by_key[key], [bounds[name][1:] for name in names])
        of_pool = _added([part for name, part in zip(names, split, strict=True) if name in sizes])
        takers = [(each, size) for each in allotments if (size := sizes[each.name][key])]
        for (each, size), part in zip(takers, _assured_first(of_pool, takers), strict=True):
            amounts = part.used, part.demand, min(part.available, part.demand)
            parts[each.name].append([round_amount(amount / size) for amount in amounts])
    found = {}
    for name, rows in parts.items():
        used, demand, available = map(max, zip(*rows, strict=True))
        waiting = round_amount(demand - used)
        found[name] = Reading(used, waiting, available if available < demand else math.inf)
    return found


def _assured_first(reading: Reading, takers: list[tuple[Allotment, float]]) -> list[Reading]:
    """Split a reading so that none has best effort while another has allowance left.

    Each allotment comes with what one of its units takes.
    """
    assured, lent = [], []
    for each, size in takers:
        floor = max(each.floor, each.amount)
        most = max(floor, each.limit if each.assured is None else each.assured)
        assured.append((floor * size, most * size))
        lent.append((0.0, max(each.limit - most, 0) * size))
    split = split_reading(reading, assured + lent)
    return [_added(split[nth :: len(takers)]) for nth in range(len(takers))]


def _added(parts: list[Reading]) -> Reading:
    return Reading(
        sum(part.used for part in parts),
        sum(part.waiting for part in parts),
        sum(part.available for part in parts),
    )


def _lacks_room(pod: Json, keys: Sequence[str]) -> bool:
    """Whether the scheduler turned the pod down for want of what the pool sells, or of nodes.

    Its own selectors, volumes and unbooked resources do not count, nor a size that fits no node.
    """
    message = next(
        (
            condition.get("message", "")
            for condition in pod["status"].get("conditions", [])
            if (condition["type"], condition.get("reason")) == ("PodScheduled", "Unschedulable")
        ),
        "",
    )
    if message.startswith("no nodes available"):
        return True
    filtering, _, preemption = message.partition("preemption:")
    reasons = _REASON.findall(filtering)
    if reasons and all(reason.startswith(_NODE_IS_OUT) for reason in reasons):
        return True
    # The scheduler says this of a node on which the pod would not run even if it were empty.
    outcomes = set(_REASON.findall(preemption))
    if outcomes == {"Preemption is not helpful for scheduling"}:
        return False
    sold = {"Too many pods", *(f"Insufficient {quota_key(key).partition('.')[2]}" for key in keys)}
    return not sold.isdisjoint(reasons)


def _cannot_preempt(pod: Json) -> bool:
    return pod["spec"].get("priority", 0) <= 0 and "nominatedNodeName" not in pod["status"]
