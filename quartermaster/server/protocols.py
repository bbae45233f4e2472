"""spyne's SOAP 1.1 and 1.2, made to pass lxml elements through as they are."""

from typing import Any

from lxml import etree
from spyne import Fault
from spyne.protocol.soap import Soap11, Soap12

from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.elements import Element, add, child, local_name
from quartermaster.wire.namespaces import SOAP11, SOAP12, XML, Namespace

_NO_ENCODING = ("", f"{SOAP12.uri}/encoding/none")


class Protocol11(Soap11):  # type: ignore[misc]
    namespace: Namespace = SOAP11
    soap_env = SOAP11.prefix
    # The header attribute that names a recipient, and its values that mean us.
    role_attribute = "actor"
    our_roles: tuple[str, ...] = ("", "http://schemas.xmlsoap.org/soap/actor/next")

    def __init__(self) -> None:
        # Cleaning up would drop the prefixes that only QName values use.
        super().__init__(cleanup_namespaces=False)

    def headers_for_us(self, envelope: Element) -> list[Element]:
        soap = self.namespace
        return [
            block
            for block in envelope.iterfind(f"{soap('Header')}/*")
            if block.get(soap(self.role_attribute), "").strip() in self.our_roles
        ]

    def decompose_incoming_envelope(self, ctx: Any, message: object = None) -> None:
        """Unlike spyne's, this follows no href: literal messages have none."""
        soap, envelope = self.namespace, ctx.in_document
        body = child(envelope, soap("Body"))
        if len(body) != 1 or len(envelope.findall(soap("Body"))) != 1:
            raise InvalidRequest("Send one SOAP Body that holds exactly one element, the request.")
        if [block.tag for block in envelope[:3]] not in ([body.tag], [soap("Header"), body.tag]):
            raise InvalidRequest(
                "An Envelope holds one Header at most, then the Body, and nothing after it."
            )
        for element in (envelope, *envelope, body[0], *body[0]):
            if element.get(soap("encodingStyle"), "").strip() not in _NO_ENCODING:
                raise InvalidRequest(
                    f"Messages here are literal. Remove encodingStyle from {local_name(element)}."
                )
        ctx.in_body_doc = body[0]
        ctx.method_request_string = body[0].tag

    def any_xml_to_parent(
        self, ctx: Any, cls: type, inst: Element, parent: Element, *_: object, **__: object
    ) -> None:
        """Without the wrapper that spyne would add."""
        parent.append(inst)

    def status_of(self, fault_code: str) -> int:
        return 500


class Protocol12(Protocol11, Soap12):  # type: ignore[misc]
    namespace = SOAP12
    role_attribute = "role"
    our_roles = ("", f"{SOAP12.uri}/role/next", f"{SOAP12.uri}/role/ultimateReceiver")

    def fault_to_parent(
        self, ctx: Any, cls: type, inst: Fault, parent: Element, *_: object, **__: object
    ) -> None:
        """spyne's takes neither an element as the detail nor MustUnderstand as the code."""
        code = {"Client": "Sender", "Server": "Receiver"}.get(inst.faultcode, inst.faultcode)
        fault = etree.SubElement(parent, SOAP12("Fault"))
        add(add(fault, SOAP12("Code")), SOAP12("Value"), f"{SOAP12.prefix}:{code}")
        reason = add(add(fault, SOAP12("Reason")), SOAP12("Text"), inst.faultstring)
        reason.set(XML("lang"), "en")
        add(fault, SOAP12("Detail")).append(inst.detail)

    def status_of(self, fault_code: str) -> int:
        return 400 if fault_code == "Client" else 500
