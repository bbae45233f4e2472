"""What supervisors, load balancers and Prometheus ask. None of it needs sign-in."""

import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from datetime import datetime, timedelta
from threading import Event, Lock, Thread
from typing import Generic, TypeVar

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from werkzeug import Request, Response

from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.server.monitoring.metrics import Metrics, site_gauges
from quartermaster.services.site import Site

log = logging.getLogger(__name__)
_Answer = TypeVar("_Answer")

PROBE_PATHS = ("/healthz", "/livez", "/readyz", "/metrics")
# A database that takes longer counts as down. Prometheus gives up on a scrape after 10 seconds.
PATIENCE_SECONDS = 3
# Anyone may scrape, so how often the figures are read must not be up to them.
_FIGURES_LAST = timedelta(seconds=5)
_NO_ANSWER = "The database does not answer."


class Probes:
    def __init__(
        self, site: Site, clock: Callable[[], datetime], metrics: Metrics, stopping: Event
    ) -> None:
        self._site = site
        self._metrics = metrics
        self._stopping = stopping
        self._check = _Question(lambda _: site.check(), clock, timedelta(0))
        self._figures = _Question(self._read_figures, clock, _FIGURES_LAST)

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
            self._check.ask()
        except Unavailable as error:
            return Response(f"{error}\n", 503)
        return Response("ok\n")

    def metrics(self, _: Request) -> Response:
        return Response(generate_latest(self), content_type="text/plain; version=0.0.4")

    def collect(self) -> Iterable[Metric]:
        try:
            figures = self._figures.ask()
        except Unavailable:
            figures = []
        meaning = "Whether the database answers in time, with this release's schema."
        up = GaugeMetricFamily("quartermaster_database_up", meaning, bool(figures))
        return [up, *figures, *self._metrics.collect()]

    def _read_figures(self, now: datetime) -> list[Metric]:
        self._site.check()
        return site_gauges(self._site, now)


class _Question(Generic[_Answer]):
    """Put to a database that may hang: by one thread at a time, for which nobody waits long."""

    def __init__(
        self, read: Callable[[datetime], _Answer], clock: Callable[[], datetime], lasts: timedelta
    ) -> None:
        self._read = read
        self._clock = clock
        self._lasts = lasts
        self._lock = Lock()
        self._answer: Future[_Answer] | None = None
        self._asked_at = clock()
        self._deadline = 0.0

    def ask(self) -> _Answer:
        with self._lock:
            now = self._clock()
            stale = abs(now - self._asked_at) >= self._lasts
            if self._answer is None or (self._answer.done() and stale):
                self._answer, self._asked_at = Future(), now
                self._deadline = time.monotonic() + PATIENCE_SECONDS
                # Not an executor's thread, for which an exiting process would wait.
                Thread(target=self._put, args=(self._answer, now), daemon=True).start()
            answer, deadline = self._answer, self._deadline
        try:
            return answer.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            raise Unavailable(_NO_ANSWER) from None

    def _put(self, answer: Future[_Answer], now: datetime) -> None:
        try:
            answer.set_result(self._read(now))
        except Unavailable as error:
            answer.set_exception(error)
        except Exception:
            log.exception(LogEvent("probe_failed"))
            answer.set_exception(Unavailable(_NO_ANSWER))
