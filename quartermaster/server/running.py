"""Serving under gunicorn."""

import logging
import socket
from urllib.parse import urlsplit
from wsgiref.types import WSGIApplication

from gunicorn.app.base import BaseApplication

from quartermaster.agreements.site import Site
from quartermaster.model.errors import InvalidSite
from quartermaster.server.application import create_application, system_clock
from quartermaster.server.courier import start_courier

# Enough to keep a worker busy while some of its requests wait for the disk or a slow client.
_THREADS = 8


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(
        self, database_url: str, public_url: str | None, settings: dict[str, object]
    ) -> None:
        self._database_url = database_url
        self._public_url = public_url
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        """Runs in each worker, so that no database connection crosses a fork."""
        site = Site.open(self._database_url)
        start_courier(site, system_clock)
        return create_application(site, public_url=self._public_url)


def serve(
    database_url: str, *, host: str, port: int, workers: int, public_url: str | None = None
) -> None:
    """Serves until a signal ends the process. Port 0 picks a free one."""
    if public_url is not None:
        _check_public_url(public_url)
    # Migrate once, and let a bad database be an error here instead of a crash in each worker.
    Site.open(database_url).close()
    listener = _listen(host, port)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": "gthread",
        "threads": _THREADS,
        "loglevel": "warning",
        "control_socket_disable": True,
        "when_ready": lambda _: print(f"Quartermaster listens on {url}", flush=True),
    }
    _Gunicorn(database_url, public_url, settings).run()


def _check_public_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or any(mark in url for mark in " ?#"):
        raise InvalidSite(f"The public URL {url!r} is not valid. Write it like https://example.org")


def _listen(host: str, port: int) -> socket.socket:
    """gunicorn would retry a taken port for five seconds, and then only log it."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InvalidSite(
            f"Cannot listen on {host}, port {port}: {error}. Choose another host or port."
        ) from None
