"""Parse occurrences (named by their start or their day), trends and spikes."""

import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from quartermaster.formats.parsing.times import parse_moment
from quartermaster.model.agreements.parts import Part
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.deviations import Trend

_TREND = re.compile(
    r"([-+]?(?:\d+(?:\.\d+)?|\.\d+)) ?(%)?(?: ?(?:a|per|/) ?month)?(?: until (.+))?", re.I
)
_SPIKE = re.compile(r"(?P<quantity>.+?) from (?P<start>.+?) to (?P<end>.+)", re.I)


def parse_start(text: str, field: str, part: Part, time_zone: str | None) -> datetime:
    """Parse an occurrence's start or day. A day is in `time_zone`, or else in the part's zone."""
    from quartermaster.model.time.occurrences import occurrences

    if (day := _day(text)) is None:
        return parse_moment(text, field, time_zone)
    zone = time_zone or part.time_zone
    midnight, clock = parse_moment(str(day), field, zone), ZoneInfo(zone)
    # One that is under way is cut to start just before midnight, and so is told apart.
    ahead = (each.start for each in occurrences(part, midnight - timedelta(microseconds=1)))
    that_day = takewhile(lambda start: start.astimezone(clock).date() <= day, ahead)
    starts = sorted(set(islice((start for start in that_day if start >= midnight), 8)))
    # With a zone, a date also spells its midnight.
    if len(starts) == 1 or (time_zone and midnight in starts):
        return starts[0]
    if not starts:
        raise InvalidOffer(f'Part "{part.name}" has no occurrence that starts on {day} ({zone}).')
    raise InvalidOffer(
        f'Several occurrences of part "{part.name}" start on {day}. Give {field} the start of '
        f"one, like {starts[0].astimezone(clock).isoformat()}."
    )


def parse_skipped(text: str, field: str, part: Part, time_zone: str | None) -> datetime:
    """Parse the start or the day of an occurrence that may have been skipped."""
    return parse_start(text, field, replace(part, skips=(), spikes=()), time_zone)


def parse_move(
    old: str, new: str, field: str, part: Part, time_zone: str | None
) -> tuple[datetime, datetime]:
    """Parse an occurrence's old and new start. Moved to a day, it keeps its time of day."""
    start, zone = parse_start(old, field, part, time_zone), time_zone or part.time_zone
    if day := _day(new):
        time_of_day = start.astimezone(ZoneInfo(zone)).time()
        return start, parse_moment(f"{day}T{time_of_day}", field, zone)
    return start, parse_moment(new, field, time_zone)


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        return None


def parse_trend(text: str, time_zone: str | None) -> Trend:
    """Parse a trend like `5%`, `0.05`, or `5% a month until 2041-01-01T00:00Z`."""
    match = _TREND.fullmatch(" ".join(text.split()))
    # A bare 1 could be 1% or 100%.
    if not match or (not match[2] and abs(float(match[1])) >= 1):
        raise InvalidOffer(
            f"The trend {text[:80]!r} is not understood. Write the growth in a month like 5%, "
            'or "5% until 2041-01-01T00:00Z".'
        )
    until = parse_moment(match[3], "The trend's until", time_zone) if match[3] else None
    return Trend(float(match[1]) / (100 if match[2] else 1), until)


def split_spike(text: str) -> dict[str, str]:
    """Split `4 from TIME to TIME` into the keys that a spike has in a reservation file."""
    if match := _SPIKE.fullmatch(" ".join(text.split())):
        return match.groupdict()
    raise InvalidOffer(
        f"The spike {text[:80]!r} is not understood. "
        'Write it like "4 from 2040-01-02T09:00Z to 2040-01-02T12:00Z".'
    )
