"""A real worker, and a peer that hangs."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import islice

import pytest

from quartermaster.model.peers import Peer
from quartermaster.server.http.slots import LARGE_BYTES, PEER_SLOTS_EACH
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD
from tests.support.brokering import COMPUTE, SECOND, STORAGE
from tests.support.parts import HOUR
from tests.support.processes import running_server
from tests.support.soap import Tenant, envelope, offer


@pytest.mark.parametrize("size", [0, LARGE_BYTES + 1], ids=["small", "large"])
def test_a_broker_with_bookings_stuck_on_a_dead_peer_serves_its_other_tenants(
    grid, accounts, tmp_path, size
):
    data, excess = shutil.copytree(accounts, tmp_path / "data"), 12

    def book(user, pool):
        tenant = Tenant(server.url, (user, PASSWORD))
        return tenant.post(envelope(offer(pool=pool)).encode().ljust(size))

    with ExitStack() as stack:
        # The kernel accepts its connections, and nothing ever answers.
        dead = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=128))
        url = f"http://127.0.0.1:{dead.getsockname()[1]}"
        peer = Peer(url=url, user="broker", password_file=str(grid.secret))
        # The long deadline only keeps the requests stuck on a slow machine too.
        grid.site(STORAGE, url=sqlite_url(data)).link({"dead": peer}, deadline=50 * SECOND)
        server = stack.enter_context(running_server(data))
        threads = stack.enter_context(ThreadPoolExecutor(PEER_SLOTS_EACH + excess))
        stack.callback(dead.close)
        assert book("alice", "storage").address

        sent = [threads.submit(book, "alice", "compute") for _ in range(PEER_SLOTS_EACH + excess)]
        refused = islice(as_completed(sent, timeout=40), excess)
        assert {each.result().code for each in refused} == {"Unavailable"}
        assert book("bob", "storage").address
        assert sum(not each.done() for each in sent) == PEER_SLOTS_EACH >= 40


def test_one_tenant_that_waits_on_a_peer_leaves_room_for_another_to_wait(grid, accounts, tmp_path):
    data, north = shutil.copytree(accounts, tmp_path / "data"), grid.site(COMPUTE)
    broker = grid.site(STORAGE, url=sqlite_url(data)).link({"north": north}, deadline=60 * SECOND)
    arrivals, start = threading.Semaphore(0), datetime.now(UTC).replace(year=2096)

    def hang(body, truth):
        if b"GetAvailability" in body:
            arrivals.release()
            grid.gate.wait(60)
        return truth()

    def free(pool, user="alice"):
        return broker.client(user).availability(pool, start, start + HOUR)[0].free

    def stuck(count, user):
        futures = [threads.submit(free, "compute", user) for _ in range(count)]
        assert all(arrivals.acquire(timeout=30) for _ in futures)
        return futures

    with ExitStack() as stack:
        broker.url = stack.enter_context(running_server(data)).url
        threads = stack.enter_context(ThreadPoolExecutor(PEER_SLOTS_EACH + 1))
        stack.callback(grid.gate.set)
        assert free("compute") == 10
        north.meddle = hang

        waiting = stuck(PEER_SLOTS_EACH, "alice") + stuck(1, "bob")
        assert free("storage") == 100
        assert not any(each.done() for each in waiting)

        grid.gate.set()
        assert {each.result() for each in waiting} == {10}
        # The slots have been given back.
        grid.gate.clear()
        arrivals = threading.Semaphore(0)
        stuck(9, "alice")
