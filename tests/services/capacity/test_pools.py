from dataclasses import replace

import pytest

from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Dimension
from quartermaster.services.accounts.management import audit_log
from quartermaster.services.capacity.pools import PoolChange, apply_pools, list_pools
from tests.support import POOLS
from tests.support.parts import HOUR, MONDAY, daily, once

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
        ({"capacity": 9}, "short by 1 nodes from 2027-02-01 09:00 UTC"),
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
