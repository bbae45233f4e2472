from datetime import UTC, datetime, timedelta

import pytest

from quartermaster.client import (
    Constant,
    InvalidOffer,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Range,
    Uniform,
)
from quartermaster.formats.parsing.quantities import format_quantity, parse_quantity
from quartermaster.formats.parsing.times import parse_length, parse_moment
from quartermaster.formats.parsing.weekly_hours import parse_weekly_hours


@pytest.mark.parametrize(
    ("text", "quantity"),
    [
        ("4", Constant(4)),
        (" 1.5TB ", Constant(1.5, units="TB")),
        ("1e3 Gbit/s", Constant(1000, units="Gbit/s")),
        ("1EiB", Constant(1, units="EiB")),
        ("2..8", Range(2, 8)),
        ("0.5 .. 8 GiB", Range(0.5, 8, units="GiB")),
        ("2:0.95, 8:.05 nodes", Pmf(((2, 0.95), (8, 0.05)), units="nodes")),
        ("Normal(4, 1)", Normal(4, 1)),
        ("log-normal(4,1)", LogNormal(4, 1)),
        ("uniform(2,6) TB", Uniform(2, 6, units="TB")),
        ("poisson(3)", Poisson(3)),
    ],
)
def test_a_quantity_reads_as_it_is_typed_and_as_it_is_shown(text, quantity):
    assert parse_quantity(text) == quantity
    assert parse_quantity(format_quantity(quantity)) == quantity


@pytest.mark.parametrize("text", ["", "1,000", "1 000", "2-8", "nan", "2:95%", "normal(4)", "True"])
def test_an_unclear_quantity_is_refused_with_the_forms_that_work(text):
    with pytest.raises(InvalidOffer, match="Write it like 4"):
        parse_quantity(text)


@pytest.mark.parametrize("text", ["90m", "1h30m", "1h 30m", "1.5h", "5400s", "PT90M", "pt1h30m"])
def test_spellings_of_one_length_are_equal(text):
    assert parse_length(text, "duration") == timedelta(minutes=90)


@pytest.mark.parametrize("text", ["", "90", "1M", "P1M", "soon", "1..5h", "9" * 30 + "d"])
def test_an_unclear_length_is_refused_by_its_field(text):
    with pytest.raises(InvalidOffer, match="duration"):
        parse_length(text, "duration")


def test_a_time_without_an_offset_needs_a_time_zone():
    eight = datetime(2040, 1, 2, 8, tzinfo=UTC)
    assert parse_moment("2040-01-02 09:00", "start", "Europe/Berlin") == eight
    assert parse_moment("2040-01-02 9:00", "start", "Europe/Berlin") == eight
    assert parse_moment("2040-01-02 08:00 UTC", "start", "Europe/Berlin") == eight
    with pytest.raises(InvalidOffer, match="no offset"):
        parse_moment("2040-01-02 09:00", "start")


@pytest.mark.parametrize(
    ("text", "recurrence", "levels"),
    [
        ("daily 9 to 17", "DAILY", {9: 1, 17: 0}),
        ("daily 22:30 - 6", "DAILY", {22.5: 1, 6: 0}),
        ("Mon, Wednesday 8-12", "WEEKLY", {8: 1, 12: 0, 56: 1, 60: 0}),
        ("sun-mon 22-06", "WEEKLY", {166: 1, 6: 0, 22: 1, 30: 0}),
        ("weekends", "WEEKLY", {120: 1, 144: 1, 0: 0}),
    ],
)
def test_weekly_hours_become_intervals(text, recurrence, levels):
    intervals = {timedelta(hours=hour): Constant(level) for hour, level in levels.items()}
    assert parse_weekly_hours(text, Constant(1)) == (recurrence, intervals)


@pytest.mark.parametrize("text", ["weekdays 9-5", "daily 9-25", "9-17", "often 9-17", ", 9-17"])
def test_unclear_weekly_hours_are_refused(text):
    with pytest.raises(InvalidOffer, match="during"):
        parse_weekly_hours(text, Constant(1))
