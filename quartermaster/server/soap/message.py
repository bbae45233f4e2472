"""Parse a SOAP request in two steps, so that a stranger cannot have a large Body parsed."""

from lxml import etree

from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.documents import parse, parse_head
from quartermaster.wire.elements import Element

# Too short to pass the limits on a header, since an element takes four bytes at least.
_SMALL_BYTES = 4 * limits.HEADER_NODES
_TOO_MANY_ATTRIBUTES = f"boolean(descendant::*[@*[{limits.XML_ATTRIBUTES + 1}]])"


class Message:
    """`head` is the Envelope with its whole Header. Its Body may be cut short."""

    def __init__(self, document: bytes) -> None:
        self._document = document
        self._envelope = parse(document) if len(document) <= _SMALL_BYTES else None
        self.head = parse_head(document) if self._envelope is None else self._envelope

    @property
    def is_parsed(self) -> bool:
        return self._envelope is not None

    def envelope(self) -> Element:
        """Return the whole Envelope. Check the caller's credentials first."""
        if self._envelope is None:
            _check_element_count(self._document)
            envelope = parse(self._document)
            _check_attribute_counts(envelope)
            self._envelope, self._document = envelope, b""
        return self._envelope


def _check_element_count(document: bytes) -> None:
    """Count in the text, because the tree takes some 30 times its size."""
    if document.count(b"<") - document.count(b"</") > limits.XML_ELEMENTS:
        raise InvalidRequest(
            f"The message is past the limit of {limits.XML_ELEMENTS} elements and comments. "
            "Use fewer intervals or smaller PMFs."
        )


def _check_attribute_counts(envelope: Element) -> None:
    """Refuse the counts for which reading or copying an element takes quadratic time."""
    if envelope.xpath(_TOO_MANY_ATTRIBUTES):
        raise InvalidRequest(
            f"An element is past the limit of {limits.XML_ATTRIBUTES} attributes. Send fewer."
        )
    in_scope = 0
    for event, _ in etree.iterwalk(envelope, events=("start-ns", "end-ns")):
        in_scope += 1 if event == "start-ns" else -1
        if in_scope > limits.XML_NAMESPACES:
            raise InvalidRequest(
                f"An element is past the limit of {limits.XML_NAMESPACES} namespace declarations "
                "in scope. Declare only those in use."
            )
