"""Counter-offers and windows against brute force. Every level changes on a whole hour."""

from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import ChangeKind, Stance
from quartermaster.model.agreements.parts import Interval, Term
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.services.capacity.pools import list_pools
from tests.reference import planner as reference
from tests.support.parts import BOB, DAY, HOUR, MONDAY, daily, once


@pytest.fixture(params=range(3))
def random(request):
    return Random(request.param)


@pytest.fixture
def fits(site, book, random):
    """Fills three days, and tells by the reference whether some more parts fit together."""
    pool, booked = next(pool for pool in list_pools(site) if pool.name == "compute"), []
    for _ in range(25):
        start = random.randint(0, 60)
        part = once(random.randint(1, 6), start, start + random.randint(1, 10))
        with suppress(NoCapacity):
            booked.append(reference.Booking(book(part, by=BOB).parts[0], "bob"))

    def fits(parts):
        own = [reference.Booking(part) for part in parts]
        horizon = MONDAY + 30 * DAY
        return all(reference.fits(pool, booked + own[:n], b, horizon) for n, b in enumerate(own))

    return fits


def draw_parts(random, shape):
    start, size = random.randint(0, 30), lambda: random.randint(3, 9)
    plain = once(size(), start, start + random.randint(4, 12))
    levels = (Interval(0 * HOUR, Constant(size())), Interval(2 * HOUR, Constant(size())))
    cycle = (levels[0], Interval(2 * HOUR, Constant(0)), Interval(5 * HOUR, Constant(0)))
    return {
        "one level": [plain],
        "levels": [replace(plain, intervals=levels)],
        "periodic": [replace(plain, intervals=cycle, recurrence="PERIODIC")],
        "parts": [once(4, start, start + 5), once(size() - 2, start + 3, start + 7, name="b")][
            :: random.choice([1, -1])
        ],
        "series": [daily(size(), start // 2, start // 2 + 3, days=2)],
    }[shape]


def later(parts, shift):
    return {replace(part, start=part.start + shift, end=part.end + shift) for part in parts}


def offered(talks, parts, kind):
    answers = talks().ask(*parts, stance=Stance.ADVISORY)
    return [set(a.offer.parts) for a in answers if a.changes and a.changes[0].kind is kind]


@pytest.mark.parametrize("shape", ["one level", "levels", "periodic", "parts", "series"])
def test_a_later_start_is_the_earliest_that_fits(talks, random, fits, shape):
    step, drawn = DAY if shape == "series" else HOUR, (draw_parts(random, shape) for _ in range(8))
    refused = [parts for parts in drawn if not fits(parts)]
    assert refused
    for parts in refused:
        earliest = next(filter(fits, (later(parts, n * step) for n in range(100))), None)
        assert offered(talks, parts, ChangeKind.LATER_START) == ([earliest] if earliest else [])


@pytest.mark.parametrize("opens", [0, 1, 9])
def test_a_series_finds_the_first_free_days_whatever_its_time_of_day(book, talks, opens):
    book(once(10, 0, 20 * 24), by=BOB)
    asked = [daily(5, opens, opens + 3, days=2)]
    assert offered(talks, asked, ChangeKind.LATER_START) == [later(asked, 20 * DAY)]


@pytest.mark.parametrize("shape", [once, lambda *terms: daily(*terms, days=2)])
def test_a_smaller_quantity_is_the_largest_that_fits(talks, random, fits, shape):
    for start in random.sample(range(20), 8):
        sizes = ({shape(amount, start, start + 3)} for amount in range(10, 0, -1))
        largest = next(filter(fits, sizes), None)
        asked = [shape(11, start, start + 3)]
        assert offered(talks, asked, ChangeKind.SMALLER) == ([largest] if largest else [])


def test_a_window_gets_the_earliest_start(talks, random, fits):
    for _ in range(12):
        size, opens, hours = random.randint(2, 9), random.randint(0, 40), random.randint(1, 6)
        starts = ((once(size, at, at + hours),) for at in range(opens, opens + 31 - hours))
        window = once(size, opens, opens + 30, duration=hours * HOUR)
        best = talks().ask(window, stance=Stance.ADVISORY)[0]
        assert (None if best.refusal else best.offer.parts) == next(filter(fits, starts), None)


def test_counter_offers_fit_and_keep_fixed_terms_and_leeway(talks, random, fits):
    counters = 0
    for _ in range(25):
        (part,) = draw_parts(random, random.choice(["one level", "levels", "series"]))
        part = replace(part, fixed=(Term.RESOURCE, *random.sample(list(Term), 1)))
        leeway = Leeway(earliest_start=part.start, latest_start=part.start + DAY, min_quantity=2)
        for answer in talks().ask(part, stance=Stance.ADVISORY, leeway=(leeway,)):
            if answer.changes:
                counters += 1
                (got,) = answer.offer.parts
                assert fits([got])
                assert all(got.term(term) == part.term(term) for term in part.fixed)
                assert part.start <= got.start <= part.start + DAY
                assert all(i.quantity.value >= 2 for i in got.intervals if i.quantity.value)
    assert counters
