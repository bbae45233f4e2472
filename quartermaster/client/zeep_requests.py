"""Writing requests from a WSDL and its schemas, with zeep. It is loaded at the first call."""

from collections.abc import Callable, Sequence
from typing import Any

import zeep
from zeep.wsdl import Document
from zeep.wsdl.utils import get_or_create_header

from quartermaster.client.replies import not_a_site, not_offered
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import PREFIXES, QMG, SERVICES


def read_wsdl(
    address: str, load: Callable[[str], bytes] | None = None, binding: str | None = None
) -> Any:
    """Read a WSDL that must have this binding. Without `load`, the address is a file's."""
    transport: Any = zeep.Transport()  # type: ignore[no-untyped-call]
    transport.load = load or transport.load
    try:
        document: Any = Document(address, transport)
    except zeep.exceptions.Error as error:
        raise not_a_site(address) from error
    if binding and SERVICES(binding) not in document.bindings:
        raise not_a_site(address)
    # QName values in the whole message depend on our prefixes.
    for prefix, uri in (*PREFIXES.items(), (QMG.prefix, QMG.uri)):
        document.types.set_ns_prefix(prefix, uri)
    return document


def write(
    wsdl: Any, binding: str, name: str, values: Sequence[object], fields: dict[str, object]
) -> tuple[Element, str]:
    operation = _operation(wsdl, binding, name)
    envelope = operation.create(*values, **fields).content
    get_or_create_header(envelope)  # type: ignore[no-untyped-call]
    return envelope, operation.soapaction


def skipping_fields(wsdl: Any, binding: str, name: str) -> dict[str, Any]:
    elements = _operation(wsdl, binding, name).input.body.type.elements
    return {name: zeep.xsd.SkipValue for name, element in elements if not element.is_optional}


def _operation(wsdl: Any, binding: str, name: str) -> Any:
    offered = wsdl.bindings[SERVICES(binding)].all()
    if name not in offered:
        raise not_offered(name)
    return offered[name]
