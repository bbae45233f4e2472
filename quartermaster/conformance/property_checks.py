"""Checks of the optional operations of WSRF, on the factory and its group. They only read."""

from functools import partial

from quartermaster.conformance.endpoint import (
    GET_TEMPLATES,
    OWN,
    PROPERTY_REPLY,
    Check,
    FactoryEndpoint,
    HttpReply,
    envelope,
    get_property,
)
from quartermaster.conformance.results import Failed, Skipped, require
from quartermaster.wire.elements import Element, tag_of
from quartermaster.wire.namespaces import WSA, WSAG, WSRF_RP, WSRF_SG, XPATH_DIALECT

_QUERY_REPLY = WSRF_RP("QueryResourcePropertiesResponse")
_TEMPLATES = "/*/wsag:Template"


def _document_has_templates(endpoint: FactoryEndpoint) -> None:
    reply = endpoint.send(envelope("<wsrf-rp:GetResourcePropertyDocument/>"))
    _skip_unless_offered(reply, "GetResourcePropertyDocument")
    documents = reply.answer(WSRF_RP("GetResourcePropertyDocumentResponse"))
    require(len(documents) == 1, f"The reply holds {len(documents)} documents, not one.")
    _require_templates(endpoint, documents[0])


def _query_selects_templates(endpoint: FactoryEndpoint) -> None:
    found = _query(endpoint, _TEMPLATES).answer(_QUERY_REPLY)
    require(set(map(tag_of, found)) <= {WSAG("Template")}, "The reply holds more than templates.")
    _require_templates(endpoint, found)


def _query_gives_values(endpoint: FactoryEndpoint) -> None:
    for xpath, due in (("boolean(/*)", "true"), ("boolean(/*/own:NoSuchProperty)", "false")):
        found = "".join(map(str, _query(endpoint, xpath).answer(_QUERY_REPLY).itertext())).strip()
        require(found == due, f'{xpath} gives "{found[:80]}", not "{due}".')


def _query_is_refused(xpath: str, dialect: str, name: str, endpoint: FactoryEndpoint) -> None:
    if _query(endpoint, xpath, dialect).fault().find(f"detail/{WSRF_RP(name)}") is None:
        raise Failed(f"The detail holds no {name}.")


def _group_lists_factory(endpoint: FactoryEndpoint) -> None:
    entries = get_property("sg:Entry", f'xmlns:sg="{WSRF_SG.uri}"')
    reply = endpoint.send(envelope(entries), to=endpoint.beside("AgreementFactoryServiceGroup"))
    if not reply.is_served:
        raise Skipped("No AgreementFactoryServiceGroup answers beside the factory.")
    path = f"{WSRF_SG('Entry')}/{WSRF_SG('MemberServiceEPR')}/{WSA('Address')}"
    members = [address.text or "" for address in reply.answer(PROPERTY_REPLY).iterfind(path)]
    require(
        _service_name(endpoint.url) in map(_service_name, members),
        f"The group's members are {members}.",
    )


def _service_name(address: str) -> str:
    """Return the end of the path, since a site may have several names and stand behind a proxy."""
    return address.strip().partition("?")[0].rstrip("/").rpartition("/")[2]


def _query(endpoint: FactoryEndpoint, xpath: str, dialect: str = XPATH_DIALECT) -> HttpReply:
    def send(xpath: str, dialect: str) -> HttpReply:
        query = f'<wsrf-rp:QueryExpression Dialect="{dialect}">{xpath}</wsrf-rp:QueryExpression>'
        return endpoint.send(
            envelope(f"<wsrf-rp:QueryResourceProperties>{query}</wsrf-rp:QueryResourceProperties>")
        )

    if (reply := send(xpath, dialect)).is_fault:
        _skip_unless_offered(send(_TEMPLATES, XPATH_DIALECT), "QueryResourceProperties")
    return reply


def _skip_unless_offered(reply: HttpReply, operation: str) -> None:
    """No fault is standard for an unknown operation, but one of WSRF's shows that it is known."""
    if reply.is_fault and reply.message.find(f"detail/{WSRF_RP('*')}") is None:
        raise Skipped(f"The factory does not offer {operation}: {reply.reason}")


def _require_templates(endpoint: FactoryEndpoint, parent: Element) -> None:
    def ids(parent: Element) -> list[str]:
        return sorted(t.get(WSAG("TemplateId"), "") for t in parent.iterfind(WSAG("Template")))

    found, due = ids(parent), ids(endpoint.send(envelope(GET_TEMPLATES)).answer(PROPERTY_REPLY))
    require(found == due, f"The templates are {found}, but GetResourceProperty gives {due}.")


_SOURCE = "WS-ResourceProperties 1.2"

PROPERTY_CHECKS: tuple[tuple[str, str, Check], ...] = (
    ("The property document holds the templates", _SOURCE, _document_has_templates),
    ("An XPath query selects the templates", _SOURCE, _query_selects_templates),
    ("An XPath query gives a Boolean as text", _SOURCE, _query_gives_values),
    (
        "An unknown query dialect gets its typed fault",
        _SOURCE,
        partial(_query_is_refused, _TEMPLATES, OWN.uri, "UnknownQueryExpressionDialectFault"),
    ),
    (
        "An invalid query gets its typed fault",
        _SOURCE,
        partial(_query_is_refused, "/*[", XPATH_DIALECT, "InvalidQueryExpressionFault"),
    ),
    ("The service group lists the factory", "WS-ServiceGroup 1.2", _group_lists_factory),
)
