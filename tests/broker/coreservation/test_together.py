"""Changes, short lives and prices through a broker, and a broker's own pools behind another."""

from dataclasses import replace
from decimal import Decimal

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.billing.prices import Price
from quartermaster.services.capacity.pools import apply_pools
from tests.support.brokering import BOTH, COMPUTE, STORAGE, rate
from tests.support.parts import HOUR, MONDAY, once


def test_a_brokers_own_pool_is_booked_through_another_broker(grid):
    east = grid.site(STORAGE).link({"north": grid.site(COMPUTE)})
    alice = grid.site().link({"east": east}).client()

    assert alice.reserve([once(40, pool="storage")]).read().sites == {"main": "east"}


def test_a_change_that_gives_an_endless_agreement_an_end_has_a_price(grid):
    alice = grid.site().link({"north": grid.site(COMPUTE, tariff=rate(3))}).client()
    handle = alice.reserve([replace(once(1), end=None)])

    changed = handle.change(end=MONDAY + 11 * HOUR, budget="6 EUR")

    assert changed.price == Price(Decimal(6), "EUR")


def test_a_change_does_not_let_a_sub_agreement_outlive_its_agreement(grid):
    north = grid.site(COMPUTE)
    alice = grid.site(STORAGE).link({"north": north}).client()
    cpu, disk = BOTH
    parts, until = (cpu, replace(disk, end=MONDAY + 24 * HOUR)), MONDAY + 18 * HOUR
    handle = alice.reserve(Offer(parts, initial_termination=until))

    handle.change("cpu", extend=5 * HOUR)

    assert [sub.termination_time for sub in north.live()] == [until]


def test_a_degraded_part_in_the_brokers_own_pool_can_shrink_to_what_is_left(grid):
    broker = grid.site(STORAGE).link({"north": grid.site(COMPUTE)})
    older = broker.client().reserve(BOTH)
    grid.clock.advance(HOUR)
    broker.client("bob").reserve(BOTH)
    apply_pools(broker.site, [replace(STORAGE, capacity=30)], grid.clock(), displace=True)
    assert older.read().degradations

    assert older.change("disk", quantity=30).degradations == ()
