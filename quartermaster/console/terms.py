"""A part's terms as lines for a page."""

from calendar import day_abbr
from collections import defaultdict
from datetime import datetime, timedelta

from quartermaster.console.context import page_context
from quartermaster.console.times import when
from quartermaster.formats.parsing.quantities import format_follow, format_quantity
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.quantities import Constant, Quantity, is_zero
from quartermaster.model.agreements.wording import describe_quantity, describe_range
from quartermaster.model.time.deviations import FOR_GOOD
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import describe_number

_DAY = timedelta(days=1)
_PERIODS = {Recurrence.DAILY: _DAY, Recurrence.WEEKLY: 7 * _DAY}
# A profile that was fitted to usage has hundreds of levels, each with many points.
_LEVELS_SHOWN, _INTERVALS_SHOWN = 3, 14


def terms_of(part: Part, is_bid: bool = False) -> dict[str, str]:
    levels = dict.fromkeys(i.quantity for i in part.intervals if not is_zero(i.quantity))
    lines = {
        "Pool": part.pool,
        "Quantity": f"{len(levels)} levels"
        if len(levels) > _LEVELS_SHOWN
        else " / ".join(quantity_in(level, part.pool) for level in levels) or "0",
        "Start": when(part.start),
        "End": when(part.end),
        "Repeats": _repeats(part, with_quantities=len(levels) > 1),
        "Skips": "; ".join(
            span_of(skip.start, None if skip.end == FOR_GOOD else skip.end) for skip in part.skips
        ),
        "Adds": "; ".join(
            f"{quantity_in(spike.quantity, part.pool)}, {span_of(spike.start, spike.end)}"
            for spike in part.spikes
        ),
        "Trend": part.trend and f"{describe_number(part.trend.per_month * 100)}% a month",
        "Follows": part.follow and format_follow(part.follow),
        "Group": part.group,
        "Requires": ", ".join(map(str, part.requires)),
        "Each": ", ".join(f"{name} {format_quantity(share)}" for name, share in part.each.items()),
        "Fixed": ", ".join(part.fixed),
    }
    if is_bid:
        # A bid's part records the size of the auction.
        lines["Quantity"] = f"A share of {lines['Quantity']}, by auction"
    return {label: text for label, text in lines.items() if text}


def brief_quantity(part: Part) -> str:
    """Format what a part reserves for a list: one amount, or the range of its demand."""
    known = page_context().known_pools.get(part.pool or "")
    levels = [each.quantity for each in part.intervals if not is_zero(each.quantity)]
    return describe_range(levels or [Constant(0)], known.units if known else "")


def brief_recurrence(part: Part) -> str:
    """Format how a part repeats for a list: "Once", "Daily", "Weekdays" or "Mon, Thu"."""
    if part.recurrence is Recurrence.NONE:
        return "Once"
    if part.recurrence is Recurrence.PERIODIC:
        return f"Every {describe_length(part.intervals[-1].offset)}"
    if part.recurrence is not Recurrence.WEEKLY or len(part.intervals) > _INTERVALS_SHOWN:
        return part.recurrence.capitalize()
    days = sorted({i.offset.days % 7 for i in part.intervals if not is_zero(i.quantity)})
    named = ", ".join(day_abbr[day] for day in days)
    return "Weekdays" if days == [0, 1, 2, 3, 4] else f"Weekly on {named}"


def summary_of(part: Part) -> str:
    """Say in one sentence what a part reserves."""
    how = brief_recurrence(part)
    repeats = "" if part.recurrence is Recurrence.NONE else f" ({how[0].lower()}{how[1:]})"
    return f"{brief_quantity(part)} of {part.pool}, {span_of(part.start, part.end)}{repeats}."


def span_of(start: datetime, end: datetime | None) -> str:
    """Format a span, with its day only once if it has only one."""
    if end is None:
        return f"from {when(start)} on"
    opens, closes = when(start), when(end)
    day = opens.rpartition(" ")[0]
    return f"{opens} to {closes.removeprefix(day).strip()}"


def quantity_in(quantity: Quantity, pool: str | None) -> str:
    """Format a quantity, in its pool's units if it has none and the site knows them."""
    known = page_context().known_pools.get(pool or "")
    return describe_quantity(quantity, known.units if known else "")


def amount_in(amount: float, pool: str) -> str:
    return quantity_in(Constant(amount), pool)


def _repeats(part: Part, *, with_quantities: bool) -> str | None:
    if part.recurrence is Recurrence.NONE:
        return None
    # Its hours are on its own clock, which need not be the viewer's.
    zone = "" if part.time_zone == page_context().zone.key else f" ({part.time_zone} time)"
    period, offsets = _PERIODS.get(part.recurrence), [i.offset for i in part.intervals]
    if not (period and 1 < len(offsets) <= _INTERVALS_SHOWN and offsets[-1] <= period):
        return f"{brief_recurrence(part)}{zone}"
    days = defaultdict(list)
    for interval, closes in zip(part.intervals, [*offsets[1:], offsets[0] + period], strict=True):
        if not is_zero(interval.quantity):
            opens = interval.offset
            last = f"{day_abbr[closes.days % 7]} " if closes - opens > _DAY else ""
            hours = f"{_clock(opens)} to {last}{_clock(closes)}"
            if with_quantities:
                hours += f", {quantity_in(interval.quantity, part.pool)}"
            days[hours].append("daily" if period == _DAY else day_abbr[opens.days % 7])
    runs = "; ".join(f"{', '.join(names)} {hours}" for hours, names in days.items())
    return f"{runs}{zone}"


def _clock(offset: timedelta) -> str:
    return f"{offset.seconds // 3600:02}:{offset.seconds // 60 % 60:02}"
