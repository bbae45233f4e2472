import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

from quartermaster.model import limits
from quartermaster.server.http import slots
from quartermaster.server.monitoring.requests import ACCOUNT
from quartermaster.services.worker_slots import yield_worker_slot


class Waiters:
    """Requests that wait for a peer until `gate` opens, and answer whether they were let."""

    def __init__(self):
        self.gate, self.arrivals = threading.Event(), threading.Semaphore(0)
        self.application = slots.Slots(self.wait)

    def wait(self, environ, start):
        if may_wait := yield_worker_slot():
            self.arrivals.release()
            self.gate.wait(60)
        return may_wait

    def call(self, account, size=0):
        environ = {"PATH_INFO": "/", "CONTENT_LENGTH": str(size), ACCOUNT: account}
        return self.application(environ, None)

    def stuck(self, threads, count, *request):
        futures = [threads.submit(self.call, *request) for _ in range(count)]
        assert all(self.arrivals.acquire(timeout=30) for _ in futures)
        return futures


def test_past_all_the_peer_slots_a_request_may_not_wait_and_a_large_one_takes_many(monkeypatch):
    monkeypatch.setattr(slots, "_STALLED_SECONDS", 0)
    waiters = Waiters()
    with ThreadPoolExecutor(40) as threads:
        waiters.stuck(threads, 2, "alice", limits.BODY_BYTES)
        assert not waiters.call("alice", limits.BODY_BYTES)
        waiters.stuck(threads, slots.PEER_SLOTS - 2 * 17, "bob")
        assert not waiters.call("carol")
        waiters.gate.set()
    assert waiters.call("alice", limits.BODY_BYTES)


def test_a_burst_queues_for_peer_slots_while_the_peers_answer(monkeypatch):
    monkeypatch.setattr(slots, "_STALLED_SECONDS", 60)
    waiters = Waiters()
    with ThreadPoolExecutor(slots.PEER_SLOTS_EACH + 20) as threads:
        sent = waiters.stuck(threads, slots.PEER_SLOTS_EACH, "alice")
        sent += [threads.submit(waiters.call, "alice") for _ in range(20)]
        assert not waiters.arrivals.acquire(timeout=0.1)
        waiters.gate.set()
        assert all(each.result() for each in sent)


def test_a_gzip_body_is_queued_by_its_unpacked_size():
    def run(body):
        environ = {"PATH_INFO": "/", "CONTENT_LENGTH": str(len(body)), "wsgi.input": BytesIO(body)}
        application = slots.Slots(lambda e, _: (threading.current_thread(), e["wsgi.input"].read()))
        thread, read = application(environ | {"HTTP_CONTENT_ENCODING": "gzip"}, None)
        assert read == body
        return "ordinary" if thread is threading.current_thread() else "large"

    assert run(gzip.compress(bytes(slots.LARGE_BYTES))) == "ordinary"
    assert run(gzip.compress(bytes(slots.LARGE_BYTES + 1))) == "large"
