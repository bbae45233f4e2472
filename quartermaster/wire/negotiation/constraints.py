"""Read and write a tenant's NegotiationConstraints: qmb:Leeway, or standard Items."""

import math
import re
from datetime import timedelta
from typing import Any

from lxml import etree

from quartermaster.model import limits
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import parse_time
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    child,
    local_name,
    read_number,
    read_optional_number,
    read_optional_time,
    text_of,
)
from quartermaster.wire.namespaces import POOL_URI, PREFIXES, QM, QMB, WSAG, WSAG_NEG, XS

_DECLARATION = re.compile(r"\s*declare\s+namespace\s+([\w.-]+)\s*=\s*['\"]([^'\"]*)['\"]\s*;")
_NAME = r"(?:[\w.-]+:)?(?:[\w.-]+|\*)"
# A user's XPath could run for ever, so allow only child and descendant steps with plain tests.
_STEP = re.compile(rf"(//?)({_NAME})((?:\[\s*(?:\d+|@{_NAME}\s*=\s*(?:'[^']*'|\"[^\"]*\"))\s*\])*)")
_ROOTS = ("AgreementOffer", "NegotiationOffer", "NegotiationCounterOffer")
_MAX_PATH_LENGTH, _MAX_DESCENDANT_STEPS = 2000, 3
_EXCLUSIVE_STEP = timedelta(microseconds=1)
# The times of a Leeway, and their elements.
_TIMES = {
    "earliest_start": QMB("earliestStart"),
    "latest_start": QMB("latestStart"),
    "earliest_end": QMB("earliestEnd"),
    "latest_end": QMB("latestEnd"),
}
_FIELDS = {
    QM("startTime"): "start",
    QM("endTime"): "end",
    QM("resource"): "pool",
    QM("value"): "amount",
}


def add_leeway(constraints: Element, leeway: Leeway) -> None:
    element = add(add(constraints, WSAG("Constraint")), QMB("Leeway"))
    add_optional(element, QMB("part"), leeway.part)
    for field, tag in _TIMES.items():
        add_optional(element, tag, getattr(leeway, field))
    add_optional(element, QMB("minQuantity"), leeway.min_quantity)
    if leeway.pools is not None:
        pools = add(element, QMB("pools"))
        for pool in leeway.pools:
            add(pools, QMB("pool"), pool)


def read_leeway(offer: Element) -> tuple[Leeway, ...]:
    constraints = child(offer, WSAG_NEG("NegotiationConstraints"))
    free_form = constraints.findall(f"{WSAG('Constraint')}/*")
    if max(len(constraints), len(free_form)) > limits.DETAILS:
        raise InvalidOffer(f"An offer's limit is {limits.DETAILS} negotiation constraints.")
    if unknown := [each for each in free_form if each.tag != QMB("Leeway")]:
        raise _cannot_honour(local_name(unknown[0]))
    found = list(map(_read_leeway_element, free_form))
    for item in constraints.iterfind(WSAG_NEG("Item")):
        # An optional one is a wish, and the tenant can still choose among the answers.
        if item.get(WSAG_NEG("Type")) != "Optional":
            if (leeway := _item_as_leeway(item, offer)) is None:
                raise _cannot_honour(item.get(WSAG("Name"), "Item"))
            found += leeway
    return tuple(found)


def _cannot_honour(name: str) -> InvalidOffer:
    return InvalidOffer(
        f'The site cannot honour the required constraint "{name[:80]}". Use a qmb:Leeway, or an '
        "Item with a plain path to a startTime, an endTime or a value (with min and max facets) "
        "or to a resource (with enumerations)."
    )


def _read_leeway_element(element: Element) -> Leeway:
    pools = element.find(QMB("pools"))
    return Leeway(
        part=element.findtext(QMB("part")),
        **{field: read_optional_time(element, tag) for field, tag in _TIMES.items()},
        min_quantity=read_optional_number(element, QMB("minQuantity")),
        pools=None if pools is None else tuple(pool.text or "" for pool in pools),
    )


def _item_as_leeway(item: Element, offer: Element) -> list[Leeway] | None:
    """Convert an Item (a path and schema facets) to leeway, or None if it is unsupported."""
    fields = [field for found in _select(item, offer) for field in found.iter(*_FIELDS)]
    facets = [
        facet
        for facet in item.iterfind(f"{WSAG('ItemConstraint')}//*")
        if facet.tag not in (XS("simpleType"), XS("restriction"))
    ]
    if len({field.tag for field in fields}) != 1:
        return None
    bounds = _bounds(_FIELDS[str(fields[0].tag)], facets)
    if bounds is None:
        return None
    terms = (term for f in fields for term in f.iterancestors(WSAG("ServiceDescriptionTerm")))
    parts = dict.fromkeys(term.get(WSAG("ServiceName")) for term in terms)
    return [Leeway(part=part, **bounds) for part in parts]


def _select(item: Element, offer: Element) -> list[Element]:
    text = text_of(item, WSAG("Location"))
    if len(text) > _MAX_PATH_LENGTH:
        return []
    scope = PREFIXES | {prefix: uri for prefix, uri in item.nsmap.items() if prefix}
    scope |= dict(_DECLARATION.findall(text))
    path = _DECLARATION.sub("", text).strip().removeprefix("$this").removeprefix(".")
    path = path if path.startswith("/") else f"/{path}"
    steps = _STEP.findall(path)
    if "".join(map("".join, steps)) != path or path.count("//") > _MAX_DESCENDANT_STEPS:
        return []
    if steps[0][1].rpartition(":")[2] in _ROOTS:
        steps = steps[1:]
    found = [offer]
    try:
        for step in steps:
            # One step at a time and without repeats, so that nested matches cannot multiply.
            found = list(
                {e: None for each in found for e in each.iterfind("." + "".join(step), scope)}
            )
    except (SyntaxError, etree.LxmlError):
        return []
    return found


def _bounds(field: str, facets: list[Element]) -> dict[str, Any] | None:
    values = [(local_name(facet), facet.get("value", "")) for facet in facets]
    if field == "pool":
        named = tuple(value.strip().removeprefix(POOL_URI) for _, value in values)
        return {"pools": named} if {name for name, _ in values} == {"enumeration"} else None
    if [name for name, _ in values] == ["enumeration"]:
        values = [("minInclusive", values[0][1]), ("maxInclusive", values[0][1])]
    bounds: dict[str, Any] = {}
    for name, value in values:
        if not re.fullmatch("(min|max)(In|Ex)clusive", name):
            return None
        lower, strict = name.startswith("min"), "Ex" in name
        if field != "amount":
            step = _EXCLUSIVE_STEP * strict * (1 if lower else -1)
            bounds[f"{'earliest' if lower else 'latest'}_{field}"] = parse_time(value, name) + step
        elif lower:
            # There is no upper bound to keep: the site never offers more than was asked.
            least = read_number(value)
            bounds["min_quantity"] = math.nextafter(least, math.inf) if strict else least
    return bounds
