import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from queue import Queue

import requests

from quartermaster.model.agreements.agreement import State
from tests.support.processes import running_server
from tests.system.tenants import TIMEOUT_SECONDS, book, offer_of, state_of

CLIENTS = 8
OFFERS_EACH = 500


def whole_pool(day):
    return offer_of(10, f"day-{day}", day)


def book_until_cut_off(url, days, progress):
    """The keys that were acknowledged, by day, and the day whose answer never came."""
    keys = {}
    for day in days:
        try:
            code, keys[day] = book(url, whole_pool(day))
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            return keys, day
        assert code == "admitted", keys[day]
        progress.put(day)
    raise AssertionError("The load ended before the server was killed.")


def test_after_kill_9_under_load_every_acknowledged_agreement_is_there(deployment):
    progress = Queue()
    with ThreadPoolExecutor(CLIENTS) as clients, deployment.server(workers=2) as server:
        days = range(CLIENTS * OFFERS_EACH)
        runs = [
            clients.submit(book_until_cut_off, server.url, days[client::CLIENTS], progress)
            for client in range(CLIENTS)
        ]
        for _ in range(80):
            progress.get(timeout=TIMEOUT_SECONDS)
        server.kill()
        results = [run.result() for run in runs]
    acknowledged = {day: key for keys, _ in results for day, key in keys.items()}

    with deployment.server() as server:
        for day, key in acknowledged.items():
            assert state_of(server.url, key) == "Observed"
            assert book(server.url, offer_of(1, f"late-{day}", day))[0] == "NoCapacity"
        # An offer that was cut off is there whole or not at all, so it is safe to send again.
        for _, day in results:
            assert book(server.url, whole_pool(day))[0] == "admitted"
    assert len(deployment.stored()) == len(acknowledged) + CLIENTS


def test_a_hold_that_expires_while_the_server_is_down_is_free_after_the_restart(deployment):
    with deployment.server() as server:
        _, long = book(server.url, offer_of(4, "long", initial_termination=timedelta(hours=1)))
        _, short = book(server.url, offer_of(6, "short", initial_termination=timedelta(seconds=2)))
        expired_by = datetime.now(UTC) + timedelta(seconds=2)
        server.kill()
    # A real process has no clock to set.
    time.sleep(max(0, (expired_by - datetime.now(UTC)).total_seconds()))

    with deployment.server() as server:
        assert book(server.url, offer_of(7, "too-many"))[0] == "NoCapacity"
        assert book(server.url, offer_of(6, "freed"))[0] == "admitted"
        assert state_of(server.url, short) == "ResourceUnknown"
        assert state_of(server.url, long) == "Observed"
    assert deployment.stored()[short].state is State.EXPIRED


def test_a_server_whose_first_process_was_killed_starts_again_on_its_port(tmp_path):
    with running_server(tmp_path) as first, requests.Session() as connection:
        assert connection.get(f"{first.url}/healthz", timeout=60).ok
        first.process.kill()
        with running_server(tmp_path, "--port", first.url.rpartition(":")[2]) as second:
            assert second.url == first.url
