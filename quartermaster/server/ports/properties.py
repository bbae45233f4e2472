"""The operations of WS-ResourceProperties, for any resource that has properties."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lxml import etree

from quartermaster.model.errors import RateLimited
from quartermaster.server.ports.calls import Call, Needs, Operation
from quartermaster.services.worker_slots import yield_worker_slot
from quartermaster.wire.agreement.properties import Properties
from quartermaster.wire.elements import Element, add, new, read_qname, tag_of
from quartermaster.wire.faults import UnknownProperty
from quartermaster.wire.namespaces import WSRF_RP, abbreviate
from quartermaster.wire.queries.xpath import answer_query, read_query

# Queries that a server process runs at once, each of another account, and how long others wait.
_QUERIES, _WAIT_SECONDS = 2, 10
_querying: set[str] = set()
_query_ended = threading.Condition()


def property_operations(
    document_tag: str, properties_of: Callable[[Call], Properties]
) -> tuple[Operation, ...]:
    """Return the operations that read a resource. `properties_of` checks the caller's access."""

    def select(call: Call) -> Element:
        return _select(properties_of(call), call.message)

    def get_document(call: Call) -> Element:
        reply = new(WSRF_RP("GetResourcePropertyDocumentResponse"))
        _fill(add(reply, document_tag), properties_of(call))
        return reply

    def query(call: Call) -> Element:
        asked = read_query(call.message)
        with _turn_to_query(call.caller.name):
            _fill(document := new(document_tag), properties_of(call))
            return answer_query(asked, document)

    return (
        Operation(WSRF_RP("GetResourceProperty"), select, Needs.READ),
        Operation(WSRF_RP("GetMultipleResourceProperties"), select, Needs.READ),
        Operation(WSRF_RP("GetResourcePropertyDocument"), get_document, Needs.READ),
        Operation(WSRF_RP("QueryResourceProperties"), query, Needs.READ),
    )


def _select(properties: Properties, message: Element) -> Element:
    reply = new(f"{tag_of(message)}Response")
    for name in dict.fromkeys(map(read_qname, list(message) or [message])):
        if name not in properties:
            raise UnknownProperty(
                abbreviate(f"There is no property {name} here. Ask for {', '.join(properties)}.")
            )
        reply.extend(properties[name]())
    return reply


def _fill(document: Element, properties: Properties) -> None:
    """Add every property: first those of the document's own standard, then the rest."""
    standard = etree.QName(document).namespace
    for name in sorted(properties, key=lambda name: etree.QName(name).namespace != standard):
        document.extend(properties[name]())


@contextmanager
def _turn_to_query(account: str) -> Iterator[None]:
    """Wait outside the worker's slots, so that costly queries hold up no booking."""
    may_wait = yield_worker_slot()
    with _query_ended:
        if not _query_ended.wait_for(
            lambda: account not in _querying and len(_querying) < _QUERIES,
            _WAIT_SECONDS if may_wait else 0,
        ):
            raise RateLimited("Too many queries are waiting.", _WAIT_SECONDS)
        _querying.add(account)
    try:
        yield
    finally:
        with _query_ended:
            _querying.remove(account)
            _query_ended.notify_all()
