"""Seeded parts for the planner's benchmarks."""

from datetime import timedelta
from random import Random

from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant, Pmf
from tests.support.parts import DAY, HOUR, MINUTE, MONDAY, daily, once


def pmf(random: Random) -> Pmf:
    usual, rare = random.randint(50, 80), random.randint(1, 10)
    values = random.randint(0, 2), random.randint(3, 5), random.randint(6, 12)
    return Pmf(
        tuple(zip(values, (usual / 100, (100 - usual - rare) / 100, rare / 100), strict=True))
    )


class Weeks:
    """Endless weekly profiles of 168 PMFs, each drawn from `kinds` different ones."""

    def __init__(self, seed: int, kinds: int = 400) -> None:
        self._random = Random(seed)
        pmfs = [pmf(self._random) for _ in range(kinds)]
        self._hours = [[Interval(hour * HOUR, each) for each in pmfs] for hour in range(168)]

    def __call__(self) -> Part:
        intervals = tuple(map(self._random.choice, self._hours))
        start = MONDAY + 7 * DAY * self._random.randrange(8)
        return Part(pool="compute", start=start, end=None, recurrence="WEEKLY", intervals=intervals)


def mixed(random: Random) -> Part:
    """Draw a one-off or daily series within four days: constants, PMFs, half units and groups."""
    halves = Pmf(tuple((value * 0.5, prob) for value, prob in pmf(random).points))
    amount = random.choice([random.randint(1, 4), pmf(random), pmf(random), halves])
    hour, group = random.randrange(18), random.choice([None] * 4 + ["web"])
    if random.random() < 0.5:
        return daily(amount, hour, hour + 6, days=4, group=group)
    start = 24 * random.randrange(4) + hour
    return once(amount, start, start + random.randint(1, 6), group=group)


def awkward(random: Random) -> Part:
    """Draw an endless part in one of three zones, often with a period that fits no other."""
    recurrence = random.choice(["MONTHLY", "YEARLY", "PERIODIC", "PERIODIC", "WEEKLY"])
    opens = random.randrange(20) * HOUR
    intervals = [Interval(opens, pmf(random)), Interval(opens + 2 * HOUR, Constant(0))]
    if recurrence == "PERIODIC":
        period: timedelta = (
            random.choice([36, 47, 101, 240]) * HOUR + random.choice([0, 7]) * MINUTE
        )
        intervals.append(Interval(period, Constant(0)))
    zone = random.choice(["UTC", "Europe/Berlin", "America/New_York"])
    return once(
        0,
        random.randrange(100),
        None,
        recurrence=recurrence,
        intervals=tuple(intervals),
        time_zone=zone,
    )
