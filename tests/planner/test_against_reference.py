"""The ledger and the reference planner hear the same offers and must give the same answers."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count
from random import Random

import pytest

from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.pools import Dimension, Pool
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.placement.shrinking import largest_ranges
from tests.reference import draws
from tests.reference import planner as reference
from tests.reference.demand import exact, scale
from tests.reference.draws import DAY, HOUR, WEEK_DIVISORS, Mix
from tests.reference.planner import Booking

NONE, PERIODIC, HOURLY, DAILY, WEEKLY, MONTHLY, YEARLY = Recurrence
YEAR = 366 * DAY
COMPUTE = Pool("compute", 10, "nodes", 0.99, 0)
at = datetime.fromisoformat
LATER = at("2028-01-01T00:00Z")


class Comparison:
    def __init__(self, pool, horizon):
        self.pool, self.horizon = pool, horizon
        self.ledger, self.booked, self.ids = Ledger(pool), {}, count(1)
        self.verdicts = Counter()

    def offer(self, part, tenant="alice"):
        """Check the ledger's answer, book the part if it fits, and return the shortfall."""
        offered = Booking(part, tenant)
        shortfall = self.ledger.shortfall(part, tenant)
        lack = reference.worst_lack(self.pool, self.booked.values(), offered, self.horizon)
        if shortfall is None:
            assert lack is None, f"overbooked by {part}"
            self.verdicts["admitted"] += 1
            self._place(offered)
        elif shortfall.exact:
            assert lack is not None, f"{shortfall} But {part} fits."
            self.verdicts["refused"] += 1
            self._check_figures(shortfall, offered, lack)
        else:
            assert self._has_odd_period(part), f"{shortfall} But {part} lines up."
            assert shortfall.short_by >= (float(lack.short_by) if lack else 0) - 1e-9
            self.verdicts["refused by a bound"] += 1
        return shortfall

    def add(self, part, tenant):
        key = next(self.ids)
        self.ledger.add(key, part, tenant)
        self.booked[key] = Booking(part, tenant)

    def remove(self, key):
        self.ledger.remove(key)
        del self.booked[key]

    def play(self, random, mix, offers, removals=0.2):
        for _ in range(offers):
            self.offer(mix.part(random, self.pool), random.choice(["alice", "bob"]))
            if self.booked and random.random() < removals:
                self.remove(random.choice(list(self.booked)))
        return self.verdicts

    def _about(self, amount):
        """The ledger rounds demand up to a tiny share of the pool. Verdicts get no such slack."""
        return pytest.approx(float(amount), abs=1e-10 * self.pool.capacity)

    def _has_odd_period(self, part):
        parts = [part, *(booking.part for booking in self.booked.values())]
        return any(p.recurrence is PERIODIC and 7 * DAY % p.intervals[-1].offset for p in parts)

    def _check_figures(self, shortfall, offered, lack):
        pool, others = self.pool, list(self.booked.values())
        everyone = [*others, offered]
        start = shortfall.start
        short_then = -reference.room_at(pool, everyone, start)
        assert shortfall.short_by == self._about(lack.short_by)
        assert shortfall.short_by == self._about(short_then)
        # The earliest among equals; lacks that differ by less than the rounding count as equal.
        assert start == lack.start or short_then < lack.short_by
        assert shortfall.largest_fit == self._about(max(0, reference.room_at(pool, others, start)))
        assert shortfall.probability == pytest.approx(
            reference.probability_at(pool, everyone, start)
        )
        last = (shortfall.end or self.horizon) - timedelta(microseconds=1)
        assert last >= start
        assert shortfall.short_by == self._about(-reference.room_at(pool, everyone, last))

    def _place(self, offered):
        placed = largest_ranges(self.ledger, offered.part, offered.tenant)
        if any(interval.quantity.kind == "range" for interval in offered.part.intervals):
            self._check_ranges(offered, placed)
        else:
            assert placed == offered.part
        self.add(placed, offered.tenant)

    def _check_ranges(self, offered, placed):
        pool, others = self.pool, self.booked.values()
        assert reference.fits(pool, others, replace(offered, part=placed), self.horizon)
        largest = reference.largest_constants(pool, others, offered.part, self.horizon)
        for asked, got in zip(offered.part.intervals, placed.intervals, strict=True):
            if asked.quantity.kind != "range":
                assert got == asked
                continue
            size = scale(asked.quantity.units, pool)
            low, high = exact(asked.quantity.min) * size, exact(asked.quantity.max) * size
            value = exact(got.quantity.value) * scale(got.quantity.units, pool)
            best = min(high, largest.get(asked.offset, high))
            assert low <= value <= high
            assert float(value) == self._about(best) or self._has_odd_period(offered.part)


def draw_pool(random):
    capacity, units = random.choice([(10, "nodes"), (0.3, "cores"), (2048, "GiB")])
    assurance = random.choice([0.5, 0.9, 0.95, 0.99, 0.9975, 1])
    return Pool("pool", capacity, units, assurance, correlation=random.choice([0, 0, 0.05, 0.5, 1]))


def ending(mix):
    return mix, mix.last_end


def endless_weeks(random, periods=WEEK_DIVISORS, common_period=7 * DAY):
    """Once every end has passed and every part has begun, the common period repeats."""
    mix = Mix(
        focus=random.choice(draws.MONTH_ENDS),
        zones=draws.STEADY_ZONES,
        lead=10 * DAY,
        recurrences=(NONE, PERIODIC, PERIODIC, HOURLY, DAILY, WEEKLY),
        periods=periods,
        endless=0.6,
    )
    return mix, mix.last_end + 21 * DAY + common_period


def endless_years(random, around):
    """A level depends only on the weekday of 1 January and on whether this year or the last is a
    leap year. Any 28 years before 2100 hold every such case. A first setting can take 4 years."""
    mix = around(
        random,
        lead=20 * DAY,
        recurrences=(NONE, PERIODIC, WEEKLY, WEEKLY, MONTHLY, MONTHLY, YEARLY),
        periods=(7 * DAY,),
        endless=0.7,
        share=0.7,
    )
    return mix, mix.last_end + (4 + 28 + 1) * YEAR


# Name: how to draw a mix and its horizon, the number of ledgers, and the offers to each.
RUNS = {
    "clock changes": (lambda r: ending(draws.around_a_clock_change(r, lead=DAY)), 12, 25),
    "month ends": (lambda r: ending(draws.around_a_month_end(r, lead=3 * DAY)), 10, 25),
    "long series": (lambda r: ending(draws.around_a_clock_change(r, lead=40 * DAY)), 3, 20),
    "far future": (lambda r: ending(draws.around_a_clock_change(r, 2490, lead=DAY)), 4, 25),
    "endless weeks": (endless_weeks, 3, 20),
    "endless periods": (lambda r: endless_weeks(r, (36 * HOUR, 2 * DAY, 3 * DAY), 42 * DAY), 3, 20),
    "endless clock changes": (lambda r: endless_years(r, draws.around_a_clock_change), 3, 12),
    "endless months": (lambda r: endless_years(r, draws.around_a_month_end), 3, 12),
}


@pytest.mark.parametrize("name", RUNS)
def test_random_offers_and_removals_get_the_answers_of_the_reference(name):
    draw_mix, ledgers, offers = RUNS[name]
    verdicts = Counter()
    for seed in range(ledgers):
        random = Random(f"{name} {seed}")
        mix, horizon = draw_mix(random)
        verdicts += Comparison(draw_pool(random), horizon).play(random, mix, offers)
    assert min(verdicts["admitted"], verdicts["refused"]) > 0.15 * ledgers * offers


@pytest.mark.parametrize("seed", range(8))
def test_skips_spikes_trends_and_dimensions_get_the_verdicts_of_the_reference(seed):
    random = Random(seed)
    around = random.choice([draws.around_a_clock_change, draws.around_a_month_end])
    mix = around(random, lead=45 * DAY, recurrences=(NONE, NONE, DAILY, WEEKLY, MONTHLY), share=0.4)
    pool = draw_pool(random)
    pool = replace(pool, dimensions={"memory": Dimension(4 * pool.capacity, "GiB")})
    ledger, booked = Ledger(pool), []
    for key in range(20):
        offered = Booking(mix.deviating_part(random, pool), random.choice(["alice", "bob"]))
        shortfall = ledger.shortfall(offered.part, offered.tenant)
        assert (shortfall is None) == reference.fits(pool, booked, offered, mix.last_end), offered
        if shortfall is None:
            ledger.add(key, offered.part, offered.tenant)
            booked.append(offered)
        else:
            view = reference.in_dimension(pool, [*booked, offered], shortfall.dimension)
            lacking = -reference.room_at(*view, shortfall.start)
            rounding = 1e-10 * view[0].capacity
            assert shortfall.short_by == pytest.approx(float(lacking), abs=rounding), offered
    assert 0 < len(booked) < 20


@pytest.mark.parametrize(("correlation", "capacity"), [(0, 56), (0.5, 108), (1, 106)])
def test_a_ledger_with_over_a_hundred_parts_gives_the_same_answers(correlation, capacity):
    random = Random(correlation)
    comparison = Comparison(replace(COMPUTE, capacity=capacity, correlation=correlation), LATER)
    small = [Constant(0.5), Pmf(((0, 0.9), (1, 0.1))), Pmf(((0, 0.5), (0.5, 0.3), (1, 0.2)))]

    def draw(quantity):
        start = at("2027-03-27T00:00Z") + DAY * random.choice([0, 0, 0, 0, 1])
        part = series(random.choice([NONE, DAILY]), start, {0 * HOUR: quantity})
        group = random.choice([None, None, None, "web"])
        return replace(part, end=start + 2 * DAY, group=group), f"tenant{random.randrange(4)}"

    for _ in range(110):
        comparison.add(*draw(random.choice(small)))
    for _ in range(40):
        peak = random.randint(1, 16)
        if not comparison.offer(
            *draw(random.choice([Constant(peak), Pmf(((0, 0.9), (peak, 0.1)))]))
        ):
            comparison.remove(
                random.choice([max(comparison.booked)] * 3 + [min(comparison.booked)])
            )
    assert len(comparison.booked) == 110
    assert min(comparison.verdicts["admitted"], comparison.verdicts["refused"]) >= 6


def series(recurrence, start, levels, zone="UTC"):
    intervals = tuple(Interval(*pair) for pair in levels.items())
    return Part(
        pool="compute",
        start=start,
        end=None,
        intervals=intervals,
        recurrence=recurrence,
        time_zone=zone,
    )


def pulse(recurrence, offset, zone="UTC", *, length=HOUR, period=None, start="2027-01-01T00:00Z"):
    levels = {0 * HOUR: Constant(0), offset: Constant(6), offset + length: Constant(0)}
    if period:
        levels[period] = Constant(0)
    return series(recurrence, at(start), levels, zone)


# Two endless parts of 6 nodes each, and the first time that they meet.
FAR_CLASHES = {
    "day 366 on a Monday": (
        pulse(YEARLY, 365 * DAY + HOUR),
        pulse(WEEKLY, HOUR),
        "2040-12-31T01:00Z",
    ),
    "day 366 on a Wednesday, after the leap year that 2100 skips": (
        pulse(YEARLY, 365 * DAY + HOUR, start="2093-01-01T00:00Z"),
        pulse(WEEKLY, 2 * DAY + HOUR),
        "2104-12-31T01:00Z",
    ),
    "29 February": (
        pulse(YEARLY, 59 * DAY + HOUR, start="2028-06-01T00:00Z"),
        pulse(MONTHLY, 28 * DAY + HOUR),
        "2032-02-29T01:00Z",
    ),
    "Berlin's summer time on 25 March": (
        pulse(YEARLY, 83 * DAY + 12 * HOUR, "Europe/Berlin"),
        pulse(DAILY, 10 * HOUR),
        "2029-03-25T10:00Z",
    ),
    "the weeks in which only New York has summer time": (
        pulse(DAILY, 9 * HOUR, "America/New_York", start="2027-04-01T00:00Z"),
        pulse(DAILY, 14 * HOUR, "Europe/Berlin"),
        "2027-10-31T13:00Z",
    ),
    "a period that drifts by a minute a week": (
        pulse(PERIODIC, 0 * HOUR, period=7 * DAY + HOUR / 60, start="2027-01-04T00:00Z"),
        pulse(WEEKLY, 10 * HOUR),
        "2037-05-18T10:00Z",
    ),
    "a start in a far year": (
        pulse(DAILY, 10 * HOUR, "Europe/Berlin"),
        pulse(NONE, 8 * HOUR, start="2047-07-01T00:00Z"),
        "2047-07-01T08:00Z",
    ),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", FAR_CLASHES)
def test_a_clash_is_found_however_far_away_it_is(name, order):
    *parts, clash = FAR_CLASHES[name]
    first, second = parts[::order]
    comparison = Comparison(COMPUTE, at(clash) + DAY)
    assert comparison.offer(first) is None
    shortfall = comparison.offer(second)
    assert shortfall.start == at(clash) or not shortfall.exact
    assert comparison.offer(replace(second, end=at(clash))) is None


def test_endless_parts_that_never_meet_are_all_admitted():
    comparison = Comparison(COMPUTE, at("2057-01-01T00:00Z"))
    for part in [
        pulse(WEEKLY, 2.5 * HOUR + 6 * DAY, "Europe/Berlin"),
        pulse(WEEKLY, 3.5 * HOUR + 6 * DAY, "Europe/Berlin", length=2 * HOUR),
        pulse(MONTHLY, 30 * DAY + 9 * HOUR, "America/New_York"),
        pulse(YEARLY, 365 * DAY + 20 * HOUR, "Australia/Lord_Howe"),
        pulse(PERIODIC, 20 * HOUR, "Asia/Kathmandu", period=7 * DAY),
    ]:
        assert comparison.offer(part) is None


def test_periods_that_never_line_up_are_never_overbooked():
    """What the reference sees within its horizon is enough to prove an admission wrong."""
    periods = tuple(DAY + timedelta(seconds=odd, microseconds=1) for odd in (607, 1201, 4001))
    verdicts = Counter()
    for seed in range(6):
        random = Random(seed)
        pool, booked = draw_pool(random), []
        mix = draws.around_a_clock_change(
            random, lead=DAY, recurrences=(PERIODIC, PERIODIC, DAILY), periods=periods, endless=0.8
        )
        ledger = Ledger(pool)
        for key in range(12):
            offered = Booking(mix.part(random, pool))
            if shortfall := ledger.shortfall(offered.part, offered.tenant):
                verdicts["refused"] += 1
                if shortfall.exact:
                    assert reference.room_at(pool, [*booked, offered], shortfall.start) < 0
                continue
            offered = Booking(largest_ranges(ledger, offered.part, offered.tenant))
            assert reference.fits(pool, booked, offered, mix.last_end + 200 * DAY), offered
            ledger.add(key, offered.part, offered.tenant)
            booked.append(offered)
            verdicts["admitted"] += 1
    assert min(verdicts["admitted"], verdicts["refused"]) >= 15


def test_a_clash_too_far_off_to_unroll_is_refused_by_a_bound_that_says_so():
    # Eleven hours apart and closing by 0.1 s a day, these meet after some 1,080 years.
    drifting = pulse(PERIODIC, HOUR, period=DAY + timedelta(milliseconds=100))
    daily = pulse(DAILY, 13 * HOUR)
    comparison = Comparison(COMPUTE, LATER)
    assert comparison.offer(drifting) is None
    shortfall = comparison.offer(daily)
    assert (shortfall.exact, shortfall.short_by) == (False, 2)
    assert comparison.offer(replace(daily, end=LATER)) is None


@pytest.mark.parametrize(
    ("correlation", "groups", "tenants", "probability"),
    [
        (0, (None, None), ("alice", "alice"), None),
        (0, ("web", "batch"), ("alice", "alice"), None),
        (0, ("web", "web"), ("alice", "bob"), None),
        (0, ("web", "web"), ("alice", "alice"), 0.95),
        (1, (None, None), ("alice", "bob"), 0.95),
    ],
)
def test_peaks_coincide_only_in_one_tenants_group_or_a_correlated_pool(
    correlation, groups, tenants, probability
):
    # Independent, the two meet this assurance exactly, and equality admits.
    comparison = Comparison(replace(COMPUTE, assurance=0.9975, correlation=correlation), LATER)
    part = series(NONE, at("2027-01-01T00:00Z"), {0 * HOUR: Pmf(((2, 0.95), (8, 0.05)))})
    assert comparison.offer(replace(part, group=groups[0]), tenants[0]) is None
    shortfall = comparison.offer(replace(part, group=groups[1]), tenants[1])
    assert (shortfall and shortfall.probability) == (probability and pytest.approx(probability))


def test_tenths_fill_a_pool_exactly_and_a_range_takes_what_is_left():
    comparison = Comparison(replace(COMPUTE, capacity=0.3), LATER)
    for quantity in [Constant(0.1), Range(0.1, 5)]:
        part = series(NONE, at("2027-01-01T00:00Z"), {0 * HOUR: quantity})
        assert comparison.offer(part) is None
    assert comparison.booked[2].part.intervals[0].quantity.value == 0.2
    assert comparison.offer(series(NONE, part.start, {0 * HOUR: Constant(1e-6)})).short_by == 1e-6
