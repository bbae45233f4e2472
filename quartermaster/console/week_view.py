"""A week of one pool, hour by hour: what is free, what is the viewer's, and what is chosen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, takewhile

from quartermaster.console.context import page_context
from quartermaster.model.accounts import Role
from quartermaster.model.agreements.parts import Part
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.pools import Pool, Vacancy
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.services.agreements.agenda import read_agenda

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_SHADES = 4
_PREFIXES = ("", *"kMGTPE")
_MOST_OCCURRENCES = 2_000


@dataclass
class Hour:
    # On the viewer's clock.
    wall: datetime
    start: datetime
    end: datetime
    # "past" or "skipped" if it cannot be booked.
    closed: str = ""
    # The least in the hour. None if the site could not say.
    free: float | None = None
    # From 0 for nothing free to `_SHADES`.
    shade: int | None = None
    mine: list[str] = field(default_factory=list)
    is_chosen: bool = False

    @property
    def free_in_short(self) -> str:
        """What is free in a few characters, rounded down so that it promises no more."""
        if self.free is None:
            return ""
        power = min(int(math.log10(max(self.free, 10) / 10) // 3), len(_PREFIXES) - 1)
        amount = self.free / 1000**power
        steps = 1 if amount >= (10 if power else 100) else 10
        return f"{math.floor(amount * steps + 1e-9) / steps:g}{_PREFIXES[power]}"

    def touches(self, span: Occurrence | Vacancy) -> bool:
        return span.start < self.end and (span.end is None or self.start < span.end)


@dataclass(frozen=True)
class Week:
    pool: Pool
    days: list[date]
    # For each hour of the day, that hour of each day.
    rows: list[list[Hour]]
    # Why what is free is not shown.
    problem: str | None

    @property
    def previous(self) -> date | None:
        return self.days[0] - 7 * _DAY if self.rows[0][0].start > page_context().now else None

    @property
    def next(self) -> date:
        return self.days[0] + 7 * _DAY


def week_of(pool: Pool, day: date, chosen: Sequence[Part]) -> Week:
    """Return the week that holds the day, or the present one if that is later."""
    context = page_context()
    day = max(day, context.now.astimezone(context.zone).date())
    days = [day + (nth - day.weekday()) * _DAY for nth in range(7)]
    rows = [[_hour(datetime.combine(each, time(hour))) for each in days] for hour in range(24)]
    start, end = max(rows[0][0].start, context.now), rows[-1][-1].end
    try:
        vacancies, problem = context.service.availability(pool.name, start, end), None
    except QuartermasterError as error:
        vacancies, problem = [], str(error)
    # An operator's agenda would hold everyone's.
    viewer = replace(context.account, role=Role.TENANT)
    agenda = read_agenda(context.site, viewer, start, end, context.now, _MOST_OCCURRENCES)
    mine = [each for each in agenda.reserved if each.part.pool == pool.name]
    picked = [
        each
        for part in chosen
        for each in takewhile(
            lambda each: each.start < end, islice(occurrences(part, start), _MOST_OCCURRENCES)
        )
    ]
    for hour in (hour for row in rows for hour in row if not hour.closed):
        hour.free = min((each.free for each in vacancies if hour.touches(each)), default=None)
        if hour.free is not None:
            hour.shade = min(math.ceil(_SHADES * hour.free / (pool.capacity or 1)), _SHADES)
        names = (each.agreement.name or "unnamed" for each in mine if hour.touches(each.occurrence))
        hour.mine = list(dict.fromkeys(names))
        hour.is_chosen = any(map(hour.touches, picked))
    return Week(pool, days, rows, problem)


def _hour(wall: datetime) -> Hour:
    context = page_context()
    start, end = (at.replace(tzinfo=context.zone).astimezone(UTC) for at in (wall, wall + _HOUR))
    return Hour(
        wall, start, end, "past" if end <= context.now else "" if start < end else "skipped"
    )
