"""What pods count for in a quota, and evicting those that do not fit."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from fractions import Fraction

from quartermaster.enforcement.kubernetes.api import Api, Json, Outdated

# The most that a pod gets to stop, whatever it asks for: the next tenant is waiting.
_GRACE_SECONDS = 30
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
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
    return "pods" if key == "count/pods" else key


def counts_pods(key: str) -> bool:
    """Whether pods use a quota key, and not volume claims or other objects."""
    return key == "pods" or (key.startswith(("requests.", "limits.")) and key != "requests.storage")


def evict(api: Api, namespace: str, hard: Amounts, now: datetime) -> bool:
    """Delete pods beyond the quota, sparing running ones, then the oldest. True once all fit."""
    path = f"namespaces/{namespace}/pods"
    room = dict(hard)
    for pod in sorted(live_pods(api, namespace, now), key=_seniority):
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
    pods = live_pods(api, namespace, now)
    return all(sum(usage(pod, key) for pod in pods) <= amount for key, amount in hard.items())


def usage(pod: Json, key: str) -> Fraction:
    """Return the pod's use of a quota key, as the quota controller counts it."""
    if full_key(key) == "pods":
        return Fraction(1)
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


def live_pods(api: Api, namespace: str, now: datetime) -> list[Json]:
    """List the pods that count. A finalizer or a lost node can keep one listed past its grace."""
    return [
        pod
        for pod in api.items(f"namespaces/{namespace}/pods?fieldSelector={_UNFINISHED}")
        if not (gone := pod["metadata"].get("deletionTimestamp"))
        or now < datetime.fromisoformat(gone)
    ]


def _seniority(pod: Json) -> tuple[bool, str, str]:
    about = pod["metadata"]
    return "nodeName" not in pod["spec"], about["creationTimestamp"], about["name"]
