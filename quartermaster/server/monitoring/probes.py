"""The health, readiness and metrics routes. None needs sign-in."""

import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime, timedelta
from threading import Event, Lock, Thread
from typing import Generic, TypeVar

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from werkzeug import Request, Response

from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.server.monitoring.metrics import Metrics, load_gauges, site_gauges
from quartermaster.services.site import Site

log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

PROBE_PATHS = ("/healthz", "/livez", "/readyz", "/metrics")
# A database that takes longer counts as down. Prometheus gives up on a scrape after 10 seconds.
TIMEOUT_SECONDS = 3
# Anyone may scrape, so how often the gauges are read must not be up to them.
_GAUGES_TTL = timedelta(seconds=5)
_NO_ANSWER = "The database does not answer."


class Probes:
    def __init__(
        self, site: Site, clock: Callable[[], datetime], metrics: Metrics, stopping: Event
    ) -> None:
        self._site = site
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

    def metrics(self, _: Request) -> Response:
        return Response(generate_latest(self), content_type="text/plain; version=0.0.4")

    def collect(self) -> Iterable[Metric]:
        gauges: list[Metric] = []
        with suppress(Unavailable):
            gauges += self._gauges.get()
            gauges += self._loads.get()
        meaning = "Whether the database answers in time, with this release's schema."
        up = GaugeMetricFamily("quartermaster_database_up", meaning, bool(gauges))
        return [up, *gauges, *self._metrics.collect()]

    def _read_gauges(self, now: datetime) -> list[Metric]:
        self._site.check()
        return site_gauges(self._site, now)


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
