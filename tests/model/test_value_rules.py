from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf, nan
from zoneinfo import ZoneInfo

import pytest

from quartermaster.model import limits
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Range,
    Uniform,
)
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.errors import InvalidOffer, InvalidSite
from quartermaster.model.pools import Pool

START = datetime(2040, 1, 2, 9, tzinfo=UTC)
HOUR = timedelta(hours=1)
PART = Part(pool="compute", start=START, end=None, intervals=(Interval(0 * HOUR, Constant(1)),))
POOL = Pool("compute", 10, "nodes")


def intervals(count, quantity=PART.intervals[0].quantity):
    return tuple(Interval(HOUR * index, quantity) for index in range(count))


def even_pmf(size):
    return Pmf(tuple((value, 1 / size) for value in range(size)))


@pytest.mark.parametrize("bad", [nan, inf, -inf, -1, 10 * limits.VALUE])
@pytest.mark.parametrize(
    ("make", "field"),
    [
        (Constant, "value"),
        (lambda bad: Range(bad, 5), "min"),
        (lambda bad: Range(0, bad), "max"),
        (lambda bad: Uniform(bad, 5), "min"),
        (lambda bad: Uniform(0, bad), "max"),
        (lambda bad: Pmf(((bad, 1),)), "value"),
        (lambda bad: Pmf(((1, bad), (2, 1 - bad))), "probability"),
        (lambda bad: Normal(bad, 1), "mean"),
        (lambda bad: Normal(1, bad), "stddev"),
        (lambda bad: LogNormal(bad, 1), "mean"),
        (lambda bad: LogNormal(1, bad), "stddev"),
        (Poisson, "mean"),
    ],
)
def test_no_number_of_a_quantity_may_be_nan_negative_or_huge(make, field, bad):
    with pytest.raises(InvalidOffer, match=f"The {field} of"):
        make(bad)


@pytest.mark.parametrize("kind", [Range, Uniform])
def test_a_min_may_equal_its_max_but_not_pass_it(kind):
    assert kind(2, 2).max == 2
    with pytest.raises(InvalidOffer, match="above its max"):
        kind(3, 2)


@pytest.mark.parametrize(("taken", "refused"), [(0.499999, 0.499998), (0.500001, 0.500002)])
def test_probabilities_sum_to_one_give_or_take_a_millionth(taken, refused):
    assert Pmf(((1, 0.5), (2, taken))).points[1] == (2, taken)
    with pytest.raises(InvalidOffer, match="sum to 1"):
        Pmf(((1, 0.5), (2, refused)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"end": START}, "endTime .* is not after startTime"),
        ({"end": START - HOUR}, "endTime .* is not after startTime"),
        ({"start": START.replace(tzinfo=None)}, "startTime .* no offset"),
        ({"intervals": ()}, "0 intervals"),
        ({"intervals": PART.intervals * 2}, "two intervals with the offset 0 seconds"),
        ({"recurrence": "PERIODIC", "intervals": intervals(2)}, "must have the quantity 0"),
        ({"recurrence": "PERIODIC", "intervals": intervals(1, Constant(0))}, "the period"),
        ({"time_zone": "Europe/Berln"}, 'Did you mean "Europe/Berlin"'),
        ({"time_zone": "Europe"}, "timeZone .* unknown"),
        ({"name": " "}, "ServiceName"),
        ({"group": "a\nb"}, "group .* control character"),
    ],
)
def test_a_part_that_breaks_a_rule_is_refused_with_the_cause(change, cause):
    with pytest.raises(InvalidOffer, match=cause):
        replace(PART, **change)


def test_a_negative_offset_is_refused():
    with pytest.raises(InvalidOffer, match="starts 1 hour before its period"):
        Interval(-HOUR, Constant(1))


def test_parts_are_equal_whatever_the_order_of_intervals_and_the_zone_of_times():
    local = START.astimezone(ZoneInfo("Asia/Kathmandu"))
    untidy = replace(PART, start=local, intervals=intervals(3)[::-1])
    assert untidy == replace(PART, intervals=intervals(3))
    assert untidy.start.utcoffset() == timedelta(0)


def test_an_end_in_the_second_pass_of_an_hour_is_after_a_start_in_the_first():
    start = datetime(2027, 10, 31, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    part = replace(PART, start=start, end=start.replace(fold=1))
    assert part.end - part.start == HOUR


def test_two_parts_of_an_offer_cannot_share_a_name():
    with pytest.raises(InvalidOffer, match='Two parts are named "main"'):
        Offer((PART, PART))


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (even_pmf, limits.PMF_POINTS),
        (lambda size: replace(PART, intervals=intervals(size)), limits.INTERVALS),
        (lambda size: replace(PART, name="n" * size), limits.NAME_LENGTH),
        (lambda size: Offer(tuple(replace(PART, name=f"{n}") for n in range(size))), limits.PARTS),
        (
            lambda size: Offer((replace(PART, intervals=intervals(size, even_pmf(1000))),)),
            limits.OFFER_POINTS // 1000,
        ),
    ],
)
def test_a_limit_can_be_reached_but_not_passed(make, limit):
    make(limit)
    with pytest.raises(InvalidOffer, match=str(limit)):
        make(limit + 1)


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        ("name", "two words"),
        ("capacity", -1),
        ("capacity", nan),
        ("units", " "),
        ("assurance", 0),
        ("assurance", 99),
        ("assurance", nan),
        ("correlation", 2),
        ("description", "\x00"),
    ],
)
def test_a_pool_that_breaks_a_rule_is_refused_by_field(field, bad):
    with pytest.raises(InvalidSite, match=field):
        replace(POOL, **{field: bad})


@pytest.mark.parametrize("name", ["", "a:b", "alice\n", "-alice", "a" * 65])
def test_a_user_name_must_be_plain(name):
    with pytest.raises(InvalidSite, match="user name"):
        Account(name)


def test_a_refusal_never_rounds_its_probability_up_to_the_promise():
    shortfall = Shortfall(
        part="main",
        pool="compute",
        units="nodes",
        start=START,
        end=START + HOUR,
        short_by=3,
        largest_fit=2,
        probability=0.98996,
        assurance=0.99,
    )
    assert str(shortfall).startswith(
        'Pool "compute" is short by 3 nodes from 2040-01-02 09:00 UTC to 10:00 UTC; at most 2 fit '
        "then. Demand would be met with probability 0.98996, and the pool promises 0.99."
    )
