"""What the WSDL says: for clients that ask for it, and for our own replies."""

from functools import cache
from urllib.parse import urlsplit

from lxml import etree

from quartermaster.wire.documents import WSDL
from quartermaster.wire.namespaces import WSAM


def wsdl_at(base_url: str) -> bytes:
    wsdl = etree.parse(WSDL)
    for address in wsdl.iterfind("{*}service/{*}port/{*}address"):
        address.set("location", base_url + urlsplit(address.get("location", "")).path)
    return etree.tostring(wsdl, xml_declaration=True, encoding="UTF-8")


@cache
def reply_action(reply_name: str) -> str:
    """Each output message is named after the element that it carries."""
    path = f"{{*}}portType/{{*}}operation/{{*}}output[@message='tns:{reply_name}']"
    return next(etree.parse(WSDL).iterfind(path)).get(WSAM("Action"), "")
