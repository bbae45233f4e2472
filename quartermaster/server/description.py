"""What the WSDL says: for clients that ask for it, and for our own replies."""

from functools import cache
from urllib.parse import urlsplit

from lxml import etree

from quartermaster.wire.documents import WSDL
from quartermaster.wire.namespaces import WSAM, abbreviate


def wsdl_at(base_url: str, path: str) -> bytes:
    """The service at `path` comes first, since clients take the first as their default."""
    wsdl = etree.parse(WSDL)
    services = wsdl.findall("{*}service")
    for service in services:
        for address in service.iterfind("{*}port/{*}address"):
            own_path = urlsplit(address.get("location", "")).path
            address.set("location", base_url + own_path)
        if own_path == path and service is not services[0]:
            services[0].addprevious(service)
    return etree.tostring(wsdl, xml_declaration=True, encoding="UTF-8")


@cache
def reply_action(reply_tag: str) -> str:
    wsdl = etree.parse(WSDL)
    message = next(wsdl.iterfind(f"{{*}}message/{{*}}part[@element='{abbreviate(reply_tag)}']/.."))
    path = f"{{*}}portType/{{*}}operation/{{*}}output[@message='tns:{message.get('name')}']"
    return next(wsdl.iterfind(path)).get(WSAM("Action"), "")
