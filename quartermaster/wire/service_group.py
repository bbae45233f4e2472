"""Write the entries of a WS-ServiceGroup."""

from lxml import etree

from quartermaster.model.notifications import Endpoint
from quartermaster.wire.addressing import add_reference
from quartermaster.wire.elements import Element, add
from quartermaster.wire.namespaces import WSA, WSRF_SG, XSI

ENTRY = WSRF_SG("Entry")


def write_entry(member_address: str) -> Element:
    entry = etree.Element(ENTRY, nsmap={ns.prefix: ns.uri for ns in (WSRF_SG, WSA, XSI)})
    # Nobody can end the membership, so it has no resource of its own.
    add(entry, WSRF_SG("ServiceGroupEntryEPR")).set(XSI("nil"), "true")
    add_reference(entry, WSRF_SG("MemberServiceEPR"), Endpoint(member_address))
    return entry
