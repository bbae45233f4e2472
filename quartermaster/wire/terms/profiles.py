"""Read and write qm:ReservationIntervalsTerm: a part's quantities over time."""

from decimal import Decimal, InvalidOperation
from typing import Any

from lxml import etree

from quartermaster.model import limits
from quartermaster.model.agreements.parts import Follow, Interval, Part
from quartermaster.model.agreements.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Quantity,
    Range,
    Uniform,
)
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.deviations import Skip, Spike, Trend
from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    child,
    read_number,
    read_optional_time,
    read_time,
    text_of,
    to_text,
)
from quartermaster.wire.namespaces import QM, XSI

# Each xsi:type's class, and the fields that are its child elements, in order.
_TYPES: dict[str, tuple[type[Quantity], tuple[str, ...]]] = {
    "ConstantQuantityType": (Constant, ("value",)),
    "RangeQuantityType": (Range, ("min", "max")),
    "ProbabilityMassFunctionQuantityType": (Pmf, ()),
    "NormalQuantityType": (Normal, ("mean", "stddev")),
    "LogNormalQuantityType": (LogNormal, ("mean", "stddev")),
    "UniformQuantityType": (Uniform, ("min", "max")),
    "PoissonQuantityType": (Poisson, ("mean",)),
}
QUANTITY_TYPES = ", ".join(_TYPES)
_NAMES = {kind: (name, fields) for name, (kind, fields) in _TYPES.items()}
_TUPLE = QM("tuple")
_XSI_TYPE = XSI("type")
_START, _END, _UNTIL = QM("startTime"), QM("endTime"), QM("until")


def add_profile(term: Element, part: Part) -> None:
    if part.group is not None:
        term.set("group", part.group)
    for interval in part.intervals:
        pair = add(term, QM("intervals"))
        _add_quantity(pair, interval.quantity)
        add(pair, QM("intervalStart"), format_duration(interval.offset))
    if part.trend:
        trend = add(term, QM("trend"))
        add(trend, QM("perMonth"), part.trend.per_month)
        add_optional(trend, _UNTIL, part.trend.until)
    for span in (*part.skips, *part.spikes):
        element = add(term, QM("spike" if isinstance(span, Spike) else "skip"))
        add(element, _START, span.start)
        add(element, _END, span.end)
        if isinstance(span, Spike):
            _add_quantity(element, span.quantity)
    if part.follow:
        _add_follow(term, part.follow)


def read_profile(term: Element) -> dict[str, Any]:
    """Return the fields of a Part that this term holds."""
    trend, follow = term.find(QM("trend")), term.find(QM("follow"))
    return {
        "group": term.get("group"),
        "intervals": _read_intervals(term.findall(QM("intervals"))),
        "trend": None if trend is None else _read_trend(trend),
        "skips": tuple(
            Skip(read_time(skip, _START), read_time(skip, _END))
            for skip in term.iterfind(QM("skip"))
        ),
        "spikes": tuple(map(_read_spike, term.iterfind(QM("spike")))),
        "follow": None if follow is None else _read_follow(follow),
    }


def _add_follow(term: Element, follow: Follow) -> None:
    attributes = {
        "ceiling": to_text(follow.ceiling.value),
        "units": follow.ceiling.units,
        "budget": None if follow.budget is None else f"{follow.budget:f}",
        "currency": follow.currency,
    }
    add(term, QM("follow")).attrib.update({k: v for k, v in attributes.items() if v is not None})


def _read_follow(follow: Element) -> Follow:
    ceiling = Constant(read_number(follow.get("ceiling", "")), units=follow.get("units"))
    budget = follow.get("budget")
    try:
        return Follow(ceiling, None if budget is None else Decimal(budget), follow.get("currency"))
    except InvalidOperation:
        raise InvalidOffer("The budget of qm:follow is no amount. Write it like 12.50.") from None


def _read_intervals(pairs: list[Element]) -> tuple[Interval, ...]:
    if len(pairs) > limits.INTERVALS:
        raise InvalidOffer(f"It has {len(pairs)} intervals; the limit is {limits.INTERVALS}.")
    intervals: list[Interval] = []
    try:
        for quantity, start in pairs:
            offset = parse_duration(start.text or "", "intervalStart")
            intervals.append(Interval(offset, _read_quantity(quantity)))
    except InvalidOffer as error:
        raise InvalidOffer(f"{error} See interval {len(intervals) + 1}.") from None
    return tuple(intervals)


def _read_trend(trend: Element) -> Trend:
    return Trend(read_number(text_of(trend, QM("perMonth"))), read_optional_time(trend, _UNTIL))


def _read_spike(spike: Element) -> Spike:
    quantity = _read_quantity(child(spike, QM("quantity")))
    return Spike(read_time(spike, _START), read_time(spike, _END), quantity)


def _add_quantity(parent: Element, quantity: Quantity) -> None:
    name, fields = _NAMES[type(quantity)]
    element = add(parent, QM("quantity"))
    element.set(_XSI_TYPE, f"{QM.prefix}:{name}")
    if quantity.units is not None:
        element.set("units", quantity.units)
    for field in fields:
        add(element, QM(field), getattr(quantity, field))
    if isinstance(quantity, Pmf):
        for value, prob in quantity.points:
            etree.SubElement(element, _TUPLE, value=to_text(value), prob=to_text(prob))


def _read_quantity(element: Element) -> Quantity:
    kind, _ = _TYPES[element.get(_XSI_TYPE, "").strip().rpartition(":")[2]]
    units = element.get("units")
    if issubclass(kind, Pmf):
        points = [
            (read_number(t.get("value", "")), read_number(t.get("prob", ""))) for t in element
        ]
        return Pmf(tuple(points), units=units)
    return kind(*[read_number(field.text or "") for field in element], units=units)
