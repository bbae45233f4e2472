"""Read and write qm:ResourceDescriptionTerm and qm:ZoneRule."""

from typing import Any, Literal, cast
from urllib.parse import quote, unquote

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.requirements import Requirement, ZoneRule
from quartermaster.model.errors import InvalidOffer
from quartermaster.wire.elements import Element, add, read_number, text_of, to_text
from quartermaster.wire.namespaces import POOL_URI, QM

_KIND_URI = "urn:quartermaster:kind:"
_ANY_POOL = "urn:quartermaster:any"


def add_resource(term: Element, part: Part) -> None:
    unplaced = _ANY_POOL if part.kind is None else _KIND_URI + quote(part.kind, safe="")
    add(term, QM("resource"), unplaced if part.pool is None else POOL_URI + part.pool)
    if part.pool is not None and part.kind is not None:
        add(term, QM("kind"), part.kind)
    for need in part.requires:
        fields = {"attribute": need.attribute, "test": need.test, "value": need.value}
        add(term, QM("require")).attrib.update(fields)
    for dimension, share in part.each.items():
        each = add(term, QM("each"))
        each.attrib.update({"dimension": dimension, "value": to_text(share.value)})
        if share.units is not None:
            each.set("units", share.units)


def read_resource(term: Element) -> dict[str, Any]:
    """Return the fields of a Part that this term holds."""
    uri, pool, kind = text_of(term, QM("resource")).strip(), None, term.findtext(QM("kind"))
    if uri.startswith(POOL_URI):
        pool = uri.removeprefix(POOL_URI)
    elif uri.startswith(_KIND_URI):
        named = unquote(uri.removeprefix(_KIND_URI))
        if kind not in (None, named):
            raise InvalidOffer("The resource and qm:kind name two kinds. Leave qm:kind out.")
        kind = named
    elif uri != _ANY_POOL:
        raise InvalidOffer(
            f'The resource "{uri[:80]}" names no pool. '
            f"Write {POOL_URI}NAME, {_KIND_URI}KIND or {_ANY_POOL}."
        )
    requires = tuple(
        Requirement(
            need.get("attribute", ""),
            need.get("value", ""),
            cast(Literal["equals", "atLeast", "atMost"], need.get("test", "equals")),
        )
        for need in term.iterfind(QM("require"))
    )
    each: dict[str, Constant] = {}
    for share in term.iterfind(QM("each")):
        if (dimension := share.get("dimension", "")) in each:
            raise InvalidOffer(f'The dimension "{dimension[:80]}" is a duplicate. Give it once.')
        each[dimension] = Constant(read_number(share.get("value", "")), units=share.get("units"))
    return {"pool": pool, "kind": kind, "requires": requires, "each": each}


def add_zone_rule(context: Element, rule: ZoneRule) -> None:
    element = add(context, QM("ZoneRule"))
    element.set("relation", rule.relation)
    for name in rule.parts:
        add(element, QM("part"), name)


def read_zone_rule(element: Element) -> ZoneRule:
    relation = cast(Literal["same", "different"], element.get("relation"))
    return ZoneRule(relation, tuple(part.text or "" for part in element))
