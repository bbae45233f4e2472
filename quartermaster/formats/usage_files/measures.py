"""Tell from their names whether series measure unlike things, which must not be added up."""

import re
from collections.abc import Collection

from quartermaster.model.errors import InvalidRequest

_RESOURCES = {
    "cpu": "cpu cpus vcpu vcpus core cores processor processors",
    "memory": "mem memory ram rss",
    "swap": "swap",
    "gpu": "gpu gpus",
    "disk": "disk storage",
    "io": "io iops",
    "network": "net network bandwidth traffic rx tx",
    "nodes": "nodes",
    "load": "load loadavg",
    "jobs": "jobs",
    "users": "users sessions connections",
    "processes": "processes procs threads",
    "power": "power watts energy kw kwh",
    "temperature": "temp temperature",
    "latency": "latency",
    "cost": "cost price",
}
# Another view of the same thing, or what was not used of it.
_STATISTICS = {
    "mean": "avg average mean",
    "minimum": "min minimum",
    "maximum": "max maximum peak",
    "median": "median",
    "deviation": "std stddev stdev",
    "count": "count samples",
    "requested": "request requests requested",
    "allocated": "alloc allocated reserved provisioned",
    "limit": "limit limits quota capacity",
    "unused": "idle free avail available unused",
    "percent": "% percent percentage pct",
}
_UNITS = ("bytes", "kb", "mb", "gb", "tb", "kib", "mib", "gib", "tib", "mhz", "ghz", "millicores")
_KINDS = {
    word: kind for kind, words in (_RESOURCES | _STATISTICS).items() for word in words.split()
} | {unit: unit for unit in _UNITS}
_GENERAL = re.compile(r"value|amount|quantity|demand|usage|use|used|util(i[sz]ation)?|total|of")
_PERCENTILE = re.compile(r"p(50|75|90|95|99|999)")
# A word with a number after it, as in gpu-01, names a machine.
_WORD = re.compile(r"[^\W\d_]+(?:[-_ ]?\d+)?|\d+|%")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def _parse(name: str) -> tuple[frozenset[str], tuple[str, ...]]:
    """Split a name into what it measures and the other words, which say of what."""
    metric, brace, _ = name.partition("{")
    if brace:
        return frozenset([metric] if metric else []), (name,)
    kinds, subject = set(), []
    for word in _WORD.findall(_CAMEL_CASE.sub(" ", name).lower()):
        if word in _KINDS or _PERCENTILE.fullmatch(word):
            kinds.add(_KINDS.get(word, word))
        elif not _GENERAL.fullmatch(word):
            subject.append(word)
    return frozenset(kinds), tuple(subject)


def is_measure(name: str) -> bool:
    """Whether the name says only what was measured, like "CPU usage", and names no machine."""
    return not _parse(name)[1]


def check_alike(names: Collection[str]) -> None:
    parsed = {name: _parse(name) for name in names}
    measured = {name: kinds for name, (kinds, _) in parsed.items() if kinds}
    if len(parsed) < 2 or not measured:
        return
    by_subject: dict[tuple[str, ...], set[frozenset[str]]] = {}
    for kinds, subject in parsed.values():
        by_subject.setdefault(subject, set()).add(kinds)
    if (
        (len(measured) == len(parsed) and len(set(measured.values())) > 1)
        or {("cpu",), ("memory",)} <= {tuple(k & {"cpu", "memory"}) for k in measured.values()}
        or frozenset(["unused"]) in by_subject.get((), ())
        or any(_differ(views) for views in by_subject.values())
    ):
        shown = sorted(parsed, key=lambda name: name not in measured)[:6]
        listed = ", ".join(f"{name!r:.80}" for name in shown)
        more = f" and {len(parsed) - len(shown)} more" if len(parsed) > len(shown) else ""
        raise InvalidRequest(
            f"The columns {listed}{more} measure different things, so their total would mean "
            "nothing. Choose one with --column NAME, or repeat it for each that is to be added."
        )


def _differ(views: set[frozenset[str]]) -> bool:
    """Whether one subject is measured in two ways. "web" and "web-storage" are two machines."""
    stated = [kinds for kinds in views if kinds]
    return len(stated) > 1 or (len(views) > 1 and not stated[0] <= _RESOURCES.keys())
