from datetime import UTC, datetime, timedelta, timezone
from random import Random

import pytest

from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import (
    describe_span,
    format_duration,
    format_time,
    parse_duration,
    parse_time,
)

NEW_YEAR = datetime(2028, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2028-01-01T00:00:00Z", NEW_YEAR),
        ("\n  2028-01-01T00:00:00+00:00\n", NEW_YEAR),
        ("2028-01-01t00:00:00z", NEW_YEAR),
        ("2027-12-31T24:00:00Z", NEW_YEAR),
        ("2027-12-31T24:00:00.000-01:00", NEW_YEAR + timedelta(hours=1)),
        ("2028-01-01T05:45:00+05:45", NEW_YEAR),
        ("2028-01-01T00:24:00Z", NEW_YEAR + timedelta(minutes=24)),
        ("2027-12-31T23:59:59.9999998Z", NEW_YEAR - timedelta(microseconds=1)),
    ],
)
def test_each_spelling_of_a_time_is_read_as_utc(text, expected):
    time = parse_time(text, "startTime")
    assert (time, time.utcoffset()) == (expected, timedelta(0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2028-01-01T00:00:00", "no offset"),
        ("2028-01-01", "no offset"),
        ("2027-02-29T00:00:00Z", "not a time"),
        ("2027-12-31T24:00:01Z", "not a time"),
        ("9999-12-31T24:00:00Z", "9999"),
        ("9999-12-31T23:00:00-05:00", "9999"),
        ("0001-01-01T00:00:00+05:00", "9999"),
        ("tomorrow", "not a time"),
        ("", "not a time"),
    ],
)
def test_a_bad_time_names_its_field_and_the_cause(text, cause):
    with pytest.raises(InvalidOffer, match=f"startTime.*{cause}"):
        parse_time(text, "startTime")


@pytest.mark.parametrize("text", ["PT90M", "PT1H30M", "PT5400S", "P0Y0M0DT1H30M0.000S", " PT90M\n"])
def test_equal_durations_are_equal_however_they_are_written(text):
    assert parse_duration(text, "intervalStart") == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1h", "not a duration"),
        ("", "not a duration"),
        ("P", "not a duration"),
        ("PT", "not a duration"),
        ("P1M", "months"),
        ("P1Y", "years"),
        ("P36601D", "limit"),
        (f"P{'9' * 100}D", "not a duration"),
        (f"P{'9' * 400}D", "longer than 200"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_duration_names_its_field_and_the_cause(text, cause):
    with pytest.raises(InvalidOffer, match=f"intervalStart.*{cause}"):
        parse_duration(text, "intervalStart")


def test_what_is_written_reads_back_to_the_microsecond():
    random = Random(1)
    for _ in range(2000):
        grain = random.choice([1, 1000, 10**6, 60 * 10**6, 86_400 * 10**6])
        duration = timedelta(microseconds=grain * random.randrange(3 * 10**15 // grain))
        assert parse_duration(format_duration(duration), "offset") == duration
        zone = timezone(timedelta(minutes=15 * random.randint(-48, 56)))
        time = (NEW_YEAR + duration).astimezone(zone)
        assert parse_time(format_time(time), "time") == parse_time(time.isoformat(), "time") == time


@pytest.mark.parametrize(
    ("length", "text"),
    [
        (timedelta(hours=1), "from 2028-01-01 00:00 UTC to 01:00 UTC"),
        (timedelta(seconds=7), "from 2028-01-01 00:00 UTC to 00:00:07 UTC"),
        (timedelta(seconds=7.25), "from 2028-01-01 00:00 UTC to 00:00:07 UTC"),
        (timedelta(days=1), "from 2028-01-01 00:00 UTC to 2028-01-02 00:00 UTC"),
        (None, "from 2028-01-01 00:00 UTC on"),
    ],
)
def test_a_span_shows_seconds_and_a_second_date_only_where_they_matter(length, text):
    assert describe_span(NEW_YEAR, length and NEW_YEAR + length) == text
