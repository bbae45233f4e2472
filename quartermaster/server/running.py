"""Serving under gunicorn."""

import errno
import gc
import logging
import socket
import time
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit
from wsgiref.types import WSGIApplication

from gunicorn.app.base import BaseApplication

from quartermaster.agreements.site import Site
from quartermaster.model.errors import InvalidSite
from quartermaster.server.application import create_application, system_clock
from quartermaster.server.courier import start_courier
from quartermaster.server.proxies import TrustedProxies
from quartermaster.server.tls import Tls, server_context
from quartermaster.server.worker import CONNECTIONS, THREADS, Worker

# The workers of a killed server keep its port for about two seconds.
_PORT_WAIT_SECONDS = 4


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, load: Callable[[], WSGIApplication], settings: dict[str, object]) -> None:
        self.load = load
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)


def serve(
    database_url: str,
    *,
    host: str,
    port: int,
    workers: int,
    public_url: str | None = None,
    tls: Tls | None = None,
    trusted_proxies: Sequence[str] = (),
) -> None:
    """Serves until a signal ends the process. Port 0 picks a free one."""
    if public_url is not None:
        _check_public_url(public_url)
    proxies = TrustedProxies(trusted_proxies)
    tls_settings = _tls_settings(tls) if tls else {}
    # Migrate once, and let a bad database be an error here instead of a crash in each worker.
    Site.open(database_url).close()
    listener = _listen(host, port)
    scheme = "https" if tls else "http"
    url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": Worker,
        "threads": THREADS,
        "worker_connections": CONNECTIONS,
        "limit_request_fields": 64,
        # gunicorn would believe any client on loopback.
        "forwarded_allow_ips": "",
        "loglevel": "warning",
        "control_socket_disable": True,
        "when_ready": lambda _: print(f"Quartermaster listens on {url}", flush=True),
    }

    def load() -> WSGIApplication:
        """Runs in each worker, so that no database connection crosses a fork."""
        site = Site.open(database_url)
        start_courier(site, system_clock)
        application = create_application(site, public_url=public_url)
        # What is loaded by now stays, so no collection need pause a request to look at it.
        gc.freeze()
        return proxies.in_front_of(application)

    _Gunicorn(load, settings | tls_settings).run()


def _tls_settings(tls: Tls) -> dict[str, object]:
    """gunicorn would read the files anew for each connection, and find a bad one only then."""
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
    """gunicorn would only log a port that stays taken."""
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
