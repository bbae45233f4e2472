"""Read and write the terms of one part, and read the JSDL and ARP terms that can replace them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeAlias

from quartermaster.model.agreements.parts import Interval, Part, Recurrence, Term
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.limits import check_label
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.model.time.zone_names import check_zone
from quartermaster.wire.elements import (
    Element,
    add,
    local_name,
    read_time,
    read_time_or_infinity,
    tag_of,
    text_of,
    time_or_infinity,
)
from quartermaster.wire.namespaces import ARP, JSDL, QM, WSAG, abbreviate
from quartermaster.wire.terms.jsdl import read_job
from quartermaster.wire.terms.profiles import add_profile, read_profile
from quartermaster.wire.terms.requirements import add_resource, read_resource

# A start in the past means now, and this one reads the same when an offer is sent again.
_AT_ONCE = datetime(1970, 1, 1, tzinfo=UTC)
_START, _END, _DURATION = ARP("StartTime"), ARP("EndTime"), ARP("Duration")
TERM_TAGS = {
    Term.START: QM("ReservationStartTimeTerm"),
    Term.END: QM("ReservationEndTimeTerm"),
    Term.RESOURCE: QM("ResourceDescriptionTerm"),
    Term.RECURRENCE: QM("ReservationRecurrenceTerm"),
    Term.INTERVALS: QM("ReservationIntervalsTerm"),
}
_WINDOW, _JOB = ARP("AllocationTimeConstraint"), JSDL("JobDefinition")
# Terms of other standards, and those of ours that each can stand in for.
STAND_INS = {_WINDOW: (Term.START, Term.END), _JOB: (Term.RESOURCE, Term.INTERVALS)}
DESCRIPTION = WSAG("ServiceDescriptionTerm")

# One part's terms, by tag.
PartTerms: TypeAlias = Mapping[str, Element]
Outcome: TypeAlias = Literal["Observed", "Ignored"] | None


def term_name(part: Part, term: Term) -> str:
    return part.term_names.get(term, f"{part.name}-{term}")


def add_part(conjunction: Element, part: Part, outcome: Outcome) -> None:
    elements = {term: _add_term(conjunction, part, term, outcome) for term in Term}
    add(elements[Term.START], QM("startTime"), part.start)
    add(elements[Term.END], QM("endTime"), time_or_infinity(part.end))
    if part.duration is not None:
        add(elements[Term.END], QM("duration"), format_duration(part.duration))
    add_resource(elements[Term.RESOURCE], part)
    add(elements[Term.RECURRENCE], QM("recurrence"), part.recurrence)
    if part.time_zone != "UTC":
        add(elements[Term.RECURRENCE], QM("timeZone"), part.time_zone)
    if part.partial_first:
        elements[Term.RECURRENCE].set("partialFirst", "true")
    for term in part.from_now:
        elements[term].set("fromNow", "true")
    add_profile(elements[Term.INTERVALS], part)


def _add_term(conjunction: Element, part: Part, term: Term, outcome: Outcome) -> Element:
    description = add(conjunction, DESCRIPTION)
    description.set(WSAG("Name"), term_name(part, term))
    description.set(WSAG("ServiceName"), part.name)
    element = add(description, TERM_TAGS[term])
    if term in part.fixed:
        element.set("negotiability", "Fixed")
    if outcome or term in part.optional:
        element.set("commitment", outcome or "Optional")
    if outcome and term in part.optional:
        element.set("wasOptional", "true")
    return element


def missing_terms(terms: PartTerms) -> list[Term]:
    covered = {Term.RECURRENCE, *(term for tag in terms for term in STAND_INS.get(tag, ()))}
    return [term for term, tag in TERM_TAGS.items() if tag not in terms and term not in covered]


def is_ignored(terms: PartTerms) -> bool:
    tags = {TERM_TAGS[Term.RESOURCE], TERM_TAGS[Term.INTERVALS]} & terms.keys()
    return any(terms[tag].get("commitment") == "Ignored" for tag in tags)


def read_part(name: str, terms: PartTerms) -> Part:
    check_label(name, "ServiceName")
    if missing := missing_terms(terms):
        raise InvalidOffer(
            f'Part "{name}" has no {abbreviate(TERM_TAGS[missing[0]])}. '
            "Add one with that wsag:ServiceName."
        )
    ours = {term: terms[tag] for term, tag in TERM_TAGS.items() if tag in terms}
    fields: dict[str, Any] = {}
    for term, element in ours.items():
        with _locating_errors(element):
            fields |= _read_term(term, element)
    # Beside both of the terms that it can stand in for, a stand-in only records what was asked.
    for tag, fill in ((_WINDOW, _fill_from_window), (_JOB, _fill_from_job)):
        if tag in terms and not ours.keys() >= set(STAND_INS[tag]):
            with _locating_errors(terms[tag]):
                fill(fields, terms[tag])
    return Part(
        name=name,
        fixed=tuple(t for t, e in ours.items() if e.get("negotiability") == "Fixed"),
        optional=_optional(ours),
        from_now=tuple(t for t, e in ours.items() if _is_set(e, "fromNow")),
        term_names=dict(_own_names(name, ours)),
        **fields,
    )


def _read_term(term: Term, element: Element) -> dict[str, Any]:
    match term:
        case Term.START:
            return {"start": read_time(element, QM("startTime"))}
        case Term.END:
            length = element.findtext(QM("duration"))
            duration = {} if length is None else {"duration": parse_duration(length, "duration")}
            return {"end": read_time_or_infinity(element, QM("endTime")), **duration}
        case Term.RESOURCE:
            return read_resource(element)
        case Term.RECURRENCE:
            time_zone = element.findtext(QM("timeZone"), "UTC").strip()
            check_zone(time_zone)
            recurrence = Recurrence(text_of(element, QM("recurrence")))
            return {
                "recurrence": recurrence,
                "time_zone": time_zone,
                "partial_first": _is_set(element, "partialFirst"),
            }
        case Term.INTERVALS:
            return read_profile(element)


def _fill_from_window(fields: dict[str, Any], window: Element) -> None:
    for name, value in zip(("start", "end", "duration"), _read_window(window), strict=True):
        fields.setdefault(name, value)


def _read_window(element: Element) -> tuple[datetime, datetime | None, timedelta | None]:
    """Return the earliest start, latest end and duration of an arp:AllocationTimeConstraint."""
    unused = {_START, _END, _DURATION}
    for field in element:
        if field.tag not in unused:
            raise InvalidOffer(
                f"{local_name(field)} is unknown or a duplicate. An AllocationTimeConstraint "
                f"takes one StartTime, EndTime and Duration, in the namespace {ARP.uri}."
            )
        unused.remove(tag_of(field))
    if {_END, _DURATION} <= unused:
        raise InvalidOffer("An AllocationTimeConstraint needs an EndTime or a Duration. Add one.")
    return (
        _AT_ONCE if _START in unused else read_time(element, _START),
        None if _END in unused else read_time(element, _END),
        None if _DURATION in unused else _read_seconds(element.findtext(_DURATION, "").strip()),
    )


def _read_seconds(text: str) -> timedelta:
    if not re.fullmatch(r"\+?[0-9]{1,10}", text) or not 0 < int(text) < 2**31:
        raise InvalidOffer(
            f'Duration "{text[:80]}" is not a count of seconds from 1 to {2**31 - 1}. '
            "Write 4 hours as 14400."
        )
    return timedelta(seconds=int(text))


def _fill_from_job(fields: dict[str, Any], definition: Element) -> None:
    job = read_job(definition, in_named_pool=bool(fields.get("pool")))
    fields["pool"] = fields.get("pool") or job.pool
    fields["requires"] = fields.get("requires", ()) + job.requires
    fields["each"] = job.each | fields.get("each", {})
    if "intervals" not in fields:
        if job.quantity is None:
            raise InvalidOffer(
                "The JobDefinition asks for no amount. Put a TotalResourceCount or a "
                "TotalCPUCount in its JobDescription's Resources."
            )
        fields["intervals"] = (Interval(timedelta(0), job.quantity),)


def _is_set(term: Element, attribute: str) -> bool:
    return term.get(attribute, "").strip() in ("true", "1")


def _optional(terms: dict[Term, Element]) -> tuple[Term, ...]:
    marked = {t for t, e in terms.items() if _is_set(e, "wasOptional")}
    words = ("Optional",) if marked else ("Optional", "Ignored")
    return tuple(t for t, e in terms.items() if t in marked or e.get("commitment") in words)


def _own_names(part: str, terms: dict[Term, Element]) -> Iterator[tuple[Term, str]]:
    for term, element in terms.items():
        name = next(element.iterancestors()).get(WSAG("Name"), "")
        if name != f"{part}-{term}":
            check_label(name, f'Part "{part}": the wsag:Name of its {term} term')
            yield term, name


@contextmanager
def _locating_errors(term: Element) -> Iterator[None]:
    try:
        yield
    except InvalidOffer as error:
        raise InvalidOffer(f"{place_of(term)}{error}") from None


def place_of(element: Element) -> str:
    """Return the prefix for an error about `element`: its part and term, if it is in one."""
    for holder in (element, *element.iterancestors()):
        part, term = holder.get(WSAG("ServiceName")), holder.get(WSAG("Name"))
        if holder.tag == DESCRIPTION and part is not None and term is not None:
            return f'Part "{part[:80]}", term "{term[:80]}": '
    return ""
