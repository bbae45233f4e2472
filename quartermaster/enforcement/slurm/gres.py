"""Reading GPU counts from Slurm's GRES and TRES lists, and what Slurm needs to reserve GPUs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

# By type. "" holds those whose type is not given.
GpuCounts = Mapping[str, int]

_FIRST_VERSION = (23, 11)


def gpus_in_gres(text: str) -> GpuCounts:
    """Count the GPUs in a node's list, like `gpu:a100:4(S:0,1),shard:8`."""
    counts = Counter[str]()
    for entry in re.sub(r"\([^)]*\)", "", text).split(","):
        name, *words = entry.split(":")
        if name == "gpu" and "no_consume" not in words:
            number = int(words.pop()) if words and words[-1].isdigit() else 1
            counts[":".join(words)] += number
    return dict(+counts)


def gpus_in_tres(text: str) -> GpuCounts:
    """Count the GPUs in a list like `cpu=4,gres/gpu=2,gres/gpu:a100=2`, which has two."""
    counts = {kind: int(n) for kind, n in re.findall(r"\bgres/gpu(?::([^=,]+))?=(\d+)", text)}
    total = counts.pop("", 0)
    return dict(+Counter(counts | {"": total - sum(counts.values())}))


def count_gpus(counts: GpuCounts, gpu_type: str | None) -> int:
    """Count those of one type, or all."""
    return counts.get(gpu_type, 0) if gpu_type else sum(counts.values())


def gpu_problem(config: Mapping[str, str], gpu_types: Iterable[str]) -> str | None:
    """Say what a Slurm lacks to reserve GPUs of these types, from `scontrol show config`."""

    def listed(key: str) -> list[str]:
        return config.get(key, "").lower().split(",")

    needs = []
    version = config.get("SLURM_VERSION", "unknown")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _FIRST_VERSION:
        needs.append(f"version {'.'.join(map(str, _FIRST_VERSION))} or later (this is {version})")
    for key, value in (
        ("SelectType", "select/cons_tres"),
        ("AccountingStorageType", "accounting_storage/slurmdbd"),
        ("GresTypes", "gpu"),
    ):
        if value not in listed(key):
            needs.append(f"{key}={value}")
    tracked = ["gres/gpu", *(f"gres/gpu:{kind}" for kind in sorted(set(gpu_types)) if kind)]
    if any(each.lower() not in listed("AccountingStorageTRES") for each in tracked):
        needs.append(f"AccountingStorageTRES={','.join(tracked)}")
    return f"To reserve GPUs, Slurm needs {'; '.join(needs)}." if needs else None
