"""Seeded random parts, aimed at the places where calendars go wrong."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.time.deviations import Skip, Spike, Trend
from tests.reference.calendars import FIXED_PERIODS, boundary_before
from tests.reference.demand import exact, scale

QUARTER, HOUR, DAY = timedelta(minutes=15), timedelta(hours=1), timedelta(days=1)
STEADY_ZONES = ("UTC", "Asia/Kathmandu")
# Lord Howe moves by half an hour, Troll by two; Santiago and Havana move at midnight.
CHANGING_ZONES = (
    "Europe/Berlin",
    "America/New_York",
    "Australia/Lord_Howe",
    "America/Santiago",
    "America/Havana",
    "Antarctica/Troll",
)
MONTH_ENDS = tuple(
    datetime(*day, tzinfo=UTC)
    for day in [(2027, 3, 1), (2027, 5, 1), (2028, 1, 1), (2028, 2, 29), (2028, 3, 1), (2029, 1, 1)]
)
WEEK_DIVISORS = (90 * timedelta(minutes=1), 8 * HOUR, DAY, 28 * HOUR, 7 * DAY)
PERIOD_LENGTHS = {name: [period] for name, period in FIXED_PERIODS.items()} | {
    "MONTHLY": [days * DAY for days in (28, 29, 30, 31)],
    "YEARLY": [365 * DAY, 366 * DAY],
    "NONE": [DAY, 7 * DAY],
}
# Some sums of these meet an assurance exactly. The thirds sum to 1 only give or take rounding.
PROBABILITIES = (
    (0.9, 0.1),
    (0.95, 0.05),
    (0.99, 0.01),
    (0.5, 0.5),
    (0.7, 0.2, 0.1),
    (0.9, 0.0, 0.1),
    (0.3333333, 0.3333333, 0.3333333),
)


@cache
def clock_changes(zone, year):
    first = datetime(year, 1, 1, tzinfo=UTC)
    times = (first + 2 * QUARTER * step for step in range(365 * 48))
    offsets = ((time, time.astimezone(ZoneInfo(zone)).utcoffset()) for time in times)
    return [time for (_, before), (time, after) in pairwise(offsets) if before != after]


def draw_quantity(random, pool, share=0.5):
    """Up to `share` of the pool, in tenths of the pool or finer, and at times in other units."""
    units = random.choice([None, "GiB", "MiB", "TiB", "GB"]) if pool.units == "GiB" else None
    steps = random.choice([10, 10, 40, 100])

    def amount():
        in_pool_units = exact(pool.capacity) * random.randint(0, max(1, int(share * steps))) / steps
        return round(float(in_pool_units / scale(units, pool)), 6)

    match random.choice(["constant", "constant", "range", "pmf", "pmf", "pmf"]):
        case "constant":
            return Constant(amount(), units=units)
        case "range":
            low = amount()
            return Range(low, round(low + 2 * amount(), 6), units=units)
        case _:
            probabilities = random.choice(PROBABILITIES)
            values = sorted(amount() for _ in probabilities)
            points = list(zip(values, probabilities, strict=True))
            random.shuffle(points)
            return Pmf(tuple(points), units=units)


@dataclass(frozen=True, kw_only=True)
class Mix:
    """Parts that start within `lead` before `focus`; many of their settings fall close to it."""

    focus: datetime
    zones: tuple[str, ...]
    lead: timedelta
    recurrences: tuple[Recurrence, ...] = tuple(Recurrence)
    periods: tuple[timedelta, ...] = WEEK_DIVISORS
    endless: float = 0
    share: float = 0.5

    @property
    def last_end(self):
        """No part starts after this, or has an end after it."""
        return self.focus + 2 * self.lead + DAY

    def part(self, random, pool):
        zone, recurrence = random.choice(self.zones), random.choice(self.recurrences)
        start = self._near_focus(random) - random.choice([0, 1, 1]) * _up_to(random, self.lead)
        end = start + QUARTER + _up_to(random, 2 * self.lead)
        period = random.choice(PERIOD_LENGTHS.get(recurrence, self.periods))
        offsets = {
            self._offset(random, recurrence, ZoneInfo(zone), start, period)
            for _ in range(random.randint(1, 3))
        }
        levels = {offset: draw_quantity(random, pool, self.share) for offset in sorted(offsets)}
        for offset in sorted(offsets):
            if random.random() < 0.6:
                levels[offset + QUARTER * random.randint(1, 6)] = Constant(0)
        if recurrence is Recurrence.PERIODIC:
            levels = {at % period: level for at, level in levels.items()} | {period: Constant(0)}
        return Part(
            pool=pool.name,
            start=start,
            end=None if random.random() < self.endless else end,
            intervals=tuple(Interval(*pair) for pair in levels.items()),
            recurrence=recurrence,
            time_zone=zone,
            group=random.choice([None, None, "web", "batch"]),
        )

    def deviating_part(self, random, pool):
        """With any of skips, spikes, a trend and shares of the pool's other dimensions."""
        part = self.part(random, pool)

        def spans():
            for _ in range(random.choice([0, 1, 3])):
                near = random.choice([self.focus, part.start + _up_to(random, self.lead)])
                start = min(max(near, part.start), part.end - QUARTER)
                yield start, min(start + QUARTER + _up_to(random, 3 * DAY), part.end)

        quantities = iter(lambda: draw_quantity(random, pool, self.share), None)
        amounts = (quantity for quantity in quantities if quantity.kind != "range")
        until = random.choice([None, part.start + DAY * random.choice([28, 30, 31, 61])])
        shares = [Constant(2), Constant(8, units="GiB"), Constant(512, units="MiB")]
        return replace(
            part,
            skips=tuple(Skip(*span) for span in spans()),
            spikes=tuple(Spike(*span, next(amounts)) for span in spans()),
            trend=random.choice([None, Trend(random.choice([0.05, 0.5, 1, -0.5]), until)]),
            each={name: random.choice(shares) for name in pool.dimensions if random.random() < 0.7},
        )

    def _near_focus(self, random):
        stray = random.choice([0] * 8 + [7_000_000, 1])
        return self.focus + QUARTER * random.randint(-8, 8) + timedelta(microseconds=stray)

    def _offset(self, random, recurrence, zone, start, period):
        if random.random() < 0.4:
            return random.choice([0 * DAY, 0 * DAY, period, period + HOUR, _up_to(random, period)])
        # Counted on the wall clock, so that it can name a time that does not exist.
        focus_wall = self.focus.astimezone(zone).replace(tzinfo=None)
        wall = focus_wall + (self._near_focus(random) - self.focus)
        if recurrence in ("NONE", "PERIODIC"):
            return abs(wall - start.astimezone(zone).replace(tzinfo=None))
        return wall - boundary_before(recurrence, wall)


def _up_to(random, span):
    return QUARTER * random.randint(0, span // QUARTER)


def around_a_clock_change(random, year=2027, **fields):
    zone = random.choice(CHANGING_ZONES)
    zones = (zone, zone, zone, random.choice(CHANGING_ZONES), random.choice(STEADY_ZONES))
    return Mix(focus=random.choice(clock_changes(zone, year)), zones=zones, **fields)


def around_a_month_end(random, **fields):
    zones = (*STEADY_ZONES, random.choice(CHANGING_ZONES))
    return Mix(focus=random.choice(MONTH_ENDS), zones=zones, **fields)
