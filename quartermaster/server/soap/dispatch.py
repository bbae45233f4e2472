"""A spyne server for each port and SOAP version, which passes lxml elements through unchanged."""

from typing import Any

from lxml import etree
from spyne import AnyXml, Application, Fault, Service, rpc
from spyne.protocol.soap import Soap11, Soap12
from spyne.server import ServerBase

from quartermaster.model.errors import InvalidRequest
from quartermaster.server.ports import agreement, factory, negotiation, service_group, subscription
from quartermaster.server.ports.calls import Needs, Operation
from quartermaster.wire.elements import Element, add, child, local_name
from quartermaster.wire.namespaces import (
    PREFIXES,
    SERVICES,
    SOAP11,
    SOAP12,
    XML,
    Namespace,
    abbreviate,
)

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
        """Check the envelope and find its request. Unlike spyne, follow no href."""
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
        if local_name(body[0]) == "RequestSecurityToken":
            # WCF opens with this by default. It would hide the text of a 401, so refuse it first.
            raise InvalidRequest(
                "This site opens no WS-SecureConversation. Send credentials with each request. In "
                "WCF, use the security mode TransportWithMessageCredential with the credential "
                "type UserName, and set EstablishSecurityContext to false."
            )
        ctx.in_body_doc = body[0]
        ctx.method_request_string = body[0].tag

    def any_xml_to_parent(
        self, ctx: Any, cls: type, inst: Element, parent: Element, *_: object, **__: object
    ) -> None:
        """Append the reply without the wrapper that spyne would add."""
        parent.append(inst)


class Protocol12(Protocol11, Soap12):  # type: ignore[misc]
    namespace = SOAP12
    role_attribute = "role"
    our_roles = ("", f"{SOAP12.uri}/role/next", f"{SOAP12.uri}/role/ultimateReceiver")

    def fault_to_parent(
        self, ctx: Any, cls: type, inst: Fault, parent: Element, *_: object, **__: object
    ) -> None:
        """Write a fault. spyne takes neither an element as detail nor MustUnderstand as code."""
        code = {"Client": "Sender", "Server": "Receiver"}.get(inst.faultcode, inst.faultcode)
        fault = etree.SubElement(parent, SOAP12("Fault"))
        add(add(fault, SOAP12("Code")), SOAP12("Value"), f"{SOAP12.prefix}:{code}")
        reason = add(add(fault, SOAP12("Reason")), SOAP12("Text"), inst.faultstring)
        reason.set(XML("lang"), "en")
        add(fault, SOAP12("Detail")).append(inst.detail)


# The operations of each port type. The WSDL leaves out two ways in that only WSAG4J takes, which
# reads no WSDL: the service group, and InitiateNegotiation at the agreement factory.
PORTS = {
    "AgreementFactoryServiceGroup": service_group.OPERATIONS,
    "AgreementFactory": factory.OPERATIONS + negotiation.FACTORY_OPERATIONS,
    "Agreement": agreement.OPERATIONS,
    "NegotiationFactory": negotiation.FACTORY_OPERATIONS,
    "Negotiation": negotiation.OPERATIONS,
    "Subscription": subscription.OPERATIONS,
}


class Dispatcher(ServerBase):  # type: ignore[misc]
    transport = "http://schemas.xmlsoap.org/soap/http"

    def __init__(self, port: str, protocol: type[Protocol11]) -> None:
        methods = {operation.request: _method(operation) for operation in PORTS[port]}
        service = type(Service)(
            port, (Service,), {etree.QName(tag).localname: m for tag, m in methods.items()}
        )
        super().__init__(
            Application(
                [service],
                SERVICES.uri,
                name=port + protocol.__name__,
                in_protocol=protocol(),
                out_protocol=protocol(),
            )
        )
        # The envelope's prefixes. spyne's own would displace the ones that QName values use.
        self.app.interface.nsmap = {
            protocol.namespace.prefix: protocol.namespace.uri,
            **PREFIXES,
        }
        self._requests = tuple(methods)

    def choose_operation(self, ctx: Any) -> None:
        """Pick the operation by the body's tag. spyne alone would ignore its namespace."""
        tag = ctx.method_request_string
        if tag not in self._requests:
            served = ", ".join(self._requests)
            raise InvalidRequest(abbreviate(f"This address does not serve {tag}. Send {served}."))
        ctx.method_request_string = etree.QName(tag).localname
        (ctx.descriptor,) = self.app.in_protocol.get_call_handles(ctx)

    def run_operation(self, ctx: Any) -> None:
        """Run it without spyne's `process_request`, which logs a traceback for each refusal."""
        ctx.in_object = []
        ctx.out_object = [self.app.call_wrapper(ctx)]


def _method(operation: Operation) -> object:
    def method(ctx: Any) -> Element:
        if operation.needs is Needs.WRITE:
            ctx.udc.caller.check_may_write()
        return operation.run(ctx.udc)

    method.__name__ = etree.QName(operation.request).localname
    return rpc(_returns=AnyXml, _body_style="out_bare")(method)


# Built on import, since building one changes spyne's global state.
DISPATCHERS = {
    (port, protocol.namespace): Dispatcher(port, protocol)
    for port in PORTS
    for protocol in (Protocol11, Protocol12)
}
