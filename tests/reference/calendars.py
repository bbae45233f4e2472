"""When: every setting of a part, one by one, with datetime and zoneinfo."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

# No zone is this far from UTC, or has ever moved its clocks this far at once.
MARGIN = timedelta(days=2)
FIXED_PERIODS = {
    "HOURLY": timedelta(hours=1),
    "DAILY": timedelta(days=1),
    "WEEKLY": timedelta(days=7),
}


def boundary_before(recurrence, wall):
    midnight = wall.replace(hour=0, minute=0, second=0, microsecond=0)
    return {
        "HOURLY": midnight.replace(hour=wall.hour),
        "DAILY": midnight,
        "WEEKLY": midnight - timedelta(days=wall.weekday()),
        "MONTHLY": midnight.replace(day=1),
        "YEARLY": midnight.replace(month=1, day=1),
    }[recurrence]


def _next_boundary(part, boundary):
    match part.recurrence:
        case "NONE":
            return datetime.max  # noqa: DTZ901
        case "PERIODIC":
            return boundary + max(interval.offset for interval in part.intervals)
        case "MONTHLY":
            return (boundary + timedelta(days=31)).replace(day=1)
        case "YEARLY":
            return boundary.replace(year=boundary.year + 1)
        case _:
            return boundary + FIXED_PERIODS[part.recurrence]


def _wall_clock_settings(part, first_boundary, last_wall, offered):
    """In wall-clock order. An offset of zero comes after an offset of one whole period."""
    intervals = sorted(part.intervals, key=lambda interval: interval.offset)
    boundary = first_boundary
    while boundary <= last_wall:
        following = _next_boundary(part, boundary)
        for interval in intervals:
            runs_on = offered and part.recurrence in FIXED_PERIODS
            if interval.offset <= following - boundary or runs_on:
                yield boundary + interval.offset, interval
            elif offered and interval.quantity.value == 0:
                yield following, interval
        boundary = following


@lru_cache(maxsize=256)
def settings(part, until, offered=False):
    """Each (instant, interval) that takes effect before `until` and the part's end, in order.

    A booked part skips an offset that its period lacks. In an `offered` one, of constants, it runs
    on into the next hour, day or week, and a release comes at the end of a short month or year.
    """
    zone = ZoneInfo(part.time_zone)
    until = min(until, part.end or until)
    start_wall = part.start.astimezone(zone).replace(tzinfo=None, fold=0)
    from_start = part.recurrence in ("NONE", "PERIODIC")
    first = start_wall if from_start else boundary_before(part.recurrence, start_wall - MARGIN)
    if offered:
        first = boundary_before(part.recurrence, first - timedelta(microseconds=1))

    found = []
    last = until.replace(tzinfo=None) + MARGIN
    for wall, interval in _wall_clock_settings(part, first, last, offered):
        # With fold=0, a skipped time moves forward by the gap and a repeated one is its first pass.
        instant = wall.replace(tzinfo=zone).astimezone(UTC)
        if from_start:
            instant = max(instant, part.start)
        while found and found[-1][0] >= instant:
            found.pop()
        found.append((instant, interval))
    return tuple(setting for setting in found if part.start <= setting[0] < until)


def interval_at(part, instant):
    """The interval in force; None before the first setting and from the end on."""
    if part.end is not None and instant >= part.end:
        return None
    earlier = settings(part, instant + timedelta(microseconds=1))
    return earlier[-1][1] if earlier else None


def level_at(part, instant):
    """The quantity in force, or None."""
    interval = interval_at(part, instant)
    return interval and interval.quantity
