from dataclasses import replace
from decimal import Decimal

import pytest

from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.billing.money import Bank
from quartermaster.model.billing.prices import Auction, Tariff
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.guarantees import CreditRule
from quartermaster.model.errors import InvalidSite
from quartermaster.model.peers import Brokering, Peer
from quartermaster.model.pools import Dimension
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import Limit, Policy, Quota, Sharing, Sla
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.capacity.pools import PoolChange, apply_pools, list_pools, read_settings
from tests.support import POOLS
from tests.support.parts import HOUR, MONDAY, daily, once
from tests.support.settings import apply_settings

COMPUTE, STORAGE = POOLS
BURSTY = Pmf(((2, 0.95), (8, 0.05)))


def test_a_dry_run_reports_the_change_and_makes_none(site, clock):
    assert apply_pools(site, [COMPUTE], clock.now, dry_run=True) == [PoolChange(STORAGE, None)]
    assert list_pools(site) == [COMPUTE, STORAGE]


def test_a_grown_pool_is_used_at_once(book, site, clock):
    book(once(10))
    apply_pools(site, [replace(COMPUTE, capacity=14)], clock.now)
    assert book(once(Range(1, 99))).parts[0].intervals[0].quantity == Constant(4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"capacity": 9}, "short by 1 node from 2027-02-01 09:00 UTC"),
        ({"assurance": 0.999}, "short by 6 nodes"),
        ({"correlation": 1}, "short by 6 nodes"),
        ({"units": "cores"}, "cannot change its units"),
        ({"name": "renamed"}, "cannot be removed"),
    ],
)
def test_no_change_may_break_a_promise(book, site, clock, change, message):
    book(daily(BURSTY), daily(BURSTY, name="second"))
    with pytest.raises(InvalidSite, match=message):
        apply_pools(site, [replace(COMPUTE, **change)], clock.now)
    assert list_pools(site) == [COMPUTE, STORAGE]


def test_demand_in_the_past_does_not_stop_a_pool_from_shrinking(book, site):
    book(once(10, 9, 10), once(2, 10, 20, name="later"))
    smaller = replace(COMPUTE, capacity=2)
    apply_pools(site, [smaller], MONDAY + 10 * HOUR)
    assert list_pools(site) == [smaller]


def test_a_dimension_cannot_shrink_below_what_is_promised(book, site, clock):
    def with_memory(gib):
        return [replace(COMPUTE, dimensions={"memory": Dimension(gib, "GiB")})]

    apply_pools(site, with_memory(64), clock.now)
    book(once(4, each={"memory": Constant(8)}))
    with pytest.raises(InvalidSite, match="short by 1 GiB"):
        apply_pools(site, with_memory(31), clock.now)
    assert len(apply_pools(site, with_memory(32), clock.now)) == 1


def test_the_audit_log_says_what_changed_in_each_pool(site, clock):
    apply_pools(site, [replace(COMPUTE, assurance=0.9), replace(COMPUTE, name="gpu")], clock.now)
    assert [(event.subject, event.detail) for event in audit_log(site, 3)] == [
        ("compute", "assurance 0.9"),
        ("gpu", "added with 10 nodes"),
        ("storage", "removed"),
    ]


BANK = Tariff(currency="EUR", bank=Bank())
PEER = Peer(url="http://127.0.0.1:1/")
QUOTA = Quota(tenant="alice", pool="compute", peak=1)
MOST = Limit(HOUR, 0.6)
SLA = Sla(pool="compute", consumer="a", policy=Policy.FIXED, epoch=MOST, burst=MOST)


def auction(**fields):
    return Settings(tariff=replace(BANK, auctions={"compute": Auction(**fields)}))


def broker(**fields):
    return Settings(brokering=Brokering(**fields))


def sharing(**fields):
    return Settings(sharing=Sharing(**fields))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (replace(broker(peers={"north": PEER}), tariff=BANK), "A broker keeps no bank"),
        (Settings(tariff=BANK, credits=CreditRule(currency="USD")), "must be market.currency"),
        (auction(size=11), "at most the capacity"),
        (auction(size=2.5), "a whole number"),
        (auction(size=2, lease_multiple=Decimal("0.5")), "from 1 to 1000"),
        (broker(deadline=HOUR), "from 0.1 to 25 seconds"),
        (broker(depth=0), "depth must be from 1 to 8"),
        (broker(peers={f"p{n}": PEER for n in range(65)}), "64 peers"),
        (broker(peers={"a/b": PEER}), "The peer name"),
        (Settings(enforcement={"compute": SlurmSetup(lead_time=999 * HOUR)}), "to 30 days"),
        (sharing(members={"alice": "lab/"}), "tenants.alice.member_of"),
        (sharing(quotas=(QUOTA, QUOTA)), "already has such a quota"),
        (sharing(quotas=(replace(QUOTA, pool="gpu"),)), "unknown"),
        (sharing(slas=(replace(SLA, pool="gpu"),)), "unknown"),
        (sharing(slas=(SLA, SLA)), "already has a share"),
        (sharing(slas=(SLA, replace(SLA, consumer="b"))), "gives out 120%"),
        (sharing(slas=(replace(SLA, burst=Limit(HOUR, 0.1)),)), "below the epoch share"),
    ],
)
def test_settings_that_break_a_rule_are_refused_and_change_nothing(site, clock, settings, message):
    before = read_settings(site)
    with pytest.raises(InvalidSite, match=message):
        apply_pools(site, [COMPUTE], clock.now, settings=settings)
    assert (list_pools(site), read_settings(site)) == ([COMPUTE, STORAGE], before)


def test_stored_settings_that_break_a_rule_still_load_and_can_be_replaced(site, clock):
    stored = replace(broker(peers={"north": PEER}, deadline=HOUR), tariff=BANK)
    apply_settings(site, stored)
    assert read_settings(site) == stored
    apply_pools(site, POOLS, clock.now, settings=Settings())
    assert read_settings(site) == Settings()
