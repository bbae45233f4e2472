"""Changing a series that has skipped and moved occurrences."""

from datetime import UTC, datetime, timedelta

import pytest

from quartermaster.formats.changes import changed_parts
from quartermaster.model.time.occurrences import occurrences

HOUR = timedelta(hours=1)


def at(day, hour):
    return datetime(2040, 1, day, hour, tzinfo=UTC)


def hours(opens, closes, amount):
    return {opens * HOUR: amount, closes * HOUR: 0}


def held(part):
    return [(o.start.day, o.start.hour, o.end.hour, o.quantity.value) for o in occurrences(part)]


@pytest.fixture
def series(client):
    terms = {"start": at(2, 0), "end": at(6, 0), "recurrence": "daily"}
    booking = client.reserve("compute", intervals=hours(9, 13, 4), **terms)
    booking.change(skip=at(4, 9), move=(at(3, 9), at(3, 15)))
    return booking


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"quantity": 10}, [(2, 9, 13, 10), (3, 15, 19, 10), (5, 9, 13, 10)]),
        ({"quantity": 2, "end": at(3, 17)}, [(2, 9, 13, 2), (3, 15, 17, 2)]),
        ({"intervals": hours(8, 14, 5)}, [(2, 8, 14, 5), (3, 14, 20, 5), (5, 8, 14, 5)]),
        ({"intervals": hours(2, 4, 5)}, [(2, 2, 4, 5), (3, 8, 10, 5), (5, 2, 4, 5)]),
    ],
)
def test_moved_and_skipped_occurrences_follow_the_series(series, change, expected):
    assert held(series.change(**change).parts[0]) == expected


def test_a_spike_keeps_its_size(series):
    series.change(spikes=[(at(4, 0), at(4, 4), 1), (at(4, 20), at(4, 21), 4)])
    spikes = series.change(quantity=10).parts[0].spikes
    assert [spike.quantity.value for spike in spikes] == [10, 1, 4]


def test_a_moved_occurrence_that_is_over_stays_as_it_was(series):
    agreement = series.read()
    (part,) = changed_parts(agreement, None, {"intervals": hours(8, 14, 5)}, at(4, 20))
    assert (part.spikes, part.skips) == (agreement.parts[0].spikes, agreement.parts[0].skips)


def test_a_moved_occurrence_follows_a_trend(client):
    terms = {"start": at(2, 0), "duration": "P60D", "recurrence": "daily"}
    booking, late = client.reserve("compute", intervals=hours(9, 13, 4), **terms), timedelta(40)
    booking.change(move=(at(2, 9) + late, at(2, 15) + late))
    assert booking.change(trend=0.5).parts[0].spikes[0].quantity.value == 6
    assert booking.change(quantity=2).parts[0].spikes[0].quantity.value == 3
