"""Opening hours such as `weekdays 9-17`, turned into a recurrence and its intervals."""

import re
from datetime import timedelta

from quartermaster.formats.parsing.times import on_24_hour_clock
from quartermaster.model.agreements.parts import Recurrence
from quartermaster.model.agreements.quantities import Constant, Quantity
from quartermaster.model.errors import InvalidOffer

_DAY = timedelta(days=1)
_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SETS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_CLOCK = r"(\d\d?)(?::([0-5]\d))?"
_HOURS = re.compile(rf"([a-z, -]+?)(?: {_CLOCK}-{_CLOCK})?")
_HALF_OF_DAY = re.compile(r"\d ?[ap]\.?m\b")
# Only the closing time says am or pm, as in 9-5pm.
_SHARED_HALF = re.compile(r"(?<= )(1[0-2]|[1-9])((?::\d\d)?)(?=-(\d\d?)(?::\d\d)? ?([ap])\.?m)")


def parse_weekly_hours(
    text: str, quantity: Quantity
) -> tuple[Recurrence, dict[timedelta, Quantity]]:
    plain = re.sub(r" ?[-\N{EN DASH}] ?| to ", "-", " ".join(text.lower().split()))
    plain = plain.replace("noon", "12pm").replace("midnight", "12am")
    # Hours alone mean every day, but a bare 9-17 could be days of the month.
    if plain[:1].isdigit() and (":" in plain or _HALF_OF_DAY.search(plain)):
        plain = f"daily {plain}"
    plain = _SHARED_HALF.sub(_with_half, plain)
    opening, _, closing = plain.rpartition("-")
    if _HALF_OF_DAY.search(opening) and re.fullmatch(r"(1[0-2]|[1-9])(:\d\d)?", closing):
        raise InvalidOffer(f"during {text[:80]!r} needs am or pm after its end too.")
    if not (match := _HOURS.fullmatch(on_24_hour_clock(plain))):
        raise _not_understood(text)
    days = _days(match[1], text)
    opens, closes = (timedelta(0), _DAY)
    if match[2]:
        opens, closes = _hours(match, text, is_explicit=bool(_HALF_OF_DAY.search(closing)))
    recurrence, period = Recurrence.WEEKLY, 7 * _DAY
    if len(days) == 7:
        recurrence, period, days = Recurrence.DAILY, _DAY, {0}
    levels: dict[timedelta, Quantity] = {(d * _DAY + closes) % period: Constant(0) for d in days}
    # Where one day closes as the next opens, the opening wins.
    return recurrence, levels | {day * _DAY + opens: quantity for day in days}


def _with_half(match: re.Match[str]) -> str:
    """Give an opening time the closing time's am or pm, or the other if it would come later."""
    is_same_half = int(match[1]) % 12 < int(match[3]) % 12
    return f"{match[0]}{'a' if (match[4] == 'a') == is_same_half else 'p'}m"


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


def _hours(match: re.Match[str], text: str, is_explicit: bool) -> tuple[timedelta, timedelta]:
    opens, closes = (
        timedelta(hours=int(match[group]), minutes=int(match[group + 1] or 0)) for group in (2, 4)
    )
    if opens >= _DAY or closes > _DAY:
        raise _not_understood(text)
    if closes > opens:
        return opens, closes
    if int(match[2]) <= 12 and not (is_explicit or match[4].startswith("0")):
        raise InvalidOffer(
            f"during {text!r} could end in the afternoon or the next morning. "
            "Write 9-17 or 9am-5pm for the day, and 9-05 to run overnight."
        )
    return opens, closes + _DAY


def _not_understood(text: str) -> InvalidOffer:
    return InvalidOffer(
        f'during {text[:80]!r} is not understood. Write days and hours like "weekdays 9-17", '
        '"daily 22:30-06:00" or "mon,wed-fri 8-12", and give the time zone separately.'
    )
