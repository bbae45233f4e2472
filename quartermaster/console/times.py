"""Times as the viewer reads and types them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from flask import g

from quartermaster.model.time.text import describe_length

_DATE, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(?::[\d.]+)?"
# What `format_time` and `describe_span` write. Text in quotes is a user's, and is passed over.
_IN_UTC = re.compile(
    rf'"[^"]*"|(?P<moment>{_DATE}T{_CLOCK}Z)|from (?P<day>{_DATE}) (?P<opens>{_CLOCK}) UTC'
    rf"(?: to (?:(?P<last_day>{_DATE}) )?(?P<closes>{_CLOCK}) UTC)?"
)


def when(time: datetime | None) -> str:
    """Format a time in the viewer's zone, which the page's foot names."""
    if time is None:
        return "never"
    try:
        return f"{time.astimezone(g.zone):%a %-d %b %Y, %H:%M}"
    except OverflowError:
        return f"{time:%a %-d %b %Y, %H:%M} UTC"


def as_typed(time: datetime) -> str:
    """Format a time for a form, with an offset only in the hour that occurs twice."""
    local = time.astimezone(g.zone)
    is_repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    exact = local if is_repeated else local.replace(tzinfo=None)
    return exact.isoformat(" ", "auto" if time.second or time.microsecond else "minutes")


def time_left(length: timedelta) -> str:
    """Say how much of an allowance is left, rounded down so that it promises no more."""
    hours, rest = divmod(length, timedelta(hours=1))
    unit = timedelta(minutes=1) if length >= timedelta(minutes=1) else timedelta(seconds=1)
    words = [
        describe_length(each) for each in (timedelta(hours=hours), rest // unit * unit) if each
    ]
    return f"{' '.join(words)} left" if words else "used up"


def tomorrow_at(clock: str) -> str:
    """Return tomorrow at this time, as an example that a form would accept."""
    return f"{g.now.astimezone(g.zone).date() + timedelta(days=1)} {clock}"


def in_viewers_zone(sentence: str) -> str:
    """Rewrite the UTC times in a message, which SOAP shares, in the viewer's zone."""
    return _IN_UTC.sub(_converted, sentence)


def _converted(found: re.Match[str]) -> str:
    def at(day: str, clock: str) -> str:
        return when(datetime.fromisoformat(f"{day}T{clock}Z"))

    with suppress(ValueError, OverflowError):
        if found["moment"]:
            return as_typed(datetime.fromisoformat(found["moment"]))
        if day := found["day"]:
            until = found["closes"] and f" to {at(found['last_day'] or day, found['closes'])}"
            return f"from {at(day, found['opens'])}{until or ''}"
    return found[0]
