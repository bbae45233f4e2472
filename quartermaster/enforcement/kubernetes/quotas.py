"""ResourceQuotas and their units. Each of ours lists the allotments that it is the sum of."""

import hashlib
import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from quartermaster.enforcement.kubernetes.api import Json
from quartermaster.enforcement.kubernetes.pods import Amounts, full_key, read_quantity
from quartermaster.model.delivery.enforcement import Allotment, KubernetesSetup
from quartermaster.model.errors import InvalidOffer, InvalidSite, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.units import conversion

_ANNOTATION = "quartermaster/allotments"
_OUR_NAME = re.compile(r"quartermaster-[a-z0-9-]+-[0-9a-f]{8}")

# By allotment and quota key, in thousandths. One that is on its way out has no keys.
Shares = dict[str, dict[str, NonNegativeInt]]
_SHARES = TypeAdapter(Shares)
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

    @property
    def is_exceeded(self) -> bool:
        used = self._amounts("status", "used")
        return any(used.get(key, 0) > amount for key, amount in self.hard.items())

    @cached_property
    def shares(self) -> Shares:
        try:
            return _SHARES.validate_json(self._annotations.get(_ANNOTATION, "{}"))
        except ValidationError:
            # Someone has edited it. The allotments now look lost, and are put back.
            return {}

    def with_shares(self, shares: Shares) -> "ResourceQuota":
        annotations = self._annotations | {_ANNOTATION: _SHARES.dump_json(shares).decode()}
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


def total(quotas: list[ResourceQuota], key: str) -> Fraction:
    """Sum what all pools have granted of a key. Quotas intersect, so each must allow that."""
    shares = (share for quota in quotas if quota.is_ours for share in quota.shares.values())
    return Fraction(sum(share.get(key, 0) for share in shares), 1000)


def ceiling(quotas: list[ResourceQuota], key: str) -> Fraction:
    """Return the most that the namespace can use of its grant, whoever made its quotas."""
    limits = (quota.hard[key] for quota in quotas if key in quota.hard and not quota.is_scoped)
    return min([total(quotas, key), *limits])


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

    def share(self, allotment: Allotment) -> dict[str, int]:
        """Return the allotment's amounts by quota key, in thousandths (a quota's finest step)."""
        amounts = dict.fromkeys(self.keys, 0.0) | {self.main_key: allotment.amount}
        for name, key in self._dimensions.items():
            if size := allotment.dimensions.get(name):
                units = self._pool.dimensions[name].units
                amounts[key] = size.value * conversion(size.units, units)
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
