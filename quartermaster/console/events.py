"""An agenda as calendar events, laid out by the days of a time zone."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from quartermaster.console.words import named
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.agreements.degradations import Cut, Maintenance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.wording import describe_range
from quartermaster.model.time.occurrences import Occurrence
from quartermaster.model.units import describe_amount
from quartermaster.services.agreements.agenda import Agenda, Reserved

_DAY = timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class CalendarEvent:
    # The same for each occurrence of a part, in every version.
    series: str
    start: datetime
    end: datetime | None
    title: str
    detail: str
    # None for maintenance.
    agreement: Agreement | None = None
    cuts: Sequence[Cut] = ()

    def mark(self, day: "Day | None" = None) -> str:
        """Return "maintenance", "degraded", "pending" or "", for one day or for any time."""
        if self.agreement is None:
            return "maintenance"
        if is_cut(self.cuts, self, day or self):
            return "degraded"
        return "pending" if self.agreement.state is State.PENDING else ""


@dataclass(frozen=True)
class Day:
    date: date
    zone: ZoneInfo
    start: datetime
    end: datetime
    events: list[CalendarEvent] = field(default_factory=list)

    def hours_of(self, event: CalendarEvent) -> str:
        if event.end is None or event.end >= self.end:
            return "All day" if event.start <= self.start else f"From {self._clock(event.start)}"
        if event.start < self.start:
            return f"Until {self._clock(event.end)}"
        return f"{self._clock(event.start)}\N{EN DASH}{self._clock(event.end)}"

    def _clock(self, moment: datetime) -> str:
        # On the day that the clock changes, a time alone can mean two moments.
        pattern = "%H:%M" if self.end - self.start == _DAY else "%H:%M %Z"
        return moment.astimezone(self.zone).strftime(pattern)


def cuts_of(agreement: Agreement, part: Part) -> list[Cut]:
    return [cut for each in agreement.degradations if each.part == part.name for cut in each.cuts]


def is_cut(cuts: Sequence[Cut], *spans: CalendarEvent | Day | Occurrence) -> bool:
    """Whether a cut has an instant in common with all of these."""
    start, end = max(span.start for span in spans), earliest(*(span.end for span in spans))
    ends = ((cut, earliest(cut.end, end)) for cut in cuts)
    return any(last is None or max(cut.start, start) < last for cut, last in ends)


def events_of(agenda: Agenda, viewer: Account) -> list[CalendarEvent]:
    """Return the events, maintenance first, so that a full day never hides it."""
    return [
        *(_of_window(window, agenda) for window in agenda.windows),
        *(_of_reserved(reserved, agenda, viewer) for reserved in agenda.reserved),
    ]


def days_of(dates: Sequence[date], zone: ZoneInfo) -> list[Day]:
    def midnight(day: date) -> datetime:
        return datetime.combine(day, time(), zone).astimezone(UTC)

    return [Day(each, zone, midnight(each), midnight(each + _DAY)) for each in dates]


def spread(events: Sequence[CalendarEvent], days: Sequence[Day]) -> None:
    """Put each event on every day that it touches."""
    starts, ends = [day.start for day in days], [day.end for day in days]
    for event in events:
        last = bisect_left(starts, event.end) if event.end else len(days)
        for day in days[bisect_right(ends, event.start) : last]:
            day.events.append(event)


def _of_window(window: Maintenance, agenda: Agenda) -> CalendarEvent:
    size = describe_amount(window.amount, agenda.units[window.pool]) if window.amount else "all"
    return CalendarEvent(
        series=window.key,
        start=window.start,
        end=window.end,
        title=window.reason or window.pool,
        detail=f"{size} of {window.pool}",
    )


def _of_reserved(reserved: Reserved, agenda: Agenda, viewer: Account) -> CalendarEvent:
    agreement, part, quantity = reserved.agreement, reserved.part, reserved.occurrence.quantity
    # A peer may have gone, and its pools with it.
    units = agenda.units.get(part.placed_in, "units")
    whose = "" if agreement.tenant == viewer.name else f" for {agreement.tenant}"
    return CalendarEvent(
        series=f"{agreement.key}/{part.name}",
        start=reserved.occurrence.start,
        end=reserved.occurrence.end,
        title=named(agreement),
        detail=f"{describe_range([quantity], units)} of {part.placed_in}{whose}",
        cuts=cuts_of(agreement, part),
        agreement=agreement,
    )
