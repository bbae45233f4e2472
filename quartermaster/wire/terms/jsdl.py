"""Read the pool, quantity and requirements that a jsdl:JobDefinition asks for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from quartermaster.model import limits
from quartermaster.model.agreements.quantities import Constant, Range
from quartermaster.model.agreements.requirements import Requirement
from quartermaster.model.errors import InvalidOffer
from quartermaster.wire.elements import Element, local_name, tag_of
from quartermaster.wire.namespaces import JSDL

# The first of these that is there gives the quantity, in these units.
_COUNTS = {"TotalResourceCount": "nodes", "TotalCPUCount": "cores", "TotalDiskSpace": "B"}
# Each one's attribute or dimension, and its units.
_TOTALS = {
    "TotalCPUCount": ("cores", ""),
    "TotalPhysicalMemory": ("memory", "B"),
    "TotalDiskSpace": ("disk", "B"),
}
_INDIVIDUALS = {name.replace("Total", "Individual"): measure for name, measure in _TOTALS.items()}
_TEXT_ATTRIBUTES = {
    "CPUArchitectureName": "architecture",
    "OperatingSystemName": "os",
    "OperatingSystemVersion": "os-version",
}
_CONTAINERS = ("CPUArchitecture", "OperatingSystem", "OperatingSystemType", "CandidateHosts")
_SUPPORTED = (
    *_COUNTS,
    *_TOTALS,
    *_INDIVIDUALS,
    *_TEXT_ATTRIBUTES,
    "HostName",
    "ExclusiveExecution",
)


@dataclass(frozen=True)
class JobResources:
    pool: str | None
    quantity: Constant | Range | None
    requires: tuple[Requirement, ...]
    each: dict[str, Constant]


def read_job(definition: Element, *, in_named_pool: bool) -> JobResources:
    fields: dict[str, Element] = {}
    for resources in definition.iterfind(f"{JSDL('JobDescription')}/{JSDL('Resources')}"):
        for field in _resource_fields(resources):
            if fields.setdefault(local_name(field), field) is not field:
                raise InvalidOffer(
                    f"There is more than one jsdl:{local_name(field)}. Give one, and put "
                    "alternatives in a wsag:ExactlyOne."
                )
    texts = {name: (field.text or "").strip() for name, field in fields.items()}
    counted = next((name for name in _COUNTS if name in fields), None)
    in_nodes = counted == "TotalResourceCount"
    if texts.get("ExclusiveExecution", "0") not in ("false", "0") and not in_nodes:
        raise InvalidOffer("ExclusiveExecution needs whole nodes. Add a TotalResourceCount.")
    pool, quantity, least = texts.get("HostName"), None, 0.0
    if counted:
        low, high = _bounds(fields.pop(counted))
        least = min(max(low, 1), high)
        # A pool that is named counts its resources in its own word.
        units = None if in_nodes and (pool or in_named_pool) else _COUNTS[counted]
        open_ended = high in (least, math.inf)
        quantity = Constant(least, units=units) if open_ended else Range(least, high, units=units)
    requires = [
        Requirement(_TEXT_ATTRIBUTES[name], texts[name])
        for name in _TEXT_ATTRIBUTES
        if name in fields
    ]
    requires += [r for name in _INDIVIDUALS if name in fields for r in _requirements(fields[name])]
    each = {}
    for name in (name for name in _TOTALS if name in fields):
        (measure, unit), (low, high) = _TOTALS[name], _bounds(fields[name])
        if not (least and low) or (high != low and high != math.inf):
            raise InvalidOffer(
                f"{name} is shared out over a TotalResourceCount or TotalCPUCount above zero. "
                "Give one of those, and write this as an Exact or a LowerBoundedRange."
            )
        if in_nodes:
            requires.append(Requirement(measure, _amount(math.ceil(low / least), unit), "atLeast"))
        else:
            each[measure] = Constant(low / least, units=unit)
    return JobResources(pool, quantity, tuple(requires), each)


def _resource_fields(parent: Element) -> Iterator[Element]:
    for field in parent:
        name = tag_of(field).removeprefix(JSDL(""))
        if name in _CONTAINERS:
            yield from _resource_fields(field)
        elif name in _SUPPORTED and field.tag != name:
            yield field
        elif name != "Description":
            raise InvalidOffer(
                f"This site cannot promise {name[:200]}. Remove it from jsdl:Resources."
            )


def _requirements(field: Element) -> Iterator[Requirement]:
    (attribute, unit), (low, high) = _INDIVIDUALS[local_name(field)], _bounds(field)
    if low:
        yield Requirement(attribute, _amount(low, unit), "equals" if low == high else "atLeast")
    if high != math.inf and not 0 < low == high:
        yield Requirement(attribute, _amount(high, unit), "atMost")


def _amount(value: float, unit: str) -> str:
    return f"{value:.0f} {unit}".strip()


def _bounds(field: Element) -> tuple[float, float]:
    """Return the least and the greatest whole number that a jsdl:RangeValue_Type allows."""
    name = local_name(field)
    ends = list(field[0] if len(field) == 1 and field[0].tag == JSDL("Range") else field)
    numbers = {tag_of(end).removeprefix(JSDL("")).removesuffix("edRange"): end for end in ends}
    shapes = ({"Exact"}, {"LowerBound"}, {"UpperBound"}, {"LowerBound", "UpperBound"})
    if len(numbers) != len(ends) or set(numbers) not in shapes:
        raise InvalidOffer(
            f"{name} needs one jsdl:Exact, one jsdl:Range, or a lower and an upper bound. Put "
            "alternatives in a wsag:ExactlyOne."
        )
    low, high = 0, math.inf
    for kind, end in numbers.items():
        if kind == "UpperBound" and (end.text or "").strip() == "INF":
            continue
        value, slack = _number(end.text or "", name), _number(end.get("epsilon", "0"), name)
        exclusive = end.get("exclusiveBound", "").strip() in ("true", "1")
        if kind != "UpperBound":
            low = math.floor(value) + 1 if exclusive else max(math.ceil(value - slack), 0)
        if kind != "LowerBound":
            high = math.ceil(value) - 1 if exclusive else math.floor(value + slack)
    if low > high:
        raise InvalidOffer(f"{name} allows no whole number. Widen it.")
    return low, high


def _number(text: str, field: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= limits.VALUE:
        raise InvalidOffer(
            f'{field} "{text.strip()[:80]}" is not a number from 0 to {limits.VALUE:g}. '
            "Write it like 4, with sizes in bytes."
        )
    return value
