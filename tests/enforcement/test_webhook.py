"""The webhook back end, against receivers on loopback."""

import base64
import json
import socket
import threading
from dataclasses import replace

import pytest

from quartermaster.enforcement import webhook
from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.webhook import Webhook
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.bursts import Reading
from quartermaster.model.delivery.enforcement import Allotment, WebhookSetup
from tests.support import POOLS
from tests.support.enforcing import SECRET, Machines
from tests.support.parts import MONDAY, once
from tests.support.threads import serving

OTHER_SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@pytest.fixture
def report(tmp_path):
    def report(url, secret=SECRET):
        path = tmp_path / "secret"
        path.write_bytes(secret if isinstance(secret, bytes) else secret.encode())
        setup = WebhookSetup(url=url, secret_file=str(path))
        return Webhook(POOLS[0], setup).report([], MONDAY)

    return report


def answering(body, status="200 OK", headers=()):
    def application(_environ, start_response):
        start_response(status, list(headers))
        return [body]

    return serving(application)


def test_a_message_is_signed_over_its_id_its_timestamp_and_its_body(report):
    from cryptography.hazmat.primitives import hashes, hmac

    seen = {}

    def application(environ, start_response):
        seen.update(environ, body=environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
        start_response("200 OK", [])
        return [b'{"allotments": []}']

    with serving(application) as url:
        report(f"{url}/hook?site=1", OTHER_SECRET)
    expected = hmac.HMAC(bytes(range(32)), hashes.SHA256())
    expected.update(f"{seen['HTTP_WEBHOOK_ID']}.{seen['HTTP_WEBHOOK_TIMESTAMP']}.".encode())
    expected.update(seen["body"])
    assert seen["HTTP_WEBHOOK_SIGNATURE"] == "v1," + base64.b64encode(expected.finalize()).decode()
    assert (seen["PATH_INFO"], seen["QUERY_STRING"]) == ("/hook", "site=1")
    assert json.loads(seen["body"]) == {
        "type": "allotments.report",
        "timestamp": "2027-02-01T00:00:00Z",
        "data": {"pool": "compute"},
    }


def test_the_receiver_takes_any_of_several_secrets_and_refuses_a_wrong_one(report):
    with serving(Machines()) as url:
        assert report(url, f"\ufeff{OTHER_SECRET}\r\n{SECRET}\r\n") == {}
        with pytest.raises(BackendError, match="401"):
            report(url, OTHER_SECRET)


def test_the_receiver_refuses_an_old_message(report, monkeypatch):
    monkeypatch.setattr("examples.webhook_receiver.TOLERANCE_SECONDS", -1)
    with serving(Machines()) as url, pytest.raises(BackendError, match="too old"):
        report(url)


@pytest.mark.parametrize("secret", ["", "hunter2!", "whsec_c2hvcnQ=", SECRET.encode("utf-16")])
def test_a_bad_secret_file_names_the_cure_and_not_the_secret(report, secret):
    with serving(Machines()) as url, pytest.raises(BackendError, match="openssl rand") as error:
        report(url, secret)
    assert "hunter2" not in str(error.value)


def test_a_missing_secret_file_is_a_problem_of_the_pool(yard):
    yard.enforce(replace(yard.setup, secret_file=yard.setup.secret_file + ".gone"))
    assert "cannot be read: No such file" in yard.health().problem


def test_neither_a_redirect_nor_a_proxy_setting_is_followed(report, monkeypatch):
    with answering(b'{"allotments": []}') as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere)
        monkeypatch.setenv("no_proxy", "")
        with (
            answering(b"", "307 Moved", [("Location", elsewhere)]) as url,
            pytest.raises(BackendError, match="with 307"),
        ):
            report(url)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"<html>", "the body"),
        (b"{}", "allotments: Field required"),
        (b'{"allotments": [{"name": "vlan-7", "amount": 1}]}', "allotments.0.name"),
        (b'{"allotments": [{"name": "qm-a", "amount": -1}]}', "allotments.0.amount"),
        (b" " * 2001, "past"),
    ],
    ids=["html", "empty", "foreign name", "negative", "too large"],
)
def test_a_wrong_report_is_refused_with_its_place(report, monkeypatch, body, words):
    monkeypatch.setattr(webhook, "_ANSWER_BYTES", 2000)
    with answering(body) as url, pytest.raises(BackendError, match=words):
        report(url)


def test_an_answer_that_trickles_is_given_up(report, monkeypatch):
    monkeypatch.setattr(webhook, "CALL_SECONDS", 0.3)
    over = threading.Event()

    def application(_environ, start_response):
        start_response("200 OK", [])
        for _ in range(600):
            if not over.wait(0.05):
                yield b" "

    with serving(application) as url:
        with pytest.raises(BackendError, match=r"within 0\.3 s"):
            report(url)
        over.set()


def test_a_receiver_that_does_not_listen_is_named_as_such(report):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(BackendError, match="cannot be reached"):
            report(f"http://127.0.0.1:{ours.getsockname()[1]}")


def test_the_amount_follows_an_allotments_demand_up_to_its_peak(yard):
    yard.book(once(Pmf(((2, 0.5), (6, 0.5))), 0, 10))
    assert yard.run(0) == {"alice": 2}
    for at, demand, amount in [(1, 5, 5), (1.01, 50, 6), (1.02, 0, 2)]:
        yard.machines.only()["demand"] = demand
        assert yard.run(at) == {"alice": amount}


def test_a_tenant_with_no_floor_gets_an_allotment_by_its_identitys_demand(yard):
    yard.enforce(identities={"alice": "lab-a"})
    yard.book(once(Pmf(((0, 0.5), (6, 0.5))), 0, 10))
    assert yard.run(0) == {}
    yard.machines.demand = {"compute": {"lab-a": 4, "alice": 6}}
    assert yard.run(1) == yard.run(1.01) == {"alice": 4}
    yard.machines.demand = {}
    assert yard.run(1.02) == {}


def test_an_identitys_demand_goes_to_the_parts_that_state_none(tmp_path):
    (secret := tmp_path / "secret").write_text(SECRET)
    whose = dict.fromkeys(["pool", "tenant", "identity", "agreement", "part", "units"], "a")
    running = [
        Allotment(name=f"qm-{n}", start=MONDAY, end=None, amount=2, floor=2, peak=5, **whose)
        for n in range(3)
    ]
    found = [{"name": "qm-0", "amount": 2, "demand": 3}, {"name": "qm-1", "amount": 4}]
    with answering(json.dumps({"allotments": found, "demand": {"a": 10}}).encode()) as url:
        backend = Webhook(POOLS[0], WebhookSetup(url=url, secret_file=str(secret)))
        backend.report([], MONDAY)
    assert backend.demand(running, MONDAY) == {
        "qm-0": Reading(2, 1),
        "qm-1": Reading(4, 1),
        "qm-2": Reading(0, 2),
    }


@pytest.mark.parametrize("demand", [-1, "4", float("nan"), True])
def test_wrong_demand_is_a_problem_that_holds_up_no_floor(yard, demand):
    yard.book(once(Pmf(((2, 0.5), (6, 0.5))), 0, 10))
    yard.machines.demand = {"compute": {"alice": demand}}
    assert yard.run(0) == {"alice": 2}
    assert "wrong in demand.alice" in yard.health().problem
