"""The background task of a metered pool: poll its meter when due, and keep its bursts current."""

import logging
from concurrent.futures import Future, wait
from datetime import datetime, timedelta
from threading import Thread

from quartermaster.enforcement import prometheus
from quartermaster.enforcement.passes import one_line
from quartermaster.model.delivery.meters import MeterAnswer, MeterError, PrometheusMeter
from quartermaster.model.log_events import LogEvent
from quartermaster.services.capacity.pools import read_settings
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from quartermaster.services.delivery.meters import readings_from, record_problem
from quartermaster.services.delivery.running_parts import PoolView
from quartermaster.services.site import Site

log = logging.getLogger(__name__)

# How long a pass waits for an answer. A later pass takes up one that is slower.
WAIT_SECONDS = 0.5
# A poll that is this late means that the task was not running here, and starts afresh.
_OVERDUE = timedelta(seconds=30)


def metered_pools(site: Site) -> list[str]:
    return sorted(read_settings(site).meters)


class Metering:
    """One pool's task, with what it remembers from pass to pass."""

    def __init__(self, pool: str) -> None:
        self._pool = pool
        self._meter: PrometheusMeter | None = None
        self._poll: Future[MeterAnswer] | None = None
        self._polled_at: datetime | None = None
        self._has_measured = False

    def run(self, site: Site, now: datetime) -> None:
        settings = read_settings(site)
        if (meter := settings.meters.get(self._pool)) is None:
            return
        if meter != self._meter or self._was_interrupted(meter, now):
            self._meter, self._poll, self._polled_at, self._has_measured = meter, None, None, False
            with (view := site.view_of(self._pool, PoolView)).lock:
                # The time since the last answer is a gap.
                view.measured_at = None
        if self._poll is None and (self._polled_at is None or now - self._polled_at >= meter.every):
            self._poll, self._polled_at = Future(), now
            # Not an executor's thread, for which an exiting process would wait.
            Thread(target=_ask, args=(meter, self._poll), name="meter", daemon=True).start()
        if self._poll is None or not wait([self._poll], WAIT_SECONDS).done:
            # Before the first answer, a step would charge for time that nobody measured.
            if self._has_measured:
                update_bursts(site, self._pool, now)
            return
        poll, self._poll = self._poll, None
        try:
            readings = readings_from(site, self._pool, meter, poll.result(), now)
            measurement, problem = Measurement(readings), None
        except MeterError as error:
            # What a back end provides stays, uncharged, as it does while that back end is silent.
            measurement = Measurement(None, from_back_end=self._pool in settings.enforcement)
            problem = one_line(str(error))
        update_bursts(site, self._pool, now, measurement)
        self._has_measured = True
        if record_problem(site, self._pool, problem):
            if problem:
                log.warning(LogEvent("meter_failed", pool=self._pool, message=problem))
            else:
                log.info(LogEvent("meter_recovered", pool=self._pool))

    def _was_interrupted(self, meter: PrometheusMeter, now: datetime) -> bool:
        longest = _OVERDUE if self._poll else meter.every + _OVERDUE
        return self._polled_at is None or not timedelta(0) <= now - self._polled_at <= longest


def _ask(meter: PrometheusMeter, poll: Future[MeterAnswer]) -> None:
    try:
        poll.set_result(prometheus.query(meter))
    except MeterError as error:
        poll.set_exception(error)
    except Exception:
        log.exception(LogEvent("duty_failed", duty="meter"))
        poll.set_exception(MeterError("The poll failed; the server's log has the cause."))
