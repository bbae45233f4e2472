"""The operations of the factory and of an agreement. Each turns a request into its reply."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.agreements import booking, catalogue, lifetime, reading
from quartermaster.agreements.site import Site
from quartermaster.model.accounts import Account
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.times import parse_duration
from quartermaster.wire.agreements import Properties, properties_of, write_summary
from quartermaster.wire.elements import (
    Element,
    add,
    local_name,
    new,
    read_qname,
    read_time_or_nil,
    tag_of,
    time_or_nil,
)
from quartermaster.wire.faults import UnknownProperty
from quartermaster.wire.namespaces import QM, WSA, WSAG, WSRF_RL, WSRF_RP, abbreviate
from quartermaster.wire.offers import read_create_agreement
from quartermaster.wire.templates import write_template

FACTORY_PATH = "/services/AgreementFactory"
AGREEMENT_PATH = "/services/Agreement/"


@dataclass(frozen=True)
class Call:
    site: Site
    caller: Account
    now: datetime
    message: Element
    base_url: str
    # Of the agreement that is addressed; empty at the factory.
    key: str

    def address_of(self, key: str) -> str:
        return f"{self.base_url}{AGREEMENT_PATH}{key}"


@dataclass(frozen=True)
class Operation:
    request: str
    run: Callable[[Call], Element]


def _create_agreement(call: Call) -> Element:
    offer = read_create_agreement(call.message)
    agreement = booking.create_agreement(call.site, call.caller, offer, call.now)
    reply = new(WSAG("CreateAgreementResponse"))
    add(add(reply, WSAG("CreatedAgreementEPR")), WSA("Address"), call.address_of(agreement.key))
    return reply


def _read_factory(call: Call) -> Element:
    properties: Properties = {
        WSAG("Template"): lambda: [
            write_template(pool, call.now) for pool in catalogue.list_pools(call.site)
        ],
        QM("AgreementSummary"): lambda: [
            write_summary(summary, call.address_of(summary.key))
            for summary in reading.list_agreements(call.site, call.caller, call.now)
        ],
    }
    return _select(properties, call.message)


def _read_agreement(call: Call) -> Element:
    agreement = reading.read_agreement(call.site, call.caller, call.key, call.now)
    return _select(properties_of(agreement, call.now), call.message)


def _select(properties: Properties, message: Element) -> Element:
    """Answers GetResourceProperty, which is one name, and its sibling, which holds several."""
    reply = new(f"{tag_of(message)}Response")
    for name in dict.fromkeys(map(read_qname, list(message) or [message])):
        if name not in properties:
            raise UnknownProperty(
                abbreviate(f"There is no property {name} here. Ask for {', '.join(properties)}.")
            )
        reply.extend(properties[name]())
    return reply


def _set_termination_time(call: Call) -> Element:
    requested = _read_requested_time(call.message[0])
    granted = lifetime.set_termination_time(call.site, call.caller, call.key, requested, call.now)
    reply = new(WSRF_RL("SetTerminationTimeResponse"))
    reply.append(time_or_nil(WSRF_RL("NewTerminationTime"), granted))
    add(reply, WSRF_RL("CurrentTime"), call.now)
    return reply


def _read_requested_time(field: Element) -> datetime | timedelta | None:
    try:
        if field.tag == WSRF_RL("RequestedLifetimeDuration"):
            return parse_duration(field.text or "", local_name(field))
        return read_time_or_nil(field)
    except InvalidOffer as error:
        raise InvalidRequest(str(error)) from None


def _terminate(call: Call) -> Element:
    reason = call.message.findtext(QM("Reason")) or None
    lifetime.terminate(call.site, call.caller, call.key, reason, call.now)
    return new(WSAG("TerminateResponse"))


def _destroy(call: Call) -> Element:
    lifetime.destroy(call.site, call.caller, call.key, call.now)
    return new(WSRF_RL("DestroyResponse"))


# By the name of their port type in the WSDL.
PORTS = {
    "AgreementFactory": (
        Operation(WSAG("CreateAgreementInput"), _create_agreement),
        Operation(WSRF_RP("GetResourceProperty"), _read_factory),
        Operation(WSRF_RP("GetMultipleResourceProperties"), _read_factory),
    ),
    "Agreement": (
        Operation(WSRF_RP("GetResourceProperty"), _read_agreement),
        Operation(WSRF_RP("GetMultipleResourceProperties"), _read_agreement),
        Operation(WSRF_RL("SetTerminationTime"), _set_termination_time),
        Operation(WSAG("TerminateInput"), _terminate),
        Operation(WSRF_RL("Destroy"), _destroy),
    ),
}
