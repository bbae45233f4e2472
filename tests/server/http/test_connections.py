"""Slow, silent and huge clients, against gunicorn on loopback."""

import re
import select
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from quartermaster.model import limits
from tests.support.processes import launched
from tests.support.soap import Tenant, envelope, get, offer

HEAD = b"POST /services/AgreementFactory HTTP/1.1\r\nHost: qm\r\nContent-Type: text/xml\r\n"
STALLS = {
    "silent": b"",
    "in the headers": HEAD + b"X-Slow: ",
    "in the body": HEAD + b"Content-Length: 100000\r\n\r\n<",
    "in a chunk": HEAD + b"Transfer-Encoding: chunked\r\n\r\nffff\r\n<",
}


@pytest.fixture
def gunicorn(site, tmp_path):
    def launch(**constants):
        code = (
            "from quartermaster.server.http import worker; from quartermaster.cli import main; "
            f"vars(worker).update({constants}); main()"
        )
        return launched("--data", tmp_path / "site", program=(sys.executable, "-c", code))

    return launch


@contextmanager
def connected(server, *beginnings):
    with ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(server.url).port)
        clients = [stack.enter_context(socket.create_connection(address, 30)) for _ in beginnings]
        for client, beginning in zip(clients, beginnings, strict=True):
            client.sendall(beginning)
        yield clients


def read_all(client):
    with client.makefile("rb") as stream:
        return stream.read()


def test_others_are_served_while_forty_of_each_kind_stall(gunicorn):
    lingering = b"GET /healthz HTTP/1.0\r\n\r\n"
    with (
        gunicorn(HEAD_SECONDS=600, BODY_SECONDS=600) as server,
        connected(server, *[*STALLS.values(), lingering] * 40) as clients,
    ):
        assert Tenant(server.url).send(offer()).address
        still_waiting = clients[1::5] + clients[2::5] + clients[3::5]
        assert select.select(still_waiting, [], [], 0)[0] == []


def test_more_stalled_clients_than_threads_give_way(gunicorn):
    with (
        gunicorn(HEAD_SECONDS=600, THREADS=12, _MAX_WAITING=8) as server,
        connected(server, *[STALLS["in the headers"]] * 20),
    ):
        assert Tenant(server.url).send(offer()).address


def test_a_client_that_trickles_or_is_silent_is_cut_off(gunicorn):
    with (
        gunicorn(HEAD_SECONDS=1, BODY_SECONDS=1) as server,
        connected(server, *STALLS.values()) as clients,
    ):
        silent, waiting = clients[0], set(clients)
        for _ in range(300):
            for client in select.select(waiting, [], [], 0.1 if waiting else 0)[0]:
                waiting.remove(client)
                with suppress(ConnectionResetError):
                    assert client.recv(100) == b""
            for client in waiting - {silent}:
                with suppress(ConnectionError):
                    client.send(b"a")
        assert not waiting


def test_a_client_that_takes_no_reply_is_cut_off(gunicorn):
    """The requests that were never read make the close a reset, which needs no reading to see."""
    many = b"GET /services/AgreementFactory?wsdl HTTP/1.1\r\nHost: qm\r\n\r\n" * 2000
    with gunicorn(REPLY_SECONDS=1) as server, connected(server, many) as (client,):
        watch = select.poll()
        watch.register(client, select.POLLHUP)
        assert watch.poll(40_000)


def test_a_body_past_the_limit_or_broken_is_refused_at_once(gunicorn):
    huge = HEAD + b"Content-Length: %d\r\n" % (limits.BODY_BYTES + 1)
    requests = {
        huge + b"\r\n": b"413",
        huge + b"Expect: 100-continue\r\n\r\n": b"413",
        HEAD + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n": b"400",
        STALLS["in the body"]: b"400",
    }
    with gunicorn(BODY_SECONDS=600) as server, connected(server, *requests) as clients:
        clients[-1].shutdown(socket.SHUT_WR)
        assert [read_all(client).split()[1] for client in clients] == list(requests.values())
        fitting = envelope(offer()).encode().ljust(limits.BODY_BYTES)
        assert Tenant(server.url).post(iter([fitting])).address


def test_a_body_in_tiny_chunks_is_cut_short(gunicorn):
    tiny = HEAD + b"Transfer-Encoding: chunked\r\n\r\n" + b"1\r\n \r\n" * 9000
    with gunicorn(_RECEIVE_CPU_SECONDS=0.001) as server, connected(server, tiny) as (client,):
        assert read_all(client).split()[1] == b"400"


@pytest.mark.skipif(sys.platform != "linux", reason="Reads the peak of memory from /proc.")
def test_many_large_bodies_at_once_take_bounded_memory(gunicorn):
    """Each takes 25 MB once parsed."""
    crowded = envelope(f"<other:Note>{'<a/>' * 190_000}</other:Note>").encode()
    with gunicorn() as server, ThreadPoolExecutor(12) as threads:
        alice, pid = Tenant(server.url), server.process.pid
        assert alice.send(get("wsag:Template")).status == 200
        worker = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]
        # Forget the peak that checking the password made.
        Path(f"/proc/{worker}/clear_refs").write_text("5")
        before = peak_megabytes(worker)
        replies = threads.map(alice.post, [crowded] * 12)
        assert all("does not serve" in reply.description for reply in replies)
        assert peak_megabytes(worker) - before < 160


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
