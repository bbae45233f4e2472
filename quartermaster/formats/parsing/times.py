"""Times and lengths of time as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import describe_length, in_utc, parse_duration, parse_time

NOW = "now"

# Only a small m is a minute: 1M could be a month.
_SHORT_LENGTH = re.compile(r"(\d+[wW])?(\d+[dD])?((?:[\d.]+[hH])?(?:[\d.]+m)?(?:[\d.]+[sS])?)")
_UNIT_WORD = re.compile(r"(?i)(?<=\d)(week|day|hour|hr|minute|min|second|sec)s?(?![a-z])")
_ONE_DIGIT_HOUR = re.compile(r"(?<=-\d\d[Tt ])(?=\d:\d\d)")
_TWELVE_HOUR = re.compile(r"(?i)(?<![\d:])(1[0-2]|0?[1-9])((?::\d\d){0,2}) ?([ap])\.?m\b\.?")
# As Slurm writes a time limit. A bare 9-17 is left out: those are hours of a day.
_CLOCK_LENGTH = re.compile(
    r"(?:(\d+)-(?=\d+:|00))?(\d+)(?(1)|(?=:\d+:))(?::([0-5]\d))?(?::([0-5]\d))?"
)


def on_24_hour_clock(text: str) -> str:
    """Rewrite each time like `5pm` or `9:30 a.m.` as `17:00` or `09:30`."""

    def rewritten(time: re.Match[str]) -> str:
        return f"{int(time[1]) % 12 + 12 * (time[3] in 'pP'):02}{time[2] or ':00'}"

    return _TWELVE_HOUR.sub(rewritten, text)


def parse_opening(text: str, field: str, time_zone: str | None) -> datetime | str:
    """Parse a start. "now" stays a word, so that the site's clock says when that is."""
    return NOW if text.strip().lower() == NOW else parse_moment(text, field, time_zone)


def parse_moment(text: str, field: str, time_zone: str | None = None) -> datetime:
    """Parse a time. One without an offset is read in `time_zone`, and refused if that is None."""
    if text.strip().lower() == NOW:
        return datetime.now(UTC).replace(microsecond=0)
    # The tables print times with "UTC" after them.
    text = re.sub(r"(?i) ?UTC$", "Z", on_24_hour_clock(text.strip()))
    text = _ONE_DIGIT_HOUR.sub("0", text)
    if time_zone is not None:
        # Imported here because it loads numpy, and the commands import this module at start-up.
        from quartermaster.model.time.zone_names import check_zone

        check_zone(time_zone)
        with suppress(ValueError):
            if (wall := datetime.fromisoformat(text)).tzinfo is None:
                local = wall.replace(tzinfo=ZoneInfo(time_zone))
                # A date alone is the start of its day, whatever the clock then shows.
                if len(text) > len("2040-01-02"):
                    _check_occurs_once(local, field)
                return in_utc(local, field)
    return parse_time(text, field)


def _check_occurs_once(local: datetime, field: str) -> None:
    """Refuse a time that the clocks skip or repeat."""
    before, after = (local.replace(fold=fold).utcoffset() or timedelta(0) for fold in (0, 1))
    if before == after:
        return
    subject = f"{field} {local:%H:%M} on {local.date()}"
    if before < after:
        raise InvalidOffer(
            f"{subject} does not exist in {local.tzinfo}: the clocks go forward by "
            f"{describe_length(after - before)} then. Give an earlier or a later time."
        )
    first, second = (local.replace(fold=fold).isoformat(" ", "minutes") for fold in (0, 1))
    raise InvalidOffer(
        f"{subject} comes twice in {local.tzinfo}, as the clocks go back. "
        f"Write {first} for the first, or {second} for the second."
    )


def parse_end(text: str, field: str, time_zone: str | None) -> datetime | str:
    never = text.strip().lower() in ("never", "infinity")
    return "never" if never else parse_moment(text, field, time_zone)


def parse_length(text: str, field: str) -> timedelta:
    """Parse a duration like `90m`, `1h30m`, `2 days`, Slurm's `2-01:30:00` or ISO 8601's."""
    text = _UNIT_WORD.sub(lambda word: word[1][0].lower(), "".join(text.split()))
    if text == "0":
        return timedelta(0)
    if limit := _CLOCK_LENGTH.fullmatch(text):
        text = "P{}DT{}H{}M{}S".format(*limit.groups("0"))
    elif re.fullmatch(r"\d{1,4}:\d\d", text):
        raise InvalidOffer(
            f"{field} {text!r} could be hours and minutes or, as in Slurm, minutes and seconds. "
            "Write it like 01:30:00 or 90m."
        )
    elif text and (short := _SHORT_LENGTH.fullmatch(text)):
        weeks, days, clock = short.groups("")
        text = f"P{weeks}{days}{clock and 'T'}{clock}"
    elif not text.upper().startswith("P"):
        raise InvalidOffer(
            f"{field} {text[:80]!r} is not a length of time. Write it like 90m, 8h, 2d or PT1H30M."
        )
    return parse_duration(text.upper(), field)
