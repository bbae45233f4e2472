"""The paths of the shipped WSDL and schemas, and a safe parser for XML that others send."""

from pathlib import Path

from lxml import etree

from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.elements import Element

_PACKAGE = Path(__file__).parents[1]
# A wheel holds wsdl/ and xsd/ inside the package; a checkout holds them beside it.
DIRECTORY = _PACKAGE if (_PACKAGE / "xsd").is_dir() else _PACKAGE.parent
WSDL = DIRECTORY / "wsdl" / "agreement.wsdl"
SCHEMAS = {path.name: path for path in sorted((DIRECTORY / "xsd").glob("*.xsd"))}

_TOO_DEEP = f"boolean({'/*' * (limits.XML_DEPTH + 1)})"


def parse(document: bytes) -> Element:
    """Parse XML without expanding entities or fetching anything. Comments are dropped."""
    # A parser is cheap, and sharing one would make threads wait for each other.
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(document, parser)
    except etree.XMLSyntaxError as error:
        raise _malformed(error.msg) from None
    if root.getroottree().docinfo.doctype:
        raise _has_dtd()
    if root.xpath(_TOO_DEEP):
        raise _too_deep()
    return root


def _malformed(reason: str) -> InvalidRequest:
    """Explain a syntax error, which may be one of libxml2's own limits."""
    if "entity amplification" in reason or "entity reference loop" in reason:
        return _has_dtd()
    if "Excessive depth" in reason:
        return _too_deep()
    return InvalidRequest(f"The message is not well-formed XML: {reason}. Correct it there.")


def _has_dtd() -> InvalidRequest:
    return InvalidRequest("The message has a DTD, which SOAP forbids. Remove its DOCTYPE.")


def _too_deep() -> InvalidRequest:
    return InvalidRequest(
        f"The message's elements are nested past the depth limit of {limits.XML_DEPTH}. "
        "Flatten them."
    )
