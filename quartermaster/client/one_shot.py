"""The client of a command. Loading zeep and the schemas would take longer than its few calls."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from lxml import etree

from quartermaster.client.client import Client
from quartermaster.client.replies import not_a_site, not_offered
from quartermaster.client.transport import Port, Transport
from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.documents import WSDL, parse
from quartermaster.wire.elements import Element, add
from quartermaster.wire.namespaces import PREFIXES, QMG, SOAP11, WSRF_RP


class _SchemalessTransport(Transport):
    """Takes actions and tags from the WSDL alone. Only named fields still need zeep."""

    def _write(
        self, port: Port, operation: str, values: Sequence[object], fields: dict[str, object]
    ) -> tuple[Element, str]:
        if fields:
            return super()._write(port, operation, values, fields)
        tag, action = self._input(port.binding, operation)
        prefixes = {SOAP11.prefix: SOAP11.uri, **PREFIXES, QMG.prefix: QMG.uri}
        envelope = etree.Element(SOAP11("Envelope"), nsmap=prefixes)
        add(envelope, SOAP11("Header"))
        message = add(add(envelope, SOAP11("Body")), tag)
        # The only unnamed values are the name of one resource property, or a list of them.
        match values:
            case [str(name)]:
                message.text = name
            case [list(names)]:
                for name in names:
                    add(message, WSRF_RP("ResourceProperty"), name)
        return envelope, action

    def _skipping_fields(self, port: Port, operation: str) -> dict[str, Any]:
        return {}

    def _input(self, binding: str, operation: str) -> tuple[str, str]:
        """Return the tag of the operation's request, and its action."""

        def named(kind: str, name: str, path: str, attribute: str) -> tuple[Element, str]:
            found = self._definitions.find(f"{{*}}{kind}[@name='{name.rpartition(':')[2]}']{path}")
            if found is None:
                raise not_offered(operation)
            return found, found.get(attribute, "")

        own = f"/{{*}}operation[@name='{operation}']"
        _, action = named("binding", binding, own + "/{*}operation", "soapAction")
        _, port_type = named("binding", binding, "", "type")
        _, message = named("portType", port_type, own + "/{*}input", "message")
        part, element = named("message", message, "/{*}part", "element")
        prefix, _, name = element.rpartition(":")
        return f"{{{part.nsmap.get(prefix or None, '')}}}{name}", action

    @cached_property
    def _definitions(self) -> Element:
        if self._signing:
            return parse(WSDL.read_bytes())
        address = f"{self.factory.address}?wsdl"
        document = self._get(address)
        try:
            definitions = parse(document)
        except InvalidRequest:
            raise not_a_site(address) from None
        if definitions.find(f"{{*}}binding[@name='{self.factory.binding}']") is None:
            raise not_a_site(address)
        return definitions


class OneShotClient(Client):
    _TRANSPORT = _SchemalessTransport
