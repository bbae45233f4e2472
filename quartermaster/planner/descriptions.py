"""What a counter-offer changed, in a sentence."""

from quartermaster.model.negotiations import ChangeKind
from quartermaster.model.parts import Part
from quartermaster.model.quantities import Constant, is_zero
from quartermaster.model.times import describe_span, format_duration
from quartermaster.model.units import format_amount
from quartermaster.planner.desk import Desk
from quartermaster.planner.points import points_of


def describe_change(kind: ChangeKind, asked: Part, offered: Part, desk: Desk) -> str:
    span = describe_span(offered.start, offered.end)
    if kind is ChangeKind.OTHER_POOL:
        return f'In the pool "{offered.pool}" instead of "{asked.pool}".'
    if kind is ChangeKind.LATER_START:
        return f"Starts {format_duration(offered.start - asked.start)} later: {span}."
    if kind is ChangeKind.OTHER_TIME_OF_DAY:
        return _describe_turn(asked, offered)
    old, new = next(
        (a.quantity, b.quantity)
        for a, b in zip(asked.intervals, offered.intervals, strict=True)
        if points_of(a.quantity)[-1][0] > points_of(b.quantity)[-1][0]
    )
    was, most = (format_amount(points_of(quantity)[-1][0]) for quantity in (old, new))
    units = new.units or desk.ledgers[offered.placed_in].pool.units
    if kind is ChangeKind.OTHER_SHAPE:
        return f"The same work on {most} {units} instead of {was}: {span}."
    where = ", and no more than fits in its other intervals" if len(asked.intervals) > 2 else ""
    return (
        f"{'' if isinstance(new, Constant) else 'At most '}{most} {units} instead of {was}{where}."
    )


def _describe_turn(asked: Part, offered: Part) -> str:
    if asked.start != offered.start:
        span = describe_span(offered.start, offered.end)
        way = "earlier" if offered.start < asked.start else "later"
        return f"Starts {format_duration(abs(asked.start - offered.start))} {way}: {span}."
    old, new = (
        next(i.offset for i in p.intervals if not is_zero(i.quantity)) for p in (asked, offered)
    )
    return f"At another time of day: from {format_duration(new)} instead of {format_duration(old)}."
