"""The health, readiness and metrics routes. Only the site's metrics need sign-in."""

import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from threading import Event, Lock, Thread
from typing import Generic, TypeVar

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from werkzeug import Request, Response

from quartermaster.model.accounts import Role
from quartermaster.model.errors import NotAllowed, NotAuthenticated, RateLimited, Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.server.monitoring.metrics import Metrics, load_gauges, site_gauges
from quartermaster.server.soap.credentials import CHALLENGE, by_secret, http_credentials
from quartermaster.services.accounts.authentication import Authenticator
from quartermaster.services.site import Site

log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

PROBE_PATHS = ("/healthz", "/livez", "/readyz", "/metrics")
# A database that takes longer counts as down. Prometheus gives up on a scrape after 10 seconds.
TIMEOUT_SECONDS = 3
# Anyone may scrape, so how often the gauges are read must not be up to them.
_GAUGES_TTL = timedelta(seconds=5)
_OF_POOLS = "quartermaster_pool_"
_NO_ANSWER = "The database does not answer."


class Probes:
    def __init__(
        self,
        site: Site,
        authenticator: Authenticator,
        clock: Callable[[], datetime],
        metrics: Metrics,
        stopping: Event,
    ) -> None:
        self._site = site
        self._authenticator, self._clock = authenticator, clock
        self._metrics = metrics
        self._stopping = stopping
        self._check = _CachedQuery(lambda _: site.check(), clock, timedelta(0))
        self._gauges = _CachedQuery(self._read_gauges, clock, _GAUGES_TTL)
        # Apart, so that a large ledger that is slow to load does not read as a database outage.
        self._loads = _CachedQuery(lambda now: load_gauges(site, now, metrics), clock, _GAUGES_TTL)

    def healthz(self, _: Request) -> Response:
        try:
            with self._site.reading() as records:
                records.pools.all()
        except Unavailable:
            return Response(f"{_NO_ANSWER}\n", 503)
        return Response("ok\n")

    def livez(self, _: Request) -> Response:
        return Response("ok\n")

    def readyz(self, _: Request) -> Response:
        if self._stopping.is_set():
            return Response("The server is shutting down.\n", 503)
        try:
            self._check.get()
        except Unavailable as error:
            return Response(f"{error}\n", 503)
        return Response("ok\n")

    def metrics(self, request: Request) -> Response:
        """Give anyone the server's metrics, and an operator those of the site too."""
        try:
            found = self._with_site(request) if request.authorization else self._of_server()
        except NotAuthenticated as error:
            return Response(f"{error}\n", 401, {"WWW-Authenticate": CHALLENGE})
        except NotAllowed as error:
            return Response(f"{error}\n", 403)
        except RateLimited as error:
            return Response(f"{error}\n", 429, {"Retry-After": str(error.retry_after)})
        except Unavailable:
            # No password can be checked now, but the outage is what the scraper must learn.
            found = self._public(is_up=False)
        return Response(generate_latest(_Scrape(found)), content_type="text/plain; version=0.0.4")

    def _of_server(self) -> list[Metric]:
        self._gauges.get()
        return self._public(is_up=True)

    def _public(self, is_up: bool) -> list[Metric]:
        counts = (m for m in self._metrics.collect() if not m.name.startswith(_OF_POOLS))
        return [_database_up(is_up), *counts]

    def _with_site(self, request: Request) -> list[Metric]:
        # First, and with a time-out: signing in would wait for a database that hangs.
        self._check.get()
        self._check_operator(request)
        gauges = [*self._gauges.get()]
        with suppress(Unavailable):
            gauges += self._loads.get()
        return [_database_up(True), *gauges, *self._metrics.collect()]

    def _check_operator(self, request: Request) -> None:
        if (sent := http_credentials(request)) is None:
            raise NotAuthenticated("Send an operator's token, or name and password by HTTP Basic.")
        account = by_secret(self._authenticator, request, *sent, self._clock(), can_sign=False)
        if account.role is not Role.OPERATOR:
            raise NotAllowed("Only an operator may read the site's metrics.")

    def _read_gauges(self, now: datetime) -> list[Metric]:
        self._site.check()
        return site_gauges(self._site, now)


def _database_up(is_up: bool) -> Metric:
    meaning = "Whether the database answers in time and takes writes, with our schema."
    return GaugeMetricFamily("quartermaster_database_up", meaning, is_up)


@dataclass(frozen=True)
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


class _CachedQuery(Generic[_Result]):
    """Runs a database query in one thread at a time, with a time-out and a cached result."""

    def __init__(
        self, read: Callable[[datetime], _Result], clock: Callable[[], datetime], ttl: timedelta
    ) -> None:
        self._read = read
        self._clock = clock
        self._ttl = ttl
        self._lock = Lock()
        self._future: Future[_Result] | None = None
        self._started_at = clock()
        self._deadline = 0.0

    def get(self) -> _Result:
        with self._lock:
            now = self._clock()
            stale = abs(now - self._started_at) >= self._ttl
            if self._future is None or (self._future.done() and stale):
                self._future, self._started_at = Future(), now
                self._deadline = time.monotonic() + TIMEOUT_SECONDS
                # Not an executor's thread, for which an exiting process would wait.
                Thread(target=self._run, args=(self._future, now), daemon=True).start()
            future, deadline = self._future, self._deadline
        try:
            return future.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            raise Unavailable(_NO_ANSWER) from None

    def _run(self, future: Future[_Result], now: datetime) -> None:
        try:
            future.set_result(self._read(now))
        except Unavailable as error:
            future.set_exception(error)
        except Exception:
            log.exception(LogEvent("probe_failed"))
            future.set_exception(Unavailable(_NO_ANSWER))
