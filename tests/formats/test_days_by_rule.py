"""Days like the first Monday, and RRULEs."""

import shlex
from itertools import islice

import pytest

from quartermaster.formats.reservation_file.reader import PartSection, read_offer
from quartermaster.formats.reservation_file.writer import part_text
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.occurrences import occurrences


def series(terms):
    """From the value of --during, and other flags."""
    during, *flags = shlex.split(terms)
    keys = {"pool": "compute", "quantity": "1", "start": "2043-01-01", "time_zone": "UTC"}
    keys |= {f[2:].replace("-", "_"): v for f, v in zip(flags[::2], flags[1::2], strict=True)}
    return PartSection(during=during, **keys).part()


def starts(part):
    return [f"{each.start:%m-%dT%H}" for each in islice(occurrences(part), 20)]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("'first monday 9-10' --duration 90d", "01-05T09 02-02T09 03-02T09"),
        ("'Last Thu' --duration 90d", "01-29T00 02-26T00 03-26T00"),
        ("'1st and 3rd fri of the month 22-06' --duration 40d", "01-02T22 01-16T22 02-06T22"),
        ("'last weekday 9-17' --duration 90d", "01-30T09 02-27T09 03-31T09"),
        ("'RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TH;COUNT=3 9-10'", "01-01T09 01-15T09 01-29T09"),
        ("'FREQ=MONTHLY;BYMONTHDAY=31;UNTIL=20430531' --end never", "01-31T00 03-31T00 05-31T00"),
        ("'FREQ=DAILY;COUNT=2 9-10' --duration 90d", "01-01T09 01-02T09"),
        (
            "'first monday 9-10' --end 2043-05-01 --time-zone Europe/Berlin",
            "01-05T08 02-02T08 03-02T08 04-06T07",
        ),
    ],
)
def test_a_rule_books_just_its_days(terms, expected):
    assert starts(series(terms)) == expected.split()


def test_a_rule_that_repeats_each_week_needs_no_end():
    part = series("'FREQ=WEEKLY;BYDAY=MO,FR 9-10' --end never")
    assert (part.end, starts(part)[:3]) == (None, ["01-02T09", "01-05T09", "01-09T09"])


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("'first monday' --end never", "needs an end"),
        ("'first monday' --duration 20000d", "more than 500 gaps"),
        ("'first moonday' --duration 90d", "names no day"),
        ("'every second monday' --duration 90d", "could count weeks"),
        ("'first monday 9-5' --duration 90d", "24-hour clock"),
        ("'FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30' --duration 900d", "no occurrence"),
        ("'FREQ=SECONDLY' --duration 90d", "needs a FREQ"),
        ("'FREQ=DAILY;BYHOUR=9' --duration 90d", "hours after it"),
        ("'FREQ=DAILY;INTERVAL=0' --duration 90d", "whole INTERVAL"),
        ("'FREQ=MONTHLY;BYDAY=XX' --duration 90d", "not a valid RRULE"),
        ("'FREQ=MONTHLY;BYDAY=1MO,TU' --duration 90d", "all at once"),
        ("'FREQ=YEARLY;COUNT=200'", "over 100 years"),
    ],
)
def test_a_rule_that_cannot_be_held_is_refused(terms, cause):
    with pytest.raises(InvalidOffer, match=cause):
        series(terms)


def test_a_written_part_keeps_its_gaps(tmp_path):
    part = series("'first monday 9-10' --duration 90d")
    (file := tmp_path / "days.toml").write_text(part_text(part))
    assert starts(read_offer(file).parts[0]) == ["01-05T09", "02-02T09", "03-02T09"]
