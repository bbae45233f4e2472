"""Schema checks: libxml2 decides, and xmlschema explains a refusal."""

import re
from functools import cache
from itertools import islice
from threading import Lock
from typing import Any, cast

import xmlschema
from lxml import etree

from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.peers import Selector
from quartermaster.wire.documents import WSDL
from quartermaster.wire.elements import Element, local_name, tag_of
from quartermaster.wire.namespaces import (
    QM,
    QMB,
    WSAG,
    WSAG_NEG,
    WSNT,
    WSRF_RL,
    WSRF_RP,
    XS,
    XSI,
    abbreviate,
)
from quartermaster.wire.terms.brokering import PREFERENCE
from quartermaster.wire.terms.parts import TERM_TAGS, place_of
from quartermaster.wire.terms.prices import AMOUNT_HINT, BID, BUDGET
from quartermaster.wire.terms.profiles import QUANTITY_TYPES

# The WSDL's own schema, which imports all the others.
_IMPORTS = etree.tostring(next(etree.parse(WSDL).iter(XS("schema"))), with_tail=False)
_SCHEMA = etree.XMLSchema(etree.fromstring(_IMPORTS, base_url=WSDL.as_uri()))

# xmlschema is far slower than libxml2, so past this size the error is libxml2's own.
_EXPLAINED_ELEMENTS = 3000
_EXPLAINING = Lock()

_TIME = "Write a time like 2040-01-02T09:00:00Z"
_DURATION = "Write a duration like PT90M or P2DT9H."
_QNAME = "Write a name like wsag:AgreementState, and declare its prefix."
# The fields that hold a time, a duration or a QName, and how to write each.
_FORMAT_HINTS = {
    QM("startTime"): f"{_TIME}.",
    QM("endTime"): f"{_TIME}, or infinity.",
    QM("intervalStart"): _DURATION,
    QM("duration"): _DURATION,
    QM("until"): f"{_TIME}.",
    QM("InitialTerminationTime"): f"{_TIME}, or a duration like PT10M.",
    WSNT("InitialTerminationTime"): f"{_TIME}, or a duration like P30D.",
    WSNT("TerminationTime"): f"{_TIME}, or a duration like P30D.",
    WSAG("ExpirationTime"): f"{_TIME}.",
    WSRF_RL("RequestedTerminationTime"): f"{_TIME}.",
    WSRF_RL("RequestedLifetimeDuration"): _DURATION,
    WSRF_RP("GetResourceProperty"): _QNAME,
    WSRF_RP("ResourceProperty"): _QNAME,
}
_HINTS = {
    **_FORMAT_HINTS,
    **dict.fromkeys(
        map(QM, ("value", "min", "max", "mean", "stddev", "perMonth")),
        "Write a plain number like 2.5.",
    ),
    QMB("amount"): "Write a plain number like 2.5, in the pool's units.",
    QMB("sample"): 'Write it like <qmb:sample time="2040-01-02T09:00:00Z" amount="2.5"/>.',
    PREFERENCE: "It holds currency, selector, filter and rank, each optional, in that order.",
    QMB("selector"): f"Write one of {', '.join(Selector)}.",
    **dict.fromkeys((BUDGET, BID), "It holds qm:amount and qm:currency, in that order."),
    QM("amount"): AMOUNT_HINT,
    QM("Preemptible"): "Write true or false.",
    QM("tuple"): 'Write it like <qm:tuple value="2" prob="0.95"/>.',
    QM("quantity"): f"Give it the xsi:type and the fields of one of qm:{QUANTITY_TYPES}.",
    QM("require"): 'Write it like <qm:require attribute="memory" test="atLeast" value="64 GiB"/>.',
    QM("each"): 'Write it like <qm:each dimension="memory" value="4" units="GiB"/>.',
    QM("ZoneRule"): 'It takes relation="same" or "different", and two or more qm:part.',
    WSAG("AgreementOffer"): "It holds Name, Context and Terms, and takes wsag:AgreementId.",
    WSAG("ServiceDescriptionTerm"): "It holds one term, and needs wsag:Name and wsag:ServiceName.",
}
_JARGON = {
    r"value doesn't match any pattern of .*": "the value is misspelt",
    r"XsdComplexType\(.*\) is abstract": "its xsi:type is missing or unknown",
}
_GENERAL_HINT = "Follow the schemas that the WSDL imports."
_OFFER_MESSAGES = (
    WSAG("CreateAgreementInput"),
    WSAG("CreatePendingAgreementInput"),
    WSAG_NEG("NegotiateInput"),
    WSAG_NEG("AdvertiseInput"),
)
_CONSTRAINTS = WSAG_NEG("NegotiationConstraints")
_FOREIGN_TYPES = "descendant::*[@xsi:type][not(self::qm:*)]"


def check_message(message: Element) -> None:
    """Raises unless the child of a SOAP body is valid."""
    # Space around these values means nothing, but libxml2 refuses some of it.
    for field in message.iter(
        *_FORMAT_HINTS, QM("recurrence"), QMB("selector"), WSAG("ServiceProvider")
    ):
        field.text = field.text and field.text.strip()
    # Our schema has a query as text, for generated clients. The standard's also allows an element.
    for query in message.iterfind(WSRF_RP("QueryExpression")):
        etree.strip_tags(query, "*")
    _mend_quantity_types(message)
    _mend_wsag4j(message)
    message = _without_foreign_types(message)
    error = _schema_error(message)
    if error is None:
        return
    invalid = message
    for term in islice(message.iter(*TERM_TAGS.values()), _EXPLAINED_ELEMENTS):
        if term_error := _schema_error(term):
            invalid, error = term, term_error
            break
    kind = InvalidOffer if message.tag in _OFFER_MESSAGES else InvalidRequest
    # libxml2's messages open with the element's tag in quotes.
    hint = _HINTS.get(error.partition("'")[2].partition("'")[0], _GENERAL_HINT)
    plain = f"{place_of(invalid)}{error[:600]} {hint}"
    raise kind(abbreviate(_explanation(invalid) or plain))


def _mend_quantity_types(message: Element) -> None:
    """Axis sends our xsi:type back unchanged, having renamed the prefix everywhere else."""
    if QM.prefix in message.nsmap:
        return
    for quantity in message.iter(QM("quantity")):
        prefix, _, name = quantity.get(XSI("type"), "").partition(":")
        if prefix == QM.prefix:
            quantity.set(XSI("type"), f"{quantity.prefix}:{name}" if quantity.prefix else name)


def _mend_wsag4j(message: Element) -> None:
    """Make valid the two ways in which WSAG4J's clients say "none" against the schema."""
    for offer in message.iterfind(WSAG_NEG("NegotiationOffer")):
        if offer.find(_CONSTRAINTS) is None:
            etree.SubElement(offer, _CONSTRAINTS)
    for context in message.iterfind(WSAG_NEG("NegotiationContext")):
        for factory in context.findall(WSAG_NEG("AgreementFactoryEPR")):
            if factory.get(XSI("nil")) in ("true", "1"):
                context.remove(factory)


def _without_foreign_types(message: Element) -> Element:
    """Validators refuse an xsi:type that they do not know, even where any element may stand."""
    prefixes = {QM.prefix: QM.uri, XSI.prefix: XSI.uri}
    if not message.xpath(f"boolean({_FOREIGN_TYPES})", namespaces=prefixes):
        return message
    copy = etree.fromstring(etree.tostring(message, with_tail=False))
    for element in copy.xpath(_FOREIGN_TYPES, namespaces=prefixes):
        del element.attrib[XSI("type")]
    return copy


def _schema_error(element: Element) -> str | None:
    # Checking a tree would share the schema's error log between threads, and take quadratic
    # time over many bad siblings. A validating parser does neither.
    parser = etree.XMLParser(schema=_SCHEMA)
    try:
        etree.fromstring(etree.tostring(element, with_tail=False), parser)
    except etree.XMLSyntaxError as error:
        return error.msg
    return None


def _explanation(invalid: Element) -> str | None:
    if next(islice(invalid.iter(), _EXPLAINED_ELEMENTS, None), None) is not None:
        return None
    prefixes = {prefix or "": uri for prefix, uri in invalid.nsmap.items()}
    with _EXPLAINING:
        try:
            error = next(
                _explaining_schema().iter_errors(cast(Any, invalid), namespaces=prefixes), None
            )
        except (xmlschema.XMLSchemaException, ArithmeticError, ValueError):
            # It raises instead of reporting on an unknown xsi:type or a number that overflows.
            return None
    if error is None or not isinstance(field := error.elem, etree._Element):
        return None
    shown = f' "{field.text.strip()[:80]}"' if field.text and field.text.strip() else ""
    reason = (error.reason or error.message)[:600].rstrip(".")
    for jargon, plain in _JARGON.items():
        reason = re.sub(jargon, plain, reason)
    hint = _HINTS.get(tag_of(field), _GENERAL_HINT)
    return f"{place_of(field)}{local_name(field)}{shown} is not valid: {reason}. {hint}"


@cache
def _explaining_schema() -> xmlschema.XMLSchema10:
    return xmlschema.XMLSchema10(
        _IMPORTS.decode(), base_url=WSDL.parent.as_uri(), allow="local", use_fallback=False
    )
