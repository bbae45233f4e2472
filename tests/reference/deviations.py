"""A part's calendar with its trend, skips and spikes."""

from calendar import monthrange
from collections import defaultdict
from datetime import UTC
from itertools import count
from zoneinfo import ZoneInfo

from tests.reference.calendars import settings
from tests.reference.demand import Scaled, exact


def trend_steps(part, horizon):
    """Each whole calendar month after the start, on the wall clock, up to and including `until`."""
    last = min(filter(None, (horizon, part.end, part.trend.until)))
    wall = part.start.astimezone(ZoneInfo(part.time_zone))
    for months in count(wall.month):
        year, month = wall.year + months // 12, months % 12 + 1
        day = min(wall.day, monthrange(year, month)[1])
        step = wall.replace(year=year, month=month, day=day, fold=0).astimezone(UTC)
        if step > last:
            return
        yield step


def timeline(part, horizon):
    """At each change before `horizon`: (instant, the calendar's interval, every quantity)."""
    set_at = dict(settings(part, horizon)) | ({part.end: None} if part.end else {})
    steps = set(trend_steps(part, horizon)) if part.trend else set()
    edges = {edge for span in (*part.skips, *part.spikes) for edge in (span.start, span.end)}
    latest, growth = None, 1
    for instant in sorted(time for time in {*set_at, *steps, *edges} if time < horizon):
        latest = set_at.get(instant, latest)
        if instant in steps:
            growth *= 1 + exact(part.trend.per_month)
        interval = None if any(s.start <= instant < s.end for s in part.skips) else latest
        base = [Scaled(interval.quantity, growth)] if interval else []
        spikes = [spike.quantity for spike in part.spikes if spike.start <= instant < spike.end]
        yield instant, interval, (*base, *spikes)


def merged(parts, horizon):
    """At each change of any part: the instant, and each part's (interval, quantities)."""
    changes = defaultdict(dict)
    for index, part in enumerate(parts):
        for instant, interval, quantities in timeline(part, horizon):
            changes[instant][index] = interval, quantities
    in_force = dict.fromkeys(range(len(parts)), (None, ()))
    for instant in sorted(changes):
        in_force |= changes[instant]
        yield instant, tuple(in_force.values())
