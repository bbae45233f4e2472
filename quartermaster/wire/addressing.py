"""WS-Addressing endpoint references, and the header that marks a repeated request."""

from lxml import etree

from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.notifications import Endpoint
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, add, text_of
from quartermaster.wire.namespaces import QMB, WSA

# With mustUnderstand, it makes a site that would count the request again refuse it instead.
REPEAT = QMB("Repeat")


def add_reference(parent: Element, tag: str, endpoint: Endpoint) -> None:
    reference = add(parent, tag)
    add(reference, WSA("Address"), endpoint.address)
    if endpoint.parameters:
        parameters = add(reference, WSA("ReferenceParameters"))
        parameters.extend(parse(text.encode()) for text in endpoint.parameters)


def read_reference(reference: Element) -> Endpoint:
    parameters = reference.findall(f"{WSA('ReferenceParameters')}/*")
    if len(parameters) > limits.DETAILS:
        raise InvalidRequest(f"An endpoint has more reference parameters than {limits.DETAILS}.")
    return Endpoint(
        text_of(reference, WSA("Address")).strip(),
        tuple(etree.tostring(each, encoding="unicode", with_tail=False) for each in parameters),
    )
