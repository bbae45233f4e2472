"""The pools' load in metrics, and the alert rules and the dashboard that read it."""

import json
import re
import subprocess
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.server.ports.calls import AGREEMENT_PATH
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.maintenance import plan
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.delivery.acquisition import acquire
from quartermaster.services.delivery.bursts import update_bursts
from tests.support.monitoring import SCRAPER, add_scraper, fetch, scrape
from tests.support.parts import ALICE, BOB, DAY, MONDAY, once
from tests.support.processes import eventually
from tests.support.prometheus import needs_prometheus, prometheus, values
from tests.support.settings import apply_settings
from tests.support.soap import offer

DEPLOY = Path(__file__).parents[3] / "deploy"
GAUGES = "usable", "booked", "needed", "used", "short", "best_effort", "measured"


@pytest.fixture(autouse=True)
def _scraper(site):
    add_scraper(site)


def load(server):
    found = scrape(server, SCRAPER)
    return [found.get((f"pool_{name}", "compute")) for name in GAUGES]


def book(site, tenant):
    part = once(Pmf(((1, 0.95), (7, 0.05))), 0, 10)
    return create_agreement(site, tenant, Offer((part,)), MONDAY - DAY).key


def test_the_load_follows_bookings_maintenance_and_a_shortfall(site, server, clock):
    alice, bob, clock.now = book(site, ALICE), book(site, BOB), MONDAY
    plan(site, "compute", MONDAY, MONDAY + DAY, MONDAY - DAY, amount=1)
    assert load(server) == [9, 14, 8, None, 0, 0, 0]
    acquire(site, ALICE, alice, None, 6, MONDAY)
    with pytest.raises(NoCapacity):
        acquire(site, BOB, bob, None, 6, MONDAY)
    clock.advance(timedelta(seconds=10))
    update_bursts(site, "compute", clock.now)
    assert load(server) == [9, 14, 8, 8, 6, 0, 1]


def test_refused_bookings_and_acquires_are_counted_by_pool(site, server, alice, clock):
    def refused():
        return {
            k[1:]: n
            for k, n in scrape(server, SCRAPER).items()
            if k[0] == "pool_refused_total" and n
        }

    assert scrape(server, SCRAPER)["pool_refused_total", "compute", "book"] == 0
    assert [alice.send(offer()).code for _ in range(3)] == [None, "NoCapacity", "NoCapacity"]
    key, other, clock.now = book(site, ALICE), book(site, BOB), MONDAY
    acquire(site, BOB, other, None, 6, MONDAY)
    more = "<qmb:Acquire><qmb:amount>6</qmb:amount></qmb:Acquire>"
    assert alice.send(more, f"{server}{AGREEMENT_PATH}{key}").code == "NoCapacity"
    assert refused() == {("compute", "book"): 2, ("compute", "acquire"): 1}


def test_a_scrape_does_not_wait_for_a_writer(site, server, clock):
    book(site, ALICE)
    clock.now = MONDAY
    with site.writing() as records:
        records.pools.lock(["compute"])
        assert load(server)[:3] == [10, 7, 7]


@needs_prometheus
def test_prometheus_accepts_the_dashboard_and_finds_the_pools_in_it(site, server, tmp_path):
    meters = {"compute": PrometheusMeter(url=server, query="up")}
    apply_settings(site, replace(read_settings(site), meters=meters))
    text = (DEPLOY / "dashboard.json").read_text()
    served = re.findall(r"^# TYPE (\w+)", fetch(f"{server}/metrics", SCRAPER).text, re.MULTILINE)
    assert set(re.findall(r"quartermaster_\w+", text)) <= set(served)
    targets = [target for panel in json.loads(text)["panels"] for target in panel["targets"]]
    with prometheus(tmp_path, server, "quartermaster", "1s", SCRAPER) as url:
        eventually(lambda: values(url, "rate(quartermaster_pool_booked[1m])"))
        empty = [
            target["legendFormat"]
            for target in targets
            if not values(url, target["expr"].replace("$pool", "compute"))
        ]
    assert empty == ["used", "back end"]


@needs_prometheus
def test_promtool_accepts_the_alerts_and_they_fire_when_they_should(tmp_path):
    levels = {
        "pool_short": (2, 0),
        "meter_problem": (1, 0),
        "pool_needed": (12, 10),
        "pool_usable": (10, 10),
    }
    series = [
        {"series": f'quartermaster_{name}{{pool="{pool}"}}', "values": f"{value}x10"}
        for name, pair in levels.items()
        for pool, value in zip(("bad", "good"), pair, strict=True)
    ]
    firing = [
        {"labels": f'{{alertname="Quartermaster{name}", pool="bad"}}', "value": 1}
        for name in ("Shortfall", "MeterSilent", "PoolOverbooked")
    ]
    query = 'count by (alertname, pool) (ALERTS{alertstate="firing"})'
    check = {"expr": query, "eval_time": "8m", "exp_samples": firing}
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    rules, test = str(DEPLOY / "alerts.yml"), tmp_path / "test.yml"
    test.write_text(json.dumps({"rule_files": [rules], "tests": [case]}))
    for words in (["check", "rules", rules], ["test", "rules", test]):
        done = subprocess.run(["promtool", *words], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
