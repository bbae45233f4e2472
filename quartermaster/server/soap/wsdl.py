"""Serve the WSDL with this site's addresses, and look up the actions of replies in it."""

from copy import deepcopy
from functools import cache
from urllib.parse import urlsplit

from lxml import etree

from quartermaster.wire.documents import WSDL
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSAM, abbreviate


def wsdl_at(base_url: str, path: str, *, require_signatures: bool) -> bytes:
    """Return the WSDL with the service at `path` first, since clients default to the first."""
    wsdl = etree.parse(WSDL)
    services = wsdl.findall("{*}service")
    for service in services:
        for address in service.iterfind("{*}port/{*}address"):
            own_path = urlsplit(address.get("location", "")).path
            address.set("location", base_url + own_path)
        if own_path == path and service is not services[0]:
            services[0].addprevious(service)
    if require_signatures:
        _demand_signatures(wsdl.getroot())
    return etree.tostring(wsdl, xml_declaration=True, encoding="UTF-8")


def _demand_signatures(wsdl: Element) -> None:
    """Keep only the signature policy, and put it in the bindings, where stacks look."""
    for alternatives in wsdl.findall("{*}Policy/{*}ExactlyOne"):
        del alternatives[:-1]
    for attachment in wsdl.findall("{*}PolicyAttachment"):
        subjects, reference = attachment
        for binding in wsdl.findall("{*}binding"):
            if f"({binding.get('name')})" in "".join(subjects.itertext()):
                binding.insert(0, deepcopy(reference))
        wsdl.remove(attachment)


@cache
def reply_action(reply_tag: str) -> str:
    wsdl = etree.parse(WSDL)
    message = next(wsdl.iterfind(f"{{*}}message/{{*}}part[@element='{abbreviate(reply_tag)}']/.."))
    path = f"{{*}}portType/{{*}}operation/{{*}}output[@message='tns:{message.get('name')}']"
    return next(wsdl.iterfind(path)).get(WSAM("Action"), "")
