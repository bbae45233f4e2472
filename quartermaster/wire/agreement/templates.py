"""Read and write a pool's wsag:Template: its facts, its constraints and an example offer."""

from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from lxml import etree

from quartermaster.model.agreements.choices import Option
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.wire.agreement.offers import write_context
from quartermaster.wire.elements import Element, add, child, new, text_of, to_text
from quartermaster.wire.namespaces import POOL_URI, QM, QMG, WSAG, XS
from quartermaster.wire.terms.compositors import write_terms

_TEMPLATE, _GRACE = WSAG("Template"), QMG("Grace")
_HOUR = timedelta(hours=1)
# Each field of Constraints, and its element: min_length is qm:minLength.
_LIMITS = {field: field[:3] + field[4:].title() for field in asdict(Constraints())}
# Beside qm:PartLimits, whose type cannot be extended.
_OCCURRENCE = QM(_LIMITS.pop("max_occurrence"))


def write_template(pool: Pool, now: datetime, tag: str = _TEMPLATE) -> Element:
    template = new(tag)
    template.set(WSAG("TemplateId"), pool.name)
    add(template, WSAG("Name"), pool.name)
    context = write_context(None)
    add(context, WSAG("TemplateId"), pool.name)
    add(context, WSAG("TemplateName"), pool.name)
    _add_facts(add(context, QM("Pool")), pool)
    # Beside qm:Pool, whose type cannot be extended.
    grace = etree.SubElement(context, _GRACE, nsmap={QMG.prefix: QMG.uri})
    grace.text = format_duration(pool.grace)
    template.extend([context, write_terms(Option((_example_part(pool, now),)))])
    _add_constraints(add(template, WSAG("CreationConstraints")), pool)
    return template


def _add_facts(facts: Element, pool: Pool) -> None:
    for field in ("name", "capacity", "units", "assurance"):
        add(facts, QM(field), getattr(pool, field))
    add(facts, QM("correlation"), pool.declared_correlation)
    add(facts, QM("description"), " ".join(pool.description.split()))
    if pool.kind:
        add(facts, QM("kind"), pool.kind)
    for name, value in pool.attributes.items():
        etree.SubElement(facts, QM("attribute"), name=name, value=value)
    for name, size in pool.dimensions.items():
        capacity = to_text(size.capacity)
        etree.SubElement(facts, QM("dimension"), name=name, capacity=capacity, units=size.units)
    add(facts, QM("approval"), pool.approval)


def _example_part(pool: Pool, now: datetime) -> Part:
    """Return one unit for the next hour, or the nearest that the constraints allow."""
    allowed = pool.constraints
    length = min(max(_HOUR, allowed.min_length or _HOUR), allowed.max_length or timedelta.max)
    length = min(length, allowed.max_occurrence or length)
    amount = min(max(1, allowed.min_quantity or 0), pool.capacity)
    if allowed.max_quantity is not None:
        amount = min(amount, allowed.max_quantity)
    # The extra hour gives the tenant time to send it.
    notice = allowed.min_notice + _HOUR if allowed.min_notice else timedelta(0)
    start = now.replace(microsecond=0) + min(notice, allowed.max_notice or notice)
    level = Interval(timedelta(0), Constant(amount, units=pool.units))
    return Part(pool=pool.name, start=start, end=start + length, intervals=(level,))


def _add_constraints(section: Element, pool: Pool) -> None:
    allowed = pool.constraints
    terms = "//wsag:ServiceDescriptionTerm[@wsag:ServiceName='main']"
    resource = {"enumeration": POOL_URI + pool.name}
    _add_item(section, "resource", f"{terms}//qm:resource", "anyURI", resource)
    bounds = {"minInclusive": allowed.min_quantity, "maxInclusive": allowed.max_quantity}
    if facets := {facet: to_text(value) for facet, value in bounds.items() if value is not None}:
        units = pool.units.replace("'", "''")
        amounts = f"{terms}//qm:quantity[not(@units) or @units='{units}']/qm:value[. > 0]"
        _add_item(section, "quantity", amounts, "double", facets)
    if allowed != Constraints():
        element = add(add(section, WSAG("Constraint")), QM("PartLimits"))
        for field, name in _LIMITS.items():
            if (value := getattr(allowed, field)) is not None:
                is_time = isinstance(value, timedelta)
                add(element, QM(name), format_duration(value) if is_time else value)
    if allowed.max_occurrence:
        add(add(section, WSAG("Constraint")), _OCCURRENCE, format_duration(allowed.max_occurrence))


def _add_item(section: Element, name: str, path: str, base: str, facets: dict[str, str]) -> None:
    item = add(section, WSAG("Item"))
    item.set(WSAG("Name"), name)
    add(item, WSAG("Location"), path)
    holder = add(item, WSAG("ItemConstraint"))
    simple_type = etree.SubElement(holder, XS("simpleType"), nsmap={XS.prefix: XS.uri})
    restriction = etree.SubElement(simple_type, XS("restriction"), base=f"{XS.prefix}:{base}")
    for facet, value in facets.items():
        etree.SubElement(restriction, XS(facet), value=value)


def read_pool(template: Element) -> Pool:
    facts = child(child(template, WSAG("Context")), QM("Pool"))
    grace = template.findtext(f"{WSAG('Context')}/{_GRACE}")
    return Pool(
        name=text_of(facts, QM("name")),
        capacity=float(text_of(facts, QM("capacity"))),
        units=text_of(facts, QM("units")),
        assurance=float(text_of(facts, QM("assurance"))),
        correlation=float(text_of(facts, QM("correlation"))),
        description=text_of(facts, QM("description")),
        kind=facts.findtext(QM("kind"), ""),
        attributes={e.get("name", ""): e.get("value", "") for e in facts.iter(QM("attribute"))},
        dimensions={
            e.get("name", ""): Dimension(float(e.get("capacity", "")), e.get("units", ""))
            for e in facts.iter(QM("dimension"))
        },
        constraints=_read_constraints(template),
        approval=facts.findtext(QM("approval"), "").strip() in ("true", "1"),
        # A site that states none gives no notice.
        grace=parse_duration(grace or "PT0S", "A pool's grace"),
    )


def _read_constraints(template: Element) -> Constraints:
    fields: dict[str, Any] = {}
    for field, name in _LIMITS.items():
        if text := template.findtext(f".//{QM('PartLimits')}/{QM(name)}"):
            fields[field] = float(text) if "quantity" in field else parse_duration(text, name)
    if text := template.findtext(f".//{_OCCURRENCE}"):
        fields["max_occurrence"] = parse_duration(text, "maxOccurrence")
    return Constraints(**fields)
