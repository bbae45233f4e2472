"""Series: month ends, nights, the length of an occurrence, and clashes."""

from dataclasses import replace
from datetime import datetime

import pytest

from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.parts import Interval, Term
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.time.deviations import Skip, Spike
from quartermaster.model.time.occurrences import occurrences
from quartermaster.planner.placement.matching import within_constraints
from quartermaster.wire.agreement.templates import read_pool, write_template
from tests.support.parts import BOB, DAY, HOUR, MONDAY, daily, once

MARCH = datetime.fromisoformat("2027-03-01T00:00Z")
NIGHTS = daily(4, 22, 30, days=60)
MONTH_END = replace(daily(4, 27 * 24, 30 * 24, days=60), recurrence="MONTHLY")


def first_end(agreement):
    return next(occurrences(agreement.parts[0])).end


@pytest.mark.parametrize(("part", "end"), [(MONTH_END, MARCH), (NIGHTS, MONDAY + 30 * HOUR)])
def test_a_release_past_the_period_is_not_lost(book, talks, part, end):
    agreement = book(part, agreement_id="series")
    assert first_end(agreement) == end
    assert book(part, agreement_id="series") == agreement
    book(once(10, start=(end - MONDAY) / HOUR, end=(end - MONDAY) / HOUR + 5), by=BOB)
    [answer] = talks(agreement=agreement.key).ask(replace(part, end=part.end + DAY))
    assert (answer.changes, first_end(answer.offer)) == ((), end)


@pytest.mark.parametrize(
    ("part", "end"), [(MONTH_END, MARCH + 30 * DAY), (NIGHTS, MONDAY + 60 * DAY)]
)
def test_what_was_sold_literally_keeps_its_meaning(book, talks, monkeypatch, part, end):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(
            "quartermaster.planner.placement.arrangement.as_meant", lambda part, *_: part
        )
        agreement = book(part, agreement_id="sold")
        holding = talks()
        [held] = holding.ask(part)
    assert first_end(book(part, agreement_id="sold")) == end
    assert first_end(holding.commit(held)) == end
    changing = talks(agreement=agreement.key)
    smaller = (replace(part.intervals[0], quantity=Constant(3)), part.intervals[1])
    [answer] = changing.ask(replace(part, intervals=smaller))
    assert first_end(changing.commit(answer)) == end


def limited(**constraints):
    return Pool("compute", 10, "nodes", constraints=Constraints(**constraints))


def test_a_refusal_says_that_the_whole_series_is_measured():
    with pytest.raises(InvalidOffer, match=r"whole series is measured.*max_occurrence"):
        within_constraints(daily(1, 9, 12, days=14), limited(max_length=8 * HOUR), None)


@pytest.mark.parametrize(
    "part",
    [
        once(1, 9, 17),
        daily(1, 9, 17),
        # One night is an hour longer, when the clocks go back.
        daily(1, 0, 8, days=400, time_zone="Europe/Berlin"),
        replace(daily(1, 9, 17, days=9), skips=(Skip(MONDAY + DAY, MONDAY + 2 * DAY),)),
    ],
)
def test_occurrences_within_the_limit_are_allowed(part):
    assert within_constraints(part, limited(max_occurrence=8 * HOUR), None) == part


@pytest.mark.parametrize(
    "part",
    [
        once(1, 9, 18),
        once(1, 9, None),
        daily(1, 9, 18),
        replace(daily(1), intervals=(*daily(1).intervals, Interval(8 * HOUR, Constant(2)))),
        replace(daily(1), intervals=(Interval(HOUR, Constant(1)), Interval(2 * HOUR, Constant(2)))),
        daily(1, spikes=(Spike(MONDAY + 2417 * HOUR, MONDAY + 2418 * HOUR, Constant(1)),)),
        replace(MONTH_END, end=None),
    ],
)
def test_an_unbroken_stretch_past_the_limit_is_refused(part):
    with pytest.raises(InvalidOffer, match="occurrences of at most 8 hours"):
        within_constraints(part, limited(max_occurrence=8 * HOUR), None)


def test_the_template_has_the_limit_on_an_occurrence():
    pool = limited(max_occurrence=8 * HOUR, max_length=30 * DAY)
    assert read_pool(write_template(pool, MONDAY)).constraints == pool.constraints


def skipping(answers):
    return [answer for answer in answers if answer.offer.parts[0].skips]


@pytest.mark.parametrize("days", [5, None])
def test_a_counter_offer_skips_the_occurrences_that_clash(book, talks, days):
    book(once(8, 24 + 12, 24 + 13), by=BOB)
    book(once(9, 72 + 16, 72 + 20), by=BOB)
    negotiation = talks()
    [answer] = skipping(negotiation.ask(daily(4, days=days)))
    skips = [Skip(MONDAY + n * DAY + 9 * HOUR, MONDAY + n * DAY + 17 * HOUR) for n in (1, 3)]
    assert negotiation.commit(answer).parts == (daily(4, days=days, skips=tuple(skips)),)
    assert "2027-02-02 09:00 UTC to 17:00" in answer.changes[0].description
    assert not skipping(talks().ask(daily(4, days=days, fixed=(Term.INTERVALS,))))


@pytest.mark.parametrize("days", [3, None])
def test_a_series_that_always_clashes_is_not_skipped(book, talks, days):
    book(daily(8), by=BOB)
    assert not skipping(talks().ask(daily(4, days=days)))
