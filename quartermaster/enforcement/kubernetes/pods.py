"""What pods count for in a quota, and evicting those that do not fit."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from fractions import Fraction

from quartermaster.enforcement.kubernetes.api import Api, Forbidden, Json, NotFound, Outdated
from quartermaster.enforcement.kubernetes.gpus import TypedKey

# The most that a pod gets to stop, whatever it asks for: the next tenant is waiting.
_GRACE_SECONDS = 30
_FINISHED = ("Succeeded", "Failed")
_UNFINISHED = ",".join(f"status.phase!={phase}" for phase in _FINISHED)
# The first counts unfinished pods, and the second all that exist.
POD_COUNTS = ("pods", "count/pods")
_SUFFIXES = {
    "": Fraction(1),
    **{letter: Fraction(1, 1000**power) for power, letter in enumerate("mun", start=1)},
    **{letter: Fraction(1000**power) for power, letter in enumerate("kMGTPE", start=1)},
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", start=1)},
}

Amounts = Mapping[str, Fraction]


def read_quantity(text: str) -> Fraction:
    """Parse a Kubernetes quantity, such as "500m", "2Gi" or "1e3"."""
    number = text.rstrip("numkKMGTPEi")
    return Fraction(number) * _SUFFIXES[text.removeprefix(number)]


def full_key(key: str) -> str:
    """Normalise a quota key that has two spellings."""
    if re.fullmatch("cpu|memory|ephemeral-storage|hugepages-.*", key):
        return f"requests.{key}"
    return key


def counts_pods(key: str) -> bool:
    """Whether pods use a quota key, and not volume claims or other objects."""
    is_resource = key.startswith(("requests.", "limits.")) and key != "requests.storage"
    return is_resource or key in POD_COUNTS


def evict(api: Api, namespace: str, hard: Amounts, now: datetime) -> bool:
    """Delete pods beyond the quota, sparing running ones, then the oldest. True once all fit."""
    path = f"namespaces/{namespace}/pods"
    room = dict(hard)
    for pod in sorted(counted_pods(api, namespace, hard, now), key=_seniority):
        if pod["metadata"].get("deletionGracePeriodSeconds", _GRACE_SECONDS + 1) <= _GRACE_SECONDS:
            continue
        left = {key: amount - usage(pod, key) for key, amount in room.items()}
        if min(left.values()) >= 0:
            room = left
            continue
        # Not the Eviction API, which a tenant could block for ever with a disruption budget.
        grace = min(pod["spec"]["terminationGracePeriodSeconds"], _GRACE_SECONDS)
        options = {"gracePeriodSeconds": grace, "preconditions": {"uid": pod["metadata"]["uid"]}}
        with suppress(Outdated):
            api.call("DELETE", f"{path}/{pod['metadata']['name']}", options)
    pods = counted_pods(api, namespace, hard, now)
    return all(sum(usage(pod, key) for pod in pods) <= amount for key, amount in hard.items())


def usage(pod: Json, key: str) -> Fraction:
    """Return the pod's use of a quota key, as the quota controller counts it."""
    if is_finished(pod):
        return Fraction(key == "count/pods")
    if key in POD_COUNTS:
        return Fraction(1)
    if typed := TypedKey.parse(key):
        gpu_type = pod["spec"].get("nodeSelector", {}).get(typed.label)
        return usage(pod, typed.quota_key) if typed.covers(gpu_type) else Fraction(0)
    side, _, resource = full_key(key).partition(".")
    spec = pod["spec"]

    def asked(holder: Json) -> Fraction:
        return read_quantity(holder.get("resources", {}).get(side, {}).get(resource, "0"))

    sidecars = starting = Fraction(0)
    for container in spec.get("initContainers", []):
        starting = max(starting, sidecars + asked(container))
        if container.get("restartPolicy") == "Always":
            sidecars += asked(container)
    total = asked(spec) or max(starting, sidecars + sum(map(asked, spec["containers"])))
    return total + read_quantity(spec.get("overhead", {}).get(resource, "0"))


def is_finished(pod: Json) -> bool:
    return pod["status"].get("phase") in _FINISHED


def counted_pods(api: Api, namespace: str, keys: Collection[str], now: datetime) -> list[Json]:
    """List the pods that count. A finalizer or a lost node can keep one listed past its grace."""
    query = "" if "count/pods" in keys else f"?fieldSelector={_UNFINISHED}"
    pods = [
        pod
        for pod in api.items(f"namespaces/{namespace}/pods{query}")
        if not (gone := pod["metadata"].get("deletionTimestamp"))
        or now < datetime.fromisoformat(gone)
    ]
    for typed in filter(None, map(TypedKey.parse, keys)):
        for pod in pods:
            _fill_in_gpu_type(api, pod, typed)
    return pods


def _fill_in_gpu_type(api: Api, pod: Json, typed: TypedKey) -> None:
    """Give a pod that has GPUs but names no type, as older ones may, the type of its Node."""
    spec = pod["spec"]
    selector = spec.setdefault("nodeSelector", {})
    if typed.label not in selector and "nodeName" in spec and usage(pod, typed.quota_key):
        with suppress(NotFound, Forbidden):
            node = api.call("GET", f"nodes/{spec['nodeName']}")
            selector[typed.label] = node["metadata"].get("labels", {}).get(typed.label, "")


def _seniority(pod: Json) -> tuple[bool, bool, str, str]:
    about = pod["metadata"]
    is_unbound = "nodeName" not in pod["spec"]
    return is_finished(pod), is_unbound, about["creationTimestamp"], about["name"]
