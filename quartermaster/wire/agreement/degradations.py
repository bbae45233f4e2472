"""Read and write an agreement's qmb:Degradation property."""

from quartermaster.model.agreements.choices import Option
from quartermaster.model.agreements.degradations import Alternative, Cut, Degradation
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    child,
    new,
    read_number,
    read_optional_time,
    read_time,
    text_of,
)
from quartermaster.wire.namespaces import QMB, WSAG
from quartermaster.wire.terms.compositors import read_terms, write_terms

DEGRADATION = QMB("Degradation")
# A property of the factory, since qm:AgreementSummary has no room for more.
DEGRADED_AGREEMENT = QMB("DegradedAgreement")


def write_degradation(degradation: Degradation) -> Element:
    element = new(DEGRADATION)
    add(element, QMB("part"), degradation.part)
    add(element, QMB("pool"), degradation.pool)
    add(element, QMB("since"), degradation.since)
    add(element, QMB("cause"), degradation.cause)
    for cut in degradation.cuts:
        inner = add(element, QMB("Cut"))
        add(inner, QMB("startTime"), cut.start)
        add_optional(inner, QMB("endTime"), cut.end)
        add(inner, QMB("left"), cut.left)
    for alternative in degradation.alternatives:
        inner = add(element, QMB("Alternative"))
        add(inner, QMB("description"), alternative.description)
        inner.append(write_terms(Option((alternative.part,))))
    return element


def read_degradation(element: Element) -> Degradation:
    return Degradation(
        part=text_of(element, QMB("part")),
        pool=text_of(element, QMB("pool")),
        since=read_time(element, QMB("since")),
        cause=text_of(element, QMB("cause")),
        cuts=tuple(map(_read_cut, element.iterfind(QMB("Cut")))),
        alternatives=tuple(map(_read_alternative, element.iterfind(QMB("Alternative")))),
    )


def _read_cut(cut: Element) -> Cut:
    start, end = read_time(cut, QMB("startTime")), read_optional_time(cut, QMB("endTime"))
    return Cut(start, end, read_number(text_of(cut, QMB("left"))))


def _read_alternative(alternative: Element) -> Alternative:
    tree, _ = read_terms(child(alternative, WSAG("Terms")))
    return Alternative(tree.parts[0], text_of(alternative, QMB("description")))
