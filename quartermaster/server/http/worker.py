"""gunicorn's threaded worker, made safe from slow clients and large bodies.

gunicorn waits for a request without a deadline, in the thread that will answer it. Here each
connection has a thread to wait in, and only a request that has arrived whole takes a turn to run.
"""

import logging
import select
import signal
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.http.errors import ParseException
from gunicorn.workers.gthread import ThreadWorker
from werkzeug import Response
from werkzeug.wsgi import get_content_length

from quartermaster.model import limits
from quartermaster.model.log_events import LogEvent
from quartermaster.server.monitoring.probes import PROBE_PATHS
from quartermaster.server.monitoring.requests import ARRIVED
from quartermaster.services.worker_slots import on_yield

log = logging.getLogger(__name__)

# For the TLS handshake and the headers; for the body; for the client to take its reply.
HEAD_SECONDS, BODY_SECONDS, REPLY_SECONDS = 10, 30, 30
# Each connection may hold a second descriptor, and a process often has only 1,024.
THREADS, CONNECTIONS = 256, 384
# Past this many clients that keep us waiting, the longest waits end early.
_WAITING, _GRACE_SECONDS = 192, 1
# Enough to keep a worker busy while some of its requests wait for the disk.
_TURNS = 8
# A request that waits on peers moves to one of these. It keeps memory, and a socket to each.
ASIDE_TURNS = 32
# A large body waits on disk, and in a queue of its own: parsed, it takes up to 50 times its size.
_LARGE_BYTES, _LARGE_TURNS = 128 * 1024, 2
# Each probe has a queue of its own too, so that it answers while requests wait for the database.
_PROBE_TURNS = 2


@dataclass(frozen=True)
class _Wait:
    connection: Any
    since: float
    seconds: float


class Worker(ThreadWorker):  # type: ignore[misc]
    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        # By thread, oldest first.
        self._waits: dict[int, _Wait] = {}
        self._lock = threading.Lock()
        self._current = threading.local()
        self._turns = threading.Semaphore(_TURNS)
        self._aside_turns = threading.Semaphore(ASIDE_TURNS)
        self._large_turns = threading.Semaphore(_LARGE_TURNS)
        self._probe_turns = {path: threading.Semaphore(_PROBE_TURNS) for path in PROBE_PATHS}
        self._stopping = threading.Event()
        self._life = ExitStack()

    def init_signals(self) -> None:
        super().init_signals()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})

    def load_wsgi(self) -> None:
        application = self._life.enter_context(self.app.life(self._stopping))
        self.wsgi: WSGIApplication = partial(self._answer, application)

    def run(self) -> None:
        """SIGINT raises out of this, and so waits for no duty."""
        super().run()
        self._life.close()

    def is_parent_alive(self) -> bool:
        if not super().is_parent_alive():
            self.alive = False
        return bool(self.alive)

    def set_accept_enabled(self, enabled: bool) -> None:
        """A stopping gunicorn leaves its port open, where new clients would wait in vain."""
        super().set_accept_enabled(enabled)
        if not enabled and not self.alive:
            self._stopping.set()
            while self.sockets:
                with self.sockets.pop().sock as listener:
                    self._accept_those_waiting(listener)

    def _accept_those_waiting(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        for _ in range(CONNECTIONS - self.nr_conns):
            if not select.select([listener], [], [], 0)[0]:
                break
            self.accept(listener)

    def notify(self) -> None:
        """gunicorn's main loop calls this at least once a second."""
        super().notify()
        now = time.monotonic()
        with self._lock:
            for thread, wait in list(self._waits.items()):
                crowded = len(self._waits) > _WAITING
                if now - wait.since > (_GRACE_SECONDS if crowded else wait.seconds):
                    del self._waits[thread]
                    with suppress(OSError):
                        # Beneath TLS, whose state belongs to the thread that this wakes.
                        socket.socket.shutdown(wait.connection.sock, socket.SHUT_RDWR)

    def handle(self, connection: Any) -> object:
        self._current.connection = connection
        self._allow(HEAD_SECONDS)
        try:
            stays_open = super().handle(connection)
        finally:
            self._stop_waiting()
        if not stays_open:
            # This lingers for the client. gunicorn would do it in its main loop, stalling all.
            with suppress(OSError):
                connection.close(graceful=True)
        return stays_open

    def finish_request(self, connection: Any, outcome: Future[object]) -> None:
        if connection.sock.fileno() < 0:
            self.nr_conns -= 1
        else:
            super().finish_request(connection, outcome)

    def handle_request(self, request: Any, connection: Any) -> object:
        if int(dict(request.headers).get("CONTENT-LENGTH", 0)) > limits.BODY_BYTES:
            # Do not invite a body that will be refused.
            request._expected_100_continue = False
            request.force_close()
        self._current.request = request
        return super().handle_request(request, connection)

    def _answer(
        self, application: WSGIApplication, environ: WSGIEnvironment, start: StartResponse
    ) -> Iterable[bytes]:
        self._allow(BODY_SECONDS)
        with SpooledTemporaryFile(_LARGE_BYTES) as body:
            size = _receive(environ, body)
            self._stop_waiting()
            environ[ARRIVED] = time.monotonic()
            if size is None or size > limits.BODY_BYTES:
                self._current.request.force_close()
            if size is None:
                log.info(LogEvent("request_incomplete", client=environ.get("REMOTE_ADDR")))
                refusal = "The request's body ended early, or its chunks are malformed.\n"
                reply = Response(refusal, 400)(environ, start)
            elif _LARGE_BYTES < size <= limits.BODY_BYTES:
                # In a new thread, because lxml and malloc keep memory for each thread.
                with self._large_turns, ThreadPoolExecutor(1) as thread:
                    reply = thread.submit(application, environ, start).result()
            else:
                with self._turn(self._probe_turns.get(environ["PATH_INFO"], self._turns)):
                    reply = application(environ, start)
        self._allow(REPLY_SECONDS)
        return reply

    @contextmanager
    def _turn(self, turns: threading.Semaphore) -> Iterator[None]:
        """A request that steps aside stays there: back in the queue it would miss its deadlines."""

        def step_aside() -> None:
            nonlocal turns
            if turns is not self._aside_turns and self._aside_turns.acquire(blocking=False):
                turns.release()
                turns = self._aside_turns

        turns.acquire()
        try:
            with on_yield(step_aside):
                yield
        finally:
            turns.release()

    def _allow(self, seconds: float) -> None:
        """The client of this thread's connection has that long, from now."""
        self._stop_waiting()
        with self._lock:
            wait = _Wait(self._current.connection, time.monotonic(), seconds)
            self._waits[threading.get_ident()] = wait

    def _stop_waiting(self) -> None:
        with self._lock:
            self._waits.pop(threading.get_ident(), None)


def _receive(environ: WSGIEnvironment, body: IO[bytes]) -> int | None:
    """Moves the request's body to `body`, up to the limit. Gives its size, or None if broken."""
    stated = get_content_length(environ) or 0
    if stated > limits.BODY_BYTES:
        return stated
    while body.tell() <= limits.BODY_BYTES:
        try:
            piece = environ["wsgi.input"].read(_LARGE_BYTES)
        except (OSError, ParseException):
            return None
        if not piece:
            break
        body.write(piece)
    size = body.tell()
    body.seek(0)
    environ.pop("HTTP_TRANSFER_ENCODING", None)
    environ.update({"wsgi.input": body, "CONTENT_LENGTH": str(size)})
    return size if size >= stated else None
