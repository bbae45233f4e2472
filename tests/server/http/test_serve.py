"""Logs, metrics, outages and signals, with real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from quartermaster.services.accounts.management import add_account
from quartermaster.services.site import Site
from tests.support import PASSWORD
from tests.support.monitoring import SCRAPER, fetch, scrape
from tests.support.postgres import new_postgres
from tests.support.processes import eventually, launched
from tests.support.soap import Tenant, envelope, offer

BASIC = b64encode(f"alice:{PASSWORD}".encode()).decode()
TASKS = {"settle_due", "resettle", "judge", "warn_of_expiry", "follow", "calibrate", "purge"}
TASKS |= {"snapshot", "reload", "queue", "release_idle"}
SUCCESS = "duty_last_success_timestamp_seconds"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def connect(server):
    return socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60)


def is_refused(server):
    try:
        connect(server).close()
    except (ConnectionRefusedError, ConnectionResetError):
        return True
    return False


def workers_of(server):
    pid = server.process.pid
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def test_sigterm_ends_what_is_in_flight_and_leaves_nothing(site, site_url, tmp_path, scratch):
    body = envelope(offer()).encode()
    head = (
        "POST /services/AgreementFactory?token=in-the-query HTTP/1.1\r\nHost: qm\r\n"
        f"Authorization: Basic {BASIC}\r\nContent-Type: text/xml\r\nX-Request-Id: last-one\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    flags = "--database", site_url, "--workers", 2, "--log-format", "json", "--log-level", "debug"
    with (tmp_path / "log").open("w") as log, launched(*flags, stderr=log) as server:
        eventually(lambda: {key[-1] for key in scrape(server.url) if key[0] == SUCCESS} == TASKS)
        with connect(server) as malformed:
            malformed.sendall(f"GET / HTTP/1.1\r\nAuthorization Basic {BASIC}\r\n\r\n".encode())
            assert b" 400 " in malformed.recv(100)
        with connect(server) as client:
            client.sendall(head.encode() + body[:100])
            server.process.terminate()
            eventually(lambda: is_refused(server))
            client.sendall(body[100:])
            with HTTPResponse(client) as reply:
                reply.begin()
                assert b"CreatedAgreementEPR" in reply.read()
        assert server.process.wait(60) == 0
    assert not list(scratch.iterdir())

    written = (tmp_path / "log").read_text()
    for secret in (BASIC, PASSWORD, "in-the-query", "AgreementOffer"):
        assert secret not in written
    events = list(map(json.loads, written.splitlines()))
    assert (events[0]["event"], events[-1]["event"]) == ("server_started", "server_stopped")
    assert [e["logger"] for e in events if e["level"] in ("warning", "error")] == ["gunicorn.error"]
    (event,) = (e for e in events if e.get("request_id") == "last-one")
    said = [event[key] for key in ("event", "account", "operation", "outcome", "status")]
    assert said == ["request", "alice", "CreateAgreement", "ok", 200]
    assert event["duration_ms"] > 0


def test_sigterm_as_the_workers_start_kills_none(site_url, tmp_path):
    flags = "--database", site_url, "--workers", 2, "--log-level", "warning"
    with (tmp_path / "log").open("w") as log, launched(*flags, stderr=log) as server:
        server.process.terminate()
        assert server.process.wait(60) == 0
    assert (tmp_path / "log").read_text() == ""


def test_a_server_warns_that_its_site_is_empty(tmp_path):
    with (tmp_path / "log").open("w") as log, launched("--data", tmp_path / "typo", stderr=log):
        assert "no pools or peers. Check --data" in (tmp_path / "log").read_text()


def test_a_pass_that_never_ends_does_not_keep_the_server(site, site_url):
    code = """if True:
        import time
        from quartermaster.cli import main
        from quartermaster.server.http import serve
        from quartermaster.server.tasks.periodic import PeriodicTask
        stuck = PeriodicTask("stuck", lambda *_: (print(flush=True), time.sleep(600)), 1)
        serve.STOP_SECONDS, serve.site_tasks = 1, lambda _: [stuck]
        main()"""
    program = sys.executable, "-c", code
    with launched("--database", site_url, program=program) as server:
        server.process.stdout.readline()
        server.process.terminate()
        assert server.process.wait(60) == 0
    with site.leading("stuck") as leads:
        assert eventually(leads)


def test_counts_add_up_over_workers_and_outlive_them(site_url):
    key = "request_duration_seconds_count", "livez", "ok"
    with launched("--database", site_url, "--workers", 2, stderr=subprocess.DEVNULL) as server:
        for total in (10, 20):
            for _ in range(10):
                fetch(f"{server.url}/livez")
            assert {scrape(server.url)[key] for _ in range(4)} == {total}
            eventually(lambda: len(workers_of(server)) == 2)
            for worker in (old := workers_of(server)):
                os.kill(worker, signal.SIGKILL)
            eventually(lambda: not workers_of(server) & old)


def test_probes_answer_while_the_database_is_frozen_or_down():
    def statuses(*pages):
        return [fetch(f"{server.url}/{page}").status_code for page in pages]

    with new_postgres(fsync="off") as postgres:
        with Site.open(postgres.url) as site:
            add_account(site, "alice", PASSWORD)
        with launched("--database", postgres.url) as server:
            assert statuses("livez", "readyz", "healthz") == [200, 200, 200]
            with ThreadPoolExecutor(12) as tenants, postgres.frozen():
                # More than the worker runs at once.
                waiting = [tenants.submit(Tenant(server.url).send, offer()) for _ in range(12)]
                assert scrape(server.url, SCRAPER)["database_up",] == 0
                assert statuses("livez", "readyz") == [200, 503]
                assert not any(request.done() for request in waiting)

            postgres.stop()
            (worker,) = workers_of(server)
            os.kill(worker, signal.SIGKILL)
            eventually(lambda: worker not in workers_of(server))
            assert statuses("livez", "readyz", "healthz") == [200, 503, 503]
            assert scrape(server.url)["database_up",] == 0

            postgres.start()
            before = scrape(server.url).get((SUCCESS, "resettle"), 0)
            eventually(lambda: statuses("readyz") == [200])
            assert eventually(lambda: scrape(server.url).get((SUCCESS, "resettle"), 0) > before)
