"""Read and write the guarantees among an offer's terms, and an agreement's verdicts."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, cast

from lxml import etree

from quartermaster.model.agreements.choices import Foreign, guarantees_in
from quartermaster.model.delivery.guarantees import Guarantee, Verdict
from quartermaster.model.errors import InvalidOffer
from quartermaster.wire.elements import Element, add, add_optional, new, read_time, text_of
from quartermaster.wire.namespaces import QMG, WSAG
from quartermaster.wire.terms.foreign import keep, restore
from quartermaster.wire.terms.guarantee_terms import GUARANTEE_TERM, read_term, write_term

VERDICT = QMG("Verdict")


def read_guarantees(foreign: Iterable[Foreign]) -> tuple[Guarantee, ...]:
    return tuple(guarantees_in(foreign).values())


def write_guarantee(guarantee: Guarantee) -> Foreign:
    return keep(write_term(guarantee))


def verdicts_for_terms(foreign: Iterable[Foreign], judged: Iterable[Verdict]) -> list[Verdict]:
    """Return a verdict for each guarantee term. One that cannot be judged says why."""
    unclaimed, verdicts = {verdict.term: verdict for verdict in judged}, []
    for term in map(restore, foreign):
        if term.tag == GUARANTEE_TERM:
            name = term.get(WSAG("Name"), "")
            try:
                read_term(term)
            except InvalidOffer as reason:
                verdicts.append(Verdict(term=name, problem=str(reason)))
            else:
                duplicate = Verdict(term=name, problem="An earlier term has this name. Rename one.")
                verdicts.append(unclaimed.pop(name, duplicate))
    return verdicts


def write_guarantee_state(verdict: Verdict) -> Element:
    element = new(WSAG("GuaranteeTermState"))
    element.set(WSAG("termName"), verdict.term)
    add(element, WSAG("State"), verdict.state)
    return element


def write_verdict(verdict: Verdict) -> Element:
    element = etree.Element(VERDICT, nsmap={QMG.prefix: QMG.uri})
    add(element, QMG("term"), verdict.term)
    add(element, QMG("state"), verdict.state)
    add_optional(element, QMG("measured"), verdict.measured)
    add_optional(element, QMG("judgedUntil"), verdict.judged_until)
    add(element, QMG("violations"), verdict.violations)
    add(element, QMG("credit"), f"{verdict.credit:f}")
    add_optional(element, QMG("currency"), verdict.currency)
    add(element, QMG("cap"), f"{verdict.cap:f}")
    add_optional(element, QMG("problem"), verdict.problem)
    return element


def read_verdict(element: Element) -> Verdict:
    measured, judged = element.findtext(QMG("measured")), element.findtext(QMG("judgedUntil"))
    return Verdict(
        term=text_of(element, QMG("term")),
        state=cast(Any, text_of(element, QMG("state"))),
        measured=float(measured) if measured else None,
        judged_until=read_time(element, QMG("judgedUntil")) if judged else None,
        violations=int(text_of(element, QMG("violations"))),
        credit=Decimal(text_of(element, QMG("credit"))),
        currency=element.findtext(QMG("currency")),
        cap=Decimal(text_of(element, QMG("cap"))),
        problem=element.findtext(QMG("problem")),
    )
