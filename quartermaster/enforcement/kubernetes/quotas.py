"""The ResourceQuotas of a namespace. Each of ours lists the allotments that it is the sum of."""

import hashlib
import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from quartermaster.enforcement.kubernetes.api import Json
from quartermaster.enforcement.kubernetes.pods import Amounts, full_key, read_quantity

_ANNOTATION = "quartermaster/allotments"
_OUR_NAME = re.compile(r"quartermaster-[a-z0-9-]+-[0-9a-f]{8}")

# By allotment and quota key, in thousandths. One that is on its way out has no keys.
Shares = dict[str, dict[str, NonNegativeInt]]
_SHARES = TypeAdapter(Shares)


def quota_name(pool: str) -> str:
    """The hash tells apart the pools whose names differ in what Kubernetes does not allow."""
    plain = re.sub("[^a-z0-9]", "-", pool.lower())
    return f"quartermaster-{plain}-{hashlib.sha256(pool.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Quota:
    document: Json

    @classmethod
    def new(cls, name: str, namespace: str) -> "Quota":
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
        """Of this pool or another."""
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

    def with_shares(self, shares: Shares) -> "Quota":
        annotations = self._annotations | {_ANNOTATION: _SHARES.dump_json(shares).decode()}
        metadata = self.document["metadata"] | {"annotations": annotations}
        return Quota(self.document | {"metadata": metadata})

    def with_hard(self, hard: Amounts) -> "Quota":
        spelt = {key: f"{math.ceil(amount * 1000)}m" for key, amount in hard.items()}
        return Quota(self.document | {"spec": {"hard": spelt}})

    @property
    def _annotations(self) -> dict[str, str]:
        return dict(self.document["metadata"].get("annotations", {}))

    def _amounts(self, section: str, field: str) -> Amounts:
        quantities = self.document.get(section, {}).get(field, {})
        return {full_key(key): read_quantity(text) for key, text in quantities.items()}


def total(quotas: list[Quota], key: str) -> Fraction:
    """Quotas intersect, so each must allow what all the pools that share its key have granted."""
    shares = (share for quota in quotas if quota.is_ours for share in quota.shares.values())
    return Fraction(sum(share.get(key, 0) for share in shares), 1000)


def ceiling(quotas: list[Quota], key: str) -> Fraction:
    """The most that the namespace can use of what it was granted, whoever made its quotas."""
    limits = (quota.hard[key] for quota in quotas if key in quota.hard and not quota.is_scoped)
    return min([total(quotas, key), *limits])
