"""Read and write qmb:Delivery, the service terms' states, and Acquire and Release."""

from collections.abc import Iterable, Iterator
from typing import Any

from lxml import etree

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.parts import Term
from quartermaster.model.delivery.bursts import AllowanceLeft
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.errors import InvalidOffer, InvalidRequest
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.wire.agreement.properties import write_state
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    new,
    printable,
    read_number,
    read_optional_time,
    text_of,
)
from quartermaster.wire.namespaces import QMB, QMG, WSAG
from quartermaster.wire.terms.parts import term_name

DELIVERY, SERVICE_TERM_STATE = QMB("Delivery"), WSAG("ServiceTermState")
_AMOUNTS = ("floor", "peak", "acquired", "delivered")
_BURST_AMOUNTS = {"demand": "demand", "assured": "assured", "best_effort": "bestEffort"}


def write_delivery(delivery: Delivery) -> Element:
    element = new(DELIVERY)
    for field in ("part", "enforced", "state", *_AMOUNTS, "units"):
        add(element, QMB(field), getattr(delivery, field))
    for field in ("problem", "allotment"):
        if (text := getattr(delivery, field)) is not None:
            add(element, QMB(field), printable(text))
    # qmb:Delivery can be extended only from another namespace.
    burst = etree.SubElement(element, QMG("Burst"), nsmap={QMG.prefix: QMG.uri})
    for field, name in _BURST_AMOUNTS.items():
        add(burst, QMG(name), getattr(delivery, field))
    add_optional(burst, QMG("reclaimTime"), delivery.reclaim_at)
    for each in delivery.allowance:
        allowance = add(burst, QMG("Allowance"))
        add(allowance, QMG("amount"), each.amount)
        add(allowance, QMG("left"), format_duration(each.left))
    return element


def read_delivery(element: Element) -> Delivery:
    fields: dict[str, Any] = {
        **{field: text_of(element, QMB(field)) for field in ("part", "state", "units")},
        **{field: read_number(text_of(element, QMB(field))) for field in _AMOUNTS},
    }
    if (burst := element.find(QMG("Burst"))) is None:
        # A site that keeps no allowances assures only the floor.
        fields |= {"demand": fields["floor"] + fields["acquired"], "assured": fields["floor"]}
    else:
        fields |= _read_burst(burst)
    return Delivery(
        **fields,
        enforced=text_of(element, QMB("enforced")) == "true",
        problem=element.findtext(QMB("problem")),
        allotment=element.findtext(QMB("allotment")),
    )


def _read_burst(burst: Element) -> dict[str, Any]:
    return {
        **{field: read_number(text_of(burst, QMG(name))) for field, name in _BURST_AMOUNTS.items()},
        "reclaim_at": read_optional_time(burst, QMG("reclaimTime")),
        "allowance": tuple(
            AllowanceLeft(
                read_number(text_of(each, QMG("amount"))),
                parse_duration(text_of(each, QMG("left")), "An allowance"),
            )
            for each in burst.iterfind(QMG("Allowance"))
        ),
    }


def write_service_states(agreement: Agreement, deliveries: Iterable[Delivery]) -> Iterator[Element]:
    states = {delivery.part: delivery.state for delivery in deliveries}
    progress = [(part, states[part.name]) for part in agreement.parts]
    for part, state in (*progress, *((part, "Completed") for part in agreement.ignored)):
        for term in Term:
            yield write_state(SERVICE_TERM_STATE, state, term_name(part, term))


def write_adjustment(operation: str, part: str | None, amount: float) -> Element:
    """Write the request for `operation`, which is Acquire or Release."""
    message = new(QMB(operation))
    add_optional(message, QMB("part"), part)
    add(message, QMB("amount"), amount)
    return message


def read_adjustment(message: Element) -> tuple[str | None, float]:
    try:
        amount = read_number(text_of(message, QMB("amount")))
    except InvalidOffer as error:
        raise InvalidRequest(str(error)) from None
    # Some stacks write an empty element for a field that was never set.
    return message.findtext(QMB("part")) or None, amount
