"""Keys for GPUs of one type, where Nodes offer several types under one resource name.

A ResourceQuota counts only by resource name. So these keys are kept in an annotation, which the
manifest's admission policy reads, and the server counts the pods' use of them itself.
"""

import re
from dataclasses import dataclass

GPU_KEY = "requests.nvidia.com/gpu"
_TYPED_KEY = re.compile("([^@]+)@([^!=]+)(!?=)(.+)")


@dataclass(frozen=True)
class TypedKey:
    """Written like `requests.nvidia.com/gpu@nvidia.com/gpu.product=Tesla-T4`."""

    quota_key: str
    label: str
    gpu_types: tuple[str, ...]
    # Whether it stands for every type but those, written like `...!=A100,Tesla-T4`.
    is_negated: bool = False

    @classmethod
    def parse(cls, key: str) -> "TypedKey | None":
        match = _TYPED_KEY.fullmatch(key)
        if match is None:
            return None
        return cls(match[1], match[2], tuple(match[4].split(",")), match[3] == "!=")

    def covers(self, gpu_type: str | None) -> bool:
        """Whether a GPU of this type counts. One whose type is not yet decided never does."""
        return gpu_type is not None and (gpu_type in self.gpu_types) != self.is_negated

    def __str__(self) -> str:
        sign = "!=" if self.is_negated else "="
        return f"{self.quota_key}@{self.label}{sign}{','.join(self.gpu_types)}"


def quota_key(key: str) -> str:
    """Return the key without its type."""
    return key.partition("@")[0]


def is_negated(key: str) -> bool:
    return "!=" in key
