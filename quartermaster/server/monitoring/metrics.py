"""Prometheus metrics: this server's counters over all its workers, and the site's gauges."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, values
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from quartermaster.model.delivery.status import PoolHealth
from quartermaster.services.capacity.calibration_status import (
    CalibrationStatus,
    calibration_status,
)
from quartermaster.services.capacity.load import PoolLoad, pool_loads
from quartermaster.services.capacity.pools import list_pools
from quartermaster.services.capacity.refusals import Refused
from quartermaster.services.delivery.meters import meter_health
from quartermaster.services.delivery.status import pool_health
from quartermaster.services.site import Site

# Seconds. The last is the longest that a request waits for a lock.
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_ENFORCEMENT: dict[str, tuple[str, Callable[[PoolHealth], float]]] = {
    "checked_timestamp_seconds": (
        "When the back end last answered; 0 if never.",
        lambda health: health.checked_at.timestamp() if health.checked_at else 0,
    ),
    "problem": ("Whether the back end has a problem.", lambda health: health.problem is not None),
    "lacking": ("Allotments that have less than they are owed.", lambda health: health.lacking),
    "quarantined": ("Allotments whose clean-up failed.", lambda health: health.quarantined),
    "lost": ("The capacity that lost nodes take from the pool now.", lambda health: health.lost),
}
_LOAD: dict[str, tuple[str, Callable[[PoolLoad], float | None]]] = {
    "usable": ("The capacity that maintenance leaves.", lambda load: load.usable),
    "booked": ("The sum of the peaks that are booked for now.", lambda load: load.booked),
    "needed": ("The least capacity that keeps the assurance now.", lambda load: load.needed),
    "used": ("What is in use; absent if nothing measures it.", lambda load: load.used),
    "short": ("Assured demand that is not served.", lambda load: load.short),
    "best_effort": ("What tenants have beyond their allowance.", lambda load: load.best_effort),
    "measured": ("Whether all uncertain demand is known.", lambda load: load.is_measured),
}

_CALIBRATION: dict[str, tuple[str, Callable[[CalibrationStatus], float | None]]] = {
    "calibrated_timestamp_seconds": (
        "The end of the measurements that the calibration rests on.",
        lambda status: status.as_of.timestamp() if status.as_of else None,
    ),
    "calibration_lapsed": (
        "Whether the calibrated parts are no longer measured.",
        lambda status: status.has_lapsed,
    ),
    "missing": (
        "The most that the pool lacks, now or later, by its calibration.",
        lambda status: status.shortage.amount if status.shortage else 0,
    ),
    "missing_from_timestamp_seconds": (
        "When it first lacks any.",
        lambda status: status.shortage.since.timestamp() if status.shortage else None,
    ),
}


class Metrics:
    """Counts requests and task passes, in files in `folder` if given. A full disk is ignored."""

    def __init__(self, folder: str | None = None) -> None:
        own = CollectorRegistry()
        self._counts: CollectorRegistry | MultiProcessCollector = own
        if folder is not None:
            self._counts = MultiProcessCollector(None, folder)  # type: ignore[no-untyped-call]
        self._requests = Histogram(
            "quartermaster_request_duration_seconds",
            "Time from a request's full arrival to its reply.",
            ["operation", "outcome"],
            buckets=_BUCKETS,
            registry=own,
        )
        self._successes = Gauge(
            "quartermaster_duty_last_success_timestamp_seconds",
            "When this server last finished a pass of the duty.",
            ["duty"],
            multiprocess_mode="max",
            registry=own,
        )
        self._failures = Counter(
            "quartermaster_duty_failures",
            "Passes of the duty that failed on this server.",
            ["duty"],
            registry=own,
        )
        self._refusals = Counter(
            "quartermaster_pool_refused",
            "Bookings and Acquires that this server refused for lack of capacity.",
            ["pool", "request"],
            registry=own,
        )

    def refused(self, pool: str, request: Refused) -> None:
        with suppress(OSError):
            self._refusals.labels(pool, request).inc()

    def start_counting(self, pools: Iterable[str]) -> None:
        """Export zeros, without which Prometheus would miss each pool's first refusal."""
        with suppress(OSError):
            for pool in pools:
                for request in get_args(Refused):
                    self._refusals.labels(pool, request)

    def request_answered(self, operation: str, outcome: str, seconds: float) -> None:
        with suppress(OSError):
            self._requests.labels(operation, outcome).observe(seconds)

    def task_succeeded(self, task: str, now: datetime) -> None:
        with suppress(OSError):
            self._successes.labels(task).set(now.timestamp())

    def task_failed(self, task: str) -> None:
        with suppress(OSError):
            self._failures.labels(task).inc()

    def collect(self) -> Iterable[Metric]:
        return self._counts.collect()


@contextmanager
def shared_by_workers() -> Iterator[Metrics]:
    """Yield metrics that forked workers share: each reports all, dead ones included."""
    folder, owner = tempfile.mkdtemp(prefix="quartermaster-metrics-"), os.getpid()
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
    # The library made this choice when it was imported.
    values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
    try:
        yield Metrics(folder)
    finally:
        # A child that exits passes through here too.
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


def site_gauges(site: Site, now: datetime) -> list[Metric]:
    """Read the site's state from the database, so that every server reports the same."""
    with site.reading() as records:
        pools = records.pools.all()
        live = records.statistics.live_by_state(now)
        holds = records.statistics.holds_by_pool(now)
        degraded = records.degradations.count_by_pool(now)
        backlog = records.statistics.backlog()
        routes, unsent = records.settings.get().notices.routes, records.personal_outbox.unsent()
    health, meters = pool_health(site, now), meter_health(site, now)
    read_at = {pool: m.checked_at.timestamp() if m.checked_at else 0 for pool, m in meters.items()}
    failing = {pool: meter.problem is not None for pool, meter in meters.items()}
    capacity = GaugeMetricFamily(
        "quartermaster_pool_capacity", "The pool's capacity.", labels=["pool", "units"]
    )
    for pool in pools:
        capacity.add_metric([pool.name, pool.units], pool.capacity)
    zeros = {pool.name: 0 for pool in pools}
    waited = (now - backlog.oldest).total_seconds() if backlog.oldest else 0
    counts = {route: unsent[route][0] if route in unsent else 0 for route in routes}
    ages = {r: max((now - unsent[r][1]).total_seconds(), 0) if counts[r] else 0 for r in routes}
    return [
        capacity,
        _by("state", "agreements", "Agreements that hold capacity.", live),
        _by("pool", "degraded_agreements", "Agreements that no longer fit.", zeros | degraded),
        _by("pool", "holds", "Offers that hold capacity.", zeros | holds),
        GaugeMetricFamily("quartermaster_outbox_messages", "Messages owed.", backlog.messages),
        GaugeMetricFamily("quartermaster_outbox_attempts", "The most for one.", backlog.attempts),
        GaugeMetricFamily("quartermaster_outbox_age_seconds", "Of the oldest.", max(waited, 0)),
        _by("route", "notices_unsent", "Notices for people that wait to be sent.", counts),
        _by("route", "notices_age_seconds", "Of the oldest of them.", ages),
        *(
            _by("pool", f"enforcement_{name}", text, {p: read(h) for p, h in health.items()})
            for name, (text, read) in _ENFORCEMENT.items()
        ),
        _by("pool", "meter_checked_timestamp_seconds", "Of the last reading; 0 if none.", read_at),
        _by("pool", "meter_problem", "Whether the meter has a problem.", failing),
    ]


def load_gauges(site: Site, now: datetime, metrics: Metrics) -> list[Metric]:
    """Read how full each pool is. The first reading in a process loads the pools' ledgers."""
    pools = list_pools(site)
    names = [pool.name for pool in pools]
    metrics.start_counting(names)
    loads = pool_loads(site, names, now)
    statuses = ((pool.name, calibration_status(site, pool, now)) for pool in pools)
    calibrated = {name: status for name, status in statuses if status and status.as_of}
    return [
        _by("pool", f"pool_{name}", text, {pool: read(load) for pool, load in loads.items()})
        for name, (text, read) in _LOAD.items()
    ] + [
        _by("pool", f"pool_{name}", text, {pool: read(each) for pool, each in calibrated.items()})
        for name, (text, read) in _CALIBRATION.items()
    ]


def _by(label: str, name: str, text: str, values: Mapping[str, float | None]) -> Metric:
    gauge = GaugeMetricFamily(f"quartermaster_{name}", text, labels=[label])
    for key, value in values.items():
        if value is not None:
            gauge.add_metric([key], value)
    return gauge
