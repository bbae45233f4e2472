"""wsag:Terms: five terms for each part."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from quartermaster.model import limits
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.names import check_label
from quartermaster.model.parts import Interval, Part, Recurrence, Term
from quartermaster.model.times import format_duration, parse_duration
from quartermaster.model.zones import check_zone
from quartermaster.wire.elements import (
    Element,
    add,
    local_name,
    new,
    read_time,
    read_time_or_infinity,
    tag_of,
    text_of,
    time_or_infinity,
)
from quartermaster.wire.namespaces import POOL_URI, QM, WSAG, abbreviate
from quartermaster.wire.quantities import add_quantity, read_quantity

TERM_TAGS = {
    Term.START: QM("ReservationStartTimeTerm"),
    Term.END: QM("ReservationEndTimeTerm"),
    Term.RESOURCE: QM("ResourceDescriptionTerm"),
    Term.RECURRENCE: QM("ReservationRecurrenceTerm"),
    Term.INTERVALS: QM("ReservationIntervalsTerm"),
}
_TERMS = {tag: term for term, tag in TERM_TAGS.items()}
_DESCRIPTION = WSAG("ServiceDescriptionTerm")


def term_name(part: Part, term: Term) -> str:
    return part.term_names.get(term, f"{part.name}-{term}")


def write_terms(parts: Iterable[Part], *, observed: bool = False) -> Element:
    """`observed` writes an agreement's terms instead of an offer's."""
    terms = new(WSAG("Terms"))
    conjunction = add(terms, WSAG("All"))
    for part in parts:
        elements = {term: _add_term(conjunction, part, term, observed) for term in Term}
        add(elements[Term.START], QM("startTime"), part.start)
        add(elements[Term.END], QM("endTime"), time_or_infinity(part.end))
        add(elements[Term.RESOURCE], QM("resource"), POOL_URI + part.placed_in)
        add(elements[Term.RECURRENCE], QM("recurrence"), part.recurrence)
        if part.time_zone != "UTC":
            add(elements[Term.RECURRENCE], QM("timeZone"), part.time_zone)
        if part.group is not None:
            elements[Term.INTERVALS].set("group", part.group)
        for interval in part.intervals:
            pair = add(elements[Term.INTERVALS], QM("intervals"))
            add_quantity(pair, interval.quantity)
            add(pair, QM("intervalStart"), format_duration(interval.offset))
    return terms


def _add_term(conjunction: Element, part: Part, term: Term, observed: bool) -> Element:
    description = add(conjunction, _DESCRIPTION)
    description.set(WSAG("Name"), term_name(part, term))
    description.set(WSAG("ServiceName"), part.name)
    element = add(description, TERM_TAGS[term])
    if term in part.fixed:
        element.set("negotiability", "Fixed")
    if observed or term in part.optional:
        element.set("commitment", "Observed" if observed else "Optional")
    return element


def read_terms(terms: Element) -> tuple[Part, ...]:
    parts: dict[str, dict[Term, Element]] = defaultdict(dict)
    for description in _descriptions(terms):
        name, tag = description.get(WSAG("ServiceName"), ""), tag_of(description[0])
        term = _TERMS.get(tag)
        if term is None:
            known = [abbreviate(tag) for tag in _TERMS]
            raise InvalidOffer(
                f"{place_of(description)}{abbreviate(tag)} is not a term that this site serves. "
                f"Use {', '.join(known)}, where qm is {QM.uri}."
                + did_you_mean(f"qm:{local_name(description[0])[:80]}", known)
            )
        if term in parts[name]:
            raise InvalidOffer(
                f"{place_of(description)}this is a duplicate {abbreviate(tag)}. A part has one "
                "of each term; give another part its own wsag:ServiceName."
            )
        parts[name][term] = description[0]
        if len(parts) > limits.PARTS:
            raise InvalidOffer(f"The offer has more parts than the limit of {limits.PARTS}.")
    return tuple(_read_part(name, elements) for name, elements in parts.items())


def _descriptions(parent: Element) -> Iterator[Element]:
    for element in parent:
        if element.tag == _DESCRIPTION:
            yield element
        elif element.tag == WSAG("All"):
            yield from _descriptions(element)
        else:
            raise InvalidOffer(
                f"This site does not serve wsag:{local_name(element)}. Put only "
                "wsag:ServiceDescriptionTerm and wsag:All in wsag:Terms."
            )


def _read_part(name: str, terms: dict[Term, Element]) -> Part:
    check_label(name, "ServiceName")
    for term, tag in TERM_TAGS.items():
        if term not in terms and term is not Term.RECURRENCE:
            raise InvalidOffer(
                f'Part "{name}" has no {abbreviate(tag)}. Add one with that wsag:ServiceName.'
            )
    with _inside(terms[Term.START]) as element:
        start = read_time(element, QM("startTime"))
    with _inside(terms[Term.END]) as element:
        end = read_time_or_infinity(element, QM("endTime"))
    with _inside(terms[Term.RESOURCE]) as element:
        pool = _read_pool_name(element)
    recurrence, time_zone = Recurrence.NONE, "UTC"
    if Term.RECURRENCE in terms:
        with _inside(terms[Term.RECURRENCE]) as element:
            recurrence = Recurrence(text_of(element, QM("recurrence")))
            time_zone = element.findtext(QM("timeZone"), "UTC").strip()
            check_zone(time_zone)
    with _inside(terms[Term.INTERVALS]) as element:
        intervals = _read_intervals(element)
    return Part(
        name=name,
        pool=pool,
        start=start,
        end=end,
        intervals=intervals,
        recurrence=recurrence,
        time_zone=time_zone,
        group=terms[Term.INTERVALS].get("group"),
        fixed=tuple(t for t, e in terms.items() if e.get("negotiability") == "Fixed"),
        optional=tuple(
            t for t, e in terms.items() if e.get("commitment") in ("Optional", "Ignored")
        ),
        term_names=dict(_own_names(name, terms)),
    )


def _read_pool_name(element: Element) -> str:
    uri = text_of(element, QM("resource")).strip()
    if not uri.startswith(POOL_URI):
        raise InvalidOffer(f'The resource "{uri[:80]}" names no pool. Write {POOL_URI}NAME.')
    return uri.removeprefix(POOL_URI)


def _read_intervals(element: Element) -> tuple[Interval, ...]:
    if len(element) > limits.INTERVALS:
        raise InvalidOffer(f"It has {len(element)} intervals; the limit is {limits.INTERVALS}.")
    intervals: list[Interval] = []
    try:
        for quantity, offset in element:
            intervals.append(
                Interval(
                    parse_duration(offset.text or "", "intervalStart"), read_quantity(quantity)
                )
            )
    except InvalidOffer as error:
        raise InvalidOffer(f"{error} See interval {len(intervals) + 1}.") from None
    return tuple(intervals)


def _own_names(part: str, terms: dict[Term, Element]) -> Iterator[tuple[Term, str]]:
    for term, element in terms.items():
        name = next(element.iterancestors()).get(WSAG("Name"), "")
        if name != f"{part}-{term}":
            check_label(name, f'Part "{part}": the wsag:Name of its {term} term')
            yield term, name


@contextmanager
def _inside(term: Element) -> Iterator[Element]:
    try:
        yield term
    except InvalidOffer as error:
        raise InvalidOffer(f"{place_of(term)}{error}") from None


def place_of(element: Element) -> str:
    """The opening of a message about `element`: its part and term, if it is in one."""
    for holder in (element, *element.iterancestors()):
        part, term = holder.get(WSAG("ServiceName")), holder.get(WSAG("Name"))
        if holder.tag == _DESCRIPTION and part is not None and term is not None:
            return f'Part "{part[:80]}", term "{term[:80]}": '
    return ""
