"""Budgets, bids, the broker's own funds, and billing."""

from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.broker.peers.status import unsettled
from quartermaster.client.negotiation import Negotiation
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval, Recurrence
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.billing.money import Bank, Funding, OverBudget
from quartermaster.model.billing.prices import HOURLY, OffPeak, Price, Tariff
from quartermaster.model.errors import InvalidOffer, InvalidSite
from quartermaster.model.sharing import PolicyRefused
from quartermaster.services.billing.bank import balance
from quartermaster.services.billing.export import exporting
from quartermaster.services.capacity.pools import apply_pools, list_pools, read_settings
from tests.support.brokering import BOTH, COMPUTE, NETWORK, STORAGE, rate
from tests.support.parts import HOUR, MONDAY, once

EXCHANGE = Tariff(currency="EUR", exchange={"USD": Decimal(2)})
BID = Price(Decimal(1), "EUR", HOURLY)


def euros(amount):
    return Price(Decimal(amount), "EUR")


def test_a_budget_bounds_the_converted_price_and_no_site_hears_of_it(grid):
    north, south = grid.site(COMPUTE, tariff=rate(3)), grid.site(COMPUTE, tariff=rate(4, "USD"))
    alice = grid.site(tariff=EXCHANGE).link({"north": north, "south": south}).client()

    with pytest.raises(OverBudget, match=r"costs 16\.00 EUR, and the budget is 31 USD"):
        alice.reserve([once(1)], budget="31 USD", rank="price")
    with alice.negotiate() as negotiation:
        (offer,) = negotiation.offer([once(1)], budget="20 EUR").proposals
        assert offer.sites == {"main": "south"}
        with pytest.raises(OverBudget):
            negotiation.commit(replace(offer, offer=replace(offer.offer, budget=euros(15))))
    handle = alice.reserve([once(1)], budget="32 USD", rank='site != "north"')

    assert (handle.read().price, north.free(), south.free()) == (euros(16), 10, 9)
    assert not any(b"budget" in body.lower() for body in north.heard + south.heard)


def test_a_site_with_off_peak_hours_is_booked_as_asked_and_not_at_its_cheaper_time(grid):
    hours = (Interval(0 * HOUR, Constant(1)), Interval(8 * HOUR, Constant(0)))
    night = OffPeak(amount=Decimal(1), recurrence=Recurrence.DAILY, intervals=hours)
    north = grid.site(COMPUTE, tariff=replace(rate(3), off_peak={"compute": night}))
    alice = grid.site(tariff=EXCHANGE).link({"north": north}).client()

    at_the_site = north.client().quote([once(1)]).proposals
    assert [each.price for each in at_the_site] == [euros(24), euros(8)]
    booked = alice.reserve([once(1)], rank="price").read()
    assert (booked.parts[0].start, booked.price) == (once(1).start, euros(24))


def test_a_budget_bounds_the_sum_over_all_sites_also_in_a_change(grid):
    north, south = grid.site(COMPUTE, tariff=rate(2)), grid.site(STORAGE, tariff=rate(1, "USD"))
    tariff = replace(EXCHANGE, rates={"network": Decimal(1)})
    alice = grid.site(NETWORK, tariff=tariff).link({"north": north, "south": south}).client()
    parts = [*BOTH, once(1, name="link", pool="network")]

    with pytest.raises(OverBudget, match=r"costs 232\.00 EUR"):
        alice.reserve(parts, budget="231 EUR")
    handle = alice.reserve(parts, budget="232 EUR")

    operations, agreement = alice._operations, handle.read()
    negotiation = Negotiation(operations)
    negotiation._key = operations.initiate(handle.key)
    negotiation._templates = [agreement.agreement_id]
    more = [once(5, name="cpu"), *parts[1:]]
    (refused,) = negotiation.offer(more, budget="247 EUR").proposals
    (offered,) = negotiation.offer(more, budget="248 EUR").proposals
    assert (refused.refusal.code, offered.price) == ("OverBudget", euros(248))


def test_a_price_that_rises_past_the_budget_before_the_hold_is_released(grid):
    north = grid.site(COMPUTE, tariff=rate(1))
    broker = grid.site().link({"north": north})

    def raise_price(body, truth):
        if b"CreateAgreementInput" in body:
            north.configure(tariff=rate(2))
        return truth()

    north.meddle = raise_price
    with pytest.raises(OverBudget, match=r"costs 16\.00 EUR"):
        broker.client().reserve([once(1)], budget="8 EUR")
    assert (north.free(), unsettled(broker.site)) == (10, [])


def test_a_price_that_cannot_be_converted_or_added_up_passes_no_budget(grid):
    north, south = grid.site(COMPUTE, tariff=rate(1)), grid.site(STORAGE, tariff=rate(1, "CHF"))
    inner = grid.site(tariff=EXCHANGE).link({"n": north, "s": south, "free": grid.site(NETWORK)})
    outer = grid.site().link({"east": inner})

    for broker, parts in ((inner, BOTH[1:]), (inner, BOTH), (outer, BOTH)):
        with pytest.raises(OverBudget, match="cannot be stated in EUR"):
            broker.client().reserve(parts, budget="9999 EUR")
    assert inner.client().reserve([once(1, pool="network")], budget="0 EUR").read().price is None


def test_a_bid_for_a_peers_pool_is_refused_and_books_nothing(grid):
    north = grid.site(COMPUTE)
    alice, bid = grid.site().link({"north": north}).client(), Offer((once(1),), bid=BID)

    for ask in (alice.reserve, alice.quote):
        with pytest.raises(InvalidOffer, match="Bid at the site itself"):
            ask(bid)
    with alice.negotiate() as negotiation:
        (offer,) = negotiation.offer([once(1)]).proposals
        with pytest.raises(InvalidOffer, match="Bid at the site itself"):
            negotiation.commit(replace(offer, offer=replace(offer.offer, bid=BID)))
    assert north.live() == []


def test_only_the_log_shows_how_short_the_brokers_account_at_a_site_is(grid, caplog):
    bank = Bank(funding=Funding(amount=Decimal("7.77"), recharge=HOUR))
    poor = grid.site(COMPUTE, tariff=replace(rate(1), bank=bank))
    broker = grid.site().link({"poor": poor})
    alice = broker.client()

    for ask in (alice.reserve, alice.bargain):
        caplog.clear()
        with pytest.raises(PolicyRefused, match="broker's account there cannot pay") as caught:
            ask([once(1)])
        assert ("7.77" in str(caught.value), "7.77" in caplog.text) == (False, True)

    broker.link({"poor": poor, "other": grid.site(COMPUTE)})
    assert alice.reserve([once(1)], rank='site != "poor"').read().sites == {"main": "other"}


def test_an_export_has_the_parts_at_peers_beside_the_brokers_own(grid):
    broker = grid.site(STORAGE).link({"north": grid.site(COMPUTE)})
    broker.client().reserve(BOTH)
    grid.clock.now = MONDAY + 24 * HOUR

    with exporting(broker.site, MONDAY, grid.clock(), None, grid.clock()) as lines:
        found = [(line.tenant, line.pool, line.expected_unit_hours) for line in lines]

    assert found == [("alice", "compute", 32), ("alice", "storage", 320)]


def prices(node, start=0, end=24):
    span = MONDAY + start * HOUR, MONDAY + end * HOUR
    with exporting(node.site, *span, None, node.grid.clock()) as lines:
        return {line.part: line.price for line in lines}


def test_an_export_has_each_sites_own_price_through_changes(grid):
    north, south = grid.site(COMPUTE, tariff=rate(2)), grid.site(STORAGE, tariff=rate(1, "USD"))
    tariff = replace(EXCHANGE, rates={"network": Decimal(1)})
    broker = grid.site(NETWORK, tariff=tariff).link({"north": north, "south": south})
    handle = broker.client().reserve([*BOTH, once(1, name="link", pool="network")])
    assert prices(broker) == {"cpu": 64, "disk": 160, "link": 8}

    grid.clock.now = MONDAY + 13 * HOUR
    handle.change("cpu", quantity=5)
    assert prices(broker) == {"cpu": 32 + 40, "disk": 160, "link": 8}
    assert prices(north) == {"cpu": 72}

    grid.clock.now = MONDAY + 15 * HOUR
    handle.change("link", quantity=3, currency="USD")
    assert prices(broker, 0, 15) == {"cpu": 52, "disk": 120, "link": 6}
    assert prices(broker, 15) == {"cpu": 40, "disk": 80, "link": 12}


def test_a_peer_is_removed_only_with_displace_and_then_nobody_pays_for_its_parts(grid):
    bank = Bank(funding=Funding(amount=Decimal(100), recharge=1000 * HOUR))
    north = grid.site(COMPUTE, tariff=replace(rate(2), bank=bank))
    south = grid.site(STORAGE, tariff=rate(1))
    broker = grid.site().link({"north": north, "south": south})
    handle = broker.client().reserve(BOTH, agreement_id="run-7")
    grid.clock.now = MONDAY + 13 * HOUR

    with pytest.raises(InvalidSite, match=r'peer "north".*run-7 of alice.*--displace'):
        without(broker, "north", displace=False)
    (effect,) = without(broker, "north", dry_run=True)
    assert (effect.kind, effect.part, len(north.live())) == ("degraded", "cpu", 1)
    without(broker, "north")
    broker.tend()

    assert [each.part for each in handle.read().degradations] == ["cpu"]
    assert (north.live(), balance(north.site, "broker", grid.clock()).available) == ([], 100 - 32)
    assert prices(broker) == {"cpu": 32, "disk": 320}


def test_the_parts_of_a_removed_peer_move_to_another_at_its_price(grid):
    north, south = grid.site(COMPUTE, tariff=rate(2)), grid.site(COMPUTE, tariff=rate(1))
    broker = grid.site().link({"north": north, "south": south})
    handle = broker.client().reserve([once(4)], rank="site != 'north'")
    without(broker, "north")
    broker.tend()
    assert (handle.read().sites, north.live(), south.free()) == ({"main": "south"}, [], 6)
    assert (prices(broker), unsettled(broker.site)) == ({"main": 32}, [])


def without(broker, peer, displace=True, **options):
    site, before = broker.site, read_settings(broker.site)
    peers = {name: each for name, each in before.brokering.peers.items() if name != peer}
    settings = replace(before, brokering=replace(before.brokering, peers=peers))
    changes = apply_pools(
        site, list_pools(site), broker.grid.clock(), settings=settings, displace=displace, **options
    )
    return [effect for change in changes for effect in change.effects]
