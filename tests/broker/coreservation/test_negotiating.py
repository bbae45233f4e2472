from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.broker.peers.status import unsettled
from quartermaster.broker.service import BrokerService
from quartermaster.model.agreements.negotiations import HoldReference, Stance
from quartermaster.model.agreements.parts import Follow
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.usage import Sample
from quartermaster.model.errors import (
    InvalidOffer,
    InvalidRequest,
    OfferAltered,
    OfferExpired,
    OfferUsed,
    Unavailable,
)
from quartermaster.model.peers import Preference, Selector
from tests.support.brokering import BOTH, COMPUTE, NETWORK, SECOND, STORAGE, rate
from tests.support.parts import ALICE, HOUR, MINUTE, MONDAY, once


@pytest.fixture
def market(grid):
    north, south = grid.site(COMPUTE, tariff=rate(3)), grid.site(COMPUTE, tariff=rate(4, "USD"))
    tariff = Tariff(currency="EUR", exchange={"USD": Decimal(2)}, currencies={"alice": "USD"})
    return grid.site(tariff=tariff).link({"north": north, "south": south}), north, south


@pytest.fixture
def spread(grid):
    north, south = grid.site(COMPUTE, tariff=rate(2)), grid.site(STORAGE, tariff=rate(1))
    return grid.site(NETWORK).link({"north": north, "south": south}), north, south


def test_a_quote_ranks_the_sites_offers_in_the_tenants_currency_and_holds_nothing(market):
    broker, north, south = market
    alice = broker.client()

    offers = alice.quote([once(1)], rank="price").proposals

    shown = [(offer.sites["main"], str(offer.price)) for offer in offers]
    assert shown == [("south", "32.00 USD"), ("north", "48.00 USD")]
    assert (north.free(), south.free()) == (10, 10)
    with pytest.raises(InvalidOffer, match='currency "XYZ" is unknown'):
        alice.quote([once(1)], currency="XYZ")
    (refused,) = alice.quote([once(1)], filter="price < 1.0").proposals
    assert (refused.stance, "filter" in refused.refusal.message) == (Stance.REJECTED, True)
    assert {c.kind for o in alice.quote([once(12)]).proposals for c in o.changes} >= {"Smaller"}


def test_committing_one_offer_frees_the_others_and_keeps_its_price(market):
    broker, north, south = market
    with broker.client().negotiate() as negotiation:
        best, other = negotiation.offer([once(8)], rank="price").proposals
        assert (north.free(), south.free()) == (2, 2)
        again = negotiation.offer([once(9)], rank="price", answering=best).proposals
        assert [offer.changes for offer in again] == [(), ()]
        with pytest.raises(OfferAltered):
            negotiation.commit(replace(best, offer=replace(best.offer, parts=(once(10),))))

        handle = negotiation.commit(best)

        assert negotiation.commit(best).key == handle.key
        assert (north.free(), south.free(), handle.read().price) == (10, 2, best.price)
        with pytest.raises(OfferUsed):
            negotiation.commit(other)


def test_holds_end_with_the_filter_a_rejection_and_the_negotiation(market):
    broker, north, south = market
    with broker.client().negotiate() as negotiation:
        (first,) = negotiation.offer([once(8)], filter='site == "north"').proposals
        assert (north.free(), south.free()) == (2, 10)
        rejection = replace(first, id="no", counter_to=first.id, stance=Stance.REJECTED)
        negotiation._operations.negotiate(negotiation._key, rejection)
        assert north.free() == 10
        with pytest.raises(OfferExpired):
            negotiation.commit(first)
        negotiation.offer([once(8)])
    assert (north.free(), south.free()) == (10, 10)


def test_an_advertised_rejection_frees_the_peers_hold(market):
    broker, north, _ = market
    with broker.client().negotiate() as negotiation:
        (held,) = negotiation.offer([once(8)], filter='site == "north"').proposals
        assert north.free() == 2
        rejection = replace(
            held, id="no", counter_to=held.id, stance=Stance.REJECTED, by_site=False
        )
        # A peer's template, by WSAG4J's name for it.
        notice = replace(rejection, id="so", counter_to="compute-compute", stance=Stance.ADVISORY)
        service = BrokerService(broker.site, broker.grid.clock())
        service.advertise(ALICE, negotiation._key, [rejection, notice])
        assert north.free() == 10


def test_an_offer_across_sites_holds_at_each_until_it_is_committed(spread):
    broker, north, south = spread
    with broker.client().negotiate() as negotiation:
        (offer,) = negotiation.offer([*BOTH, once(3, name="link", pool="network")]).proposals
        assert (north.free(), south.free("storage"), broker.free("network")) == (6, 60, 7)
        service = BrokerService(broker.site, broker.grid.clock())
        with pytest.raises(InvalidOffer, match="several sites"):
            service.peer_ticket(ALICE, HoldReference(negotiation._key, offer.id), None)
        negotiation.commit(offer)
    broker.tend(HOUR)
    assert (north.free(), south.free("storage"), broker.free("network")) == (6, 60, 7)


def test_a_site_whose_last_peer_was_removed_still_accounts_for_what_it_booked(spread):
    broker, north, _ = spread
    alice = broker.client()
    agreement = alice.reserve([once(4)])
    broker.link({})

    (delivery,) = agreement.deliveries()
    assert '"north"' in delivery.problem
    agreement.terminate()
    assert [each.step for each in unsettled(broker.site)] == ["releasing"]
    broker.link({"north": north})
    broker.tend(MINUTE)
    assert north.free() == 10


def test_a_ticket_is_the_sites_own_and_outlives_the_negotiation(market):
    broker, north, south = market
    with broker.client().negotiate() as negotiation:
        best, other = negotiation.offer([once(8)], rank="price").proposals
        ticket = negotiation.ticket(best)
        with pytest.raises(OfferUsed):
            negotiation.ticket(other)
        with pytest.raises(OfferUsed):
            negotiation.commit(best)

    assert (north.free(), south.free()) == (10, 2)
    assert south.client("bob").redeem(ticket).read().parts == (once(8),)


def test_a_change_goes_to_the_one_site_that_has_the_changed_parts(spread):
    broker, north, south = spread
    handle = broker.client().reserve([*BOTH, once(3, name="link", pool="network")])

    changed = handle.change("cpu", quantity=9)
    assert (changed.version, changed.price.amount, north.free()) == (2, 144 + 320, 1)
    assert (handle.change("link", quantity=8).version, broker.free("network")) == (3, 2)
    with pytest.raises(NoCapacity):
        handle.change("cpu", quantity=11)
    with pytest.raises(InvalidOffer, match="several sites"):
        handle.change(extend=HOUR)
    assert handle.change("disk", extend=HOUR).termination_time == MONDAY + 18 * HOUR
    broker.tend(MINUTE)

    assert [s.termination_time.hour for node in (north, south) for s in node.live()] == [17, 18]
    assert (handle.read().version, handle.read().degradations) == (4, ())


def test_a_change_whose_reply_was_lost_is_found_by_the_recovery_task(spread):
    broker, north, _ = spread
    handle = broker.client().reserve([once(4)])
    north.rewrite(b"CreateAgreementInput", b"<", b"?")
    with pytest.raises(Unavailable, match="did not confirm the change"):
        handle.change(quantity=9)

    broker.tend(20 * SECOND)

    assert (handle.read().parts, north.free()) == ((once(9),), 1)


def test_acquiring_deliveries_and_usage_go_to_the_parts_site(spread, clock):
    broker, north, _ = spread
    parts = once(Pmf(((2, 0.5), (6, 0.5))), name="cpu"), once(3, name="link", pool="network")
    handle = broker.client().reserve(parts)
    clock.now = MONDAY + 10 * HOUR

    assert handle.acquire(3, "cpu").delivered == 5
    assert handle.release(1, "cpu").acquired == 2
    with pytest.raises(InvalidRequest, match="at most 2 can be acquired"):
        handle.acquire(3, "cpu")
    handle.report_usage([Sample(part=name, time=clock(), amount=2) for name in ("cpu", "link")])

    assert {d.part: d.delivered for d in handle.deliveries()} == {"cpu": 4, "link": 3}
    bursting = handle.deliveries()[0]
    assert (bursting.demand, bursting.assured, bursting.allowance[-1].amount) == (4, 6, 6)
    assert sorted((r.part, r.samples) for r in handle.review_usage()) == [("cpu", 1), ("link", 1)]
    north.fail()
    assert [d.state for d in handle.deliveries()] == ["NotReady", "Ready"]


def test_the_soonest_start_comes_first_whichever_site_the_selector_prefers(grid):
    peers = {"a": grid.site(COMPUTE), "b": grid.site(COMPUTE)}
    peers["a"].client().reserve([once(10, 0, 200)])
    peers["b"].client().reserve([once(10, 0, 10)])
    alice = grid.site().link(peers, selector=Selector.LEAST_RECENTLY_USED).client()

    first = alice.quote([once(4)]).proposals[0]
    booked = alice.reserve([replace(once(4), end=None, duration=HOUR)]).read()

    assert (first.sites, first.offer.parts[0].start) == ({"main": "b"}, MONDAY + 10 * HOUR)
    assert (booked.sites, booked.start) == ({"main": "b"}, MONDAY + 10 * HOUR)


@pytest.mark.parametrize("has_peers", [False, True])
def test_a_filter_on_a_sites_own_pools_is_refused_before_anything_is_held(grid, has_peers):
    node = grid.site(COMPUTE).link({"south": grid.site(STORAGE)} if has_peers else {})
    alice = node.client()
    for ask in alice.reserve, alice.quote, alice.bargain:
        with pytest.raises(InvalidOffer, match="Leave the filter out"):
            ask([once(4)], filter="price < 1.0")
    assert node.free() == 10


@pytest.mark.parametrize("pool", ["network", "compute"], ids=["own", "peer's"])
def test_a_filter_cannot_be_added_at_the_commit(spread, pool):
    broker = spread[0]
    with broker.client().negotiate() as negotiation:
        (held,) = negotiation.offer([once(4, pool=pool)]).proposals
        terms = replace(held.offer, preference=Preference(filter="false"))
        with pytest.raises(OfferAltered, match="not made under this filter"):
            negotiation.commit(replace(held, offer=terms))
    assert broker.live() == []


def test_a_commit_may_repeat_the_filter_that_its_offer_passed(market):
    alice = market[0].client()
    handle = alice.bargain([once(4)], filter='site == "south"')
    assert handle.read().sites == {"main": "south"}


def test_a_part_at_a_peer_cannot_follow_its_usage(market):
    alice = market[0].client()
    for ask in alice.reserve, alice.bargain:
        with pytest.raises(InvalidOffer, match="cannot follow its usage"):
            ask([once(4, follow=Follow(Constant(8)))])
    assert market[0].live() == []
