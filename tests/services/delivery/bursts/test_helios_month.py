"""A month of 16 virtual clusters at SenseTime (Hu et al., SC 2021) in an overbooked pool.

By default the trace is thinned to one sample an hour. QUARTERMASTER_HELIOS_EVERY=1 takes it whole.
"""

import csv
import gzip
import os
from collections import Counter
from datetime import timedelta

import numpy as np
import pytest

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.services.accounts.management import add_account
from quartermaster.services.delivery.bursts import Measurement, step, update_bursts
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.reference.bursts import AssuredPool
from tests.support import PASSWORD
from tests.support.enforcing import hour, plain
from tests.support.parts import once

EVERY = int(os.environ.get("QUARTERMASTER_HELIOS_EVERY", "12"))
SAMPLE, CAPACITY = 300 * EVERY, 700
# The largest of them.
GREEDY = "vc6YE"


def declared(demand):
    """The PMF of a tenant that knows its month, rounded up to six of its quantiles."""
    levels = np.unique(np.quantile(demand, [0.05, 0.25, 0.5, 0.75, 0.9, 1], method="higher"))
    shares = np.bincount(levels.searchsorted(demand)) / len(demand)
    return tuple(zip(levels.tolist(), shares.tolist(), strict=True))


def run(folder, points, demands):
    """Returns the pool's report, and the reference's hours and GPU-hours short, by tenant."""
    floors = {name: each[0][0] for name, each in points.items()}
    end, reference = SAMPLE * len(demands[GREEDY]), AssuredPool(CAPACITY - sum(floors.values()))
    hours, gpu_hours, keys = Counter(), Counter(), {}
    with Site.open(sqlite_url(folder)) as site:
        yard = plain(site)
        yard.size(CAPACITY, assurance=0.9)
        yard.configure(meters={"compute": PrometheusMeter(url="http://127.0.0.1", query="up")})
        for name, each in points.items():
            add_account(site, name, PASSWORD)
            yard.now += timedelta(seconds=1)
            key = yard.book(once(Pmf(each), 0, end / 3600), by=Account(name))
            keys[name] = PartKey(key, "main")
            reference.book(name, name, each, end)
        while reference.now < end:
            nth, into = divmod(reference.now, SAMPLE)
            wanted = {name: each[int(nth)] for name, each in demands.items()}
            for name, part in reference.parts.items():
                part.demand = max(wanted[name] - floors[name], 0)
            reference.decide()
            # Between samples an allowance has run out or returned. Step just after that.
            now = hour((reference.now + 0.05 * bool(into)) / 3600)
            readings = {keys[name]: Reading(0, amount) for name, amount in wanted.items()}
            update_bursts(site, "compute", now, Measurement(readings))
            length = reference.advance((nth + 1) * SAMPLE) / 3600
            short = {
                n: p.owed - p.granted for n, p in reference.parts.items() if p.owed > p.granted
            }
            hours.update(dict.fromkeys([*short, "pool"] if short else [], length))
            gpu_hours.update({name: amount * length for name, amount in short.items()})
        update_bursts(site, "compute", hour(end / 3600), Measurement({}))
        (pool,) = delivery_report(site, hour(0), hour(end / 3600), None, hour(end / 3600)).pools
    return pool, hours, gpu_hours


def test_the_report_is_right_and_a_greedy_tenant_harms_no_other(shared, tmp_path, monkeypatch):
    # A thinned sample stands for longer than a meter's answer may.
    monkeypatch.setattr(step, "_FRESH_FOR", (SAMPLE + 10) * 10**6)
    with gzip.open(shared / "traces/centres/helios-earth-2020-05.csv.gz", "rt") as file:
        (_, *names), *rows = csv.reader(file)
    trace = {name: [int(row[n]) for row in rows[::EVERY]] for n, name in enumerate(names, 1)}
    points = {name: declared(demand) for name, demand in trace.items()}
    at_its_peak = trace | {GREEDY: [max(trace[GREEDY])] * len(trace[GREEDY])}
    found = []
    for nth, demands in enumerate([trace, at_its_peak]):
        pool, hours, gpu_hours = run(tmp_path / str(nth), points, demands)
        short_by = Counter()
        for each in pool.shortfalls:
            short_by[each.tenant] += each.short_by * (each.end - each.start) / timedelta(hours=1)
        assert pool.overbooking.highest_peaks > 1.1 * CAPACITY
        assert pool.coverage == 1
        assert 0.5 < pool.kept < 1
        assert pool.kept == pytest.approx(1 - hours["pool"] / 744, abs=1e-5)
        for each in pool.tenants:
            assert each.short_hours == pytest.approx(hours[each.tenant], abs=0.01)
            assert short_by[each.tenant] == pytest.approx(gpu_hours[each.tenant], abs=0.1)
        found.append(
            {each.tenant: (each.short_hours, short_by[each.tenant]) for each in pool.tenants}
        )
    for name in set(names) - {GREEDY}:
        assert np.all(np.less_equal(found[1][name], found[0][name])), name
