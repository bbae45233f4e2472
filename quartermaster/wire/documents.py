"""The paths of the shipped WSDL and schemas, and a safe parser for XML that others send."""

from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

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
_SAFE: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}
_PIECE_BYTES = 2048


def parse(document: bytes) -> Element:
    """Parse XML without expanding entities or fetching anything. Comments are dropped."""
    # A parser is cheap, and sharing one would make threads wait for each other.
    parser = etree.XMLParser(**_SAFE)
    try:
        root: Element = etree.fromstring(document, parser)
    except etree.XMLSyntaxError as error:
        raise _malformed(error.msg) from None
    if root.getroottree().docinfo.doctype:
        raise _has_dtd()
    if root.xpath(_TOO_DEEP):
        raise _too_deep()
    return root


def parse_head(document: bytes) -> Element:
    """Parse a SOAP envelope only until its Body begins, within the limits on a header."""
    parser = etree.XMLPullParser(("start", "start-ns"), **_SAFE)
    root, nodes = None, 0
    try:
        for offset in range(0, limits.HEADER_BYTES, _PIECE_BYTES):
            if offset >= len(document):
                return parse(document)
            parser.feed(document[offset : offset + _PIECE_BYTES])
            for _, node in parser.read_events():
                nodes += 1 + len(node.attrib) if etree.iselement(node) else 1
                if nodes > limits.HEADER_NODES:
                    raise _header_too_large(f"{limits.HEADER_NODES} elements and attributes")
                if not etree.iselement(node):
                    continue
                if root is None:
                    root = node
                    if root.getroottree().docinfo.doctype:
                        raise _has_dtd()
                elif node.getparent() is root and str(node.tag).rpartition("}")[2] != "Header":
                    # An undeclared prefix is an error that the parser reports only at the end.
                    if errors := parser.feed_error_log.filter_from_errors():
                        raise _malformed(errors[0].message)
                    return root
    except etree.XMLSyntaxError as error:
        raise _malformed(error.msg) from None
    finally:
        with suppress(etree.XMLSyntaxError):
            parser.close()
        # Unread events would tie the tree to the parser in a cycle, until a collection.
        deque(parser.read_events(), maxlen=0)
    raise _header_too_large(f"{limits.HEADER_BYTES} bytes")


def _header_too_large(limit: str) -> InvalidRequest:
    return InvalidRequest(
        f"What comes before the message's Body is past the limit of {limit}. "
        "Send fewer or smaller headers."
    )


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
