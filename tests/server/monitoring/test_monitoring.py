"""Metrics, probes and the event of a request."""

import logging
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event

import pytest
import requests
from sqlalchemy import text

from quartermaster.model.accounts import Account
from quartermaster.model.notifications import Decision, Endpoint
from quartermaster.model.notifications import Event as Events
from quartermaster.server.application import create_application
from quartermaster.server.monitoring import probes
from quartermaster.server.monitoring.metrics import Metrics
from quartermaster.server.ports.calls import AGREEMENT_PATH, key_in
from quartermaster.services.capacity.maintenance import plan
from quartermaster.services.notifications.subscriptions import subscribe
from quartermaster.services.site import Site
from tests.support.monitoring import SCRAPER, add_scraper, fetch, scrape
from tests.support.negotiating import Negotiator
from tests.support.notices import deliver_next
from tests.support.soap import TERMINATE, Tenant, constant, interval, offer
from tests.support.threads import serving

ALERTS = Path(__file__).parents[3] / "deploy" / "alerts.yml"
COUNT = "request_duration_seconds_count"


@pytest.fixture(autouse=True)
def _scraper(site):
    add_scraper(site)


def counted(server):
    return {key[1:]: count for key, count in scrape(server).items() if key[0] == COUNT}


def test_requests_are_counted_by_operation_and_outcome(server, alice):
    assert [alice.send(offer()).code for _ in range(3)] == [None, "NoCapacity", "NoCapacity"]
    fetch(f"{server}/xsd/agreement.xsd")
    assert counted(server) == {
        ("CreateAgreement", "ok"): 1,
        ("CreateAgreement", "NoCapacity"): 2,
        ("xsd", "ok"): 1,
    }


def test_no_client_can_add_a_label_value(server, alice):
    for word in ("one", "two"):
        fetch(f"{server}/{word}")
        requests.request(word, f"{server}/livez", timeout=60)
        alice.send(f"<wsag:{word}/>")
    counts = counted(server)
    assert [(operation, count) for (operation, _), count in counts.items()] == [("unknown", 2)] * 3


def test_the_gauges_follow_the_site_and_name_no_tenant(any_site, server, alice, shared, clock):
    assert alice.send(offer()).address
    Negotiator(alice, shared).ask(offer(interval(constant(5)), pool="storage"), to="storage")
    start = datetime(2040, 1, 2, tzinfo=UTC)
    plan(any_site, "compute", start, start + timedelta(days=1), clock.now, displace=True)
    expected = {
        ("database_up",): 1,
        ("pool_capacity", "compute", "nodes"): 10,
        ("agreements", "Observed"): 1,
        ("agreements", "Pending"): 0,
        ("degraded_agreements", "compute"): 1,
        ("degraded_agreements", "storage"): 0,
        ("holds", "compute"): 0,
        ("holds", "storage"): 1,
        ("outbox_messages",): 0,
    }
    found = scrape(server, SCRAPER)
    assert {key: found[key] for key in expected} == expected
    assert "alice" not in fetch(f"{server}/metrics", SCRAPER).text
    clock.now = start + timedelta(days=2)
    found = scrape(server, SCRAPER)
    assert found["agreements", "Observed"] == found["holds", "storage"] == 0


def test_the_outbox_counts_decisions_and_notices(any_site, server, alice, clock):
    to, key = Endpoint("http://tenant.example/"), key_in(alice.send(offer()).address)
    with any_site.writing() as records:
        records.settings.put(replace(records.settings.get(), callback_urls=(to.address,)))
        records.commit()
    subscribe(any_site, Account("alice"), key, to, frozenset(Events), None, clock.now)
    assert alice.send(TERMINATE, f"{server}{AGREEMENT_PATH}{key}").status == 200
    clock.advance(timedelta(seconds=40))
    with any_site.writing() as records:
        decision = Decision(to=to, agreement_key=key, agreement_id="a", accepted=True)
        records.outbox.add(decision, clock.now)
        records.commit()
    assert deliver_next(any_site, lambda _: False, clock.now)
    found = scrape(server, SCRAPER)
    assert [found[f"outbox_{n}",] for n in ("messages", "attempts", "age_seconds")] == [2, 1, 40]


def test_scrapes_within_seconds_of_each_other_share_one_reading(server, alice, clock):
    scrape(server, SCRAPER)
    assert alice.send(offer()).address
    assert scrape(server, SCRAPER)["agreements", "Observed"] == 0
    clock.advance(timedelta(seconds=5))
    assert scrape(server, SCRAPER)["agreements", "Observed"] == 1


def test_a_server_is_not_ready_once_a_newer_release_has_migrated(site, server):
    assert fetch(f"{server}/readyz").status_code == 200
    with site.writing() as records:
        records.connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        records.commit()
    ready = fetch(f"{server}/readyz")
    assert (ready.status_code, "schema 9999" in ready.text) == (503, True)
    assert scrape(server, SCRAPER)["database_up",] == 0
    assert fetch(f"{server}/healthz").text == "ok\n"


def test_a_stopping_server_is_alive_but_not_ready(site):
    stopping = Event()
    stopping.set()
    with serving(create_application(site, stopping=stopping)) as server:
        assert [fetch(f"{server}/{p}").status_code for p in ("livez", "readyz")] == [200, 503]


def test_probes_do_not_pile_up_on_a_database_that_hangs(server, monkeypatch):
    checks, thaw = [], Event()
    monkeypatch.setattr(probes, "TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(Site, "check", lambda _: (checks.append(1), thaw.wait(60)))
    assert [fetch(f"{server}/readyz").status_code for _ in range(3)] == [503] * 3
    assert len(checks) == 1
    thaw.set()


@pytest.mark.parametrize(("given", "kept"), [("lb-7.a", True), ("a b", False), ("a" * 65, False)])
def test_a_proxys_request_id_is_kept_if_it_is_one_word(server, given, kept):
    returned = fetch(f"{server}/livez", **{"X-Request-Id": given}).headers["X-Request-Id"]
    assert returned == given if kept else re.fullmatch("[0-9a-f]{16}", returned)


def test_a_refused_sign_in_names_no_account_and_a_good_probe_is_quiet(server, caplog):
    caplog.set_level(logging.INFO, "quartermaster")
    fetch(f"{server}/readyz")
    Tenant(server, auth=("typed my password here", "x")).send(offer())
    (message,) = caplog.messages
    assert message.startswith("request account=None operation=unknown outcome=NotAuthenticated")


def test_every_alert_rule_reads_a_metric_that_exists(site, clock):
    metrics = Metrics()
    metrics.request_answered("Terminate", "ok", 1)
    with serving(create_application(site, clock=clock, metrics=metrics)) as server:
        served = set(re.findall(r"quartermaster_\w+", fetch(f"{server}/metrics", SCRAPER).text))
    used = set(re.findall(r"quartermaster_\w+", ALERTS.read_text()))
    assert used
    assert used <= served
