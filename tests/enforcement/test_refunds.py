"""Nobody pays for what was not delivered. A node costs 1 an hour, and each tenant has FUNDS."""

from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.billing.bank import balance
from quartermaster.services.billing.export import exporting
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.delivery.report import delivery_report
from tests.enforcement.test_health import centre, cluster  # noqa: F401
from tests.support import POOLS
from tests.support.auctions import FUNDS, hourly, split
from tests.support.enforcing import hour
from tests.support.parts import ALICE, BOB, MONDAY, once

SECOND = 1 / 3600


def priced(yard, size=None, **bank):
    split(yard.site, yard.now, size, [replace(POOLS[0], capacity=8)])
    tariff = read_settings(yard.site).tariff
    rates, bank = {"compute": Decimal(1)}, replace(tariff.bank, **bank)
    yard.configure(tariff=replace(tariff, rates=rates, bank=bank))
    yard.run(0)


def paid(yard):
    return FUNDS - balance(yard.site, "alice", yard.now).available


def billed(yard):
    """What the bank, the export and the report each say of alice."""
    with exporting(yard.site, MONDAY, yard.now, None, yard.now) as found:
        lines = list(found)
    exported, others = (
        sum(line.price for line in lines if line.tenant == name) for name in ("alice", "bob")
    )
    (pool,) = delivery_report(yard.site, MONDAY, yard.now, None, yard.now).pools
    reported = sum(each.total for each in pool.overbooking.revenue)
    return {paid(yard), exported, reported - others}


def test_a_bid_does_not_pay_for_a_quarantine(yard, machines):
    priced(yard, 6)
    yard.book(once(2, 0, 1), by=BOB)
    yard.book(once(1, 0, 10), bid=hourly(6))
    yard.run()
    machines.broken["clean_up"] = "500 Oops"
    yard.run(1)
    assert (yard.run(), paid(yard)) == ({"alice": 4}, 60 - 2 * 9)
    machines.broken.clear()
    yard.run(4)
    assert yard.run() == {"alice": 6}
    yard.run(11)
    assert billed(yard) == {60 - 2 * 3}


def test_a_bid_does_not_pay_for_lost_nodes(centre, cluster):  # noqa: F811
    priced(centre, 6)
    centre.book(once(1, 0, 10), bid=hourly(6))
    centre.run()
    for at, change in ((1, lambda: cluster.drain("n1", "n2")), (4, cluster.broken.clear)):
        change()
        centre.now = hour(at)
        centre.wait()
    centre.run(11)
    assert billed(centre) == {60 - 2 * 3}


@pytest.mark.usefixtures("any_site")
def test_a_bid_does_not_pay_for_what_apply_takes_of_the_auction(yard):
    priced(yard, 6)
    yard.book(once(1, 0, 10), bid=hourly(6))
    yard.run()
    for at, size, expected in ((1, 2, 6 + 2 * 9), (3, 8, 60 - 4 * 2)):
        split(yard.site, hour(at), size, [replace(POOLS[0], capacity=8)])
        assert (yard.run(at), paid(yard)) == ({"alice": size}, expected)
    yard.run(11)
    assert billed(yard) == {52}


@pytest.mark.usefixtures("any_site")
def test_what_a_back_end_does_not_deliver_is_refunded_as_time_passes(yard, machines):
    priced(yard)
    yard.book(once(4, 1, 9))
    machines.broken["provide"] = "404 No such user"
    yard.run(1)
    assert (yard.run(3), paid(yard)) == ({}, 32 - 8)
    machines.broken.clear()
    machines.most = 3
    assert yard.run(4) == {"alice": 3}
    machines.most = 4
    assert (yard.run(6), paid(yard)) == ({"alice": 4}, 32 - 12 - 2)
    yard.run(10)
    assert billed(yard) == {18}


def test_a_tenant_that_gets_nothing_leaves_without_a_fee(yard, machines):
    priced(yard, cancellation_fee=Decimal(1), notice=hour(24) - MONDAY)
    machines.broken["provide"] = "404 No such user"
    key = yard.book(once(4, 0, 9))
    yard.run()
    yard.run(2)
    terminate(yard.site, ALICE, key, None, yard.now)
    assert billed(yard) == {0}


def test_a_booking_that_came_and_went_while_no_server_ran_is_free(yard):
    priced(yard)
    yard.book(once(4, 1, 2))
    yard.now = hour(3)
    assert paid(yard) == 0
    yard.run()
    assert billed(yard) == {0}


def test_a_start_within_the_grace_is_paid_in_full(yard, machines):
    priced(yard)
    machines.broken["provide"] = "503 Busy"
    yard.book(once(4, 0, 1))
    yard.run()
    machines.broken.clear()
    yard.run(3 * SECOND)
    yard.run(2)
    assert billed(yard) == {4}


def test_a_bid_pays_for_the_share_of_its_amount_that_it_got(yard, machines):
    priced(yard, 6)
    machines.most = 1
    yard.book(once(1, 0, 2), bid=hourly(3))
    yard.book(once(1, 0, 2), by=BOB, bid=hourly(6))
    yard.run()
    yard.run(2)
    assert billed(yard) == {3}
