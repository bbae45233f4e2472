from dataclasses import replace

import pytest

from quartermaster.broker.selection.screening import why_not
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Constant, Pmf, Range
from quartermaster.model.agreements.requirements import Requirement
from quartermaster.model.pools import Dimension, Pool
from quartermaster.model.sharing import Entitlement, Policy
from quartermaster.model.time.deviations import Trend
from tests.support.parts import DAY, HOUR, MONDAY, daily, once

POOL = Pool(
    "compute",
    10,
    "nodes",
    kind="server",
    attributes={"gpu": "a100"},
    dimensions={"memory": Dimension(64, "GiB")},
)
BOUNDED = replace(POOL, constraints=Constraints(min_quantity=2, max_quantity=6, max_length=DAY))
RULE = Entitlement(
    rule="quota",
    pool="compute",
    units="nodes",
    policy=None,
    peak=4,
    unit_hours=24,
    window=7 * DAY,
    used_now=4,
    used_unit_hours=24,
)


@pytest.mark.parametrize(
    ("part", "pool", "reason"),
    [
        (once(1, pool="storage"), POOL, 'no pool "storage"'),
        (once(1, pool=None, kind="vlan"), POOL, 'not of the kind "vlan"'),
        (once(1, requires=(Requirement("gpu", "h100"),)), POOL, "does not have gpu = h100"),
        (once(Constant(1, units="GiB")), POOL, "do not convert"),
        (once(11), POOL, "has only 10 nodes"),
        (once(Range(11, 20)), POOL, "has only 10 nodes"),
        (once(Pmf(((1, 0.9), (11, 0.1)))), POOL, "has only 10 nodes"),
        (once(5, each={"memory": Constant(16, units="GiB")}), POOL, "only 64 GiB of memory"),
        (once(1), BOUNDED, "at least 2 nodes"),
        (once(7), BOUNDED, "at most 6 nodes"),
        (once(3, 0, 25), BOUNDED, "a length of at most 1 day"),
        (once(3, 0, None), BOUNDED, "a length of at most 1 day"),
    ],
)
def test_a_site_that_cannot_take_the_part_is_passed_over_with_a_reason(part, pool, reason):
    assert reason in why_not(part, [pool], [])


@pytest.mark.parametrize(
    ("part", "pool"),
    [
        (once(10, requires=(Requirement("gpu", "A100"),)), POOL),
        (once(Range(1, 20)), BOUNDED),
        (once(Pmf(((1, 0.99), (11, 0.01)))), POOL),
        (once(3, 0, 100, duration=HOUR), BOUNDED),
        (once(0), POOL),
        (once(11, 0, 2400, trend=Trend(-0.5)), POOL),
        (once(0, intervals=(Interval(0 * DAY, Constant(1)), Interval(DAY, Constant(11)))), POOL),
    ],
)
def test_a_site_that_might_take_the_part_is_asked(part, pool):
    assert why_not(part, [pool], []) is None


def test_one_fitting_pool_is_enough():
    pools = [POOL, replace(POOL, name="large", capacity=100)]
    assert why_not(once(50, pool=None), pools, []) is None


def test_only_a_firm_limit_on_the_peak_screens():
    for policy in (None, Policy.FIXED):
        assert "4 nodes at once" in why_not(once(5), [POOL], [replace(RULE, policy=policy)])
    for policy in (Policy.EXTENSIBLE, Policy.COMMITMENT, Policy.NO_LIMIT):
        assert why_not(once(5), [POOL], [replace(RULE, policy=policy)]) is None
    assert why_not(once(5), [POOL], [replace(RULE, pool="storage")]) is None


def test_unit_hours_count_only_what_the_part_itself_is_sure_to_use():
    assert "24 unit-hours in 7 days" in why_not(once(4), [POOL], [RULE], MONDAY)
    assert why_not(once(3), [POOL], [RULE], MONDAY) is None
    assert why_not(once(4), [POOL], [RULE], MONDAY + 11 * HOUR) is None
    assert why_not(daily(1, 9, 10, days=7), [POOL], [RULE], MONDAY) is None
