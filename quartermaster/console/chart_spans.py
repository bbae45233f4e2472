"""The span of time that a chart shows, and the steps into which it is divided."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from quartermaster.model.errors import InvalidRequest

_SECOND, _MINUTE = timedelta(seconds=1), timedelta(minutes=1)
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_FIRST_YEAR, _LAST_YEAR = 1970, 9998
_SHORTEST, _LONGEST = 10 * _MINUTE, 31 * _DAY


class Scale(NamedTuple):
    longest: timedelta
    # Each has its own values under the pointer.
    step: timedelta
    # Between rows of a table.
    row: timedelta
    # Between labels of the time axis.
    label: timedelta
    label_format: str


# No span has more than 200 steps, which bounds the work of a page.
_SCALES = (
    Scale(30 * _MINUTE, 15 * _SECOND, _MINUTE, 5 * _MINUTE, "%H:%M"),
    Scale(3 * _HOUR, _MINUTE, 10 * _MINUTE, 30 * _MINUTE, "%H:%M"),
    Scale(12 * _HOUR, 5 * _MINUTE, 30 * _MINUTE, 2 * _HOUR, "%H:%M"),
    Scale(30 * _HOUR, 15 * _MINUTE, _HOUR, 4 * _HOUR, "%H:%M"),
    Scale(60 * _HOUR, 30 * _MINUTE, 2 * _HOUR, 12 * _HOUR, "%a %H:%M"),
    Scale(4 * _DAY, 30 * _MINUTE, 3 * _HOUR, _DAY, "%a %-d"),
    Scale(8 * _DAY, _HOUR, 6 * _HOUR, _DAY, "%a %-d"),
    Scale(16 * _DAY, 2 * _HOUR, 12 * _HOUR, 3 * _DAY, "%-d %b"),
    Scale(timedelta.max, 4 * _HOUR, _DAY, 7 * _DAY, "%-d %b"),
)


@dataclass(frozen=True)
class ChartSpan:
    # Both in UTC.
    start: datetime
    end: datetime
    zone: ZoneInfo

    @classmethod
    def of_days(cls, first: date, days: int, zone: ZoneInfo) -> "ChartSpan":
        midnight = datetime.combine(first, time(), zone)
        return cls(midnight.astimezone(UTC), (midnight + days * _DAY).astimezone(UTC), zone)

    @classmethod
    def between(cls, start: datetime, end: datetime, zone: ZoneInfo) -> "ChartSpan":
        """Return a span of whole steps, lengthened or cut to what a chart can show."""
        start = start.astimezone(UTC)
        # A change of the clock may add an hour to 31 days.
        rough = cls(start, start + min(max(end - start, _SHORTEST), _LONGEST + _HOUR), zone)
        step = min(rough.scale.step, _HOUR)
        opens, closes = rough.floor(rough.start, step), rough.floor(rough.end, step)
        return cls(opens, closes if closes == rough.end else closes + step, zone)

    def as_asked(self, query: Mapping[str, str]) -> "ChartSpan":
        """Return the span that `from` and `to` ask for, or else this one."""
        if "from" not in query and "to" not in query:
            return self
        start, end = (read_time(query.get(name, ""), self.zone) for name in ("from", "to"))
        if end <= start:
            raise InvalidRequest("The chart's end must come after its start.")
        return self.between(start, end, self.zone)

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    @property
    def scale(self) -> Scale:
        return next(scale for scale in _SCALES if self.length <= scale.longest)

    def floor(self, at: datetime, step: timedelta) -> datetime:
        """Round a time down on the viewer's clock, to a step that divides an hour."""
        local = at.astimezone(self.zone)
        return at - (local - local.replace(minute=0, second=0, microsecond=0)) % step

    def ticks(self, step: timedelta) -> list[datetime]:
        """Return the round times on the viewer's clock that lie in the span, without its end."""
        day = self.start.astimezone(self.zone).date()
        if step <= _HOUR:
            first = self.floor(self.start, step)
        else:
            first = datetime.combine(day, time(), self.zone)
        # Longer steps follow the wall clock, so that they meet each midnight.
        count = (self.end - first) // step + 2
        times = {(first + nth * step).astimezone(UTC) for nth in range(count)}
        return sorted(at for at in times if self.start <= at < self.end)

    def edges(self, step: timedelta | None = None) -> list[datetime]:
        """Return the times that divide the span, by default into the steps of its scale."""
        return sorted({self.start, *self.ticks(step or self.scale.step), self.end})

    def zoomed(self, factor: float) -> "ChartSpan | None":
        """Return a span of so many times the length, or None if a chart can go no further."""
        if self.length <= _SHORTEST if factor < 1 else self.length >= _LONGEST - _HOUR:
            return None
        length = min(max(self.length * factor, _SHORTEST), _LONGEST)
        start = self.start + (self.length - length) / 2
        start = self.floor(start, min(replace(self, end=self.start + length).scale.step, _HOUR))
        return self.between(start, start + length, self.zone)

    def shifted(self, times: int) -> "ChartSpan":
        """Return the span so many lengths later. Whole days stay whole when the clock changes."""
        start, end = (at.astimezone(self.zone) for at in (self.start, self.end))
        if start.time() == end.time() == time():
            days = (end - start).days
            return self.of_days(start.date() + times * days * _DAY, days, self.zone)
        return replace(
            self, start=self.start + times * self.length, end=self.end + times * self.length
        )


def read_time(text: str, zone: ZoneInfo) -> datetime:
    """Parse a time from an address. Without an offset it is on the viewer's clock."""
    with suppress(ValueError):
        if _FIRST_YEAR <= (at := datetime.fromisoformat(text)).year <= _LAST_YEAR:
            return at.replace(tzinfo=at.tzinfo or zone).astimezone(UTC)
    raise InvalidRequest(f"Write a time like 2027-03-29 09:00, from {_FIRST_YEAR} to {_LAST_YEAR}.")


def read_date(text: str) -> date:
    with suppress(ValueError):
        if _FIRST_YEAR <= (day := date.fromisoformat(text)).year <= _LAST_YEAR:
            return day
    raise InvalidRequest(f"Write a date like 2027-03-29, from {_FIRST_YEAR} to {_LAST_YEAR}.")
