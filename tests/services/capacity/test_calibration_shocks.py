"""Made-up shocks to a calibrated pool, each of which it must answer safely within a day."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.traced_sites import TracedSite
from quartermaster.forecast.history import History
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.settings import Settings
from quartermaster.model.time.instants import HOUR, SECOND, to_instant, to_time
from quartermaster.services.capacity.calibration import calibrate_due
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from tests.support import POOLS
from tests.support.parts import MONDAY, once
from tests.support.settings import apply_settings

# The store's own tests cover both databases.
pytestmark = pytest.mark.parametrize("dialect", ["sqlite"])

TENANTS = tuple(f"tenant{nth}" for nth in range(6))
PEAK, CAPACITY = 20, 150
# All six at their peaks are too likely for the declarations to need any less.
DECLARED, DECLARED_NEED = Pmf(((0, 0.1), (6, 0.5), (12, 0.3), (PEAK, 0.1))), 6 * PEAK


class SteadyPool(TracedSite):
    """Six tenants that each use 3 to 5 nodes, and have done so for four weeks."""

    def __init__(self, site):
        super().__init__(site, replace(POOLS[0], capacity=CAPACITY), to_instant(MONDAY))
        self.random = np.random.default_rng(1)
        apply_pools(site, [replace(self.pool, correlation=None)], MONDAY)
        self.add_tenants(TENANTS)
        self.keys = [self.book(name, once(DECLARED, 0, None)).key for name in TENANTS]
        self.run(self.usual(28 * 24))

    def usual(self, hours):
        return self.random.uniform(3, 5, (hours, len(TENANTS)))

    def run(self, usage):
        """Let an hour pass for each row, and then report them."""
        instants = self.now + HOUR * np.arange(len(usage))
        self.now += HOUR * len(usage)
        self.report(History(instants, TENANTS, usage))

    def need(self):
        """What is kept back in each hour of the coming week."""
        return self.kept_back(self.now + HOUR * np.arange(7 * 24))

    def sells(self, amount):
        start = (to_time(self.now) - MONDAY).total_seconds() / 3600
        return self.admits("alice", once(amount, start, start + 24))


@pytest.fixture
def pool(site):
    pool = SteadyPool(site)
    assert 24 < pool.need().min() <= pool.need().max() < DECLARED_NEED / 2
    return pool


def test_demand_that_doubles_overnight_is_covered_a_day_later(pool):
    was_free = CAPACITY - pool.need()[:48].max()
    pool.run(doubled := 2 * pool.usual(24))
    assert pool.need().min() >= np.quantile(doubled.sum(axis=1), 0.95)
    assert not pool.sells(was_free)


def test_a_burst_of_all_tenants_at_once_raises_the_need_for_days(pool):
    before, day = pool.need(), pool.usual(24)
    day[9:17] = PEAK
    pool.run(day)
    assert (pool.need() >= before).all()
    # Office hours of the next day.
    assert pool.need()[9:17].min() >= 2 * before.max()
    pool.run(pool.usual(3 * 24))
    assert pool.need().max() >= 2 * before.max()


def test_tenants_that_return_after_an_idle_month_are_covered_a_day_later(pool):
    idle = pool.usual(30 * 24)
    idle[:, :2] = 0
    for days in np.split(idle, 5):
        pool.run(days)
    # They return with more than they ever used, but within what they declared.
    returned = pool.usual(24)
    returned[:, :2] = 12
    pool.run(returned)
    assert pool.need().min() >= np.quantile(returned.sum(axis=1), 0.95)


def test_a_pool_whose_meter_stops_counts_its_parts_as_declared_a_day_later(pool):
    # No server runs, so nothing polls this meter.
    meter = PrometheusMeter(url="http://127.0.0.1", query="demand")
    apply_settings(pool.site, Settings(meters={"compute": meter}))
    for amounts in pool.usual(24).tolist():
        readings = {PartKey(k, "main"): Reading(a) for k, a in zip(pool.keys, amounts, strict=True)}
        update_bursts(pool.site, "compute", to_time(pool.now), Measurement(readings))
        pool.now += 300 * SECOND
    calibrate_due(pool.site, to_time(pool.now))
    assert pool.need().max() < DECLARED_NEED / 2
    for _ in range(24):
        pool.now += HOUR
        calibrate_due(pool.site, to_time(pool.now))
    assert pool.need().min() == DECLARED_NEED
    assert not pool.sells(CAPACITY - DECLARED_NEED + 1)
