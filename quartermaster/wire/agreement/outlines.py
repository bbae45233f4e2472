"""Check and outline a template from any WS-Agreement site."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import xmlschema
from lxml import etree

from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, local_name, tag_of
from quartermaster.wire.namespaces import WSAG, XS, abbreviate
from quartermaster.wire.terms.foreign import check_size
from quartermaster.wire.validation import check_message

_VARIABLE = re.compile(r"\$(?:[A-Z][A-Z0-9_]*\b|\{\w+\})")
_SECTIONS = tuple(map(WSAG, ("Context", "Terms", "CreationConstraints")))
_TERMS = ("ServiceDescriptionTerm", "ServiceReference", "ServiceProperties", "GuaranteeTerm")
_PARTICLES = tuple(map(XS, ("sequence", "choice", "all", "group")))
# Bare facets name no type, so they are sound if they suit any of these.
_BASES = ("double", "decimal", "string", "dateTime", "date", "time", "duration")


@dataclass(frozen=True)
class TermOutline:
    name: str
    # Empty for a guarantee.
    part: str
    # The element inside a service description, or else the kind of term.
    content: str


@dataclass(frozen=True)
class ConstraintOutline:
    name: str
    location: str
    rule: str


@dataclass(frozen=True)
class TemplateOutline:
    id: str | None
    name: str | None
    terms: tuple[TermOutline, ...]
    constraints: tuple[ConstraintOutline, ...]


def check_template(document: bytes) -> TemplateOutline:
    """Return the template's outline, or raise InvalidRequest with all its problems."""
    if len(document) > limits.BODY_BYTES:
        raise InvalidRequest(f"The template is past the limit of {limits.BODY_BYTES} bytes.")
    template = parse(document)
    if template.tag != WSAG("Template"):
        raise InvalidRequest(
            f"The document's root is {abbreviate(tag_of(template))[:200]}. "
            f"A template is a Template element in the namespace {WSAG.uri}."
        )
    for section in template.iterchildren(*_SECTIONS):
        check_size(section)
    items = template.findall(f"{WSAG('CreationConstraints')}/*")
    if len(items) > limits.DETAILS:
        raise InvalidRequest(f"The template is past the limit of {limits.DETAILS} constraints.")
    if problems := list(_problems(template, items)):
        raise InvalidRequest(" ".join(problems))
    return TemplateOutline(
        template.get(WSAG("TemplateId")),
        template.findtext(WSAG("Name")),
        tuple(map(_term, template.iter(*map(WSAG, _TERMS)))),
        tuple(map(_constraint, items)),
    )


def _problems(template: Element, items: list[Element]) -> Iterator[str]:
    values = (text for e in template.iter() for text in (e.text or "", *e.values()))
    if variables := sorted({name for text in values for name in _VARIABLE.findall(text)}):
        listed = ", ".join(variables)[:600]
        yield f"The template has unfilled variables: {listed}. Give each a value."
    missing = [abbreviate(tag) for tag in _SECTIONS if template.find(tag) is None]
    for tag in missing:
        yield f"The template has no {tag}, which WS-Agreement requires. Add one."
    if not missing and not variables:
        try:
            check_message(template)
        except InvalidRequest as error:
            yield str(error)
    for item in items:
        for rule in item.iterfind(WSAG("ItemConstraint")):
            if reason := _schema_error(rule) or _facet_conflict(rule):
                name, why = item.get(WSAG("Name"), "")[:80], reason[:300].rstrip(".")
                yield f'The constraint "{name}" is not valid XML Schema: {why}.'


def _schema_error(rule: Element) -> str | None:
    meta_schema = cast(xmlschema.XMLSchema10, xmlschema.XMLSchema10.meta_schema)
    for element in rule:
        if not tag_of(element).startswith(XS("")):
            return f"{local_name(element)} is not in its namespace"
        prefixes = {prefix or "": uri for prefix, uri in element.nsmap.items()}
        # The global declarations of these two demand a name, which they do not have here.
        if element.tag not in (XS("simpleType"), XS("group")):
            for error in meta_schema.iter_errors(cast(Any, element), namespaces=prefixes):
                return abbreviate(error.reason or error.message)
    return None


def _facets(rule: Element) -> list[Element]:
    restricted = rule.findall(f"{XS('simpleType')}/{XS('restriction')}/*[@value]")
    return restricted or rule.findall("*[@value]")


def _facet_conflict(rule: Element) -> str | None:
    facets = _facets(rule)
    if not facets or any(_VARIABLE.search(facet.get("value", "")) for facet in facets):
        return None
    holder = next(facets[0].iterancestors())
    prefix, _, base = holder.get("base", "").rpartition(":")
    reasons = []
    for name in [base] if base and holder.nsmap.get(prefix or None) == XS.uri else _BASES:
        schema = etree.Element(XS("schema"), nsmap={XS.prefix: XS.uri})
        simple_type = etree.SubElement(schema, XS("simpleType"), name="value")
        restriction = etree.SubElement(simple_type, XS("restriction"), base=f"{XS.prefix}:{name}")
        for facet in facets:
            etree.SubElement(restriction, facet.tag, value=facet.get("value", ""))
        try:
            xmlschema.XMLSchema10(etree.tostring(schema, encoding=str), allow="none")
        except (xmlschema.XMLSchemaException, ArithmeticError) as error:
            reasons.append(abbreviate(str(getattr(error, "message", error))))
        else:
            return None
    return reasons[0]


def _term(term: Element) -> TermOutline:
    content = term[0] if term.tag == WSAG("ServiceDescriptionTerm") else term
    part = term.get(WSAG("ServiceName"), "")
    return TermOutline(term.get(WSAG("Name"), ""), part, abbreviate(tag_of(content)))


def _constraint(item: Element) -> ConstraintOutline:
    rule = item.find(WSAG("ItemConstraint"))
    if rule is None:
        leaves = [e for e in item.iter() if not len(e)]
        words = [f"{local_name(e)} {(e.text or '').strip()}".strip() for e in leaves]
        return ConstraintOutline(local_name(item[0]) if len(item) else "", "", ", ".join(words))
    words = [f"{local_name(facet)} {facet.get('value')}" for facet in _facets(rule)]
    for particle in rule.iterchildren(*_PARTICLES):
        names = [
            e.get("name") or e.get("ref", "")
            for e in particle.iter(XS("element"))
            if e.get("maxOccurs") != "0"
        ]
        words.append(f"{local_name(particle)} of {' '.join(names)}")
    location = item.findtext(WSAG("Location"), "").strip()
    return ConstraintOutline(item.get(WSAG("Name"), ""), location, ", ".join(words))
