"""WS-Addressing endpoint references."""

from lxml import etree

from quartermaster.model.callbacks import Endpoint
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, add, text_of
from quartermaster.wire.namespaces import WSA


def add_reference(parent: Element, tag: str, endpoint: Endpoint) -> None:
    reference = add(parent, tag)
    add(reference, WSA("Address"), endpoint.address)
    if endpoint.parameters:
        parameters = add(reference, WSA("ReferenceParameters"))
        parameters.extend(parse(text.encode()) for text in endpoint.parameters)


def read_reference(reference: Element) -> Endpoint:
    parameters = reference.iterfind(f"{WSA('ReferenceParameters')}/*")
    return Endpoint(
        text_of(reference, WSA("Address")).strip(),
        tuple(etree.tostring(each, encoding="unicode", with_tail=False) for each in parameters),
    )
