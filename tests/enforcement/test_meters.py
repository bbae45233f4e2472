"""Prometheus meters: against the real one, and against servers that answer rubbish."""

import base64
import json
import logging
import socket
import subprocess
import threading
import time
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import text
from werkzeug.serving import make_server

from quartermaster.enforcement import metering
from quartermaster.enforcement import prometheus as client
from quartermaster.enforcement.metering import Metering
from quartermaster.enforcement.status import statuses
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.meters import MeterError, PrometheusMeter
from quartermaster.server.tasks.periodic import site_tasks
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import read_any_agreement
from quartermaster.services.capacity.load import pool_loads
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.delivery.lapses import lapses
from quartermaster.services.delivery.status import deliveries
from tests.support.parts import ALICE, BOB, DAY, MONDAY, once
from tests.support.processes import eventually
from tests.support.prometheus import needs_prometheus, prometheus, values
from tests.support.settings import apply_settings
from tests.support.threads import serving

SECOND = timedelta(seconds=1)
BURSTY = Pmf(((1, 0.5), (4, 0.5)))


class Metered:
    """Drives the meter's task for the pool "compute". Times are seconds from MONDAY."""

    def __init__(self, site):
        self.site, self.task, self.now = site, Metering("compute"), MONDAY

    def configure(self, url, query="nodes_wanted", every=SECOND, **keys):
        meter = PrometheusMeter(url=url, query=query, every=every, **keys)
        apply_settings(self.site, replace(read_settings(self.site), meters={"compute": meter}))

    def book(self, *parts, by=ALICE):
        offer = Offer(parts or (once(BURSTY, 0, 10),))
        return create_agreement(self.site, by, offer, MONDAY - DAY).key

    def run(self, *seconds):
        for at in seconds:
            self.now = MONDAY + at * SECOND
            self.task.run(self.site, self.now)

    def deliveries(self, key):
        return deliveries(self.site, read_any_agreement(self.site, key, self.now), self.now)

    def demand(self, key):
        return [delivery.demand for delivery in self.deliveries(key)]

    def problem(self):
        return statuses(self.site, self.now)[0].meter.problem

    def load(self):
        return pool_loads(self.site, ["compute"], self.now)["compute"]

    def spans(self):
        with self.site.reading() as records:
            found = records.bursts.spans("compute", MONDAY, MONDAY + DAY)
        return [tuple((time - MONDAY) / SECOND for time in span) for span in found]


class Server:
    """Answers whatever it is told to."""

    def __init__(self):
        self.status, self.headers, self.body, self.seen = "200 OK", [], vector(), []
        self.is_open = threading.Event()
        self.is_open.set()

    def __call__(self, environ, start_response):
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        self.seen.append(environ.get("HTTP_AUTHORIZATION"))
        self.is_open.wait(60)
        start_response(self.status, list(self.headers))
        return [(self.body() if callable(self.body) else self.body).encode()]


def vector(*series, age=0, kind="vector", label="tenant", **more):
    def body():
        result = [{"metric": {label: t}, "value": [time.time() - age, str(v)]} for t, v in series]
        data = {"resultType": kind, "result": result}
        return json.dumps({"status": "success", "data": data, **more})

    return body


@pytest.fixture
def metered(site, monkeypatch):
    monkeypatch.setattr(metering, "WAIT_SECONDS", 60)
    return Metered(site)


@pytest.fixture
def fake(metered):
    with serving(server := Server()) as server.url:
        metered.configure(server.url)
        yield server
        server.is_open.set()


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    exporter = Server()
    exporter.body, exporter.headers = "", [("Content-Type", "text/plain; version=0.0.4")]
    folder = tmp_path_factory.mktemp("prometheus")
    with serving(exporter) as target, prometheus(folder, target, "exporter", "200ms") as url:

        def export(series):
            exporter.body = "".join(f"nodes_wanted{{{k}}} {v}\n" for k, v in series.items())
            eventually(lambda: sorted(values(url, "nodes_wanted")) == sorted(series.values()))
            return url

        yield export


@needs_prometheus
def test_a_real_prometheus_meters_tenants_by_their_identities(metered, real):
    alice, bob = metered.book(), metered.book(by=BOB)
    url = real({'project="lab"': 3, 'project="bob"': 1, 'project="nobody"': 1e30})
    query = 'sum by (project) (\n  nodes_wanted{project=~".+"} + 0\n)'
    metered.configure(f"{url}/", query, tenant_label="project", identities={"alice": "lab"})
    metered.run(0, 10)
    assert (metered.demand(alice), metered.demand(bob), metered.problem()) == ([3], [1], None)
    assert (metered.load().used, metered.load().is_measured) == (4, True)
    real({'project="lab"': 2})
    metered.run(20, 30)
    assert (metered.demand(alice), metered.spans()) == ([2], [(0, 20)])
    assert not metered.load().is_measured


@needs_prometheus
def test_a_real_prometheus_meters_parts_by_their_names(metered, real):
    key = metered.book(once(BURSTY, 0, 10, name="a"), once(BURSTY, 0, 10, name="b"))
    url = real({f'key="{key}",part="a"': 2, f'key="{key}",part="b"': 3})
    metered.configure(url, agreement_label="key", part_label="part")
    metered.run(0)
    assert metered.demand(key) == [2, 3]
    metered.configure(url, "sum by (key) (nodes_wanted)", agreement_label="key")
    metered.run(1)
    assert metered.demand(key) == [4, 1]


@needs_prometheus
@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("sum(", "parse error"),
        ("nodes_wanted[1m]", "instant vector"),
        ("42", "instant vector"),
        ("sum(nodes_wanted)", "No series has a value for tenant"),
        ("nodes_wanted", 'Several series have tenant="alice"'),
        ("sum by (tenant) (nodes_wanted) * 0 / 0", "not a number"),
        ("sum by (tenant) (nodes_wanted) / 0", "times the pool's capacity"),
        ("nodes_wnated", "No series belongs to a running part"),
    ],
)
def test_a_wrong_query_at_a_real_prometheus_names_its_fault(metered, real, query, words):
    metered.book()
    metered.configure(real({'tenant="alice",rack="1"': 1, 'tenant="alice",rack="2"': 2}), query)
    metered.run(0)
    assert words in metered.problem()


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        ("200 OK", vector(("alice", "NaN")), "not a number"),
        ("200 OK", vector(("alice", -1)), "negative"),
        ("200 OK", vector(("alice", 101)), "10 times the pool's capacity"),
        ("200 OK", vector(("alice", "many")), "data.result.0.value.1"),
        ("200 OK", vector(("alice", 4), age=120), "both clocks"),
        ("200 OK", vector(("alice", 4), age=-120), "both clocks"),
        ("200 OK", vector(("alice", 4), ("alice", 4)), "Several series"),
        ("200 OK", vector(("alice", 4), kind="matrix"), "instant vector"),
        ("200 OK", vector(*((f"t{n}", 1) for n in range(100))), "Sum the series"),
        ("200 OK", "<html>Sign in</html>", "not JSON"),
        ("200 OK", "{}", "not Prometheus's"),
        ("302 Found", "", "Redirects are not followed"),
        ("503 Down", "Bearer hunter2", "with 503"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rubbish_leaves_a_gap_that_costs_nothing(
    metered, fake, caplog, monkeypatch, status, body, words
):
    monkeypatch.setattr(client, "_ANSWER_BYTES", 2000)
    caplog.set_level(logging.INFO, "quartermaster.enforcement.metering")
    key, fake.body = metered.book(), vector(("alice", 4))
    metered.run(0, 10)
    (before,) = metered.deliveries(key)[0].allowance
    fake.status, fake.body, fake.headers = status, body, [("Location", f"{fake.url}/other")]
    metered.run(20, 30, 40)
    assert words in metered.problem()
    assert "hunter2" not in metered.problem()
    assert (metered.load().used, metered.load().is_measured, len(fake.seen)) == (None, False, 5)
    fake.status, fake.body = "200 OK", vector(("alice", 4))
    metered.run(50)
    assert metered.deliveries(key)[0].allowance[0].left >= before.left
    metered.run(60)
    assert metered.deliveries(key)[0].allowance[0].left < before.left
    assert (metered.problem(), metered.spans()) == (None, [(0, 10), (50, 60)])
    assert [message.split()[0] for message in caplog.messages] == [
        "meter_failed",
        "meter_recovered",
    ]
    with metered.site.reading() as records:
        assert lapses(records, key, MONDAY, metered.now) == []


def test_an_absent_series_is_idle_only_if_the_operator_says_so(metered, fake):
    metered.book(), metered.book(by=BOB)
    fake.body = vector(("alice", 2))
    metered.run(0, 10)
    assert (metered.spans(), metered.problem()) == ([], None)
    metered.configure(fake.url, absent="idle")
    metered.run(20, 30)
    fake.body = vector(("alice", 2), warnings=["A store is down."])
    metered.run(40, 50)
    assert metered.spans() == [(20, 40)]


def test_a_result_is_converted_to_the_pools_units(site, metered, fake):
    key = metered.book(once(Pmf(((1, 0.5), (8, 0.5))), 0, 10, pool="storage"))
    meters = {"storage": PrometheusMeter(url=fake.url, query="bytes", units="B")}
    apply_settings(site, replace(read_settings(site), meters=meters))
    fake.body, metered.task = vector(("alice", 5 * 2**30)), Metering("storage")
    metered.run(0)
    assert metered.demand(key) == [5]


def test_an_allowance_runs_out_between_polls_and_a_restart_polls_first(metered, fake):
    metered.configure(fake.url, every=300 * SECOND)
    metered.book(once(Pmf(((1, 0.999), (4, 0.001))), 0, 10))
    fake.body = vector(("alice", 4))
    metered.run(0, 20)
    assert metered.load().best_effort == 0
    metered.run(40, 60)
    assert (metered.load().best_effort, len(fake.seen)) == (3, 1)
    metered.task = Metering("compute")
    metered.run(61)
    assert len(fake.seen) == 2


def test_best_effort_counts_neither_in_a_gap_nor_while_no_server_ran(metered, fake):
    def unit_seconds():
        with metered.site.reading() as records:
            return 3600 * records.connection.scalar(text("SELECT sum(unit_hours) FROM best_effort"))

    metered.book(once(Pmf(((1, 0.999999), (4, 0.000001))), 0, 10))
    for at in (0, 10, 20, 30, 40, 50, 200, 210, 220):
        fake.body = "<html>" if at in (20, 30) else vector(("alice", 4 if at < 220 else 1))
        metered.run(at)
    assert metered.spans() == [(0, 10), (40, 50), (200, 220)]
    assert unit_seconds() == pytest.approx(3 * 40)


def test_a_slow_meter_holds_up_no_pass_and_is_given_up(metered, fake, monkeypatch):
    key, fake.body = metered.book(), vector(("alice", 4))
    metered.run(0)
    fake.is_open.clear()
    monkeypatch.setattr(metering, "WAIT_SECONDS", 0)
    monkeypatch.setattr(client, "CALL_SECONDS", 2)
    metered.run(1)
    assert (metered.problem(), metered.demand(key)) == (None, [4])
    eventually(lambda: metered.run(1.5) or metered.problem())
    assert ("within 2 s" in metered.problem(), len(fake.seen)) == (True, 2)


def test_a_meter_that_is_down_or_not_polled_is_a_problem(metered):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        metered.configure(f"http://127.0.0.1:{ours.getsockname()[1]}")
        assert "No server is polling" in metered.problem()
        assert [task.key for task in site_tasks(metered.site) if task.pool] == ["meter/compute"]
        metered.run(0)
    assert "cannot be reached" in metered.problem()


def test_a_webhooks_amount_follows_the_meter_and_stays_while_it_fails(yard, metered, fake):
    metered.book()
    for at, body, amount in [
        (0, vector(("alice", 3)), 3),
        (10, vector(("alice", 3)), 3),
        (20, "<html>", 3),
        (400, "<html>", 3),
        (410, vector(("alice", 0)), 1),
    ]:
        fake.body = body
        metered.run(at)
        assert yard.run(at / 3600) == {"alice": amount}


def test_secrets_are_read_from_their_files_at_each_poll(fake, tmp_path):
    secret, meter = tmp_path / "secret", PrometheusMeter(url=fake.url, query="up")
    with_token = replace(meter, token_file=str(secret))
    with pytest.raises(MeterError, match="cannot be read"):
        client.query(with_token)
    secret.write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    client.query(with_token)
    client.query(replace(meter, user="qm", password_file=str(secret)))
    assert fake.seen == ["Bearer hunter2", "Basic " + base64.b64encode(b"qm:hunter2").decode()]
    secret.write_text("hunter2\nX-Other: header")
    with pytest.raises(MeterError, match="on one line"):
        client.query(with_token)


def test_a_private_certificate_is_trusted_only_with_its_ca_file(tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=qm -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    with make_server("127.0.0.1", 0, Server(), ssl_context=(certificate, key)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        meter = PrometheusMeter(url=f"https://127.0.0.1:{server.port}", query="up")
        try:
            assert client.query(replace(meter, ca_file=certificate)).series == []
            with pytest.raises(MeterError, match="CERTIFICATE_VERIFY_FAILED"):
                client.query(meter)
            with pytest.raises(MeterError, match="The CA file"):
                client.query(replace(meter, ca_file=key))
        finally:
            server.shutdown()
