"""The content of qm:ReservationIntervalsTerm."""

from typing import Any

from quartermaster.model import limits
from quartermaster.model.deviations import Skip, Spike, Trend
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.parts import Interval, Part
from quartermaster.model.times import format_duration, parse_duration
from quartermaster.wire.elements import Element, add, child, read_number, read_time, text_of
from quartermaster.wire.namespaces import QM
from quartermaster.wire.quantities import add_quantity, read_quantity

_START, _END, _UNTIL = QM("startTime"), QM("endTime"), QM("until")


def add_profile(term: Element, part: Part) -> None:
    if part.group is not None:
        term.set("group", part.group)
    for interval in part.intervals:
        pair = add(term, QM("intervals"))
        add_quantity(pair, interval.quantity)
        add(pair, QM("intervalStart"), format_duration(interval.offset))
    if part.trend:
        trend = add(term, QM("trend"))
        add(trend, QM("perMonth"), part.trend.per_month)
        if part.trend.until:
            add(trend, _UNTIL, part.trend.until)
    for span in (*part.skips, *part.spikes):
        element = add(term, QM("spike" if isinstance(span, Spike) else "skip"))
        add(element, _START, span.start)
        add(element, _END, span.end)
        if isinstance(span, Spike):
            add_quantity(element, span.quantity)


def read_profile(term: Element) -> dict[str, Any]:
    """The fields of a Part that this term holds."""
    trend = term.find(QM("trend"))
    return {
        "group": term.get("group"),
        "intervals": _read_intervals(term.findall(QM("intervals"))),
        "trend": None if trend is None else _read_trend(trend),
        "skips": tuple(
            Skip(read_time(skip, _START), read_time(skip, _END))
            for skip in term.iterfind(QM("skip"))
        ),
        "spikes": tuple(map(_read_spike, term.iterfind(QM("spike")))),
    }


def _read_intervals(pairs: list[Element]) -> tuple[Interval, ...]:
    if len(pairs) > limits.INTERVALS:
        raise InvalidOffer(f"It has {len(pairs)} intervals; the limit is {limits.INTERVALS}.")
    intervals: list[Interval] = []
    try:
        for quantity, start in pairs:
            offset = parse_duration(start.text or "", "intervalStart")
            intervals.append(Interval(offset, read_quantity(quantity)))
    except InvalidOffer as error:
        raise InvalidOffer(f"{error} See interval {len(intervals) + 1}.") from None
    return tuple(intervals)


def _read_trend(trend: Element) -> Trend:
    until = None if trend.find(_UNTIL) is None else read_time(trend, _UNTIL)
    return Trend(read_number(text_of(trend, QM("perMonth"))), until)


def _read_spike(spike: Element) -> Spike:
    quantity = read_quantity(child(spike, QM("quantity")))
    return Spike(read_time(spike, _START), read_time(spike, _END), quantity)
