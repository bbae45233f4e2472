from dataclasses import replace

import pytest

from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import OfferExpired
from quartermaster.model.time.deviations import Spike, Trend
from quartermaster.model.time.occurrences import moving, skipping
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import read_agreement, read_versions
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once


@pytest.fixture
def change(talks):
    """Gives the changed agreement, or the message of the refusal."""

    def change(agreement, *parts):
        negotiation = talks(agreement=agreement.key)
        answer = negotiation.ask(*parts)[0]
        return answer.refusal.message if answer.refusal else negotiation.commit(answer)

    return change


def test_a_change_needs_and_holds_only_what_it_adds(book, talks, free):
    negotiation = talks(agreement=book(once(6)).key)
    (answer,) = negotiation.ask(once(9, 12, 20))
    assert free() == [10, 4, 1, 10]
    assert negotiation.commit(answer).termination_time == MONDAY + 20 * HOUR
    assert free() == [10, 1, 10]


def test_a_refused_change_leaves_the_agreement_as_it_was(book, change, site, clock, free):
    agreement, _ = book(once(6)), book(once(2), by=BOB)
    assert "short by 1 node" in change(agreement, once(9))
    clock.advance(5 * MINUTE)
    assert read_agreement(site, ALICE, agreement.key, clock.now) == agreement
    assert free() == [10, 2, 10]


def test_the_past_neither_blocks_a_change_nor_is_rewritten(book, change, site, clock):
    agreement, _ = book(once(6)), book(once(4, 9, 10), by=BOB)
    clock.now = MONDAY + 10 * HOUR
    grown = change(agreement, once(10))
    assert [(v.since, v.parts) for v in read_versions(site, grown)] == [
        (agreement.created_at, (once(6),)),
        (clock.now, (once(10),)),
    ]
    assert "not rewritten" in change(grown, once(10, 11))
    assert "has passed" in change(grown, once(10, 9, 9.5))


def test_an_occurrence_that_is_over_cannot_be_skipped(book, change, clock):
    agreement = book(daily(6))
    clock.now = MONDAY + DAY
    assert "not rewritten" in change(agreement, skipping(daily(6), MONDAY + 9 * HOUR))


def test_a_fixed_term_cannot_be_changed_or_freed(book, change):
    agreement = change(book(once(6, fixed=("end",))), once(7))
    assert agreement.parts == (once(7, fixed=("end",)),)
    assert "is fixed" in change(agreement, once(7, 9, 18))
    assert "is fixed" in change(agreement, once(7, name="other"))


def test_a_moved_occurrence_frees_its_time_and_takes_another(book, change, free):
    change(book(daily(6)), moving(daily(6), MONDAY + 33 * HOUR, MONDAY + 44 * HOUR))
    assert free(0, 72) == [10, 4, 10, 4, 10, 4, 10]
    assert (free(33, 41), free(44, 52)) == ([10], [4])


def test_a_change_does_not_lengthen_a_short_life(book, change, clock):
    agreement = book(once(6), initial_termination=HOUR)
    assert change(agreement, once(6, 9, 20)).termination_time == clock.now + HOUR


def test_of_two_changes_in_flight_only_the_first_commits(book, talks, free):
    key = book(once(6)).key
    first, second = talks(agreement=key), talks(agreement=key)
    (smaller,), (larger,) = first.ask(once(2)), second.ask(once(10))
    first.commit(smaller)
    with pytest.raises(OfferExpired, match="changed since"):
        second.commit(larger)
    assert free() == [10, 8, 10]


def test_terminating_an_agreement_frees_what_is_held_for_it(book, talks, free, site, clock):
    key = book(once(6)).key
    assert talks(agreement=key).ask(once(10))[0].stance is Stance.ACCEPTABLE
    terminate(site, ALICE, key, None, clock.now)
    assert free() == [10]


def test_a_change_cannot_get_around_approval(book, change, site, clock):
    agreement = book(once(6))
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    assert "needs approval" in change(agreement, once(7))
    assert change(agreement, once(5, 9, 12)).version == 2


def test_a_trend_is_refused_for_the_month_in_which_it_outgrows_the_pool(book):
    assert book(daily(9, days=85, trend=Trend(0.05), pool="compute")).version == 1
    with pytest.raises(NoCapacity, match="2027-05-01 18:00"):
        book(daily(9, 18, 19, days=100, trend=Trend(0.05)))


def test_a_spike_lies_on_top_of_the_profile(book, free):
    spike = Spike(MONDAY + 16 * HOUR, MONDAY + 18 * HOUR, Constant(3))
    with pytest.raises(NoCapacity, match="short by 1 node from 2027-02-01 16:00"):
        book(daily(8, spikes=(spike,)))
    book(daily(6, spikes=(spike,)))
    assert free() == [10, 4, 1, 7, 10]
