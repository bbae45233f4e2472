"""Reword the WSDL and schemas for Apache Axis 1.4, without changing which messages are valid."""

from functools import cache

from lxml import etree

from quartermaster.wire.documents import SCHEMAS
from quartermaster.wire.elements import Element

_XS = "http://www.w3.org/2001/XMLSchema"
_NAMESPACES = {"xs": _XS, "soap12": "http://schemas.xmlsoap.org/wsdl/soap12/"}


def wsdl_for_axis(document: bytes) -> bytes:
    wsdl = etree.fromstring(document)
    # WSDL2Java refuses every SOAP 1.2 binding that has a fault.
    for parent in (wsdl, *wsdl.findall("{*}service")):
        for binding_or_port in parent.findall("*/soap12:*/..", _NAMESPACES):
            parent.remove(binding_or_port)
    # It unwraps each operation that is named as its element, and then, if others are not, sends
    # the contents without the element. Java's methods start in lower case anyway.
    for operation in wsdl.iterfind("*/{*}operation"):
        name = operation.attrib["name"]
        operation.set("name", name[0].lower() + name[1:])
    for reference in wsdl.iterfind(".//xs:*[@schemaLocation]", _NAMESPACES):
        location = reference.attrib["schemaLocation"]
        reference.set("schemaLocation", location.replace("/xsd/", "/xsd/axis/"))
    return etree.tostring(wsdl, xml_declaration=True, encoding="UTF-8")


@cache
def schema_for_axis(name: str) -> bytes:
    schema = etree.parse(SCHEMAS[name]).getroot()
    # Axis ignores that a choice repeats, and would keep only the last term of an agreement.
    for element in schema.iterfind(".//xs:choice[@maxOccurs='unbounded']/xs:element", _NAMESPACES):
        element.set("maxOccurs", "unbounded")
    for definition in schema.findall("xs:complexType[xs:sequence][xs:attribute]", _NAMESPACES):
        if (schema.get("targetNamespace"), definition.get("name")) in _extended_types():
            _derive_from_empty_type(schema, definition)
    return etree.tostring(schema, xml_declaration=True, encoding="UTF-8")


@cache
def _extended_types() -> set[tuple[str, str]]:
    return {
        (extension.nsmap[prefix], name)
        for path in SCHEMAS.values()
        for extension in etree.parse(path).iterfind(".//xs:extension", _NAMESPACES)
        for prefix, name in [extension.attrib["base"].split(":")]
    }


def _derive_from_empty_type(schema: Element, definition: Element) -> None:
    """Make the type's subclasses compile.

    Axis gives a constructor its attributes last in an underived type, but first in a derived one,
    and calls every superclass in the latter order.
    """
    base = f"{definition.get('name')}Base"
    prefix = next(key for key, uri in schema.nsmap.items() if uri == schema.get("targetNamespace"))
    etree.SubElement(schema, f"{{{_XS}}}complexType", name=base, abstract="true")
    members = [child for child in definition if child.tag != f"{{{_XS}}}annotation"]
    content = etree.SubElement(definition, f"{{{_XS}}}complexContent")
    etree.SubElement(content, f"{{{_XS}}}extension", base=f"{prefix}:{base}").extend(members)
