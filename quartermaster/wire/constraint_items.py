"""A standard constraint Item, which is a path into the offer and schema facets, as leeway."""

import math
import re
from datetime import timedelta
from typing import Any

from lxml import etree

from quartermaster.model.constraints import Leeway
from quartermaster.model.times import parse_time
from quartermaster.wire.elements import Element, local_name, read_number, text_of
from quartermaster.wire.namespaces import POOL_URI, PREFIXES, QM, WSAG, XS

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
