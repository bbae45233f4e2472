"""Read and write GetHistory and GetEndedAgreement."""

from collections.abc import Iterable
from datetime import datetime

from quartermaster.model.agreements.agreement import State
from quartermaster.model.agreements.history import PAGE_SIZE, EndedAgreement, EndedSummary, Ending
from quartermaster.wire.agreement.delivery import DELIVERY, read_delivery, write_delivery
from quartermaster.wire.agreement.properties import (
    AGREEMENT_PROPERTIES,
    properties_of,
    read_agreement,
    read_summary,
    read_version,
    write_summary,
)
from quartermaster.wire.elements import Element, add, add_optional, child, new, read_time, text_of
from quartermaster.wire.namespaces import QM, QMB
from quartermaster.wire.terms.guarantees import VERDICT, read_verdict, write_verdict

GET_HISTORY, GET_ENDED_AGREEMENT = QMB("GetHistory"), QMB("GetEndedAgreement")
_ENTRY, _ENDING, _VERSION = QMB("HistoryEntry"), QMB("Ending"), QM("AgreementVersion")


def write_get_history(limit: int, before: str | None) -> Element:
    message = new(GET_HISTORY)
    add(message, QMB("limit"), limit)
    add_optional(message, QMB("before"), before)
    return message


def read_get_history(message: Element) -> tuple[int, str | None]:
    return int(message.findtext(QMB("limit")) or PAGE_SIZE), message.findtext(QMB("before"))


def write_history(page: Iterable[tuple[EndedSummary, str]]) -> Element:
    """Write each summary, with the address that its agreement had."""
    reply = new(f"{GET_HISTORY}Response")
    for summary, address in page:
        add(reply, _ENTRY).extend([_write_ending(summary.ending), write_summary(summary, address)])
    return reply


def read_history(reply: Element) -> list[EndedSummary]:
    return [
        EndedSummary(
            **vars(read_summary(child(entry, QM("AgreementSummary")))[0]),
            ending=_read_ending(entry),
        )
        for entry in reply.iterfind(_ENTRY)
    ]


def write_get_ended_agreement(reference: str) -> Element:
    message = new(GET_ENDED_AGREEMENT)
    add(message, QMB("agreement"), reference)
    return message


def read_get_ended_agreement(message: Element) -> str:
    return message.findtext(QMB("agreement"), "")


def write_ended_agreement(ended: EndedAgreement, now: datetime) -> Element:
    reply = new(f"{GET_ENDED_AGREEMENT}Response")
    reply.append(_write_ending(ended.ending))
    writers = properties_of(ended.agreement, now, lambda: ended.versions)
    properties = add(reply, QMB("Properties"))
    for name in (*AGREEMENT_PROPERTIES, _VERSION):
        properties.extend(writers[name]())
    properties.extend([*map(write_delivery, ended.deliveries), *map(write_verdict, ended.verdicts)])
    return reply


def read_ended_agreement(reply: Element) -> EndedAgreement:
    properties = child(reply, QMB("Properties"))
    return EndedAgreement(
        agreement=read_agreement(properties),
        ending=_read_ending(reply),
        versions=list(map(read_version, properties.iterfind(_VERSION))),
        deliveries=list(map(read_delivery, properties.iterfind(DELIVERY))),
        verdicts=list(map(read_verdict, properties.iterfind(VERDICT))),
    )


def _write_ending(ending: Ending) -> Element:
    element = new(_ENDING)
    add(element, QMB("time"), ending.at)
    add(element, QMB("state"), ending.state)
    add_optional(element, QMB("reason"), ending.reason)
    return element


def _read_ending(parent: Element) -> Ending:
    element = child(parent, _ENDING)
    state = State(text_of(element, QMB("state")))
    return Ending(read_time(element, QMB("time")), state, element.findtext(QMB("reason")))
