"""ResourceQuotas and their units. Each of ours lists the allotments that it is the sum of."""

import hashlib
import math
import re
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from quartermaster.enforcement.kubernetes.api import Json
from quartermaster.enforcement.kubernetes.gpus import GPU_KEY, TypedKey, is_negated, quota_key
from quartermaster.enforcement.kubernetes.pods import POD_COUNTS, Amounts, full_key, read_quantity
from quartermaster.model.delivery.enforcement import Allotment, KubernetesSetup
from quartermaster.model.errors import InvalidOffer, InvalidSite, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.units import conversion

_AMOUNTS = "quartermaster/allotments"
# Lists only the allotments that may go above their amounts.
_LIMITS = "quartermaster/limits"
# In the quota of a pool with a GPU type: each typed key and what it allows, parted by spaces.
_GPU_TYPE = "quartermaster/gpu-type"
_OUR_NAME = re.compile(r"quartermaster-[a-z0-9-]+-[0-9a-f]{8}")

_BY_ALLOTMENT = TypeAdapter(dict[str, dict[str, NonNegativeInt]])
_EXTENDED_KEY = r"requests\.[a-z0-9.-]+/[\w.-]+"
_LABEL_VALUE = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
# Each kind of key, and the units that Kubernetes counts it in; None for whole things.
_KEYS = {
    r"(requests|limits)\.cpu": "cores",
    r"(requests|limits)\.(memory|ephemeral-storage)|requests\.(storage|hugepages-\w+)": "B",
    r"[a-z0-9.-]+/requests\.storage": "B",
    rf"{_EXTENDED_KEY}|count/[a-z0-9.-]+|[a-z0-9.-]+/persistentvolumeclaims": None,
    r"pods|persistentvolumeclaims|services(\.loadbalancers|\.nodeports)?": None,
}


def quota_name(pool: str) -> str:
    """Name a pool's quota. A hash tells apart names that differ in what Kubernetes forbids."""
    plain = re.sub("[^a-z0-9]", "-", pool.lower())
    return f"quartermaster-{plain}-{hashlib.sha256(pool.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Share:
    """An allotment's part of a quota, in thousandths by key, its pool's main key first.

    One that is on its way out has no keys.
    """

    amount: dict[str, int] = field(default_factory=dict)
    limit: dict[str, int] = field(default_factory=dict)


Shares = dict[str, Share]


@dataclass(frozen=True)
class ResourceQuota:
    document: Json

    @classmethod
    def new(cls, name: str, namespace: str) -> "ResourceQuota":
        labels = {"app.kubernetes.io/managed-by": "quartermaster"}
        return cls({"metadata": {"name": name, "namespace": namespace, "labels": labels}})

    @property
    def name(self) -> str:
        return str(self.document["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.document["metadata"]["namespace"])

    @property
    def is_stored(self) -> bool:
        return "uid" in self.document["metadata"]

    @property
    def is_ours(self) -> bool:
        """Whether Quartermaster made it, for this pool or another."""
        return bool(_OUR_NAME.fullmatch(self.name))

    @property
    def is_scoped(self) -> bool:
        return not {"scopes", "scopeSelector"}.isdisjoint(self.document.get("spec", {}))

    @cached_property
    def hard(self) -> Amounts:
        """What it allows, by quota key and by typed key."""
        hard = dict(self._amounts("spec", "hard"))
        for key, count in re.findall(r"(\S+) (\d{1,18})", self._annotations.get(_GPU_TYPE, "")):
            if TypedKey.parse(key):
                hard[key] = Fraction(int(count))
        return hard

    def cap(self, key: str) -> Fraction | None:
        """Return the most of a key that it lets all running pods have, if it limits that."""
        keys = POD_COUNTS if key in POD_COUNTS else (key,)
        caps = [self.hard[each] for each in keys if each in self.hard and not self.is_scoped]
        return min(caps, default=None)

    @cached_property
    def used(self) -> Amounts:
        return self._amounts("status", "used")

    @property
    def is_exceeded(self) -> bool:
        return any(self.used.get(key, 0) > amount for key, amount in self.hard.items())

    @cached_property
    def shares(self) -> Shares:
        try:
            amounts, limits = (
                _BY_ALLOTMENT.validate_json(self._annotations.get(name, "{}"))
                for name in (_AMOUNTS, _LIMITS)
            )
        except ValidationError:
            # Someone has edited it. The allotments now look lost, and are put back.
            return {}
        return {name: Share(amount, limits.get(name, amount)) for name, amount in amounts.items()}

    def with_shares(self, shares: Shares) -> "ResourceQuota":
        amounts = {name: share.amount for name, share in shares.items()}
        limits = {name: each.limit for name, each in shares.items() if each.limit != each.amount}
        annotations = self._annotations | {
            _AMOUNTS: _BY_ALLOTMENT.dump_json(amounts).decode(),
            _LIMITS: _BY_ALLOTMENT.dump_json(limits).decode(),
        }
        metadata = self.document["metadata"] | {"annotations": annotations}
        return ResourceQuota(self.document | {"metadata": metadata})

    def with_hard(self, hard: Amounts) -> "ResourceQuota":
        typed = {key: amount for key, amount in hard.items() if TypedKey.parse(key)}
        spelt = {key: f"{math.ceil(hard[key] * 1000)}m" for key in hard if key not in typed}
        annotations = {name: text for name, text in self._annotations.items() if name != _GPU_TYPE}
        if typed:
            annotations[_GPU_TYPE] = " ".join(f"{key} {math.ceil(typed[key])}" for key in typed)
        metadata = self.document["metadata"] | {"annotations": annotations}
        return ResourceQuota(self.document | {"metadata": metadata, "spec": {"hard": spelt}})

    @property
    def _annotations(self) -> dict[str, str]:
        return dict(self.document["metadata"].get("annotations", {}))

    def _amounts(self, section: str, field: str) -> Amounts:
        quantities = self.document.get(section, {}).get(field, {})
        return {full_key(key): read_quantity(text) for key, text in quantities.items()}


def all_shares(quotas: list[ResourceQuota]) -> Shares:
    """Return the shares of every pool in a namespace."""
    return {name: each for quota in quotas if quota.is_ours for name, each in quota.shares.items()}


def total_amount(quotas: list[ResourceQuota], key: str) -> Fraction:
    return Fraction(sum(each.amount.get(key, 0) for each in all_shares(quotas).values()), 1000)


def total_limit(quotas: list[ResourceQuota], key: str) -> Fraction:
    """Sum what all pools allow of a key. Quotas intersect, so each must allow that."""
    return Fraction(sum(each.limit.get(key, 0) for each in all_shares(quotas).values()), 1000)


def with_other_types(hard: Amounts, quotas: list[ResourceQuota]) -> Amounts:
    """Add a limit for the GPU types that the namespace has not booked: what untyped pools give."""
    completed = {key: amount for key, amount in hard.items() if not is_negated(key)}
    for own in filter(None, map(TypedKey.parse, list(completed))):
        keys = {key for share in all_shares(quotas).values() for key in share.limit}
        booked = {own} | {
            typed
            for typed in map(TypedKey.parse, keys)
            if typed and (typed.quota_key, typed.label) == (own.quota_key, own.label)
        }
        types = tuple(sorted(name for typed in booked for name in typed.gpu_types))
        of_types = sum(total_limit(quotas, str(typed)) for typed in booked)
        others = replace(own, gpu_types=types, is_negated=True)
        completed[str(others)] = max(total_limit(quotas, own.quota_key) - of_types, Fraction(0))
    return completed


def ceiling(quotas: list[ResourceQuota], key: str) -> Fraction:
    """Return the most that the namespace can use of its limits, whoever made its quotas."""
    limits = (cap for quota in quotas if (cap := quota.cap(key)) is not None)
    return min([total_limit(quotas, key), *limits])


class QuotaUnits:
    """Converts between a pool's units and those of its quota keys."""

    def __init__(self, pool: Pool, setup: KubernetesSetup) -> None:
        self._pool = pool
        self.main_key = self._main_key(setup)
        self._dimensions = {name: full_key(key) for name, key in setup.dimensions.items()}
        self.main_factor = self._factor("resource", quota_key(self.main_key), pool.units)
        # GPUs of a type count under their typed key, and with all others under the quota key.
        self._main_keys = self.main_key, quota_key(self.main_key)
        self._factors = dict.fromkeys(self._main_keys, self.main_factor)
        for name, key in self._dimensions.items():
            field = f"dimensions.{name}"
            if name not in pool.dimensions:
                hint = did_you_mean(name, pool.dimensions)
                raise self._invalid(f"{field} is not one of the pool's dimensions.{hint}")
            if key in self._factors:
                raise self._invalid(f'{field} is "{key}", which is used twice.')
            self._factors[key] = self._factor(field, key, pool.dimensions[name].units)
        self.keys = tuple(self._factors)
        self.metered_keys = (self.main_key, *self._dimensions.values())

    def share(self, allotment: Allotment) -> Share:
        amounts = dict.fromkeys(self.keys, 0.0) | dict.fromkeys(self._main_keys, allotment.amount)
        for name, key in self._dimensions.items():
            if size := allotment.dimensions.get(name):
                units = self._pool.dimensions[name].units
                amounts[key] = size.value * conversion(size.units, units)
        limits = {
            key: max(amounts[key], size * allotment.limit)
            for key, size in self._each(allotment).items()
        }
        return Share(self._in_thousandths(amounts), self._in_thousandths(limits))

    def capacities(self) -> dict[str, Fraction]:
        """Return all that the pool sells of each metered key, as Kubernetes counts it."""
        pool = self._pool
        sizes = {key: pool.dimensions[name].capacity for name, key in self._dimensions.items()}
        sizes[self.main_key] = pool.capacity
        sold = sizes if pool.capacity else {}
        return {key: Fraction(str(size)) * self._factors[key] for key, size in sold.items()}

    def unit_sizes(self, allotment: Allotment) -> dict[str, float]:
        """Return what one of the allotment's units takes of each key, as Kubernetes counts it."""
        return {key: size * self._factors[key] for key, size in self._each(allotment).items()}

    def _each(self, allotment: Allotment) -> dict[str, float]:
        sizes = {key: allotment.each.get(name, 0.0) for name, key in self._dimensions.items()}
        return dict.fromkeys(self._main_keys, 1.0) | sizes

    def _in_thousandths(self, amounts: dict[str, float]) -> dict[str, int]:
        """Round up to a quota's finest step."""
        share = {}
        for key, amount in amounts.items():
            step = 1 if key.endswith(".cpu") else 1000
            exact = Fraction(amount) * self._factors[key] * 1000 / step
            share[key] = step * math.ceil(round(exact, 4))
        return share

    def in_pool_units(self, thousandths: Fraction) -> float:
        return float(thousandths / 1000 / self.main_factor)

    def _main_key(self, setup: KubernetesSetup) -> str:
        key = full_key(setup.resource)
        if "@" in key:
            raise self._invalid(f"resource is {key!r}, which is no quota key.")
        if setup.gpu_type is None:
            return key
        key = GPU_KEY if setup.resource == KubernetesSetup.resource else key
        if not re.fullmatch(_EXTENDED_KEY, key, re.ASCII):
            raise self._invalid(f'gpu_type needs a resource like "{GPU_KEY}", not "{key}".')
        if not re.fullmatch(f"([a-z0-9.-]+/)?{_LABEL_VALUE}", setup.gpu_label, re.ASCII):
            raise self._invalid(f"gpu_label is {setup.gpu_label!r}, which cannot name a label.")
        if not re.fullmatch(_LABEL_VALUE, setup.gpu_type, re.ASCII):
            raise self._invalid(
                f"gpu_type is {setup.gpu_type!r}, which no label can hold. Write it as "
                f"`kubectl get nodes -L {setup.gpu_label}` shows it."
            )
        return str(TypedKey(key, setup.gpu_label, (setup.gpu_type,)))

    def _factor(self, field: str, key: str, units: str) -> Fraction:
        kinds = [base for pattern, base in _KEYS.items() if re.fullmatch(pattern, key, re.ASCII)]
        if not kinds:
            raise self._invalid(
                f'{field} is {key!r}, which is no quota key. Write it like "requests.cpu", '
                '"requests.memory", "requests.nvidia.com/gpu" or "pods".'
            )
        try:
            return conversion(units, kinds[0] or units)
        except InvalidOffer:
            fitting = "cores or millicores" if kinds[0] == "cores" else "units of data, like GiB"
            raise self._invalid(
                f'{field} is "{key}", which is counted in {fitting}, not in "{units}".'
            ) from None

    def _invalid(self, problem: str) -> InvalidSite:
        return InvalidSite(f'Pool "{self._pool.name}": {problem}')
