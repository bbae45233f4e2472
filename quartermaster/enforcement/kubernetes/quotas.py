"""ResourceQuotas and their units. Each of ours lists the allotments that it is the sum of."""

import hashlib
import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from quartermaster.enforcement.kubernetes.api import Json
from quartermaster.enforcement.kubernetes.pods import Amounts, full_key, read_quantity
from quartermaster.model.delivery.enforcement import Allotment, KubernetesSetup
from quartermaster.model.errors import InvalidOffer, InvalidSite, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.units import conversion

_AMOUNTS = "quartermaster/allotments"
# Lists only the allotments that may go above their amounts.
_LIMITS = "quartermaster/limits"
_OUR_NAME = re.compile(r"quartermaster-[a-z0-9-]+-[0-9a-f]{8}")

_BY_ALLOTMENT = TypeAdapter(dict[str, dict[str, NonNegativeInt]])
# Each kind of key, and the units that Kubernetes counts it in; None for whole things.
_KEYS = {
    r"(requests|limits)\.cpu": "cores",
    r"(requests|limits)\.(memory|ephemeral-storage)|requests\.(storage|hugepages-\w+)": "B",
    r"[a-z0-9.-]+/requests\.storage": "B",
    r"requests\.[a-z0-9.-]+/[\w.-]+|count/[a-z0-9.-]+|[a-z0-9.-]+/persistentvolumeclaims": None,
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
        return self._amounts("spec", "hard")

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
        spelt = {key: f"{math.ceil(amount * 1000)}m" for key, amount in hard.items()}
        return ResourceQuota(self.document | {"spec": {"hard": spelt}})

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


def ceiling(quotas: list[ResourceQuota], key: str) -> Fraction:
    """Return the most that the namespace can use of its limits, whoever made its quotas."""
    limits = (quota.hard[key] for quota in quotas if key in quota.hard and not quota.is_scoped)
    return min([total_limit(quotas, key), *limits])


class QuotaUnits:
    """Converts between a pool's units and those of its quota keys."""

    def __init__(self, pool: Pool, setup: KubernetesSetup) -> None:
        self._pool = pool
        self.main_key = full_key(setup.resource)
        self._dimensions = {name: full_key(key) for name, key in setup.dimensions.items()}
        self._factors = {self.main_key: self._factor("resource", self.main_key, pool.units)}
        for name, key in self._dimensions.items():
            field = f"dimensions.{name}"
            if name not in pool.dimensions:
                hint = did_you_mean(name, pool.dimensions)
                raise self._invalid(f"{field} is not one of the pool's dimensions.{hint}")
            if key in self._factors:
                raise self._invalid(f'{field} is "{key}", which is used twice.')
            self._factors[key] = self._factor(field, key, pool.dimensions[name].units)
        self.keys = tuple(self._factors)

    def share(self, allotment: Allotment) -> Share:
        amounts = dict.fromkeys(self.keys, 0.0) | {self.main_key: allotment.amount}
        for name, key in self._dimensions.items():
            if size := allotment.dimensions.get(name):
                units = self._pool.dimensions[name].units
                amounts[key] = size.value * conversion(size.units, units)
        limits = {
            key: max(amounts[key], size * allotment.limit)
            for key, size in self._each(allotment).items()
        }
        return Share(self._in_thousandths(amounts), self._in_thousandths(limits))

    def unit_sizes(self, allotment: Allotment) -> dict[str, float]:
        """Return what one of the allotment's units takes of each key, as Kubernetes counts it."""
        return {key: size * self._factors[key] for key, size in self._each(allotment).items()}

    def _each(self, allotment: Allotment) -> dict[str, float]:
        sizes = {key: allotment.each.get(name, 0.0) for name, key in self._dimensions.items()}
        return {self.main_key: 1.0} | sizes

    def _in_thousandths(self, amounts: dict[str, float]) -> dict[str, int]:
        """Round up to a quota's finest step."""
        share = {}
        for key, amount in amounts.items():
            step = 1 if key.endswith(".cpu") else 1000
            exact = Fraction(amount) * self._factors[key] * 1000 / step
            share[key] = step * math.ceil(round(exact, 4))
        return share

    def in_pool_units(self, thousandths: Fraction) -> float:
        return float(thousandths / 1000 / self._factors[self.main_key])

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
