"""Parse times as spreadsheets, databases and people write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from quartermaster.formats.usage_files.tables import Table
from quartermaster.model.time.instants import SECOND, to_instant, to_time

# The count of seconds, milliseconds, microseconds or nanoseconds, from 1985 to 2096.
_EPOCH_SECONDS = (5e8, 4e9)
# A spreadsheet's count of days, over the same years.
_SERIAL_DAYS = (31_000, 72_000)
_SERIAL_START = datetime.fromisoformat("1899-12-30")
_COUNT = re.compile(r"\d+([.,]\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})")
_CLOCK = re.compile(
    r"(?:(?<=\d)T|\bAT )?(?<!\d)(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?:(?P<half>[AP])\.?M\.?)? ?(?P<utc>Z|UTC|GMT)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?( UTC)?"
)
_YEAR_LAST = re.compile(r"(?<![\d/.-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_FILLER = re.compile(r"\b(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(ST|ND|RD|TH)\b|(?<=SEP)T\b")
_DATE_FORMATS = (
    "%Y %m %d",
    *(
        layout.format(month)
        for layout in ("%d {} %Y", "{} %d %Y", "%d {} %y", "%Y {} %d")
        for month in ("%b", "%B")
    ),
)


class Timestamps:
    """Reads the times in some columns of one table."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        self._table, self._columns = table, columns
        self._reading = table.source.reading
        self._zone = ZoneInfo(self._reading.time_zone or "UTC")

    def instants_of(self, text: str, line: int) -> tuple[int, int]:
        """Return the first and last instant that the text can mean. Two if clocks go back."""
        text = " ".join(text.upper().split())
        try:
            time = self._time(text, line)
        except (ValueError, OverflowError):
            raise self._table.source.fault(
                line,
                f"{text!r:.80} is not a date and time. Write it like 2024-01-31T09:00:00Z or "
                "2024-01-31 10:00+01:00, or in seconds since 1970.",
            ) from None
        if time.tzinfo is not None:
            return (instant := to_instant(time)), instant
        if self._reading.time_zone is None:
            self._reading.note(
                "Times without an offset were read as UTC. If they are local, give --time-zone."
            )
        first, last = (to_instant(time.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        if first > last:
            raise self._table.source.fault(
                line,
                f"the clocks in {self._zone} skipped {text!r}. "
                "Give the --time-zone that the file was written in.",
            )
        return first, last

    def _time(self, text: str, line: int) -> datetime:
        if compact := _COMPACT.fullmatch(text):
            text = "T".join(compact.groups())
        elif _COUNT.fullmatch(text) and (counted := _from_count(float(text.replace(",", ".")))):
            return counted
        elif _COUNT.fullmatch(text) and len(text) != len("20240131"):
            raise ValueError(text)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if not (clock := _CLOCK.search(text)):
            return datetime.fromisoformat(self._date(text, line).isoformat())
        day = self._date(f"{text[: clock.start()]} {text[clock.end() :]}".strip(" ,"), line)
        hour = int(clock["hour"])
        if clock["half"] and hour <= 12:
            hour = hour % 12 + 12 * (clock["half"] == "P")
        elif hour == 24:
            day, hour = day + timedelta(days=1), 0
        offset = clock["offset"] or ("Z" if clock["utc"] else "")
        return datetime.fromisoformat(f"{day}T{hour:02}:{clock['rest']}{offset}")

    def _date(self, text: str, line: int) -> date:
        text = _FILLER.sub("", text).strip(" ,")
        if match := _YEAR_LAST.fullmatch(text):
            one, other, year = int(match[1]), int(match[3]), int(match[4])
            if one != other and self._day_first is None:
                raise self._table.source.fault(
                    line,
                    f"{text!r} can have the day or the month first. "
                    "Say which with --day-first or --month-first.",
                )
            day, month = (one, other) if self._day_first else (other, one)
            if month > 12 >= day:
                raise self._table.source.fault(
                    line,
                    f"{text!r} does not have the {'day' if self._day_first else 'month'} first, "
                    "as the file is read. Use one order throughout (--day-first, --month-first).",
                )
            return date(year if year > 99 else 2000 + year, month, day)
        words = " ".join(re.findall(r"\d+|[^\W\d]+", text))
        for layout in _DATE_FORMATS:
            with suppress(ValueError):
                return datetime.strptime(words, layout).replace(tzinfo=UTC).date()
        raise ValueError(text)

    @cached_property
    def _day_first(self) -> bool | None:
        """Whether the day comes first, by the first unambiguous date; None if unsure."""
        if self._reading.day_first is not None:
            return self._reading.day_first
        dotted = True
        for cell in self._table.cells_in(self._columns):
            if match := _YEAR_LAST.search(cell):
                if max(int(match[1]), int(match[3])) > 12:
                    return int(match[1]) > 12
                dotted &= match[2] == "."
        # Those who write dates with dots put the day first.
        return dotted or None


def epoch_instant(count: float) -> int | None:
    for scale in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= count / scale < _EPOCH_SECONDS[1]:
            return round(count / scale * SECOND)
    return None


def _from_count(count: float) -> datetime | None:
    if _SERIAL_DAYS[0] <= count < _SERIAL_DAYS[1]:
        return _SERIAL_START + timedelta(seconds=round(count * 86_400))
    instant = epoch_instant(count)
    return None if instant is None else to_time(instant)
