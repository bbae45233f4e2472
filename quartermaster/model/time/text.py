"""Times and durations as text."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import isodate

from quartermaster.model import limits
from quartermaster.model.errors import InvalidOffer

_END_OF_DAY = re.compile(r"(?<=[T ])24:00(:00(\.0+)?)?(?=$|[Z+-])")


def parse_time(text: str, field: str) -> datetime:
    """Read an ISO 8601 time with an offset, as UTC. Digits past the microsecond are dropped."""
    text = text.strip()
    spelling, days_on = _END_OF_DAY.subn("00:00", text.upper())
    try:
        time = datetime.fromisoformat(spelling) + timedelta(days=days_on)
    except (ValueError, OverflowError):
        raise InvalidOffer(
            f'{field} "{text[:80]}" is not a time between the years 1 and 9999. '
            "Write it like 2040-01-02T09:00:00Z."
        ) from None
    return in_utc(time, field)


def in_utc(time: datetime, field: str) -> datetime:
    if time.utcoffset() is None:
        raise InvalidOffer(
            f"{field} {time.isoformat()} has no offset from UTC. Add Z, or one like +02:00."
        )
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise InvalidOffer(f"{field} must lie between the years 1 and 9999 in UTC.") from None


def check_ahead(time: datetime | None, field: str, now: datetime) -> None:
    if time is not None and time <= now:
        raise InvalidOffer(
            f"{field} {format_time(time)} has passed; it is {format_time(now)} here. "
            "Give a later time."
        )


# Profiles repeat the same few hundred offsets.
@lru_cache(maxsize=16_384)
def parse_duration(text: str, field: str) -> timedelta:
    """Read an ISO 8601 duration. Months and years have no fixed length, so they are refused."""
    if len(text) > limits.NAME_LENGTH:
        raise InvalidOffer(
            f"{field} is longer than {limits.NAME_LENGTH} characters. Write it like PT90M."
        )
    text = text.strip()
    try:
        # isodate takes a T with nothing after it.
        duration = isodate.parse_duration("" if text.endswith("T") else text)
    except (ValueError, ArithmeticError):
        raise InvalidOffer(
            f'{field} "{text[:80]}" is not a duration. Write it like PT90M or P2DT9H.'
        ) from None
    if not isinstance(duration, timedelta):
        raise InvalidOffer(
            f'{field} "{text[:80]}" counts months or years, whose length varies. '
            "Write days (P31D), or PT1M for a minute."
        )
    if abs(duration.days) > limits.OFFSET_DAYS:
        raise InvalidOffer(f"{field} is past the limit of {limits.OFFSET_DAYS} days.")
    return duration


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


@lru_cache(maxsize=16_384)
def format_duration(duration: timedelta) -> str:
    return str(isodate.duration_isoformat(duration)) if duration else "PT0S"


def describe_length(length: timedelta) -> str:
    """Write a length for people, in the largest unit that divides it: `7 days`, `90 minutes`."""
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    seconds = length.total_seconds()
    unit = next((name for name, size in units.items() if seconds and not seconds % size), "second")
    count = seconds / units.get(unit, 1)
    return f"{count:.15g} {unit}{'' if count == 1 else 's'}"


def describe_shift(length: timedelta) -> str:
    """Write a length in its two largest units, rounded down: `1 day 7 hours`."""
    pieces: list[timedelta] = []
    for unit in (timedelta(days=1), timedelta(hours=1), timedelta(minutes=1), timedelta(seconds=1)):
        count, length = divmod(length, unit)
        if count or pieces:
            pieces.append(count * unit)
    return " ".join(describe_length(each) for each in pieces[:2] if each) or "under a second"


def describe_offset(offset: timedelta) -> str:
    """Write a time within a period: `09:00`, or `09:00 on day 3`."""
    clock = (datetime(2000, 1, 1, tzinfo=UTC) + offset % timedelta(days=1)).time()
    text = clock.isoformat("auto" if clock.second or clock.microsecond else "minutes")
    return f"{text} on day {offset.days + 1}" if offset.days else text


def describe_span(start: datetime, end: datetime | None) -> str:
    """Write a span for people: `from 2027-03-29 07:00 UTC to 08:00 UTC`."""
    opening = f"from {start.date()} {_time_of_day(start)}"
    if end is None:
        return f"{opening} on"
    day = "" if end.date() == start.date() else f"{end.date()} "
    return f"{opening} to {day}{_time_of_day(end)}"


def _time_of_day(time: datetime) -> str:
    return f"{time.time().isoformat('seconds' if time.second else 'minutes')} UTC"
