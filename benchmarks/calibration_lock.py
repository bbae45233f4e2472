"""For how long calibrating holds a lock, and what bookings beside it take."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from multiprocessing import get_context
from random import Random
from statistics import median
from time import perf_counter, sleep

import numpy as np

from benchmarks.made_up_usage import made_up
from benchmarks.sites import new_site
from benchmarks.traced_sites import TracedSite, usage_of
from quartermaster.model.agreements.parts import constant_part
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, to_time
from quartermaster.services.capacity.calibration import calibrate_pool
from quartermaster.services.site import Site
from quartermaster.services.usage.operator_reports import report_pool_usage
from quartermaster.store.database import Database, Repositories, sqlite_url
from tests.support.parts import ALICE

# Without a gap between bookings, the other process would starve for SQLite's write lock.
_GAP_SECONDS = 0.02
_BOOKINGS_ALONE = 20


class _TimedDatabase(Database):
    """Adds up its write transactions, for each of which SQLite locks out every booking."""

    locked = 0.0

    @contextmanager
    def writing(self) -> Iterator[Repositories]:
        with super().writing() as records:
            began = perf_counter()
            yield records
            self.locked += perf_counter() - began


@cache
def _server(url: str) -> tuple[Site, _TimedDatabase]:
    """Keep one site, and so its ledger, for the life of the process, as a server does."""
    database = _TimedDatabase(url)
    return Site(database), database


def _timed_calibration(url: str, now: int) -> tuple[float, float]:
    """Return the seconds that one calibration takes, and those of them under the lock."""
    site, database = _server(url)
    database.locked, began = 0, perf_counter()
    calibrate_pool(site, "compute", to_time(now))
    return perf_counter() - began, database.locked


def _timed_booking(live: TracedSite, random: Random) -> float:
    sleep(_GAP_SECONDS)
    start = live.now + random.randrange(1, 300 * 24) * HOUR
    part = constant_part(live.pool.name, 1, to_time(start), to_time(start + HOUR))
    began = perf_counter()
    live.book(ALICE.name, part)
    return perf_counter() - began


def lock_times(tenants: int, days: int, rounds: int) -> dict[str, str]:
    """Each round reports one more day, and books alone and while another process calibrates."""
    history, random = made_up(tenants, days + rounds, samples_a_day=96), Random(1)
    opens = int(history.instants[0]) + days * DAY
    pool = Pool("compute", round(2 * history.peak_booking()), "units")
    alone, beside, after, calibrations = [], [], [], []
    with new_site(pool) as (site, folder), ProcessPoolExecutor(1, get_context("spawn")) as other:
        live, url = TracedSite(site, pool, opens), sqlite_url(folder)
        live.add_tenants(history.names)
        for name in history.names:
            live.book(name, live.profile(usage_of(history, [name]), opens + 365 * DAY))
        live.report(history.between(0, opens))
        # Starts the other process, whose imports are not to be timed.
        other.submit(_timed_calibration, url, opens + HOUR).result()
        for _ in range(rounds):
            live.now += DAY
            day = history.between(live.now - DAY, live.now)
            report_pool_usage(site, pool.name, day, None, to_time(live.now))
            alone += [_timed_booking(live, random) for _ in range(_BOOKINGS_ALONE)]
            calibration = other.submit(_timed_calibration, url, live.now)
            while not calibration.done():
                beside.append(_timed_booking(live, random))
            calibrations.append(calibration.result())
            # The booking that first meets the new calibration is one of the last two.
            after.append(max(beside[-1], _timed_booking(live, random)))
    took, locked = np.median(calibrations, axis=0)
    return {
        f"Calibrating {tenants} tenants with {days} days": (
            f"{took * 1000:.0f} ms, of which {locked * 1000:.1f} ms under the lock"
        ),
        "  bookings alone": _spread(alone),
        "  bookings beside it": f"{_spread(beside)}; {median(beside) / median(alone):.2f} times",
        "  the first booking after it": _spread(after),
    }


def _spread(seconds: list[float]) -> str:
    return f"median {median(seconds) * 1000:.1f} ms, at most {max(seconds) * 1000:.0f} ms"
