"""Opening hours such as `weekdays 9-17`, turned into a recurrence and its intervals."""

import re
from datetime import timedelta

from quartermaster.model.agreements.parts import Recurrence
from quartermaster.model.agreements.quantities import Constant, Quantity
from quartermaster.model.errors import InvalidOffer

_DAY = timedelta(days=1)
_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SETS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_CLOCK = r"(\d\d?)(?::([0-5]\d))?"
_HOURS = re.compile(rf"([a-z, -]+?)(?: {_CLOCK}-{_CLOCK})?")


def parse_weekly_hours(
    text: str, quantity: Quantity
) -> tuple[Recurrence, dict[timedelta, Quantity]]:
    plain = re.sub(r" ?[-\N{EN DASH}] ?| to ", "-", " ".join(text.lower().split()))
    if not (match := _HOURS.fullmatch(plain)):
        raise _not_understood(text)
    days = _days(match[1], text)
    opens, closes = _hours(match, text) if match[2] else (timedelta(0), _DAY)
    recurrence, period = Recurrence.WEEKLY, 7 * _DAY
    if len(days) == 7:
        recurrence, period, days = Recurrence.DAILY, _DAY, {0}
    levels: dict[timedelta, Quantity] = {(d * _DAY + closes) % period: Constant(0) for d in days}
    # Where one day closes as the next opens, the opening wins.
    return recurrence, levels | {day * _DAY + opens: quantity for day in days}


def _days(words: str, text: str) -> set[int]:
    days: set[int] = set()
    for run in words.replace(",", " ").split():
        first, _, last = _SETS.get(run, run).partition("-")
        start, end = _weekday(first, text), _weekday(last or first, text)
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    if not days:
        raise _not_understood(text)
    return days


def _weekday(word: str, text: str) -> int:
    for number, name in enumerate(_NAMES):
        if len(word) >= 3 and f"{name}s".startswith(word):
            return number
    raise _not_understood(text)


def _hours(match: re.Match[str], text: str) -> tuple[timedelta, timedelta]:
    opens, closes = (
        timedelta(hours=int(match[group]), minutes=int(match[group + 1] or 0)) for group in (2, 4)
    )
    if opens >= _DAY or closes > _DAY:
        raise _not_understood(text)
    if closes > opens:
        return opens, closes
    if int(match[2]) <= 12 and not match[4].startswith("0"):
        raise InvalidOffer(
            f"during {text!r} could end in the afternoon or the next morning. "
            "Use the 24-hour clock: 9-17 for the day, 9-05 to run overnight."
        )
    return opens, closes + _DAY


def _not_understood(text: str) -> InvalidOffer:
    return InvalidOffer(
        f'during {text[:80]!r} is not understood. Write days and hours like "weekdays 9-17", '
        '"daily 22:30-06:00" or "mon,wed-fri 8-12", and give the time zone separately.'
    )
