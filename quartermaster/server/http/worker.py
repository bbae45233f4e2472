"""gunicorn's threaded worker, made safe from slow clients and large bodies.

gunicorn waits for a request without a deadline, in the thread that will answer it. Here each
connection has a thread to wait in, and only a request that has arrived whole takes a slot to run.
"""

import logging
import select
import signal
import socket
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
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
from quartermaster.server.http.slots import LARGE_BYTES, Slots
from quartermaster.server.monitoring.requests import ARRIVED

log = logging.getLogger(__name__)

# Time-outs: for the TLS handshake and the headers; for the body; for sending the reply.
HEAD_SECONDS, BODY_SECONDS, REPLY_SECONDS = 10, 30, 30
# Each connection may hold a second descriptor, and a process often has only 1,024.
THREADS, CONNECTIONS = 256, 384
# Past this many clients that keep us waiting, the longest waits end early.
_MAX_WAITING, _GRACE_SECONDS = 192, 1
# Processor time to take in one body. Only chunks of a few bytes each need so much.
_RECEIVE_CPU_SECONDS, _CHUNKED_READ_BYTES = 0.5, 8192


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
        self._stopping = threading.Event()
        self._lifespan = ExitStack()

    def init_signals(self) -> None:
        super().init_signals()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})

    def load_wsgi(self) -> None:
        application = self._lifespan.enter_context(self.app.lifespan(self._stopping))
        self.wsgi: WSGIApplication = partial(self._answer, Slots(application))

    def run(self) -> None:
        """Serve, then wait for the background tasks. SIGINT raises, and so skips that wait."""
        super().run()
        self._lifespan.close()

    def is_parent_alive(self) -> bool:
        if not super().is_parent_alive():
            self.alive = False
        return bool(self.alive)

    def set_accept_enabled(self, enabled: bool) -> None:
        """Also close the port when stopping, or new clients would wait there in vain."""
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
        """Cut off clients past their deadline. gunicorn calls this at least once a second."""
        super().notify()
        now = time.monotonic()
        with self._lock:
            for thread, wait in list(self._waits.items()):
                crowded = len(self._waits) > _MAX_WAITING
                if now - wait.since > (_GRACE_SECONDS if crowded else wait.seconds):
                    del self._waits[thread]
                    with suppress(OSError):
                        # Beneath TLS, whose state belongs to the thread that this wakes.
                        socket.socket.shutdown(wait.connection.sock, socket.SHUT_RDWR)

    def handle(self, connection: Any) -> object:
        self._current.connection = connection
        self._set_deadline(HEAD_SECONDS)
        try:
            stays_open = super().handle(connection)
        finally:
            self._clear_deadline()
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
            # Do not invite a body that will be refused. gunicorn has no public way to say so.
            request._expected_100_continue = False
            request.force_close()
        self._current.request = request
        return super().handle_request(request, connection)

    def _answer(
        self, application: WSGIApplication, environ: WSGIEnvironment, start: StartResponse
    ) -> Iterable[bytes]:
        self._set_deadline(BODY_SECONDS)
        with SpooledTemporaryFile(LARGE_BYTES) as body:
            size = _receive(environ, body)
            self._clear_deadline()
            environ[ARRIVED] = time.monotonic()
            if size is None or size > limits.BODY_BYTES:
                self._current.request.force_close()
            if size is None:
                log.info(LogEvent("request_incomplete", client=environ.get("REMOTE_ADDR")))
                refusal = "The request's body ended early, or its chunks are malformed or tiny.\n"
                reply = Response(refusal, 400)(environ, start)
            else:
                reply = application(environ, start)
        self._set_deadline(REPLY_SECONDS)
        return reply

    def _set_deadline(self, seconds: float) -> None:
        """Give the client of this thread's connection that long, from now."""
        self._clear_deadline()
        with self._lock:
            wait = _Wait(self._current.connection, time.monotonic(), seconds)
            self._waits[threading.get_ident()] = wait

    def _clear_deadline(self) -> None:
        with self._lock:
            self._waits.pop(threading.get_ident(), None)


def _receive(environ: WSGIEnvironment, body: IO[bytes]) -> int | None:
    """Copy the request's body to `body`, up to the limit. Return its size, or None if broken."""
    stated = get_content_length(environ) or 0
    if stated > limits.BODY_BYTES:
        return stated
    give_up_at = time.thread_time() + _RECEIVE_CPU_SECONDS
    while body.tell() <= limits.BODY_BYTES:
        try:
            piece = environ["wsgi.input"].read(LARGE_BYTES if stated else _CHUNKED_READ_BYTES)
        except (OSError, ParseException):
            return None
        if not piece:
            break
        if not stated and time.thread_time() > give_up_at:
            return None
        body.write(piece)
    size = body.tell()
    body.seek(0)
    environ.pop("HTTP_TRANSFER_ENCODING", None)
    environ.update({"wsgi.input": body, "CONTENT_LENGTH": str(size)})
    return size if size >= stated else None
