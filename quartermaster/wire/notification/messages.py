"""WS-BaseNotification 1.3: Subscribe, Renew, Unsubscribe, their faults, and Notify."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta

from lxml import etree

from quartermaster.model.agreements.agreement import State
from quartermaster.model.errors import InvalidOffer, InvalidRequest, QuartermasterError
from quartermaster.model.notifications import (
    AddressedNotice,
    Endpoint,
    Event,
    FirstLifetimeRefused,
    LifetimeRefused,
    Notice,
    SubscriptionRefused,
)
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.wire.addressing import add_reference, read_reference
from quartermaster.wire.elements import (
    Element,
    add,
    child,
    local_name,
    read_time,
    read_time_or_nil,
    text_of,
)
from quartermaster.wire.namespaces import PREFIXES, QMG, WSNT, XSI
from quartermaster.wire.notification.callbacks import write_call
from quartermaster.wire.notification.topics import (
    InvalidTopic,
    UnknownDialect,
    UnknownFilter,
    UnknownTopic,
    add_topics,
    read_filter,
)

# A detail may quote what an operator typed.
_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")
_NOTIFY_ACTION = "http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify"


class UnknownPolicy(InvalidRequest):
    code = "UnknownPolicy"


FAULT_TAGS: dict[type[QuartermasterError], str] = {
    SubscriptionRefused: WSNT("SubscribeCreationFailedFault"),
    FirstLifetimeRefused: WSNT("UnacceptableInitialTerminationTimeFault"),
    LifetimeRefused: WSNT("UnacceptableTerminationTimeFault"),
    UnknownFilter: WSNT("InvalidFilterFault"),
    UnknownDialect: WSNT("TopicExpressionDialectUnknownFault"),
    InvalidTopic: WSNT("InvalidTopicExpressionFault"),
    UnknownTopic: WSNT("TopicNotSupportedFault"),
    UnknownPolicy: WSNT("UnsupportedPolicyRequestFault"),
}


def add_fault_fields(fault: Element, error: QuartermasterError, now: datetime) -> None:
    """Add the fields that some WS-BaseNotification faults have beyond a base fault."""
    if isinstance(error, LifetimeRefused):
        add(fault, WSNT("MinimumTime"), now)
        if error.latest:
            add(fault, WSNT("MaximumTime"), error.latest)
    elif isinstance(error, UnknownFilter) and error.tag:
        # lxml would drop our own declaration of a namespace that is in scope already.
        uri, _, name = error.tag.removeprefix("{").rpartition("}")
        prefix = next((p for p, known in fault.nsmap.items() if p and known == uri), "filter")
        field = etree.SubElement(fault, WSNT("UnknownFilter"), nsmap={prefix: uri} if uri else None)
        field.text = f"{prefix}:{name}" if uri else name


def _new(name: str) -> Element:
    return etree.Element(WSNT(name), nsmap=PREFIXES | {WSNT.prefix: WSNT.uri})


def _add_lifetime(message: Element, name: str, until: datetime | timedelta | None) -> None:
    value = format_duration(until) if isinstance(until, timedelta) else until
    field = add(message, WSNT(name), value)
    if until is None:
        field.set(XSI("nil"), "true")


def _read_lifetime(field: Element | None) -> datetime | timedelta | None:
    if field is None:
        return None
    try:
        if "P" in (text := field.text or ""):
            return parse_duration(text, local_name(field))
        return read_time_or_nil(field)
    except InvalidOffer as error:
        first = field.tag == WSNT("InitialTerminationTime")
        raise (FirstLifetimeRefused if first else LifetimeRefused)(str(error)) from None


def write_subscribe(
    to: Endpoint, events: Collection[Event], until: datetime | timedelta | None
) -> Element:
    """Write a Subscribe request. No events means all."""
    message = _new("Subscribe")
    add_reference(message, WSNT("ConsumerReference"), to)
    if events:
        add_topics(add(message, WSNT("Filter")), WSNT("TopicExpression"), events)
    if until is not None:
        _add_lifetime(message, "InitialTerminationTime", until)
    return message


def read_subscribe(
    message: Element,
) -> tuple[Endpoint, frozenset[Event], datetime | timedelta | None]:
    if message.find(f"{WSNT('SubscriptionPolicy')}/*") is not None:
        raise UnknownPolicy("The site takes no SubscriptionPolicy, nor UseRaw. Leave it out.")
    return (
        read_reference(child(message, WSNT("ConsumerReference"))),
        read_filter(message),
        _read_lifetime(message.find(WSNT("InitialTerminationTime"))),
    )


def write_subscribed(address: str, until: datetime, now: datetime) -> Element:
    reply = _new("SubscribeResponse")
    add_reference(reply, WSNT("SubscriptionReference"), Endpoint(address))
    add(reply, WSNT("CurrentTime"), now)
    add(reply, WSNT("TerminationTime"), until)
    return reply


def read_subscribed(reply: Element) -> tuple[str, datetime]:
    """Return the subscription's address and its end."""
    reference = read_reference(child(reply, WSNT("SubscriptionReference")))
    return reference.address, read_time(reply, WSNT("TerminationTime"))


def write_renew(until: datetime | timedelta | None) -> Element:
    message = _new("Renew")
    _add_lifetime(message, "TerminationTime", until)
    return message


def read_renew(message: Element) -> datetime | timedelta | None:
    return _read_lifetime(child(message, WSNT("TerminationTime")))


def write_renewed(until: datetime, now: datetime) -> Element:
    reply = _new("RenewResponse")
    add(reply, WSNT("TerminationTime"), until)
    add(reply, WSNT("CurrentTime"), now)
    return reply


def read_renewed(reply: Element) -> datetime:
    return read_time(reply, WSNT("TerminationTime"))


def write_unsubscribe() -> Element:
    return _new("Unsubscribe")


def write_unsubscribed() -> Element:
    return _new("UnsubscribeResponse")


def write_notify(addressed: AddressedNotice) -> tuple[str, bytes]:
    """Return the action and the SOAP 1.1 envelope, whose MessageID is the notice's id."""
    notice, message = addressed.notice, _new("Notify")
    holder = add(message, WSNT("NotificationMessage"))
    add_topics(holder, WSNT("Topic"), [notice.event])
    content = add(holder, WSNT("Message"))
    element = etree.SubElement(content, QMG("Notice"), nsmap={QMG.prefix: QMG.uri})
    add(element, QMG("id"), notice.id)
    add(element, QMG("subscription"), notice.subscription)
    add(element, QMG("event"), notice.event)
    add(element, QMG("time"), notice.at)
    add(element, QMG("key"), notice.agreement_key)
    add(element, QMG("agreementId"), notice.agreement_id)
    add(element, QMG("state"), notice.state)
    add(element, QMG("detail"), _NOT_XML.sub(" ", notice.detail))
    return _NOTIFY_ACTION, write_call(addressed.to, _NOTIFY_ACTION, notice.id, message)


def read_notices(message: Element) -> list[Notice]:
    """Read the notices in a Notify, or in its envelope."""
    return [
        Notice(
            id=text_of(element, QMG("id")),
            subscription=text_of(element, QMG("subscription")),
            event=Event(text_of(element, QMG("event"))),
            at=read_time(element, QMG("time")),
            agreement_key=text_of(element, QMG("key")),
            agreement_id=text_of(element, QMG("agreementId")),
            state=State(text_of(element, QMG("state"))),
            detail=text_of(element, QMG("detail")),
        )
        for element in message.iterfind(f".//{WSNT('Message')}/{QMG('Notice')}")
    ]
