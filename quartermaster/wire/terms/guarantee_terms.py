"""Read and write the kind of wsag:GuaranteeTerm that the site can judge.

It uses no element of ours, so schema validation never refuses a term that is merely unsupported.
"""

import re
from datetime import timedelta
from decimal import Decimal

from quartermaster.model.delivery.guarantees import (
    Availability,
    Guarantee,
    Months,
    Penalty,
    StartDelay,
)
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.wire.elements import Element, add, add_optional, new
from quartermaster.wire.namespaces import WSAG

GUARANTEE_TERM = WSAG("GuaranteeTerm")

_AVAILABILITY = "urn:quartermaster:kpi:availability"
_START_DELAY = "urn:quartermaster:kpi:startDelay"
_DECIMAL = re.compile(r"\+?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})")
_MONTHS = re.compile(
    r"P(?:([0-9]{1,4})Y)?(?:([0-9]{1,4})M)?(?:0D)?(?:T(?:0H)?(?:0M)?(?:0\.?0*S)?)?"
)
_PREFIXES = {WSAG.prefix: WSAG.uri}
# Judging a term without these would change its meaning.
_UNSUPPORTED = {
    "@wsag:Obligated[. != 'ServiceProvider']": "an obligation of the consumer",
    "wsag:QualifyingCondition[* or normalize-space()]": "a QualifyingCondition",
    "wsag:ServiceScope[* or not(@wsag:ServiceName)]": "a ServiceScope that is no ServiceName",
    "wsag:BusinessValueList/wsag:Penalty[2]": "several penalties",
    "wsag:BusinessValueList/wsag:Reward": "a Reward",
    "wsag:BusinessValueList/wsag:CustomBusinessValue": "a CustomBusinessValue",
    ".//wsag:CustomServiceLevel/* | .//wsag:ValueExpression/*": "elements in place of a value",
}


def read_term(term: Element) -> Guarantee:
    """Read a guarantee, or raise InvalidOffer with the reason why the site cannot judge it."""
    objective = _read_objective(term)
    for path, what in _UNSUPPORTED.items():
        if term.xpath(path, namespaces=_PREFIXES):
            raise InvalidOffer(f"The site does not judge a term with {what}. Leave that out.")
    scopes = term.iterfind(WSAG("ServiceScope"))
    penalty = term.find(f"{WSAG('BusinessValueList')}/{WSAG('Penalty')}")
    return Guarantee(
        term.get(WSAG("Name"), ""),
        objective,
        tuple(scope.get(WSAG("ServiceName"), "") for scope in scopes),
        None if penalty is None else _read_penalty(penalty),
    )


def _text(parent: Element, name: str) -> str:
    return parent.findtext(f".//{WSAG(name)}", "").strip()


def _read_decimal(text: str, field: str) -> Decimal:
    if not _DECIMAL.fullmatch(text):
        raise InvalidOffer(f'{field} "{text[:80]}" is not a plain number. Write it like 0.25.')
    return Decimal(text)


def _read_objective(term: Element) -> Availability | StartDelay:
    name, level = _text(term, "KPIName"), _text(term, "CustomServiceLevel")
    if name == _START_DELAY:
        return StartDelay(parse_duration(level, "CustomServiceLevel"))
    if name == _AVAILABILITY:
        number = _read_decimal(level.removesuffix("%").strip(), "CustomServiceLevel")
        return Availability(float(number / 100 if level.endswith("%") else number))
    raise InvalidOffer(
        f"The site judges only a KPITarget whose KPIName is {_AVAILABILITY} or {_START_DELAY}."
    )


def _read_penalty(penalty: Element) -> Penalty:
    amount = _read_decimal(_text(penalty, "ValueExpression"), "ValueExpression")
    return Penalty(amount, _text(penalty, "ValueUnit") or None, _read_interval(penalty))


def _read_interval(penalty: Element) -> timedelta | Months | int:
    if count := _text(penalty, "Count"):
        return int(_read_decimal(count, "Count"))
    length = _text(penalty, "TimeInterval")
    if months := _MONTHS.fullmatch(length):
        return Months(12 * int(months[1] or 0) + int(months[2] or 0))
    return parse_duration(length, "TimeInterval")


def write_term(guarantee: Guarantee) -> Element:
    term = new(GUARANTEE_TERM)
    term.attrib.update({WSAG("Name"): guarantee.name, WSAG("Obligated"): "ServiceProvider"})
    for part in guarantee.parts:
        add(term, WSAG("ServiceScope")).set(WSAG("ServiceName"), part)
    if isinstance(objective := guarantee.objective, Availability):
        name, level = _AVAILABILITY, f"{Decimal(repr(float(objective.at_least))):f}"
    else:
        name, level = _START_DELAY, format_duration(objective.at_most)
    target = add(add(term, WSAG("ServiceLevelObjective")), WSAG("KPITarget"))
    add(target, WSAG("KPIName"), name)
    add(target, WSAG("CustomServiceLevel"), level)
    values = add(term, WSAG("BusinessValueList"))
    if guarantee.penalty:
        _fill_penalty(add(values, WSAG("Penalty")), guarantee.penalty)
    return term


def _fill_penalty(element: Element, penalty: Penalty) -> None:
    interval = add(element, WSAG("AssessmentInterval"))
    if isinstance(penalty.interval, timedelta):
        add(interval, WSAG("TimeInterval"), format_duration(penalty.interval))
    elif isinstance(penalty.interval, Months):
        add(interval, WSAG("TimeInterval"), f"P{penalty.interval.months}M")
    else:
        add(interval, WSAG("Count"), penalty.interval)
    add_optional(element, WSAG("ValueUnit"), penalty.currency)
    add(element, WSAG("ValueExpression"), f"{penalty.amount:f}")
