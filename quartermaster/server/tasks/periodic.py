"""Periodic background tasks. Every process offers to run each, and one at a time does."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import starmap
from threading import Event, Thread

from quartermaster.enforcement.metering import Metering, metered_pools
from quartermaster.enforcement.pacing import Pace
from quartermaster.enforcement.reconciler import pools_to_reconcile, reconcile
from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.server.brokering import broker_tasks
from quartermaster.server.monitoring.metrics import Metrics
from quartermaster.services.admin.retention import purge
from quartermaster.services.agreements.idle_release import release_idle
from quartermaster.services.agreements.queue import serve_queue
from quartermaster.services.billing.bank import settle_due
from quartermaster.services.capacity.calibration import calibrate_due
from quartermaster.services.capacity.overload import restore_degraded
from quartermaster.services.delivery.bursts import pools_with_bursts, update_bursts
from quartermaster.services.delivery.guarantees import judge
from quartermaster.services.notifications.reminders import forget_old_notices, remind
from quartermaster.services.notifications.subscriptions import warn_of_expiry
from quartermaster.services.site import Site
from quartermaster.services.usage.following import follow_usage

log = logging.getLogger(__name__)

# How soon a task starts once the site needs it, and ends once the site does not.
_ROSTER_SECONDS = 1


@dataclass(frozen=True)
class PeriodicTask:
    name: str
    run: Callable[[Site, datetime], None]
    rest_seconds: float
    # Set for a task that runs for each pool separately.
    pool: str | None = None
    # For a task that tends a process's own memory.
    in_every_process: bool = False

    @property
    def key(self) -> str:
        return self.name if self.pool is None else f"{self.name}/{self.pool}"


class TaskRunner:
    """Gives each task a thread, so that a slow one delays no other."""

    def __init__(self, site: Site, clock: Callable[[], datetime], metrics: Metrics) -> None:
        self._site = site
        self._clock = clock
        self._metrics = metrics
        self._running: dict[str, tuple[Thread, Event]] = {}

    def start(self, roster: Callable[[Site], Iterable[PeriodicTask]], stop: Event) -> Thread:
        """Run the roster's tasks. After `stop`, the thread ends once each has ended its pass."""
        thread = Thread(target=self._supervise, args=(roster, stop), name="tasks", daemon=True)
        thread.start()
        return thread

    def _supervise(self, roster: Callable[[Site], Iterable[PeriodicTask]], stop: Event) -> None:
        while not stop.is_set():
            with self._surviving("roster"):
                self._keep_running(roster(self._site))
            stop.wait(_ROSTER_SECONDS)
        self._keep_running(())
        for thread, _ in self._running.values():
            thread.join()

    def _keep_running(self, tasks: Iterable[PeriodicTask]) -> None:
        self._running = {key: run for key, run in self._running.items() if run[0].is_alive()}
        unwanted = set(self._running)
        for task in tasks:
            unwanted.discard(task.key)
            if task.key not in self._running:
                stop = Event()
                thread = Thread(target=self._serve, args=(task, stop), name=task.key, daemon=True)
                self._running[task.key] = thread, stop
                thread.start()
        for key in unwanted:
            self._running[key][1].set()

    def _serve(self, task: PeriodicTask, stop: Event) -> None:
        """Repeat the task while this process leads it. If the thread dies, another is started."""
        leading = (
            nullcontext(lambda: True) if task.in_every_process else self._site.leading(task.key)
        )
        with self._surviving(task.name, task.pool), leading as leads:
            while not stop.is_set():
                began = time.monotonic()
                with self._surviving(task.name, task.pool):
                    if leads():
                        task.run(self._site, self._clock())
                        self._metrics.task_succeeded(task.name, self._clock())
                # A task that has grown slow still leaves half of the time to requests.
                stop.wait(max(task.rest_seconds, time.monotonic() - began))

    @contextmanager
    def _surviving(self, name: str, pool: str | None = None) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            log.warning(LogEvent("duty_delayed", duty=name, pool=pool, reason=error))
            self._metrics.task_failed(name)
        except Exception:
            log.exception(LogEvent("duty_failed", duty=name, pool=pool))
            self._metrics.task_failed(name)


def site_tasks(site: Site) -> Iterator[PeriodicTask]:
    yield PeriodicTask("resettle", restore_degraded, rest_seconds=2)
    yield PeriodicTask("queue", serve_queue, rest_seconds=1)
    yield PeriodicTask("judge", judge, rest_seconds=5)
    yield PeriodicTask("warn_of_expiry", warn_of_expiry, rest_seconds=5)
    yield PeriodicTask("settle_due", settle_due, rest_seconds=2)
    yield PeriodicTask("follow", follow_usage, rest_seconds=60)
    yield PeriodicTask("release_idle", release_idle, rest_seconds=20)
    yield PeriodicTask("calibrate", calibrate_due, rest_seconds=15)
    yield PeriodicTask("reload", Site.reload_redefined, rest_seconds=1, in_every_process=True)
    yield PeriodicTask("snapshot", _save_snapshots, rest_seconds=30)
    yield PeriodicTask("purge", purge, rest_seconds=600)
    yield from _notice_tasks(site)
    yield from starmap(PeriodicTask, broker_tasks(site))
    for pool in pools_to_reconcile(site):
        yield PeriodicTask(
            "reconcile", partial(_reconcile, pool, Pace()), rest_seconds=1, pool=pool
        )
    for pool in metered_pools(site):
        yield PeriodicTask("meter", Metering(pool).run, rest_seconds=1, pool=pool)
    for pool in pools_with_bursts(site):
        yield PeriodicTask("bursts", partial(_update_bursts, pool), rest_seconds=1, pool=pool)


def _notice_tasks(site: Site) -> Iterator[PeriodicTask]:
    with site.reading() as records:
        routes = records.settings.get().notices.routes
    if routes:
        yield PeriodicTask("remind", remind, rest_seconds=10)
        yield PeriodicTask("forget_notices", forget_old_notices, rest_seconds=600)
    for route in routes:
        yield PeriodicTask(f"send_{route}", partial(_send_notices, route), rest_seconds=2)


def _send_notices(route: str, site: Site, now: datetime) -> None:
    from quartermaster.server.tasks.notice_sender import send_notices

    send_notices(route, site, now)


def _save_snapshots(site: Site, _now: datetime) -> None:
    site.save_snapshots()


def _reconcile(pool: str, pace: Pace, site: Site, now: datetime) -> None:
    reconcile(site, pool, now, pace)


def _update_bursts(pool: str, site: Site, now: datetime) -> None:
    update_bursts(site, pool, now)
