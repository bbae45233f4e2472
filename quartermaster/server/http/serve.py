"""Start gunicorn's master process, and set up the application and tasks in each worker."""

import ctypes
import errno
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from threading import Event
from urllib.parse import urlsplit
from wsgiref.types import WSGIApplication

from gunicorn import arbiter, glogging
from gunicorn.app.base import BaseApplication

from quartermaster.model.errors import InvalidSite
from quartermaster.model.log_events import LogEvent
from quartermaster.server.application import create_application
from quartermaster.server.http.proxies import TrustedProxies
from quartermaster.server.http.tls import Tls, server_context
from quartermaster.server.http.worker import CONNECTIONS, THREADS, Worker
from quartermaster.server.monitoring.logs import configure_logs
from quartermaster.server.monitoring.metrics import Metrics, shared_by_workers
from quartermaster.server.tasks.outbox_sender import start_outbox_sender
from quartermaster.server.tasks.periodic import PeriodicTask, TaskRunner, site_tasks
from quartermaster.server.tasks.timekeeper import start_timekeeper
from quartermaster.services.accounts.rate_limits import RateLimiter, shared_rate_limiter
from quartermaster.services.accounts.signing_keys import key_file_problem
from quartermaster.services.admin.clock import GuardedSite
from quartermaster.services.capacity.pools import list_pools, read_settings
from quartermaster.services.pacing import SWITCH_SECONDS

log = logging.getLogger(__name__)

# How long a worker has to stop after SIGTERM. Kubernetes allows 30 seconds by default.
STOP_SECONDS = 25
# The workers of a killed server keep its port for about two seconds.
_PORT_WAIT_SECONDS = 4
_M_ARENA_MAX = -8
_EMPTY = "It has no pools or peers. Check --data or --database, or run `quartermaster apply`."

# Entered in each worker. The event is set when the worker begins to stop, and the block is left
# once its requests are answered.
_Lifespan = Callable[[Event], AbstractContextManager[WSGIApplication]]


def serve(
    database_url: str,
    *,
    host: str,
    port: int,
    workers: int,
    public_url: str | None = None,
    tls: Tls | None = None,
    trusted_proxies: Sequence[str] = (),
    json_logs: bool = False,
    log_level: str = "info",
) -> None:
    """Serve until a signal ends the process. Port 0 picks a free one."""
    if public_url is not None:
        _check_public_url(public_url)
    proxies = TrustedProxies(trusted_proxies)
    tls_settings = _tls_settings(tls) if tls else {}
    # Migrate once, and let a bad database be an error here instead of a crash in each worker.
    site = GuardedSite.open(database_url)
    is_empty = not (list_pools(site) or read_settings(site).brokering.peers)
    key_problem = key_file_problem(site)
    # No connection may cross a fork. A worker makes its own, and so can start during an outage.
    site.close()
    listener = _listen(host, port)
    scheme = "https" if tls else "http"
    url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    configure_logs(as_json=json_logs, level=log_level)

    def announce(_arbiter: object) -> None:
        log.info(LogEvent("server_started", url=url, workers=workers))
        if is_empty:
            log.warning(LogEvent("site_empty", reason=_EMPTY))
        if key_problem:
            log.error(LogEvent("key_file_unusable", message=key_problem))
        print(f"Quartermaster listens on {url}", flush=True)

    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": Worker,
        "threads": THREADS,
        "worker_connections": CONNECTIONS,
        "limit_request_fields": 64,
        # gunicorn would trust any client on loopback.
        "forwarded_allow_ips": "",
        "graceful_timeout": STOP_SECONDS,
        "control_socket_disable": True,
        "when_ready": announce,
        "on_exit": lambda _: log.info(LogEvent("server_stopped")),
    }
    _limit_arenas()
    with shared_by_workers() as metrics, shared_rate_limiter() as rates:
        lifespan = partial(_worker_lifespan, site, public_url, proxies, metrics, rates)
        _Gunicorn(lifespan, settings | tls_settings).run()


@contextmanager
def _worker_lifespan(
    site: GuardedSite,
    public_url: str | None,
    proxies: TrustedProxies,
    metrics: Metrics,
    rates: RateLimiter,
    stopping: Event,
) -> Iterator[WSGIApplication]:
    def roster(_: object) -> Iterable[PeriodicTask]:
        # A process whose clock has jumped runs no task, and keeps no other process from one.
        return () if site.guard.jump() else site_tasks(site)

    sys.setswitchinterval(SWITCH_SECONDS)
    site.has_snapshot_task = True
    threads = [
        start_timekeeper(site, stopping),
        start_outbox_sender(site, site.confirmed_time, stopping),
        TaskRunner(site, site.confirmed_time, metrics).start(roster, stopping),
    ]
    application = create_application(
        site, public_url=public_url, metrics=metrics, stopping=stopping, rates=rates
    )
    # What is loaded by now stays, so no collection need pause a request to look at it.
    gc.freeze()
    yield proxies.in_front_of(application)
    for thread in threads:
        thread.join(STOP_SECONDS)
    site.close()


def _limit_arenas() -> None:
    """Limit glibc's malloc arenas, each of which would keep what large requests have freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 2)


def _tls_settings(tls: Tls) -> dict[str, object]:
    """Load the TLS files once. gunicorn would read them, and fail, at each connection."""
    context = server_context(tls)
    return {"certfile": str(tls.certificate), "ssl_context": lambda _config, _default: context}


def _check_public_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or any(mark in url for mark in " ?#"):
        raise InvalidSite(f"The public URL {url!r} is not valid. Write it like https://example.org")


def _listen(host: str, port: int) -> socket.socket:
    """Bind the port, or raise if it stays taken, which gunicorn would only log."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + _PORT_WAIT_SECONDS
    while True:
        try:
            return socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            taken = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            if not taken or time.monotonic() > deadline:
                raise InvalidSite(
                    f"Cannot listen on {host}, port {port}: {error}. Choose another host or port."
                ) from None
        time.sleep(0.1)


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, lifespan: _Lifespan, settings: dict[str, object]) -> None:
        self.lifespan = lifespan
        self._settings = settings | {"logger_class": _Logger}
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def run(self) -> None:
        _Arbiter(self).run()


class _Arbiter(arbiter.Arbiter):  # type: ignore[misc]
    def spawn_worker(self) -> object:
        """Fork with SIGTERM blocked, so that none is lost before the worker has its handler."""
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        try:
            return super().spawn_worker()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})


class _Logger(glogging.Logger):  # type: ignore[misc]
    def setup(self, cfg: object) -> None:
        """Set no handler or level, so that gunicorn logs through ours."""
        self.cfg = cfg
        self.error_log.propagate = True

    def warning(self, message: str, *arguments: object, **options: object) -> None:
        if message.startswith("Invalid request"):
            # What follows the client and the fault is the faulty line, which may hold a password.
            message = ": ".join(message.split(": ")[:2])
        super().warning(message, *arguments, **options)
