from contextlib import suppress
from dataclasses import replace

import pytest

from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.errors import (
    LimitReached,
    OfferAltered,
    OfferExpired,
    OfferUnknown,
    OfferUsed,
)
from quartermaster.model.settings import Allowance, Settings
from quartermaster.services.agreements.negotiations import read_negotiation, terminate_negotiation
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.parts import ALICE, BOB, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings


def by_kind(answers):
    return {answer.changes[0].kind: answer.offer.parts[0] for answer in answers}


@pytest.fixture
def busy(book):
    book(once(6), by=BOB)


@pytest.mark.usefixtures("busy")
def test_counter_offers_are_ranked_and_say_what_they_changed(talks, site, clock):
    apply_pools(site, [*POOLS, replace(POOLS[0], name="annex")], clock.now)
    answers = talks().ask(once(5, 16, 18))
    assert [(answer.offer.parts[0], answer.changes[0].description) for answer in answers] == [
        (once(5, 16, 18, pool="annex"), 'In the pool "annex" instead of "compute".'),
        (once(5, 17, 19), "Starts 1 hour later: from 2027-02-01 17:00 UTC to 19:00 UTC."),
        (once(4, 16, 18), "4 nodes instead of 5."),
        (once(5, 7, 9), "Starts 9 hours earlier: from 2027-02-01 07:00 UTC to 09:00 UTC."),
        (
            once(4, 16, 18.5),
            "The same work on 4 nodes instead of 5: from 2027-02-01 16:00 UTC to 18:30 UTC.",
        ),
    ]
    assert {answer.refusal.shortfall.largest_fit for answer in answers} == {4}


def test_a_series_is_offered_at_the_nearest_time_of_day_that_fits(book, talks):
    book(daily(8, 9, 17), by=BOB)
    offered = by_kind(talks().ask(daily(5, 16, 18)))
    assert offered == {"Smaller": daily(2, 16, 18), "OtherTimeOfDay": daily(5, 17, 19)}


def test_uncertain_demand_is_offered_under_a_cap(book, talks):
    book(once(6), by=BOB)
    offered = by_kind(talks().ask(once(Pmf(((1, 0.5), (5, 0.25), (9, 0.25))))))
    assert offered["Smaller"] == once(Pmf(((1, 0.5), (4, 0.5))))


@pytest.mark.usefixtures("busy")
@pytest.mark.parametrize(
    ("fixed", "leeway", "kinds"),
    [
        (("start",), Leeway(), {"Smaller", "OtherShape"}),
        (("intervals",), Leeway(), {"LaterStart", "OtherTimeOfDay"}),
        (("end",), Leeway(), {"Smaller"}),
        ((), Leeway(min_quantity=5, earliest_start=MONDAY + 8 * HOUR), {"LaterStart"}),
        ((), Leeway(latest_end=MONDAY + 18 * HOUR), {"Smaller", "OtherTimeOfDay"}),
    ],
)
def test_only_what_the_tenant_allows_moves(talks, fixed, leeway, kinds):
    assert set(by_kind(talks().ask(once(5, 16, 18, fixed=fixed), leeway=(leeway,)))) == kinds


@pytest.mark.usefixtures("busy")
def test_when_nothing_fits_the_reply_says_why_and_what_there_is(talks):
    reply = talks().send(once(5, fixed=("start", "intervals")))
    (answer,) = reply.proposals
    assert (answer.stance, answer.refusal.code) == (Stance.REJECTED, "NoCapacity")
    assert reply.advertised == POOLS


@pytest.mark.usefixtures("busy")
def test_alternatives_hold_the_most_that_any_one_needs(talks, free, clock):
    talks().ask(once(5, 16, 18))
    assert free() == [10, 5, 4, 0, 5, 10]
    clock.advance(5 * MINUTE)
    assert free() == [10, 4, 10]


def test_advisory_offers_hold_nothing(talks, free):
    negotiation = talks()
    (answer,) = negotiation.ask(once(5), stance=Stance.ADVISORY)
    assert (answer.stance, free()) == (Stance.ADVISORY, [10])
    with pytest.raises(OfferExpired, match="Advisory"):
        negotiation.commit(answer)


@pytest.mark.usefixtures("busy")
def test_a_commit_releases_the_siblings_and_works_once(talks, free):
    negotiation = talks()
    later, smaller, *_ = negotiation.ask(once(5, 16, 18), agreement_id="a")
    agreement = negotiation.commit(later)
    assert free() == [10, 4, 5, 10]
    assert negotiation.commit(later) == agreement
    for answer, offer in ((smaller, None), (later, replace(later.offer, agreement_id="b"))):
        with pytest.raises(OfferUsed):
            negotiation.commit(answer, offer)


def test_a_bad_commit_says_what_is_wrong_and_keeps_the_hold(talks, free, clock):
    negotiation = talks()
    (answer,) = negotiation.ask(once(5))
    with pytest.raises(OfferAltered, match="intervals term"):
        negotiation.commit(answer, replace(answer.offer, parts=(once(6),)))
    with pytest.raises(OfferUnknown, match="not made to you"):
        negotiation.commit(answer, by=BOB)
    with pytest.raises(OfferUnknown, match="never made"):
        negotiation.commit(replace(answer, id="offer-0"))
    with pytest.raises(OfferUnknown, match="never made"):
        negotiation.ask(once(1), to="site-1")
    assert free() == [10, 5, 10]
    clock.advance(5 * MINUTE)
    with pytest.raises(OfferExpired, match="expired at"):
        negotiation.commit(answer)


def test_a_later_round_does_not_compete_with_an_earlier_one(talks, site, clock):
    negotiation = talks()
    (first,) = negotiation.ask(once(10))
    (second,) = negotiation.ask(once(9), to=first.id)
    assert not second.changes
    _, tree = read_negotiation(site, ALICE, negotiation.key, clock.now)
    assert [offer.counter_to for offer in tree] == ["compute", "offer-0", first.id, "offer-1"]
    assert negotiation.commit(first).parts == (once(10),)


def test_a_retried_round_gets_the_same_answers(talks):
    negotiation = talks()
    assert negotiation.ask(once(5), id="a") == negotiation.ask(once(5), id="a")


def test_rejecting_an_offer_or_terminating_frees_its_hold(talks, free, site, clock):
    first, second = talks(), talks()
    (answer,), _ = first.ask(once(5)), second.ask(once(2))
    assert first.ask(once(5), to=answer.id, stance=Stance.REJECTED) == ()
    assert free() == [10, 8, 10]
    terminate_negotiation(site, ALICE, second.key, clock.now)
    assert free() == [10]


@pytest.mark.usefixtures("busy")
def test_rounds_holds_and_negotiations_are_limited_for_each_tenant(talks, site):
    apply_settings(
        site, Settings(allowances={"alice": Allowance(rounds=1, holds=2, negotiations=2)})
    )
    negotiation = talks()
    assert len(negotiation.ask(once(5, 16, 18))) == 2
    with pytest.raises(LimitReached, match="1 rounds"):
        negotiation.ask(once(1))
    with pytest.raises(LimitReached, match="2 holds"):
        talks().ask(once(1))
    with pytest.raises(LimitReached, match="2 open negotiations"):
        talks()
    assert talks(by=BOB).ask(once(1, 30, 31))[0].stance is Stance.ACCEPTABLE


def test_nobody_can_block_a_pool_by_haggling(talks, clock):
    blocked = 0
    for _ in range(48):
        with suppress(LimitReached):
            blocked += bool(talks().ask(once(10)))
        clock.advance(5 * MINUTE)
    assert 12 <= blocked <= 26


def test_holds_that_lead_to_deals_are_not_haggling(talks, clock):
    for day in range(12):
        negotiation = talks()
        (answer,) = negotiation.ask(once(10, 24 * day, 24 * day + 1))
        clock.advance(4 * MINUTE)
        assert negotiation.commit(answer).start == MONDAY + day * DAY


def test_a_series_is_offered_a_start_after_a_blocker_of_any_length(book, talks):
    book(once(10, 0, 900 * 24), by=BOB)
    later = by_kind(talks().ask(daily(5, days=30)))["LaterStart"]
    assert (later.start, later.end) == (MONDAY + 900 * DAY, MONDAY + 930 * DAY)
