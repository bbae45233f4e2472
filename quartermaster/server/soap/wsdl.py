"""Serve the WSDL with this site's addresses, and look up the actions of replies in it."""

from functools import cache
from urllib.parse import urlsplit

from lxml import etree

from quartermaster.wire.documents import WSDL
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSAM, WSU, abbreviate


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
    _attach_policy(wsdl.getroot(), urlsplit(base_url).scheme, require_signatures)
    return etree.tostring(wsdl, xml_declaration=True, encoding="UTF-8")


def _attach_policy(wsdl: Element, scheme: str, require_signatures: bool) -> None:
    """Keep the policy that holds for this site, and refer to it in each binding that it serves."""
    password, signature = wsdl.findall("{*}Policy")
    policy, other = (signature, password) if require_signatures else (password, signature)
    wsdl.remove(other)
    not_served = "{*}BasicAuthentication" if scheme == "https" else "{*}TransportBinding"
    etree.strip_elements(policy, not_served)
    tag = etree.QName(etree.QName(policy).namespace, "PolicyReference")
    served = {port.get("binding") for port in wsdl.iterfind("{*}service/{*}port")}
    for binding in wsdl.iterfind("{*}binding"):
        if f"tns:{binding.get('name')}" in served:
            binding.insert(0, etree.Element(tag, URI=f"#{policy.get(WSU('Id'))}"))


@cache
def reply_action(reply_tag: str) -> str:
    wsdl = etree.parse(WSDL)
    message = next(wsdl.iterfind(f"{{*}}message/{{*}}part[@element='{abbreviate(reply_tag)}']/.."))
    path = f"{{*}}portType/{{*}}operation/{{*}}output[@message='tns:{message.get('name')}']"
    return next(wsdl.iterfind(path)).get(WSAM("Action"), "")
