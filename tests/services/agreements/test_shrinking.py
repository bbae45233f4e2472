"""What `idle_holding` leaves to a tenant, and counter-offers to a change."""

from dataclasses import replace

import pytest

from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Normal, Pmf
from quartermaster.model.errors import LimitReached
from quartermaster.model.settings import Allowance, Settings
from quartermaster.model.time.occurrences import moving, skipping
from tests.support.parts import BOB, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

TUESDAY = MONDAY + 33 * HOUR


def of(quantity):
    return replace(once(1), intervals=(Interval(0 * HOUR, quantity),))


@pytest.fixture
def idle(site, talks, clock):
    def idle():
        apply_settings(site, Settings(allowance=Allowance(idle_holding=5 * MINUTE)))
        talks().ask(once(1))
        clock.advance(5 * MINUTE)

    return idle


@pytest.mark.parametrize(
    ("before", "less"),
    [
        (once(6), once(2)),
        (once(6), once(6, 10, 12)),
        (of(Constant(6, units="nodes")), once(2)),
        (of(Pmf(((2, 0.5), (6, 0.5)))), of(Pmf(((2, 0.9), (5, 0.1))))),
        (of(Normal(4, 1)), of(Normal(2, 1))),
        (daily(6), skipping(daily(6), TUESDAY)),
        tuple(moving(daily(n), TUESDAY, TUESDAY + 9 * HOUR) for n in (6, 2)),
    ],
)
def test_an_agreement_shrinks_after_idle_holding_is_used_up(book, talks, idle, before, less):
    key = book(before).key
    idle()
    negotiation = talks(agreement=key)
    assert negotiation.commit(negotiation.ask(less)[0]).parts == (less,)


@pytest.mark.parametrize(
    "more",
    [
        [once(7)],
        [once(2, 9, 18)],
        [of(Pmf(((1, 0.9), (7, 0.1))))],
        [once(2), once(1, name="other")],
    ],
)
def test_nothing_more_is_held_after_idle_holding_is_used_up(book, talks, idle, more):
    key = book(once(6)).key
    idle()
    with pytest.raises(LimitReached, match="without committing"):
        talks(agreement=key).ask(*more)


@pytest.mark.parametrize("stance", [Stance.SOLICITED, Stance.ADVISORY])
@pytest.mark.parametrize("units", [None, "nodes"])
def test_no_counter_offer_equals_the_present_terms(book, talks, stance, units):
    agreement, _ = book(once(6)), book(once(4), by=BOB)
    answers = talks(agreement=agreement.key).ask(of(Constant(8, units=units)), stance=stance)
    shapes = [
        (p.intervals[0].quantity.value, p.start, p.end) for a in answers for p in a.offer.parts
    ]
    assert {answer.refusal.code for answer in answers} == {"NoCapacity"}
    assert (6, once(6).start, once(6).end) not in shapes
