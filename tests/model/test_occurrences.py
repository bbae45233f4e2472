from datetime import datetime, timedelta
from itertools import islice
from random import Random

import pytest

from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.time.occurrences import occurrences
from tests.reference import draws
from tests.reference.calendars import level_at, settings
from tests.reference.demand import NOTHING, distribution
from tests.reference.draws import DAY, HOUR

POOL = Pool("compute", 10, "nodes")
at = datetime.fromisoformat


def expected_occurrences(part):
    stretches = []
    changes = [(instant, interval.quantity) for instant, interval in settings(part, part.end)]
    for (start, quantity), (end, _) in zip(changes, [*changes[1:], (part.end, None)], strict=False):
        if stretches and stretches[-1][2] == quantity:
            start = stretches.pop()[0]
        stretches.append((start, end, quantity))
    return [stretch for stretch in stretches if asks_for_something(stretch[2])]


def asks_for_something(quantity):
    return quantity.max > 0 if quantity.kind == "range" else distribution(quantity, POOL) != NOTHING


def listed(part, after=None):
    return [(each.start, each.end, each.quantity) for each in occurrences(part, after)]


SLOW = (Recurrence.NONE, Recurrence.WEEKLY, Recurrence.MONTHLY, Recurrence.YEARLY)
ODD_PERIODS = (timedelta(minutes=20), timedelta(minutes=37, seconds=1), 5 * HOUR, 3 * DAY)
MIXES = {
    "clock change": lambda random: draws.around_a_clock_change(random, lead=2 * DAY),
    "odd periods": lambda random: draws.around_a_clock_change(
        random, lead=DAY, recurrences=(Recurrence.PERIODIC,), periods=ODD_PERIODS
    ),
    "far future": lambda random: draws.around_a_clock_change(
        random, year=random.choice([2100, 2490, 9000]), lead=2 * DAY
    ),
    "month end": lambda random: draws.around_a_month_end(random, lead=3 * DAY),
    "years": lambda random: draws.around_a_month_end(random, lead=1500 * DAY, recurrences=SLOW),
}


@pytest.mark.parametrize("name", MIXES)
def test_occurrences_are_those_of_the_reference(name):
    random, busy = Random(name), 0
    for _ in range(500):
        part = MIXES[name](random).part(random, POOL)
        expected = expected_occurrences(part)
        assert listed(part) == expected, part
        after = part.start + (part.end - part.start) * random.random()
        rest = [(max(start, after), end, level) for start, end, level in expected if end > after]
        assert listed(part, after) == rest, (part, after)
        busy += bool(expected)
    assert busy > 200


def series(recurrence, start, levels, zone="UTC", end=None):
    intervals = tuple(Interval(offset, Constant(value)) for offset, value in levels.items())
    return Part(
        pool="compute",
        start=at(start),
        end=end and at(end),
        intervals=intervals,
        recurrence=recurrence,
        time_zone=zone,
    )


# The first occurrences of each part, worked out from the protocol: (start, end, value).
EXAMPLES = {
    "a skipped time moves forward by the gap": (
        series("DAILY", "2027-03-13T00:00Z", {2.5 * HOUR: 1, 5 * HOUR: 0}, "America/New_York"),
        [
            ("2027-03-13T07:30Z", "2027-03-13T10:00Z", 1),
            ("2027-03-14T07:30Z", "2027-03-14T09:00Z", 1),
            ("2027-03-15T06:30Z", "2027-03-15T09:00Z", 1),
        ],
    ),
    "a setting that a later one overtakes is dropped": (
        series("DAILY", "2027-03-28T00:00Z", {2.5 * HOUR: 1, 3 * HOUR: 0}, "Europe/Berlin"),
        [("2027-03-29T00:30Z", "2027-03-29T01:00Z", 1)],
    ),
    "a repeated time means its first pass": (
        series("DAILY", "2027-10-31T00:00Z", {2.5 * HOUR: 1, 3 * HOUR: 0}, "Europe/Berlin"),
        [("2027-10-31T00:30Z", "2027-10-31T02:00Z", 1)],
    ),
    "a start in the second pass sets nothing before it": (
        series("NONE", "2027-10-31T01:30Z", {0 * HOUR: 1, HOUR: 0}, "Europe/Berlin"),
        [("2027-10-31T01:30Z", "2027-10-31T02:30Z", 1)],
    ),
    "the level is zero before the first setting and stays across boundaries": (
        series("DAILY", "2027-01-01T01:00Z", {6 * HOUR: 0, 22 * HOUR: 3}),
        [("2027-01-01T22:00Z", "2027-01-02T06:00Z", 3)],
    ),
    "an offset of one period falls on the next boundary": (
        series("WEEKLY", "2027-01-01T00:00Z", {6 * DAY: 2, 7 * DAY: 0}),
        [("2027-01-03T00:00Z", "2027-01-04T00:00Z", 2)],
    ),
    "an offset of zero wins over one of a period": (
        series("HOURLY", "2027-01-01T00:10Z", {0 * HOUR: 1, HOUR / 2: 0, HOUR: 5}),
        [("2027-01-01T01:00Z", "2027-01-01T01:30Z", 1)],
    ),
    "an offset longer than the month is ignored in that month": (
        series("MONTHLY", "2027-02-01T00:00Z", {0 * DAY: 0, 30 * DAY + HOUR: 1}),
        [
            ("2027-03-31T01:00Z", "2027-04-01T00:00Z", 1),
            ("2027-05-31T01:00Z", "2027-06-01T00:00Z", 1),
        ],
    ),
    "only a leap year has a day 366": (
        series("YEARLY", "2097-01-01T00:00Z", {0 * DAY: 0, 365 * DAY: 1}),
        [("2104-12-31T00:00Z", "2105-01-01T00:00Z", 1)],
    ),
    "the top of the hour is the zone's": (
        series("HOURLY", "2027-01-01T00:00Z", {0 * HOUR: 1, HOUR / 2: 0}, "Asia/Kathmandu"),
        [("2027-01-01T00:15Z", "2027-01-01T00:45Z", 1)],
    ),
    "a period counts from the start, on the wall clock": (
        series("PERIODIC", "2027-03-27T08:10Z", {0 * DAY: 4, HOUR: 0, 2 * DAY: 0}, "Europe/Berlin"),
        [
            ("2027-03-27T08:10Z", "2027-03-27T09:10Z", 4),
            ("2027-03-29T07:10Z", "2027-03-29T08:10Z", 4),
        ],
    ),
}


@pytest.mark.parametrize(("part", "stretches"), EXAMPLES.values(), ids=EXAMPLES)
def test_product_and_reference_both_keep_the_protocols_rule(part, stretches):
    expected = [(at(start), at(end), Constant(value)) for start, end, value in stretches]
    first = islice(occurrences(part), len(expected))
    assert [(each.start, each.end, each.quantity) for each in first] == expected
    tick = timedelta(microseconds=1)
    for start, end, quantity in expected:
        assert level_at(part, start) == level_at(part, end - tick) == quantity
        assert quantity not in (level_at(part, start - tick), level_at(part, end))


def test_a_level_that_never_changes_is_one_endless_occurrence():
    part = series("DAILY", "2027-01-01T12:00Z", {HOUR: 2, 5 * HOUR: 2})
    assert listed(part) == [(at("2027-01-02T01:00Z"), None, Constant(2))]


def test_a_part_whose_offsets_are_all_too_long_never_occurs():
    assert listed(series("DAILY", "2027-01-01T00:00Z", {25 * HOUR: 2})) == []


def test_an_endless_series_stops_with_the_last_year_that_can_be_written():
    part = series("YEARLY", "9998-01-01T00:00Z", {0 * DAY: 1, DAY: 0}, "Europe/Berlin")
    starts = [each.start for each in islice(occurrences(part), 50)]
    assert starts == [at("9998-12-31T23:00Z"), at("9999-12-31T23:00Z")]


def test_a_very_fast_calendar_is_taken_only_if_it_is_short():
    second = timedelta(seconds=1)
    levels = {0 * second: 1, second: 0, 2 * second: 0}
    short = series("PERIODIC", "2027-01-01T00:00Z", levels, end="2027-01-01T00:10Z")
    assert len(listed(short)) == 300
    with pytest.raises(InvalidOffer, match="longer period"):
        listed(series("PERIODIC", "2027-01-01T00:00Z", levels))
