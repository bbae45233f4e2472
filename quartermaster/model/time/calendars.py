"""Calendars: a part's level as a step function of time. A "setting" is one change of level."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from quartermaster.model import limits
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.instants import DAY, HOUR, MICROSECOND, NEVER, WEEK, Ints, to_instant
from quartermaster.model.time.zones import zone_named

# The index of the level that holds where no interval does: zero.
IDLE = -1
_FIRST_MONDAY = 4 * DAY
_PERIODS = {Recurrence.HOURLY: HOUR, Recurrence.DAILY: DAY, Recurrence.WEEKLY: WEEK}
# An offset may fit only the longest month or a leap year, so its last setting can be far back.
_CYCLES_BACK = {"M": 3, "Y": 9}
SHORTEST = {"M": 28 * DAY, "Y": 365 * DAY}
_LONGEST = {"M": 31 * DAY, "Y": 366 * DAY}


@dataclass(frozen=True)
class Cycle:
    """A repeating period on a zone's wall clock: a fixed length (from 1970), a month or a year.

    With a period of None nothing repeats, and offsets are plain instants.
    """

    period: int | Literal["M", "Y"] | None
    zone: str = "UTC"

    @property
    def length(self) -> int:
        """The shortest time from one boundary to the next."""
        return SHORTEST[self.period] if isinstance(self.period, str) else self.period or NEVER

    def settings(self, offsets: Ints, start: int, end: int) -> tuple[Ints, Ints]:
        """Return the instants at which sorted `offsets` take effect, and each one's index.

        They run from the last one at or before `start` to the last one before `end`.
        """
        instants, indices = self._around(offsets, start, end)
        first = max(int(instants.searchsorted(start, "right")) - 1, 0)
        last = instants.searchsorted(end)
        return instants[first:last], indices[first:last]

    def _around(self, offsets: Ints, start: int, end: int) -> tuple[Ints, Ints]:
        if self.period is None:
            return np.append(-NEVER, offsets), np.arange(-1, len(offsets)) % len(offsets)
        zone = zone_named(self.zone)
        # Clock changes move a setting by less than this, and no short period is unrolled far.
        margin = 0 if zone.is_steady else 3 * HOUR
        boundaries = self._boundaries(zone.to_wall(start) - margin, zone.to_wall(end) + margin)
        if zone.is_steady and isinstance(self.period, int):
            instants = zone.from_wall((boundaries[:-1, None] + offsets).ravel())
            return instants, np.arange(len(instants)) % len(offsets)
        fits = offsets <= np.diff(boundaries)[:, None]
        instants = zone.from_wall((boundaries[:-1, None] + offsets)[fits])
        indices = np.nonzero(fits)[1]
        return _not_overtaken(instants, indices)

    def _boundaries(self, first_wall: int, last_wall: int) -> Ints:
        if isinstance(self.period, int):
            cycles = np.arange(first_wall // self.period - 1, last_wall // self.period + 2)
            return cycles * self.period
        unit = f"datetime64[{self.period}]"
        first, last = np.array([first_wall, last_wall], "datetime64[us]").astype(unit).astype(int)
        cycles = np.arange(first - _CYCLES_BACK[str(self.period)], last + 2)
        return cycles.astype(unit).astype("datetime64[us]").astype(np.int64)


ONCE = Cycle(None)


def _not_overtaken(instants: Ints, indices: Ints) -> tuple[Ints, Ints]:
    """Drop each setting that a later one reaches first or at the same instant."""
    next_setting = np.append(np.minimum.accumulate(instants[::-1])[::-1][1:], NEVER + 1)
    stands = instants < next_setting
    return instants[stands], indices[stands]


@dataclass(frozen=True, eq=False)
class Calendar:
    """From `start` to `end`, `offsets[i]` sets the level of the part's interval `levels[i]`."""

    cycle: Cycle
    offsets: Ints
    levels: Ints
    start: int
    end: int

    def steps(self, start: int, end: int) -> tuple[Ints, Ints]:
        """Return the start of each stretch in a span, and the interval that holds in it."""
        start, end = max(start, self.start), min(end, self.end)
        if start >= end:
            return self.offsets[:0], self.levels[:0]
        instants, indices = self.cycle.settings(self.offsets, start, end)
        return np.maximum(instants, start), self.levels[indices]

    def unrolled(self) -> "Calendar":
        return _one_off(*self.steps(self.start, self.end), self.end)

    def between(self, start: int, end: int) -> "Calendar":
        start, end = max(start, self.start), min(end, self.end)
        if (start, end) == (self.start, self.end):
            return self
        if self.cycle == ONCE:
            return _one_off(*self.steps(start, end), end)
        return replace(self, start=min(start, end), end=end)


def calendar_of(part: Part) -> Calendar:
    start, end = to_instant(part.start), to_instant(part.end)
    offsets = np.array([interval.offset // MICROSECOND for interval in part.intervals])
    levels = np.arange(len(offsets))
    if part.recurrence is Recurrence.NONE:
        zone = zone_named(part.time_zone)
        instants = np.maximum(zone.from_wall(zone.to_wall(start) + offsets), start)
        return _one_off(*_not_overtaken(instants, levels), end)
    calendar = _recurring(part, offsets, start, end)
    if len(calendar.offsets) * WEEK <= limits.SETTINGS_A_WEEK * calendar.cycle.length:
        return calendar
    return _unrolled(part, calendar)


def _one_off(instants: Ints, levels: Ints, end: int) -> Calendar:
    counts = instants < end
    offsets = np.append(instants[counts], end)
    return Calendar(ONCE, offsets, np.append(levels[counts], IDLE), int(offsets[0]), end)


def _recurring(part: Part, offsets: Ints, start: int, end: int) -> Calendar:
    periodic = part.recurrence is Recurrence.PERIODIC
    if period := int(offsets[-1]) if periodic else _PERIODS.get(part.recurrence):
        cycle = Cycle(period, part.time_zone)
        # An offset of a whole period falls on the next boundary, unless zero is there already.
        levels = np.flatnonzero(offsets < period + (offsets[0] > 0))
        origin = zone_named(part.time_zone).to_wall(start) if periodic else _FIRST_MONDAY
        offsets = (offsets[levels] + origin) % period
        order = offsets.argsort()
        offsets, levels = offsets[order], levels[order]
    else:
        unit: Literal["M", "Y"] = "M" if part.recurrence is Recurrence.MONTHLY else "Y"
        cycle = Cycle(unit, part.time_zone)
        levels = np.flatnonzero(offsets <= _LONGEST[unit])
        offsets = offsets[levels]
    if not len(offsets):
        return _one_off(offsets, levels, end)
    first = start if periodic or part.partial_first else _first_setting(cycle, offsets, start)
    return Calendar(cycle, offsets, levels, min(first, end), end)


def _first_setting(cycle: Cycle, offsets: Ints, start: int) -> int:
    reach = cycle.length
    while not len(ahead := (at := cycle.settings(offsets, start, start + reach)[0])[at >= start]):
        reach *= 2
    return int(ahead[0])


def _unrolled(part: Part, calendar: Calendar) -> Calendar:
    """Unroll a calendar that changes too fast to repeat, or refuse it if it is also long."""
    # The hours around the part are unrolled too, where the zone's clock changes.
    margin = 0 if zone_named(part.time_zone).is_steady else 6 * HOUR
    cycles = (calendar.end - calendar.start + margin) // calendar.cycle.length
    if cycles * len(calendar.offsets) > limits.SETTINGS_A_WEEK:
        raise InvalidOffer(
            f'Part "{part.name}" changes its level more than {limits.SETTINGS_A_WEEK} times a '
            "week, which is the limit. Use a longer period, fewer intervals or an earlier end."
        )
    return calendar.unrolled()
