"""Helpers that build and read lxml elements."""

from datetime import datetime
from typing import TypeAlias

from lxml import etree

from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.time.text import format_time, parse_time
from quartermaster.wire.namespaces import PREFIXES, XSI, abbreviate

Element: TypeAlias = etree._Element
Value: TypeAlias = str | float | datetime

_INFINITY = "infinity"
# A message may quote the request, which can be megabytes long.
_DESCRIPTION_LENGTH = 2000


def to_text(value: Value) -> str:
    match value:
        case str():
            return str(value)
        case bool():
            return str(value).lower()
        case datetime():
            return format_time(value)
        case _:
            return repr(float(value)).removesuffix(".0")


def new(tag: str, value: Value | None = None) -> Element:
    """Make a root element that declares all our prefixes, so that QName values in it resolve."""
    return _with_text(etree.Element(tag, nsmap=PREFIXES), value)


def add(parent: Element, tag: str, value: Value | None = None) -> Element:
    return _with_text(etree.SubElement(parent, tag), value)


def add_optional(parent: Element, tag: str, value: Value | None) -> None:
    if value is not None:
        add(parent, tag, value)


def _with_text(element: Element, value: Value | None) -> Element:
    if value is not None:
        element.text = to_text(value)
    return element


def time_or_nil(tag: str, time: datetime | None) -> Element:
    element = new(tag, time)
    if time is None:
        element.set(XSI("nil"), "true")
    return element


def read_time_or_nil(element: Element) -> datetime | None:
    if element.get(XSI("nil"), "").strip() in ("true", "1"):
        return None
    return parse_time(element.text or "", local_name(element))


def time_or_infinity(time: datetime | None) -> Value:
    return time or _INFINITY


def read_time_or_infinity(parent: Element, tag: str) -> datetime | None:
    return None if text_of(parent, tag).strip() == _INFINITY else read_time(parent, tag)


def read_time(parent: Element, tag: str) -> datetime:
    return parse_time(text_of(parent, tag), etree.QName(tag).localname)


def read_optional_time(parent: Element, tag: str) -> datetime | None:
    return None if parent.find(tag) is None else read_time(parent, tag)


def read_optional_number(parent: Element, tag: str) -> float | None:
    text = parent.findtext(tag)
    return None if text is None else read_number(text)


def read_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        # libxml2 lets a few misspelt doubles through, such as "1e".
        raise InvalidOffer(f'"{text[:80]}" is a bad number. Write it like 2.5.') from None


def child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    if found is None:
        raise InvalidRequest(abbreviate(f"{tag_of(parent)} lacks its {tag}. Add one."))
    return found


def text_of(parent: Element, tag: str) -> str:
    return child(parent, tag).text or ""


def tag_of(element: Element) -> str:
    return str(element.tag)


def local_name(element: Element) -> str:
    return tag_of(element).rpartition("}")[2]


def read_qname(element: Element) -> str:
    """Resolve the QName in an element's text to a tag."""
    prefix, _, name = (element.text or "").strip().rpartition(":")
    uri = element.nsmap.get(prefix or None)
    return f"{{{uri}}}{name}" if uri else name


def known_extensions(message: Element, *known: str) -> list[Element]:
    """Return the extensions with `known` tags, and refuse any other critical one."""
    own = tag_of(message).removesuffix(local_name(message))
    for element in message:
        if not tag_of(element).startswith(own) and element.tag not in known:
            raise InvalidOffer(
                f"The critical extension {abbreviate(tag_of(element))} is unknown here. "
                "Remove it, or put it in a NoncriticalExtension."
            )
    candidates = (*message, *message.iterfind(f"{own}NoncriticalExtension/*"))
    return [element for element in candidates if element.tag in known]


def printable(message: str) -> str:
    """Shorten a message to one line that XML can hold."""
    return "".join(c if c.isprintable() else " " for c in message[:_DESCRIPTION_LENGTH])
