"""Read and write an agreement's resource properties, and its summary in the factory's list."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TypeAlias

from quartermaster.model.agreements.agreement import Agreement, State, Summary, Version
from quartermaster.model.agreements.choices import Option
from quartermaster.model.errors import InvalidRequest
from quartermaster.wire.agreement.degradations import (
    DEGRADATION,
    read_degradation,
    write_degradation,
)
from quartermaster.wire.agreement.offers import (
    read_foreign,
    read_preemptible,
    read_zone_rules,
    write_context,
)
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    child,
    new,
    read_optional_time,
    read_time,
    read_time_or_infinity,
    read_time_or_nil,
    tag_of,
    text_of,
    time_or_infinity,
    time_or_nil,
)
from quartermaster.wire.namespaces import QM, WSAG, WSRF_RL, abbreviate
from quartermaster.wire.terms.brokering import PART_SITE, read_sites, write_sites
from quartermaster.wire.terms.compositors import read_terms, write_terms
from quartermaster.wire.terms.prices import (
    BID,
    PRICE,
    read_bid,
    read_price,
    write_money,
    write_price,
)

# A writer for each property, by tag, so that only those asked for are written.
Properties: TypeAlias = dict[str, Callable[[], Iterable[Element]]]

_REQUIRED = (
    WSAG("AgreementId"),
    WSAG("Context"),
    WSAG("Terms"),
    WSAG("AgreementState"),
    WSRF_RL("TerminationTime"),
    QM("Admission"),
)
# What a receipt holds, in this order. `read_agreement` takes these and any degradations.
AGREEMENT_PROPERTIES = (WSAG("Name"), *_REQUIRED, PRICE, PART_SITE, BID)


def properties_of(
    agreement: Agreement, now: datetime, versions: Callable[[], list[Version]]
) -> Properties:
    tree = Option(agreement.parts, foreign=agreement.foreign)
    return {
        WSAG("Name"): lambda: [new(WSAG("Name"), agreement.name)] if agreement.name else [],
        WSAG("AgreementId"): lambda: [new(WSAG("AgreementId"), agreement.agreement_id)],
        WSAG("Context"): lambda: [
            write_context(
                agreement.expiration_time,
                agreement.zone_rules,
                agreement.foreign,
                preemptible=agreement.preemptible,
            )
        ],
        WSAG("Terms"): lambda: [write_terms(tree, agreement.ignored, "Observed")],
        WSAG("AgreementState"): lambda: [write_state(WSAG("AgreementState"), agreement.state)],
        WSRF_RL("CurrentTime"): lambda: [new(WSRF_RL("CurrentTime"), now)],
        WSRF_RL("TerminationTime"): lambda: [
            time_or_nil(WSRF_RL("TerminationTime"), agreement.termination_time)
        ],
        QM("Admission"): lambda: [_write_admission(agreement)],
        QM("AgreementVersion"): lambda: map(_write_version, versions()),
        DEGRADATION: lambda: map(write_degradation, agreement.degradations),
        PRICE: lambda: write_price(agreement.price),
        BID: lambda: write_money(BID, agreement.bid),
        PART_SITE: lambda: write_sites(agreement.sites),
    }


def write_state(tag: str, state: str, term: str | None = None) -> Element:
    element = new(tag)
    add(element, WSAG("State"), state)
    if term is not None:
        element.set(WSAG("termName"), term)
    return element


def _write_version(version: Version) -> Element:
    element = new(QM("AgreementVersion"))
    add(element, QM("number"), version.number)
    add(element, QM("since"), version.since)
    element.append(write_terms(Option(version.parts), outcome="Observed"))
    return element


def read_version(element: Element) -> Version:
    tree, _ = read_terms(child(element, WSAG("Terms")))
    return Version(int(text_of(element, QM("number"))), read_time(element, QM("since")), tree.parts)


def _write_admission(agreement: Agreement) -> Element:
    element = new(QM("Admission"))
    add(element, QM("key"), agreement.key)
    add(element, QM("tenant"), agreement.tenant)
    add(element, QM("time"), agreement.created_at)
    add(element, QM("version"), agreement.version)
    add_optional(element, QM("changedAt"), agreement.changed_at)
    add_optional(element, QM("reason"), agreement.reason)
    add_optional(element, QM("onBehalfOf"), agreement.on_behalf_of)
    add_optional(element, QM("place"), agreement.place)
    return element


def read_agreement(properties: Iterable[Element]) -> Agreement:
    elements = list(properties)
    found = {tag_of(element): element for element in elements}
    if missing := [tag for tag in _REQUIRED if tag not in found]:
        raise InvalidRequest(abbreviate(f"The agreement's properties lack {', '.join(missing)}."))
    admission, context = found[QM("Admission")], found[WSAG("Context")]
    tree, ignored = read_terms(found[WSAG("Terms")])
    return Agreement(
        key=text_of(admission, QM("key")),
        agreement_id=found[WSAG("AgreementId")].text or "",
        name=found[WSAG("Name")].text if WSAG("Name") in found else None,
        tenant=text_of(admission, QM("tenant")),
        parts=tree.parts,
        ignored=ignored,
        zone_rules=read_zone_rules(context),
        foreign=read_foreign(context) + tree.foreign,
        version=int(text_of(admission, QM("version"))),
        changed_at=read_optional_time(admission, QM("changedAt")),
        on_behalf_of=admission.findtext(QM("onBehalfOf")),
        preemptible=read_preemptible(context),
        degradations=tuple(read_degradation(e) for e in elements if e.tag == DEGRADATION),
        price=read_price(elements),
        bid=read_bid(elements),
        sites=read_sites(elements),
        place=_read_place(admission),
        reason=admission.findtext(QM("reason")),
        state=State(text_of(found[WSAG("AgreementState")], WSAG("State"))),
        created_at=read_time(admission, QM("time")),
        expiration_time=read_optional_time(context, WSAG("ExpirationTime")),
        termination_time=read_time_or_nil(found[WSRF_RL("TerminationTime")]),
    )


def _read_place(parent: Element) -> int | None:
    text = parent.findtext(QM("place"))
    return int(text) if text else None


def write_summary(summary: Summary, address: str) -> Element:
    element = new(QM("AgreementSummary"))
    add(element, QM("address"), address)
    add(element, QM("agreementId"), summary.agreement_id)
    add_optional(element, QM("name"), summary.name)
    add(element, QM("tenant"), summary.tenant)
    add(element, QM("state"), summary.state)
    for pool in summary.pools:
        add(element, QM("pool"), pool)
    add(element, QM("startTime"), summary.start)
    add(element, QM("endTime"), time_or_infinity(summary.end))
    add(element, QM("terminationTime"), time_or_infinity(summary.termination_time))
    add_optional(element, QM("place"), summary.place)
    return element


def read_summary(element: Element) -> tuple[Summary, str]:
    """Return the summary and the agreement's address."""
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
        place=_read_place(element),
    )
    return summary, address
