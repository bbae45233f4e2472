"""Calendars that tripped other reservation systems, booked through the use case and the store."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice

import pytest

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.parts import Interval, Part, Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.time.occurrences import occurrences
from quartermaster.services.agreements.booking import create_agreement

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
at = datetime.fromisoformat


@pytest.fixture
def book(site, clock):
    return lambda part: create_agreement(site, Account("alice"), Offer((part,)), clock())


def once(nodes, start, length=HOUR):
    intervals = (Interval(0 * HOUR, Constant(nodes)),)
    return Part(pool="compute", start=start, end=start + length, intervals=intervals)


def all_nodes_daily(start, time_of_day, zone):
    return Part(
        pool="compute",
        start=start,
        end=start + 60 * DAY,
        intervals=(Interval(time_of_day, Constant(10)), Interval(time_of_day + HOUR, Constant(0))),
        recurrence=Recurrence.DAILY,
        time_zone=zone,
    )


@pytest.mark.parametrize("order", [1, -1])
def test_case_1_one_node_deep_inside_a_full_series_is_refused_in_either_order(book, order):
    start = at("2027-02-01T00:00Z")
    clash = start + 29 * DAY + 9.5 * HOUR
    first, second = [all_nodes_daily(start, 9 * HOUR, "UTC"), once(1, clash)][::order]
    book(first)
    with pytest.raises(NoCapacity) as refusal:
        book(second)
    shortfall = refusal.value.shortfall
    assert (shortfall.start, shortfall.end, shortfall.short_by) == (clash, clash + HOUR / 2, 1)


def test_case_2_a_series_follows_its_zone_into_summer_time(book):
    book(all_nodes_daily(at("2027-03-26T00:00+01:00"), 9 * HOUR, "Europe/Berlin"))
    with pytest.raises(NoCapacity, match="from 2027-03-29 07:00 UTC to 08:00 UTC; at most 0 fit"):
        book(once(1, at("2027-03-29T07:00Z")))
    assert book(once(10, at("2027-03-29T08:00Z"))).state is State.OBSERVED


def test_case_3_a_time_that_does_not_exist_moves_forward_by_the_gap(book):
    part = all_nodes_daily(at("2027-03-13T00:00Z"), 2.5 * HOUR, "America/New_York")
    two_hours = (part.intervals[0], Interval(4.5 * HOUR, Constant(0)))
    agreement = book(replace(part, intervals=two_hours))
    assert [each.start.isoformat() for each in islice(occurrences(agreement.parts[0]), 3)] == [
        "2027-03-13T07:30:00+00:00",
        "2027-03-14T07:30:00+00:00",
        "2027-03-15T06:30:00+00:00",
    ]
    book(once(10, at("2027-03-14T06:30Z")))
    with pytest.raises(NoCapacity, match="from 2027-03-14 07:30 UTC"):
        book(once(1, at("2027-03-14T07:30Z")))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("time", ["10:00:00", "10:00:07", "10:00:07.000001"])
def test_case_6_back_to_back_bookings_are_both_admitted(book, time, order):
    hand_over, tick = at(f"2027-02-01T{time}Z"), timedelta(microseconds=1)
    first, second = [once(10, hand_over - HOUR), once(10, hand_over)][::order]
    book(first)
    with pytest.raises(NoCapacity):
        book(once(10, second.start - order * tick))
    assert book(second).state is State.OBSERVED
