"""The holds of one reply take, at each instant, what the largest of them needs and no more."""

from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.negotiations import terminate_negotiation
from quartermaster.services.capacity.pools import apply_pools
from tests.reference import planner as reference
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MONDAY, daily, once

COMPUTE = POOLS[0]
HORIZON = MONDAY + 30 * DAY


@pytest.fixture(params=range(3))
def random(request):
    return Random(request.param)


def draw_parts(random, uncertain=False):
    def amount():
        peak = random.randint(3, 8)
        return Pmf(((1, 0.92), (peak, 0.08))) if uncertain and random.random() < 0.5 else peak

    start = random.randint(0, 16)
    end = start + random.randint(2, 7)
    return random.choice(
        [
            [once(amount(), start, end)],
            [daily(amount(), start, end, days=2)],
            [once(amount(), start, end), once(2, start + 1, end + 1, name="second")],
        ]
    )


@pytest.fixture
def fill(book, random):
    def fill(uncertain=False):
        booked = []
        for _ in range(6):
            with suppress(NoCapacity):
                booked += book(*draw_parts(random, uncertain), by=BOB).parts
        return bookings(booked, "bob")

    return fill


@pytest.fixture
def replies(site, clock, talks, random):
    """Replies with several holds. Each negotiation ends before the next begins."""

    def replies(number, uncertain=False):
        for _ in range(20 * number):
            talk, parts = talks(), draw_parts(random, uncertain)
            if len(answers := talk.ask(*parts)) > 1:
                yield talk, parts, answers
                number -= 1
            terminate_negotiation(site, ALICE, talk.key, clock.now)
            if not number:
                return
        pytest.fail("Too few offers got several counter-offers.")

    return replies


def bookings(parts, tenant="alice"):
    return [reference.Booking(part, tenant) for part in parts]


def fits(pool, booked, more):
    return all(reference.fits(pool, booked + more[:n], b, HORIZON) for n, b in enumerate(more))


def test_alternatives_are_the_same_whether_or_not_they_are_held(fill, replies):
    fill(uncertain=True)
    for talk, parts, held in replies(6, uncertain=True):
        advised = talk.ask(*parts, stance=Stance.ADVISORY)
        assert [answer.offer for answer in held] == [answer.offer for answer in advised]


def test_others_can_book_exactly_what_no_alternative_needs(site, clock, book, free, fill, replies):
    booked, overlaps = fill(), 0
    for _, _, answers in replies(20):
        for hour in range(40):
            time = MONDAY + hour * HOUR
            before = reference.room_at(COMPUTE, booked, time)
            needs = [
                COMPUTE.capacity - reference.room_at(COMPUTE, bookings(answer.offer.parts), time)
                for answer in answers
            ]
            left, instant = int(before - max(needs)), (hour, hour + 1 / 3600)
            assert free(*instant) == [left]
            if sum(needs) > max(needs):
                overlaps += 1
                with pytest.raises(NoCapacity):
                    book(once(left + 1, *instant), by=BOB)
                if left:
                    terminate(site, BOB, book(once(left, *instant), by=BOB).key, None, clock.now)
        if overlaps >= 10:
            break
    assert overlaps


@pytest.mark.parametrize("correlation", [0, 1])
def test_any_alternative_still_fits_after_others_take_all_they_can(
    site, clock, book, random, fill, replies, correlation
):
    pool = replace(COMPUTE, correlation=correlation)
    apply_pools(site, [pool], clock.now)
    booked = fill(uncertain=True)
    talk, _, answers = next(replies(1, uncertain=True))
    first, grabbed = [(a.offer.parts[0].start - MONDAY) // HOUR for a in answers], []
    for hour in {start + later for start in first for later in (0, 1, 3)}:
        for amount in (Pmf(((0, 0.95), (3, 0.05))), 4, 2, 2, 1):
            with suppress(NoCapacity):
                grabbed += book(once(amount, hour, hour + 0.5), by=BOB).parts
    assert grabbed
    for answer in answers:
        assert fits(pool, booked + bookings(grabbed, "bob"), bookings(answer.offer.parts))
    chosen = random.choice(answers)
    assert talk.commit(chosen).parts == chosen.offer.parts
