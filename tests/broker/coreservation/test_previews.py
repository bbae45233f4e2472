from decimal import Decimal

from quartermaster.model.billing.prices import Tariff
from tests.support.brokering import COMPUTE, rate
from tests.support.parts import once


def test_a_broker_previews_the_price_of_its_peer_and_holds_nothing_there(grid):
    north = grid.site(COMPUTE, tariff=rate(3))
    alice = grid.site(tariff=Tariff(currency="EUR")).link({"north": north}).client()

    booking = alice.preview([once(2)])
    assert (booking.at_peers, booking.costs.balance, north.free()) == (True, None, 10)
    handle = alice.reserve([once(2)])
    assert handle.read().price == booking.costs.price

    change = handle.preview_change(quantity=3)
    assert (change.costs.price.amount, north.free()) == (Decimal(72), 8)
    assert handle.change(quantity=3).price == change.costs.price
    assert (handle.preview_termination().at_peers, north.free()) == (True, 7)
