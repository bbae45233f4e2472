"""A tenant's NegotiationConstraints.

A standard constraint Item, which is a path into the offer and schema facets, as leeway.
"""

import math
import re
from datetime import timedelta
from typing import Any

from lxml import etree

from quartermaster.model import limits
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import parse_time
from quartermaster.wire.elements import Element, add, child, local_name, read_number, text_of
from quartermaster.wire.namespaces import POOL_URI, PREFIXES, QM, QMB, WSAG, WSAG_NEG, XS

_DECLARATION = re.compile(r"\s*declare\s+namespace\s+([\w.-]+)\s*=\s*['\"]([^'\"]*)['\"]\s*;")
_NAME = r"(?:[\w.-]+:)?(?:[\w.-]+|\*)"
# A user's XPath could run for ever, so only child and descendant steps with plain tests are taken.
_STEP = re.compile(rf"(//?)({_NAME})((?:\[\s*(?:\d+|@{_NAME}\s*=\s*(?:'[^']*'|\"[^\"]*\"))\s*\])*)")
_ROOTS = ("AgreementOffer", "NegotiationOffer", "NegotiationCounterOffer")
_LONGEST_PATH, _MOST_JUMPS = 2000, 3
_INSIDE = timedelta(microseconds=1)
_FIELDS = {
    QM("startTime"): "start",
    QM("endTime"): "end",
    QM("resource"): "pool",
    QM("value"): "amount",
}


def leeway_of(item: Element, offer: Element) -> list[Leeway] | None:
    """None if the site cannot honour the item."""
    fields = [field for found in _located(item, offer) for field in found.iter(*_FIELDS)]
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


def _located(item: Element, offer: Element) -> list[Element]:
    text = text_of(item, WSAG("Location"))
    if len(text) > _LONGEST_PATH:
        return []
    scope = PREFIXES | {prefix: uri for prefix, uri in item.nsmap.items() if prefix}
    scope |= dict(_DECLARATION.findall(text))
    path = _DECLARATION.sub("", text).strip().removeprefix("$this").removeprefix(".")
    path = path if path.startswith("/") else f"/{path}"
    steps = _STEP.findall(path)
    if "".join(map("".join, steps)) != path or path.count("//") > _MOST_JUMPS:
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
            step = _INSIDE * strict * (1 if lower else -1)
            bounds[f"{'earliest' if lower else 'latest'}_{field}"] = parse_time(value, name) + step
        elif lower:
            # There is no upper bound to keep: the site never offers more than was asked.
            least = read_number(value)
            bounds["min_quantity"] = math.nextafter(least, math.inf) if strict else least
    return bounds


def add_leeway(constraints: Element, leeway: Leeway) -> None:
    element = add(add(constraints, WSAG("Constraint")), QMB("Leeway"))
    for name, value in (
        ("part", leeway.part),
        ("earliestStart", leeway.earliest_start),
        ("latestStart", leeway.latest_start),
        ("earliestEnd", leeway.earliest_end),
        ("latestEnd", leeway.latest_end),
        ("minQuantity", leeway.min_quantity),
    ):
        if value is not None:
            add(element, QMB(name), value)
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
    found = list(map(_read_one, free_form))
    for item in constraints.iterfind(WSAG_NEG("Item")):
        # An optional one is a wish, and the tenant can still choose among the answers.
        if item.get(WSAG_NEG("Type")) != "Optional":
            if (leeway := leeway_of(item, offer)) is None:
                raise _cannot_honour(item.get(WSAG("Name"), "Item"))
            found += leeway
    return tuple(found)


def _cannot_honour(name: str) -> InvalidOffer:
    return InvalidOffer(
        f'The site cannot honour the required constraint "{name[:80]}". Use a qmb:Leeway, or an '
        "Item with a plain path to a startTime, an endTime or a value (with min and max facets) "
        "or to a resource (with enumerations)."
    )


def _read_one(element: Element) -> Leeway:
    times = {
        name: parse_time(text.strip(), name)
        for name in ("earliestStart", "latestStart", "earliestEnd", "latestEnd")
        if (text := element.findtext(QMB(name))) is not None
    }
    least = element.findtext(QMB("minQuantity"))
    pools = element.find(QMB("pools"))
    return Leeway(
        part=element.findtext(QMB("part")),
        earliest_start=times.get("earliestStart"),
        latest_start=times.get("latestStart"),
        earliest_end=times.get("earliestEnd"),
        latest_end=times.get("latestEnd"),
        min_quantity=None if least is None else read_number(least),
        pools=None if pools is None else tuple(pool.text or "" for pool in pools),
    )
