"""Offsets that a period does not reach, against the reference's reading of an offer."""

from datetime import datetime
from itertools import groupby
from random import Random

import pytest

from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.offsets import spelt_out
from tests.reference.calendars import settings
from tests.support.parts import DAY, HOUR, MINUTE

at = datetime.fromisoformat
START, END = at("2041-01-01T00:00Z"), at("2046-01-01T00:00Z")
# For each recurrence: a period's length, a unit, and how long a part runs.
SCALES = {
    "HOURLY": (HOUR, 10 * MINUTE, DAY),
    "DAILY": (DAY, 4 * HOUR, 100 * DAY),
    "WEEKLY": (7 * DAY, DAY, 100 * DAY),
    "MONTHLY": (29 * DAY, 12 * HOUR, END - START),
    "YEARLY": (365 * DAY, 6 * HOUR, END - START),
}


def series(recurrence, levels, **terms):
    intervals = tuple(Interval(offset, Constant(amount)) for offset, amount in levels.items())
    terms = {"start": START, "end": END} | terms
    return Part(pool="compute", recurrence=recurrence, intervals=intervals, **terms)


def as_offered(part):
    steps = settings(part, part.end, offered=True)
    changes = [next(same) for _, same in groupby(steps, lambda step: step[1].quantity)]
    ends = [*(time for time, _ in changes[1:]), part.end]
    held = zip(changes, ends, strict=False)
    return [(start, end, i.quantity) for (start, i), end in held if i.quantity.value]


@pytest.mark.parametrize("recurrence", SCALES)
def test_what_is_spelt_out_holds_what_the_reference_reads_in_the_offer(recurrence):
    period, unit, length = SCALES[recurrence]
    random, changed = Random(recurrence), 0
    for _ in range(150):
        offsets = {period + unit * random.randint(-4, 4) for _ in range(3)}
        offsets |= set(random.sample([0 * unit, 5 * unit, period - unit], 1))
        levels = {offset: random.choice([0, 0, 2, 4]) for offset in sorted(offsets)}
        start = START + unit * random.randint(0, 130)
        zone = random.choice(["UTC", "Europe/Berlin"])
        part = series(recurrence, levels, start=start, end=start + length, time_zone=zone)
        try:
            plain = spelt_out(part, START)
        except InvalidOffer:
            assert recurrence not in ("MONTHLY", "YEARLY")
            continue
        assert [(o.start, o.end, o.quantity) for o in occurrences(plain)] == as_offered(part), part
        assert spelt_out(plain, START) == plain
        changed += plain != part
    assert changed >= 5


def test_a_release_on_a_leap_day_comes_at_the_end_of_a_common_year():
    part = spelt_out(series("YEARLY", {364 * DAY: 4, 365 * DAY + 12 * HOUR: 0}, end=None), START)
    assert next(occurrences(part)).end == at("2042-01-01T00:00Z")


@pytest.mark.parametrize(
    ("recurrence", "levels", "cause"),
    [
        (
            "DAILY",
            {2 * HOUR: 4, 30 * HOUR: 0},
            "30 hours is past the end of the DAILY",
        ),
        ("WEEKLY", {8 * DAY: 4, 9 * DAY: 0}, "past the end"),
        ("MONTHLY", {27 * DAY: 4, 33 * DAY: 0}, "past the end"),
        ("YEARLY", {0 * DAY: 4, 367 * DAY: 0}, "past the end"),
        ("MONTHLY", {2 * DAY: 0, 27 * DAY: 4, 29 * DAY: 0, 30 * DAY: 5}, "Give it an end"),
    ],
)
def test_what_cannot_be_spelt_out_is_refused(recurrence, levels, cause):
    with pytest.raises(InvalidOffer, match=cause):
        spelt_out(series(recurrence, levels, end=None), START)
