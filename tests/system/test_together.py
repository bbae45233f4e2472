"""The bank, where it meets capacity changes, tickets, brokers and a changing site file."""

from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import InvalidRequest, OfferExpired
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.approvals import approve
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.agreements.tickets import issue_ticket, redeem_ticket
from quartermaster.services.billing import bank as banking
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from tests.support import POOLS
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, DAY, HOUR, MONDAY, once
from tests.support.settings import apply_settings

BANK = Bank(notice=366 * DAY, cancellation_fee=Decimal("0.5"))


class Shop:
    """A unit costs 1 for an hour, alice starts with 1000, and a cancellation costs half."""

    def __init__(self, site, clock):
        self.site, self.clock = site, clock
        self.set_bank(BANK)
        banking.deposit(site, "alice", Decimal(1000), "", clock.now)

    def set_bank(self, bank):
        rates = {pool.name: Decimal(1) for pool in POOLS}
        apply_settings(self.site, Settings(tariff=Tariff(currency="EUR", rates=rates, bank=bank)))

    def book(self, *parts, **offer):
        return create_agreement(self.site, ALICE, Offer(parts, **offer), self.clock.now).key

    def cancel(self, key):
        terminate(self.site, ALICE, key, None, self.clock.now)

    def hold(self, *parts, changing=None, **offer):
        talks = Talks(self.site, self.clock, agreement=changing)
        return talks, talks.ask(*parts, **offer)[0]

    def change(self, key, *parts, **offer):
        talks, held = self.hold(*parts, changing=key, **offer)
        return talks.commit(held)

    def close_compute(self):
        span = MONDAY + 10 * HOUR, MONDAY + 11 * HOUR
        maintenance.plan(self.site, "compute", *span, self.clock.now, displace=True)

    def has(self):
        """Available, and in escrow."""
        books = banking.books(self.site)
        return books["available"], books.get("escrow", 0)


@pytest.fixture
def shop(site, clock):
    return Shop(site, clock)


def test_what_was_paid_is_still_settled_once_the_bank_is_removed(shop, site, clock):
    cancelled, changed = shop.book(once(1)), shop.book(once(2))
    talks, held = shop.hold(once(4))
    assert shop.has() == (1000 - 8 - 16 - 32, 32)
    shop.set_bank(None)
    shop.cancel(cancelled)
    shop.change(changed, once(3))
    talks.commit(held)
    assert shop.has() == (1000, 0)
    shop.set_bank(BANK)
    banking.settle_due(site, MONDAY + DAY)
    assert shop.has() == (1000, 0)


def test_a_removed_bank_neither_bills_nor_ends_what_goes_on(shop, site):
    key = shop.book(replace(once(1, 0, 1), end=None))
    shop.set_bank(None)
    for day in (29.5, 30, 60):
        banking.settle_due(site, MONDAY + day * DAY)
    assert read_any_agreement(site, key, MONDAY + 60 * DAY).state is State.OBSERVED
    assert shop.has() == (1000 - 30 * 24, 0)
    with site.reading() as records:
        assert records.bank.due(MONDAY + 99 * DAY) == []


def test_only_the_parts_that_are_whole_bear_a_cancellation_fee(shop):
    key = shop.book(once(5, name="cut"), once(1, name="whole", pool="storage"))
    shop.close_compute()
    shop.cancel(key)
    assert shop.has() == (1000 - 4, 0)


def test_a_change_that_avoids_a_cut_bears_no_fee(shop):
    key = shop.book(once(5))
    shop.close_compute()
    shop.change(key, once(5, 11, 17))
    assert shop.has() == (1000 - 30, 0)


def test_a_ticket_that_gives_way_keeps_no_escrow(shop, site, clock):
    talks, held = shop.hold(once(5))
    issued = []
    hold = HoldReference(talks.key, held.id)
    issue_ticket(site, ALICE, hold, None, clock.now, factory="here", sign=issued.append)
    assert shop.has() == (960, 40)
    shop.close_compute()
    assert shop.has() == (1000, 0)
    with pytest.raises(OfferExpired, match="less room"):
        redeem_ticket(site, ALICE, issued[0], None, clock.now)


def test_a_held_change_keeps_no_escrow_once_it_cannot_be_made(shop):
    key = shop.book(once(1))
    shop.hold(once(5), changing=key)
    assert shop.has() == (960, 32)
    shop.change(key, once(2))
    assert shop.has() == (984, 0)
    shop.hold(once(5), changing=key)
    shop.cancel(key)
    assert shop.has() == (992, 0)


def test_a_change_is_priced_only_up_to_the_expiration_that_it_keeps(shop):
    key = shop.book(once(1), expiration_time=MONDAY + 11 * HOUR)
    changed = shop.change(key, once(2), budget=Price(Decimal(4), "EUR"))
    assert (changed.price.amount, shop.has()) == (4, (996, 0))


def test_a_broker_cannot_approve_for_its_sites(site, clock):
    apply_pools(site, [replace(POOLS[0], approval=True)], clock.now)
    pending = create_agreement(site, ALICE, Offer((once(1),)), clock.now, may_wait=True)
    with site.writing() as records:
        brokered = replace(pending, sites={"main": "north"}, version=2, changed_at=clock.now)
        records.agreements.supersede(pending, brokered)
        records.commit()
    with pytest.raises(InvalidRequest, match=r"operators of its sites \(north\)"):
        approve(site, pending.key, clock.now)
