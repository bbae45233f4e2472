"""Days such as `first monday`, or an RRULE, spelt out as weekly hours with skips between them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise, takewhile
from zoneinfo import ZoneInfo

from dateutil.parser import isoparse
from dateutil.rrule import rrulestr

from quartermaster.formats.parsing.weekly_hours import parse_weekly_hours
from quartermaster.model import limits
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant, is_zero
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.deviations import FOR_GOOD, Skip

_DAY = timedelta(days=1)
_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": -1}
_ORDINALS |= {"1st": 1, "2nd": 2, "3rd": 3, "4th": 4, "5th": 5}
_NTH = "|".join(_ORDINALS)
_WORDS = re.compile(
    rf"(?:every |the )?(?P<nths>(?:(?:{_NTH})(?:,? and |, ?| ))+)(?P<day>[a-z]+)"
    r"(?: (?:of|in) (?:the|each|every) month)?(?: (?P<hours>.+))?"
)
_RRULE = re.compile(r"(?:rrule: ?)?(?P<rule>(?:[a-z]+=[^ ;]*(?:; ?)?)+)(?: (?P<hours>.+))?")
_FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
_WEEKLY_KEYS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY"}
_KEYS = _WEEKLY_KEYS | {"BYMONTH", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYSETPOS"}
_YEARS = 100


@dataclass(frozen=True)
class DayRule:
    """The fields of an RRULE (RFC 5545) that picks days, and the hours on each."""

    text: str
    fields: dict[str, str]
    hours: str

    @property
    def has_end(self) -> bool:
        return bool({"COUNT", "UNTIL"} & self.fields.keys())

    def series(self, span: Part, now: datetime) -> Part:
        """Return a one-off part, of one quantity, reduced to the rule's days and hours."""
        zone, since = ZoneInfo(span.time_zone), now if span.from_now else span.start
        if span.duration or not 2 <= since.year < 9999 - _YEARS:
            raise self._refusal("needs a start before the year 9899, and no window")
        first, repeats = since.astimezone(zone).date(), self._repeats_weekly
        if span.end is None and not (self.has_end or repeats):
            raise self._refusal(
                "is booked occurrence by occurrence, so it needs an end: give one, a duration, "
                "or a COUNT or UNTIL"
            )
        limit = first + _YEARS * 365 * _DAY
        last = min(span.end, FOR_GOOD).astimezone(zone).date() if span.end else date.max
        hours = self._hours_on(zone)
        if repeats and not self.has_end:
            return self._weekly(span, self._days(first, first + 6 * _DAY))
        until = self._until(zone)
        days = [d for d in self._days(first, min(last, limit)) if hours(d)[1] > since]
        days = [d for d in days if hours(d)[0] <= until and hours(d)[0] < (span.end or FOR_GOOD)]
        days = days[: int(self.fields.get("COUNT", len(days)))]
        part = self._weekly(span, days)
        is_counted = len(days) == int(self.fields.get("COUNT", 0))
        if min(last, until.date()) > limit and not is_counted:
            raise self._refusal(f"runs for over {_YEARS} years, which is the limit")
        weekdays = {day.weekday() for day in days}

        def has_others(after: date, before: date) -> bool:
            between = range(1, min((before - after).days, 8))
            return any((after + n * _DAY).weekday() in weekdays for n in between)

        gaps = [(hours(a)[1], hours(b)[0]) for a, b in pairwise(days) if has_others(a, b)]
        if has_others(first - 2 * _DAY, days[0]):
            gaps.append((datetime.combine(first, time(), zone), hours(days[0])[0]))
        # So that a later end never books the days that the rule leaves out.
        gaps.append((hours(days[-1])[1], FOR_GOOD))
        if len(gaps) + len(part.skips) + len(part.spikes) > limits.DEVIATIONS:
            raise self._refusal(
                f"has more than {limits.DEVIATIONS} gaps, which is the limit. Give an earlier end"
            )
        skips = tuple(Skip(*gap) for gap in gaps if gap[0] < gap[1])
        return replace(part, skips=part.skips + skips, end=part.end or hours(days[-1])[1])

    @property
    def _repeats_weekly(self) -> bool:
        fields = self.fields
        often = fields["FREQ"] in ("DAILY", "WEEKLY") and int(fields.get("INTERVAL", 1)) == 1
        return often and fields.keys() <= _WEEKLY_KEYS

    def _weekly(self, span: Part, days: list[date]) -> Part:
        """Return the part with these hours on every weekday that one of the days falls on."""
        if not days:
            raise self._refusal("has no occurrence between the start and the end")
        names = (_NAMES[weekday] for weekday in sorted({day.weekday() for day in days}))
        text, quantity = f"{','.join(names)} {self.hours}", span.intervals[0].quantity
        recurrence, levels = parse_weekly_hours(text, quantity)
        intervals = tuple(Interval(*level) for level in levels.items())
        return replace(span, recurrence=recurrence, intervals=intervals, partial_first=True)

    def _hours_on(self, zone: ZoneInfo) -> Callable[[date], tuple[datetime, datetime]]:
        try:
            levels = parse_weekly_hours(f"monday {self.hours}", Constant(1))[1]
        except InvalidOffer:
            raise self._refusal(
                "has hours that are not understood. Use the 24-hour clock, like 9-17 or 22:30-06:00"
            ) from None
        opens, closes = sorted(levels, key=lambda offset: is_zero(levels[offset]))

        def hours(day: date) -> tuple[datetime, datetime]:
            midnight = datetime.combine(day, time(), zone)
            return (midnight + opens).astimezone(UTC), (midnight + closes).astimezone(UTC)

        return hours

    def _until(self, zone: ZoneInfo) -> datetime:
        if (text := self.fields.get("UNTIL")) is None:
            return FOR_GOOD
        try:
            until = isoparse(text if "T" in text else f"{text}T235959")
        except (ValueError, OverflowError):
            raise self._refusal("has an UNTIL that is no date. Write it like 20400131") from None
        return until if until.tzinfo else until.replace(tzinfo=zone)

    def _days(self, first: date, last: date) -> list[date]:
        rule = ";".join(f"{k}={v}" for k, v in self.fields.items() if k not in ("COUNT", "UNTIL"))
        # The library looks for a next day until 9999. Dates repeat, so start 400 years before.
        ahead = (9999 - last.year) // 400 * 400
        try:
            found = rrulestr(rule, dtstart=datetime.combine(_years_on(first, ahead), time()))
            days = (_years_on(each.date(), -ahead) for each in found)
            return list(takewhile(lambda day: day <= last, days))
        except (ValueError, LookupError, OverflowError):
            raise self._refusal(
                "is not a valid RRULE. Write it like FREQ=MONTHLY;BYDAY=1MO"
            ) from None

    def _refusal(self, why: str) -> InvalidOffer:
        return _refusal(self.text, why)


def _refusal(text: str, why: str) -> InvalidOffer:
    return InvalidOffer(f"during {text[:80]!r} {why}.")


def _years_on(day: date, years: int) -> date:
    return day.replace(year=day.year + years)


def parse_day_rule(text: str) -> DayRule | None:
    """Parse `last thu 9-17` or `FREQ=MONTHLY;BYDAY=1MO 9-10`. Return None for other hours."""
    plain = " ".join(text.lower().split())[: 2 * limits.NAME_LENGTH + 1]
    if len(plain) > 2 * limits.NAME_LENGTH:
        raise _refusal(text, f"is longer than {2 * limits.NAME_LENGTH} characters")
    if match := _WORDS.fullmatch(plain):
        return DayRule(text, _from_words(text, match["nths"], match["day"]), match["hours"] or "")
    if match := _RRULE.fullmatch(plain):
        return DayRule(text, _from_rrule(text, match["rule"]), match["hours"] or "")
    if "freq=" in plain:
        raise _refusal(text, "must be one RRULE and then hours. The start replaces DTSTART")
    return None


def _from_words(text: str, ordinals: str, word: str) -> dict[str, str]:
    nths = ",".join(str(_ORDINALS[nth]) for nth in re.findall(_NTH, ordinals))
    sets = {"day": _NAMES, "weekday": _NAMES[:5]}
    names = sets.get(word) or [n for n in _NAMES if len(word) >= 3 and f"{n}s".startswith(word)]
    if not names:
        raise _refusal(text, 'names no day. Write it like "first monday 9-10" or "last weekday"')
    if re.match(r"\s*every(?!.*month)", text, re.I) and nths in ("2", "3", "4", "5"):
        raise _refusal(
            text,
            'could count weeks, or days in the month. Leave out "every" for the month, or write '
            "it like FREQ=WEEKLY;INTERVAL=2;BYDAY=MO",
        )
    return {"FREQ": "MONTHLY", "BYDAY": ",".join(n[:2].upper() for n in names), "BYSETPOS": nths}


def _from_rrule(text: str, rule: str) -> dict[str, str]:
    pairs = [pair.strip().partition("=") for pair in rule.upper().split(";") if pair.strip()]
    fields = {key: value for key, _, value in pairs}
    if len(fields) < len(pairs):
        raise _refusal(text, "has a field twice")
    if unknown := fields.keys() - _KEYS:
        raise _refusal(
            text, f"has {min(unknown)}. A rule picks days; put the hours after it, like 9-17"
        )
    if fields.get("FREQ") not in _FREQUENCIES:
        raise _refusal(text, f"needs a FREQ of {', '.join(_FREQUENCIES)}")
    for key in ("INTERVAL", "COUNT"):
        if not re.fullmatch("0*[1-9][0-9]{0,4}", fields.get(key, "1")):
            raise _refusal(text, f"needs a whole {key} from 1 to 99999")
    # The library drops these silently, or takes a list of both forms as their intersection.
    counted = [bool(re.search(r"\d", day)) for day in fields.get("BYDAY", "").split(",")]
    if any(counted) and (fields["FREQ"] in ("DAILY", "WEEKLY") or not all(counted)):
        raise _refusal(text, "can number the days of BYDAY only all at once, in a month or a year")
    if "0" in (fields.get("BYMONTHDAY", "").lstrip("+-").split(",")):
        raise _refusal(text, "has a BYMONTHDAY of 0. Days count from 1, or back from -1")
    return fields
