"""The WS-ServiceGroup in which WSAG4J's client looks up the agreement factory."""

from urllib.parse import quote

from quartermaster.server.ports.calls import FACTORY_PATH, Call
from quartermaster.server.ports.properties import property_operations
from quartermaster.wire.agreement.properties import Properties
from quartermaster.wire.namespaces import WSRF_SG
from quartermaster.wire.service_group import ENTRY, write_entry


def _properties(call: Call) -> Properties:
    # A client that follows the entry must still act for the project that it named.
    query = f"?project={quote(call.named_project)}" if call.named_project else ""
    return {
        WSRF_SG("MembershipContentRule"): list,
        ENTRY: lambda: [write_entry(call.base_url + FACTORY_PATH + query)],
    }


OPERATIONS = property_operations(WSRF_SG("ServiceGroupRP"), _properties)
