"""A real worker, and a peer that hangs."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

from quartermaster.server.http.worker import PEER_WAIT_SLOTS
from quartermaster.store.database import sqlite_url
from tests.support.brokering import COMPUTE, SECOND, STORAGE
from tests.support.parts import HOUR
from tests.support.processes import running_server

TURNS = 8


def test_requests_that_wait_on_a_peer_leave_their_turns_to_others_up_to_a_limit(
    grid, accounts, tmp_path
):
    data, north = shutil.copytree(accounts, tmp_path / "data"), grid.site(COMPUTE)
    broker = grid.site(STORAGE, url=sqlite_url(data)).link({"north": north}, deadline=60 * SECOND)
    arrivals, start = threading.Semaphore(0), datetime.now(UTC).replace(year=2096)

    def hang(body, truth):
        if b"GetAvailability" in body:
            arrivals.release()
            grid.gate.wait(60)
        return truth()

    def free(pool):
        return broker.client().availability(pool, start, start + HOUR)[0].free

    def stuck(count):
        futures = [threads.submit(free, "compute") for _ in range(count)]
        assert all(arrivals.acquire(timeout=30) for _ in futures)
        return futures

    with ExitStack() as stack:
        broker.url = stack.enter_context(running_server(data)).url
        threads = stack.enter_context(ThreadPoolExecutor(PEER_WAIT_SLOTS + TURNS + 1))
        stack.callback(grid.gate.set)
        assert free("compute") == 10
        north.meddle = hang

        waiting = stuck(PEER_WAIT_SLOTS)
        assert free("storage") == 100
        waiting += stuck(TURNS)
        waiting.append(threads.submit(free, "compute"))
        assert not arrivals.acquire(timeout=0.3)
        assert not any(each.done() for each in waiting)

        grid.gate.set()
        assert {each.result() for each in waiting} == {10}
        # Every place has been given back.
        grid.gate.clear()
        arrivals = threading.Semaphore(0)
        stuck(TURNS + 1)
