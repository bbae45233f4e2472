"""An agreement as resource properties, and its line in the factory's list."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import TypeAlias

from lxml import etree

from quartermaster.model.agreements import Agreement, State, Summary
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.parts import Part, Term
from quartermaster.wire.elements import (
    Element,
    add,
    new,
    read_time,
    read_time_or_infinity,
    read_time_or_nil,
    tag_of,
    text_of,
    time_or_infinity,
    time_or_nil,
)
from quartermaster.wire.namespaces import QM, WSAG, WSRF_RL, abbreviate
from quartermaster.wire.offers import read_expiration_time, write_context
from quartermaster.wire.terms import read_terms, term_name, write_terms

# By tag, what writes the elements of each property. Only those asked for are written.
Properties: TypeAlias = dict[str, Callable[[], Iterable[Element]]]

_ALWAYS_THERE = (
    WSAG("AgreementId"),
    WSAG("Context"),
    WSAG("Terms"),
    WSAG("AgreementState"),
    WSRF_RL("TerminationTime"),
    QM("Admission"),
)
# What `read_agreement` needs.
AGREEMENT_PROPERTIES = tuple(etree.QName(tag) for tag in (WSAG("Name"), *_ALWAYS_THERE))


def properties_of(agreement: Agreement, now: datetime) -> Properties:
    return {
        WSAG("Name"): lambda: [new(WSAG("Name"), agreement.name)] if agreement.name else [],
        WSAG("AgreementId"): lambda: [new(WSAG("AgreementId"), agreement.agreement_id)],
        WSAG("Context"): lambda: [write_context(agreement.expiration_time)],
        WSAG("Terms"): lambda: [write_terms(agreement.parts, observed=True)],
        WSAG("AgreementState"): lambda: [_state(WSAG("AgreementState"), agreement.state)],
        WSAG("ServiceTermState"): lambda: _term_states(agreement, now),
        WSAG("GuaranteeTermState"): list,
        WSRF_RL("CurrentTime"): lambda: [new(WSRF_RL("CurrentTime"), now)],
        WSRF_RL("TerminationTime"): lambda: [
            time_or_nil(WSRF_RL("TerminationTime"), agreement.termination_time)
        ],
        QM("Admission"): lambda: [_admission(agreement)],
    }


def _state(tag: str, state: str) -> Element:
    element = new(tag)
    add(element, WSAG("State"), state)
    return element


def _term_states(agreement: Agreement, now: datetime) -> Iterator[Element]:
    for part in agreement.parts:
        for term in Term:
            element = _state(WSAG("ServiceTermState"), _progress(agreement, part, now))
            element.set(WSAG("termName"), term_name(part, term))
            yield element


def _progress(agreement: Agreement, part: Part, now: datetime) -> str:
    if agreement.state is not State.OBSERVED or (part.end is not None and part.end <= now):
        return "Completed"
    return "NotReady" if now < part.start else "Ready"


def _admission(agreement: Agreement) -> Element:
    element = new(QM("Admission"))
    add(element, QM("key"), agreement.key)
    add(element, QM("tenant"), agreement.tenant)
    add(element, QM("time"), agreement.created_at)
    return element


def read_agreement(elements: Iterable[Element]) -> Agreement:
    found = {tag_of(element): element for element in elements}
    if missing := [tag for tag in _ALWAYS_THERE if tag not in found]:
        raise InvalidRequest(abbreviate(f"The agreement's properties lack {', '.join(missing)}."))
    admission = found[QM("Admission")]
    return Agreement(
        key=text_of(admission, QM("key")),
        agreement_id=found[WSAG("AgreementId")].text or "",
        name=found[WSAG("Name")].text if WSAG("Name") in found else None,
        tenant=text_of(admission, QM("tenant")),
        parts=read_terms(found[WSAG("Terms")]),
        state=State(text_of(found[WSAG("AgreementState")], WSAG("State"))),
        created_at=read_time(admission, QM("time")),
        expiration_time=read_expiration_time(found[WSAG("Context")]),
        termination_time=read_time_or_nil(found[WSRF_RL("TerminationTime")]),
    )


def write_summary(summary: Summary, address: str) -> Element:
    element = new(QM("AgreementSummary"))
    add(element, QM("address"), address)
    add(element, QM("agreementId"), summary.agreement_id)
    if summary.name is not None:
        add(element, QM("name"), summary.name)
    add(element, QM("tenant"), summary.tenant)
    add(element, QM("state"), summary.state)
    for pool in summary.pools:
        add(element, QM("pool"), pool)
    add(element, QM("startTime"), summary.start)
    add(element, QM("endTime"), time_or_infinity(summary.end))
    add(element, QM("terminationTime"), time_or_infinity(summary.termination_time))
    return element


def read_summary(element: Element) -> tuple[Summary, str]:
    """The summary and the agreement's address."""
    address = text_of(element, QM("address"))
    summary = Summary(
        key=address.rpartition("/")[2],
        agreement_id=text_of(element, QM("agreementId")),
        name=element.findtext(QM("name")),
        tenant=text_of(element, QM("tenant")),
        state=State(text_of(element, QM("state"))),
        pools=tuple(pool.text or "" for pool in element.iterfind(QM("pool"))),
        start=read_time(element, QM("startTime")),
        end=read_time_or_infinity(element, QM("endTime")),
        termination_time=read_time_or_infinity(element, QM("terminationTime")),
    )
    return summary, address
