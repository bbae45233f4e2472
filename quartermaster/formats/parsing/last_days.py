"""The last day of a series. As an end, a date alone is the midnight at which that day begins."""

from dataclasses import replace
from datetime import datetime, time, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.time.deviations import FOR_GOOD

_DAY = timedelta(days=1)


def day_left_out(part: Part, typed_in: str | None = None) -> str | None:
    """Say so if a series ends as a day begins on which it would have had hours.

    `typed_in` is the time zone in which the end was given, if not the series' own.
    """
    if (midnight := _closing_midnight(part, typed_in)) is None:
        return None
    # Imported here because it loads numpy, which most commands do without.
    from quartermaster.model.time.occurrences import occurrences

    # Without skips, since a series by a rule of days has one from its last occurrence on.
    longer = replace(part, end=midnight + _DAY, skips=(), spikes=())
    if next(occurrences(longer, midnight), None) is None:
        return None
    return (
        f"The series ends as {midnight:%A %-d %B %Y} begins, so nothing is booked on that day. "
        f"To end after it, give the end {(midnight + _DAY).date()}."
    )


def through_the_night(part: Part) -> Part:
    """Return a series that ends at midnight with all of the night that began on its last day."""
    from quartermaster.model.time.occurrences import occurrences

    if (midnight := _closing_midnight(part)) is None:
        return part
    longer = occurrences(replace(part, end=midnight + _DAY), midnight - _DAY)
    for each in takewhile(lambda each: each.start < midnight, longer):
        if each.end and midnight < each.end < midnight + _DAY:
            return replace(part, end=each.end)
    return part


def _closing_midnight(part: Part, zone: str | None = None) -> datetime | None:
    is_series = part.partial_first or part.recurrence is not Recurrence.NONE
    if not (is_series and part.end) or part.end >= FOR_GOOD - 2 * _DAY:
        return None
    end = part.end.astimezone(ZoneInfo(zone or part.time_zone))
    return end if end.time() == time() else None
