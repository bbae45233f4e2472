"""Seeded reservations as varied as a real pool's, and a small pool of wide distributions."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from random import Random

from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant, LogNormal, Normal, Pmf, Quantity
from tests.support.parts import DAY, HOUR, MINUTE, MONDAY

POOL = "compute"
NOW = MONDAY - DAY
ZONES = (
    "UTC",
    "Europe/Berlin",
    "America/New_York",
    "America/Los_Angeles",
    "Asia/Kolkata",
    "Australia/Sydney",
)
_LARGEST = 4000
_NOTHING = Constant(0)

_Steps = list[tuple[timedelta, Quantity]]


def _pmf(random: Random, peak: float) -> Pmf:
    """Draw a usual, a busy and a rare amount, in whole units up to `peak`."""
    low = max(1, round(peak * random.uniform(0.2, 0.4)))
    middle = max(low + 1, round(peak * random.uniform(0.5, 0.7)))
    values = low, middle, max(middle + 1, round(peak))
    usual, rare = random.randint(50, 80), random.randint(1, 10)
    probs = usual / 100, (100 - usual - rare) / 100, rare / 100
    return Pmf(tuple(zip(values, probs, strict=True)))


def _office_hours(random: Random, peak: float) -> tuple[Recurrence, _Steps]:
    amount, opens, closes = _pmf(random, peak), random.randint(7, 10), random.randint(16, 19)
    day: _Steps = [(opens * HOUR, amount), (closes * HOUR, _NOTHING)]
    return Recurrence.WEEKLY, [(nth * DAY + at, level) for nth in range(5) for at, level in day]


def _nightly_batch(random: Random, peak: float) -> tuple[Recurrence, _Steps]:
    opens = random.randrange(8) * 30 * MINUTE
    closes = opens + random.randint(2, 5) * HOUR
    return Recurrence.DAILY, [(opens, _pmf(random, peak)), (closes, _NOTHING)]


def _weekly_profile(random: Random, peak: float) -> tuple[Recurrence, _Steps]:
    levels = [_pmf(random, peak * random.uniform(0.3, 1)) for _ in range(28)]
    return Recurrence.WEEKLY, [(6 * nth * HOUR, level) for nth, level in enumerate(levels)]


def _month_end(random: Random, peak: float) -> tuple[Recurrence, _Steps]:
    opens = random.randint(24, 26) * DAY
    return Recurrence.MONTHLY, [(opens, _pmf(random, peak)), (27 * DAY + 18 * HOUR, _NOTHING)]


def _odd_period(random: Random, peak: float) -> tuple[Recurrence, _Steps]:
    busy, period = random.randint(2, 8) * HOUR, random.choice([36, 60, 72, 101, 240]) * HOUR
    return Recurrence.PERIODIC, [
        (0 * HOUR, _pmf(random, peak)),
        (busy, _NOTHING),
        (period, _NOTHING),
    ]


def _one_off(random: Random, peak: float) -> tuple[Recurrence, _Steps]:
    return Recurrence.NONE, [(0 * HOUR, _pmf(random, peak))]


_PERCENT = {
    _office_hours: 30,
    _nightly_batch: 25,
    _weekly_profile: 20,
    _month_end: 5,
    _odd_period: 5,
    _one_off: 15,
}


def _part(
    start: datetime,
    length: timedelta,
    recurrence: Recurrence,
    steps: Iterable[tuple[timedelta, Quantity]],
    zone: str = "UTC",
) -> Part:
    return Part(
        pool=POOL,
        start=start,
        end=start + length,
        recurrence=recurrence,
        intervals=tuple(Interval(*step) for step in steps),
        time_zone=zone,
    )


def reservation(random: Random, largest: float = _LARGEST) -> Part:
    """Draw one reservation. Peaks are log-uniform, so most are small and a few are huge."""
    (kind,) = random.choices(list(_PERCENT), list(_PERCENT.values()))
    recurrence, steps = kind(random, 3 * (largest / 3) ** random.random())
    start = MONDAY + random.randrange(60 * 24) * HOUR
    is_one_off = recurrence is Recurrence.NONE
    life = random.randint(2, 14 * 24) * HOUR if is_one_off else random.randint(30, 365) * DAY
    return _part(start, life, recurrence, steps, random.choice(ZONES))


def reservations(count: int, seed: int = 1, largest: float = _LARGEST) -> list[Part]:
    random = Random(seed)
    return [reservation(random, largest) for _ in range(count)]


def daily_series(amount: float) -> Part:
    """Return six months of 9:00 to 17:00 in Berlin, from the second week on."""
    steps: _Steps = [(9 * HOUR, Constant(amount)), (17 * HOUR, _NOTHING)]
    return _part(MONDAY + 7 * DAY, 182 * DAY, Recurrence.DAILY, steps, "Europe/Berlin")


def thirteen_profiles(seed: int = 1) -> list[Part]:
    """Return 90 days of 3 weekly log-normal and 10 daily normal profiles, for 1,000 cores."""
    random, parts = Random(seed), []
    for nth in range(13):
        is_weekly = nth < 3
        means = [random.uniform(15, 45) for _ in range(168 if is_weekly else 24)]
        levels = [LogNormal(m, m / 2) if is_weekly else Normal(m, m / 4) for m in means]
        steps = [(hour * HOUR, level) for hour, level in enumerate(levels)]
        recurrence = Recurrence.WEEKLY if is_weekly else Recurrence.DAILY
        parts.append(_part(MONDAY, 90 * DAY, recurrence, steps, ZONES[nth % 3]))
    return parts


def week_of(amount: float) -> Part:
    """Return a constant amount for the second week."""
    return _part(MONDAY + 7 * DAY, 7 * DAY, Recurrence.NONE, [(0 * HOUR, Constant(amount))])
