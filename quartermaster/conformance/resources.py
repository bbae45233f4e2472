"""Call an agreement or a negotiation at the reference that its factory returned."""

from dataclasses import dataclass

from lxml import etree

from quartermaster.conformance.endpoint import FactoryEndpoint, HttpReply, envelope
from quartermaster.conformance.results import Failed
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSA, WSAG


@dataclass(frozen=True)
class Resource:
    endpoint: FactoryEndpoint
    address: str
    headers: str

    @property
    def is_on_origin(self) -> bool:
        return self.endpoint.owns(self.address)

    def send(self, body: str) -> HttpReply:
        return self.endpoint.send(envelope(body, self.headers), to=self.address)


def resource_at(endpoint: FactoryEndpoint, reference: Element | None, name: str) -> Resource:
    if reference is None or not (address := reference.findtext(WSA("Address"), "").strip()):
        raise Failed(f"The reply has no address. End {name} yourself.")
    parameters = reference.findall(f"{WSA('ReferenceParameters')}/*")
    for parameter in parameters:
        parameter.set(WSA("IsReferenceParameter"), "true")
    return Resource(endpoint, address, "".join(map(_text, parameters)))


def offer_content(template: Element) -> str:
    parts = (template.find(WSAG(name)) for name in ("Name", "Context", "Terms"))
    return "".join(_text(part) for part in parts if part is not None)


def _text(element: Element) -> str:
    """Serialize an element with every prefix in scope, since values such as xsi:type use them."""
    return etree.tostring(element, encoding="unicode", with_tail=False)
