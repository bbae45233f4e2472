"""Lengths, hours and zones in the spellings that people know from elsewhere."""

from datetime import UTC, datetime, timedelta

import pytest

from quartermaster.formats.parsing.times import parse_length, parse_moment
from quartermaster.formats.parsing.weekly_hours import parse_weekly_hours
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.zone_names import check_zone


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("01:30:00", 90),
        ("48:00:30", 2880.5),
        ("2-00:00:00", 2880),
        ("1-1:30", 1530),
        ("1-00", 1440),
    ],
)
def test_slurms_time_limits_are_lengths(text, minutes):
    assert parse_length(text, "duration") == timedelta(minutes=minutes)


@pytest.mark.parametrize("text", ["01:30", "9-17", "90", "1:60:00", "1-"])
def test_a_length_with_two_readings_or_none_is_refused(text):
    with pytest.raises(InvalidOffer, match="Write it like"):
        parse_length(text, "duration")


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("weekdays 9am-5pm", "weekdays 9-17"),
        ("weekdays 9:30 A.M. to 5 P.M.", "weekdays 9:30-17"),
        ("weekdays 9-5pm", "weekdays 9-17"),
        ("weekdays 1-5pm", "weekdays 13-17"),
        ("sat 10-2am", "sat 22-02"),
        ("mon 12am-12pm", "mon 0-12"),
        ("mon noon-midnight", "mon 12-24"),
        ("9am-5pm", "daily 9-17"),
    ],
)
def test_hours_may_have_am_and_pm(typed, plain):
    assert parse_weekly_hours(typed, Constant(1)) == parse_weekly_hours(plain, Constant(1))


def test_an_end_without_am_or_pm_is_not_guessed():
    with pytest.raises(InvalidOffer, match="am or pm"):
        parse_weekly_hours("weekdays 1am-5", Constant(1))


def test_a_time_may_have_pm():
    assert parse_moment("2040-01-02 5pm UTC", "start") == datetime(2040, 1, 2, 17, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("PST", "America/Los_Angeles"),
        ("GMT+2", "Etc/GMT-2"),
        ("UTC-05:00", "Etc/GMT+5"),
        ("new york", "America/New_York"),
        ("Europe/Berln", "Europe/Berlin"),
        *((typed, None) for typed in ("IST", "UTC+5:30", "Asia/Beijing", "America/San_Jose")),
    ],
)
def test_an_unknown_zone_gets_a_right_hint_or_none(typed, hint):
    with pytest.raises(InvalidOffer) as refusal:
        check_zone(typed)
    assert str(refusal.value).split('"')[3:4] == ([hint] if hint else [])


@pytest.mark.parametrize(
    ("text", "zone", "message"),
    [
        ("2027-03-28 02:30", "Europe/Berlin", "02:30 on 2027-03-28 does not exist .* by 1 hour"),
        ("2027-03-14T2am", "America/New_York", "does not exist in America/New_York"),
        ("2027-10-31 02:30", "Europe/Berlin", r"twice .*02:30\+02:00 for the first, or .*\+01:00"),
    ],
)
def test_a_time_that_the_clocks_skip_or_repeat_is_refused(text, zone, message):
    with pytest.raises(InvalidOffer, match=message):
        parse_moment(text, "The start", zone)


@pytest.mark.parametrize(
    ("text", "zone", "utc"),
    [
        ("2027-03-28 03:00", "Europe/Berlin", "03-28 01:00"),
        ("2027-10-31 02:30+01:00", "Europe/Berlin", "10-31 01:30"),
        ("2027-10-31 03:00", "Europe/Berlin", "10-31 02:00"),
        # This day begins at 01:00.
        ("2027-03-14", "America/Havana", "03-14 05:00"),
    ],
)
def test_times_around_a_change_of_the_clocks_are_read(text, zone, utc):
    assert f"{parse_moment(text, 'The start', zone):%m-%d %H:%M}" == utc
