from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from quartermaster.client import (
    ApprovalRequired,
    Constant,
    InvalidOffer,
    Leeway,
    LimitReached,
    NoCapacity,
    OfferExpired,
    Pool,
    Stance,
    State,
    best_ranked,
    earliest,
    largest,
)
from quartermaster.model.pools import Dimension
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS


def at(hour):
    return datetime(2040, 1, 2, hour, tzinfo=UTC)


WANTED = {"start": at(16), "end": at(18)}


@pytest.fixture(autouse=True)
def _busy(client):
    client.reserve("compute", 6, start=at(9), end=at(17))


def shape(terms):
    [part] = terms.parts
    return part.intervals[0].quantity.value, part.start.hour, part.end.hour


def free(client):
    return [(v.start.hour, v.free) for v in client.availability("compute", at(16), at(22))]


UNTOUCHED = [(16, 4), (17, 10)]


def test_a_quote_says_when_and_holds_nothing(client):
    reply = client.quote("compute", 5, **WANTED)
    assert [shape(answer.offer) for answer in reply.proposals[:2]] == [(5, 17, 19), (4, 16, 18)]
    assert {answer.stance for answer in reply.proposals} == {Stance.ADVISORY}
    assert free(client) == UNTOUCHED


def test_answers_hold_capacity_until_the_block_is_left(client):
    with client.negotiate() as negotiation:
        negotiation.offer("compute", 5, **WANTED)
        assert free(client)[0] == (16, 0)
    assert free(client) == UNTOUCHED


def test_a_commit_books_one_answer_once_under_the_id_and_name_given(client):
    with client.negotiate() as negotiation:
        reply = negotiation.offer("compute", 5, **WANTED, agreement_id="job", name="Job")
        booking = negotiation.commit(reply.proposals[0])
        assert negotiation.commit(reply.proposals[0]).key == booking.key
        with pytest.raises(InvalidOffer, match="used already"):
            negotiation.commit(reply.proposals[1])
    assert (booking.read().agreement_id, booking.read().name) == ("job", "Job")
    assert free(client) == [(16, 4), (17, 5), (19, 10)]


def test_an_expired_answer_cannot_be_committed(client, clock):
    with client.negotiate() as negotiation:
        answer = best_ranked(negotiation.offer("compute", 5, **WANTED))
        clock.now = answer.expires_at
        with pytest.raises(OfferExpired):
            negotiation.commit(answer)


@pytest.mark.parametrize(
    ("options", "booked"),
    [
        ({}, (5, 17, 19)),
        ({"strategy": earliest}, (5, 7, 9)),
        ({"strategy": largest}, (5, 17, 19)),
        ({"strategy": largest, "fixed": "start"}, (4, 16, 18)),
        ({"leeway": Leeway(latest_start=at(16))}, (5, 7, 9)),
    ],
)
def test_a_strategy_picks_within_the_leeway(client, options, booked):
    assert shape(client.bargain("compute", 5, **WANTED, **options).read()) == booked


def test_a_strategy_can_counter(client):
    def an_hour_after_the_best(reply):
        answer = best_ranked(reply)
        if not answer.changes:
            return answer
        part = replace(answer.offer.parts[0], start=at(18), end=at(20))
        return replace(answer.offer, parts=(part,))

    booking = client.bargain("compute", 5, **WANTED, strategy=an_hour_after_the_best)
    assert shape(booking.read()) == (5, 18, 20)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"strategy": lambda _: None}, NoCapacity),
        ({"fixed": ["start", "end", "intervals"]}, NoCapacity),
        ({"strategy": lambda reply: reply.proposals[0].offer}, LimitReached),
    ],
)
def test_bargaining_without_a_deal_raises_and_keeps_nothing(client, options, error):
    with pytest.raises(error):
        client.bargain("compute", 5, **WANTED, **options)
    assert free(client) == UNTOUCHED


def test_a_misspelt_pool_gets_a_suggestion(client):
    with pytest.raises(InvalidOffer, match='Did you mean "compute"'):
        client.quote("comput", 5, **WANTED)


def test_a_window_is_booked_at_its_earliest_fit(client):
    booking = client.reserve("compute", 5, between=(at(9), at(23)), duration="PT4H")
    assert shape(booking.read()) == (5, 17, 21)


def test_the_site_chooses_a_pool_by_kind_requirements_and_dimensions(client, site, clock):
    def servers(name, memory, total):
        sizes = {"memory": Dimension(total, "GiB")}
        return Pool(name, 8, "cores", kind="server", attributes={"ram": memory}, dimensions=sizes)

    pools = [servers("a", "128 GiB", 64), servers("b", "1 TiB", 8), servers("c", "1 TiB", 64)]
    apply_pools(site, [*POOLS, *pools], clock.now)
    each = {"memory": Constant(4, units="GiB")}
    booking = client.bargain(
        quantity=4, kind="server", requires="ram>=256 GiB", each=each, **WANTED
    )
    assert booking.read().pools == ("c",)


def test_a_pool_that_needs_approval_gives_pending_agreements(client, site, clock):
    apply_pools(site, [*POOLS, Pool("gpu", 4, "cards", approval=True)], clock.now)
    with pytest.raises(ApprovalRequired):
        client.reserve("gpu", 1, **WANTED)
    for book in (client.reserve, client.bargain):
        assert book("gpu", 1, **WANTED, pending=True).read().state is State.PENDING


def test_a_trend_without_a_start_begins_now(client, clock):
    clock.now = datetime.now(UTC)
    booking = client.reserve("storage", 1, end=clock.now + timedelta(days=90), trend=0.05)
    assert booking.read().parts[0].trend.per_month == 0.05
