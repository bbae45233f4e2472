"""How long bookings take beside one heavy request, command or background task."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from urllib.parse import urlsplit

import numpy as np

from benchmarks import mix
from benchmarks.bookings import post
from benchmarks.made_up_usage import made_up
from benchmarks.mix import POOL
from benchmarks.mixed_sites import OTHER_POOL, fill, full_pool
from benchmarks.reporting import is_quick_run, report
from quartermaster.client import Client, NoCapacity, Offer, Part, Pool, Sample
from quartermaster.model.agreements.parts import constant_part
from quartermaster.services.admin.retention import purge
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.calibration import calibrate_pool
from quartermaster.services.capacity.pools import apply_pools, list_pools
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, soap
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, MONDAY
from tests.support.postgres import new_postgres
from tests.support.processes import launched

_MEASURED = Pool("measured", 1000, "units")
_GAP_SECONDS = 0.01
_DAYS = 30


@dataclass(frozen=True)
class Scene:
    database: str
    server: str
    folder: Path
    capacity: float
    # How far the mix was moved, so that it lies ahead of the server's clock.
    shift: timedelta
    samples: int

    @property
    def fullest(self) -> datetime:
        return MONDAY + 56 * DAY + self.shift

    def run(self, *words: object) -> None:
        command = [sys.executable, "-m", "quartermaster", *map(str, words)]
        done = subprocess.run([*command, "--database", self.database], capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{words} failed: {done.stdout.decode()}{done.stderr.decode()}")


@cache
def _client(server: str) -> Client:
    return Client(server, ALICE.name, PASSWORD, timeout=300)


def _moved(part: Part, shift: timedelta) -> Part:
    return replace(part, start=part.start + shift, end=part.end and part.end + shift)


def _too_large(scene: Scene) -> Offer:
    return Offer((_moved(mix.daily_series(scene.capacity // 2), scene.shift),))


def nothing(_: Scene) -> None:
    sleep(0.1)


def quote(scene: Scene) -> None:
    _client(scene.server).quote(_too_large(scene))


def held_counter_offers(scene: Scene) -> None:
    with _client(scene.server).negotiate() as negotiation:
        negotiation.offer(_too_large(scene))


def flexible_booking(scene: Scene) -> None:
    part = constant_part(POOL, scene.capacity // 2, scene.fullest, scene.fullest + 300 * DAY)
    with suppress(NoCapacity):
        _client(scene.server).reserve(Offer((replace(part, duration=7 * DAY),))).terminate()


def availability(scene: Scene) -> None:
    _client(scene.server).availability(POOL, scene.fullest, scene.fullest + 28 * DAY)


def tenant_usage(scene: Scene) -> None:
    now = datetime.now(UTC)
    samples = [Sample("main", now - nth * MINUTE, 1) for nth in range(1, scene.samples + 1)]
    _client(scene.server).agreement("running").report_usage(samples)


def maintenance_dry_run(scene: Scene) -> None:
    start = (scene.fullest + 2 * DAY + 14 * HOUR).isoformat()
    window = "--start", start, "--duration", "4h", "--amount", scene.capacity // 5
    scene.run("maintenance", "plan", POOL, *window, "--dry-run")


def onboarding_dry_run(scene: Scene) -> None:
    scene.run("profile", scene.folder / "usage.csv", "--pool", "measured", "--book", "--dry-run")


def onboarding(scene: Scene) -> None:
    scene.run("profile", scene.folder / "usage.csv", "--pool", "measured", "--book")


def pool_usage(scene: Scene) -> None:
    scene.run("usage", "report", "--pool", "measured", scene.folder / "usage.csv")


def report_export_backup(scene: Scene) -> None:
    scene.run("report")
    scene.run("export", "--month", f"{datetime.now(UTC):%Y-%m}")
    scene.run("backup", scene.folder / "backup.db")


def tasks(scene: Scene) -> None:
    """Run the tasks as another worker would, at a later time, when they have work."""
    with Site.open(scene.database) as site:
        calibrate_pool(site, _MEASURED.name, datetime.now(UTC) + HOUR)
        purge(site, datetime.now(UTC) + 50 * DAY)
        site.save_snapshots()


def growing_the_pool(scene: Scene) -> None:
    with Site.open(scene.database) as site:
        pools = [replace(pool, capacity=pool.capacity + 1) for pool in list_pools(site)]
        apply_pools(site, pools, datetime.now(UTC))


Work = Callable[[Scene], None]
# Requests are repeated for some seconds.
REQUESTS: dict[str, Work] = {
    "nothing": nothing,
    "quotes with counter-offers": quote,
    "rounds that hold counter-offers": held_counter_offers,
    "bookings with a flexible window": flexible_booking,
    "availability for four weeks": availability,
    "tenants' usage reports": tenant_usage,
}
COMMANDS: dict[str, Work] = {
    "a dry run of maintenance": maintenance_dry_run,
    "a dry run of profile --book": onboarding_dry_run,
    "profile --book": onboarding,
    "an operator's usage report": pool_usage,
    "report, export and backup": report_export_backup,
    "calibration, purge, roll-up and snapshots": tasks,
    "apply": growing_the_pool,
}


def _repeat(work: Work, scene: Scene, seconds: float) -> None:
    until = perf_counter() + seconds
    work(scene)
    while perf_counter() < until:
        work(scene)


def _beside(other: Executor, work: Work, scene: Scene, seconds: float) -> dict[str, list[float]]:
    """Book in the full pool and in another by turns, for as long as the work goes on."""
    random, took = Random(1), {POOL: list[float](), OTHER_POOL.name: list[float]()}
    with closing(HTTPConnection(urlsplit(scene.server).netloc, timeout=300)) as connection:
        running = other.submit(_repeat, work, scene, seconds)
        while not (running.done() and took[POOL]):
            for pool, times in took.items():
                start = scene.fullest + random.randrange(28 * 24) * HOUR
                span = {"start": start.isoformat(), "end": (start + HOUR).isoformat()}
                offer = soap.offer(soap.interval(soap.constant(1)), pool=pool, **span)
                sleep(_GAP_SECONDS)
                began = perf_counter()
                post(connection, soap.envelope(offer).encode())
                times.append(perf_counter() - began)
        running.result()
    return took


def _write_usage(path: Path, tenants: int, until: datetime) -> None:
    history = made_up(tenants, _DAYS, samples_a_day=96)
    times = (until - nth * 15 * MINUTE for nth in range(len(history.usage), 0, -1))
    rows = zip(times, history.usage, strict=True)
    lines = (",".join([time.isoformat(), *map(str, row)]) for time, row in rows)
    path.write_text("\n".join([",".join(["time", *history.names]), *lines]))


def stalls(database: str, folder: Path, size: int, seconds: float) -> Iterator[tuple[str, str]]:
    now, parts = datetime.now(UTC).replace(second=0, microsecond=0), mix.reservations(size)
    pool, shift = full_pool(parts, 0.5), max((now - mix.NOW).days // 7 + 1, 0) * 7 * DAY
    _write_usage(folder / "usage.csv", max(size // 20, 2), now)
    with Site.open(database) as site:
        fill(site, pool, [_moved(part, shift) for part in parts])
        apply_pools(site, [pool, OTHER_POOL, _MEASURED], now)
        running = constant_part(OTHER_POOL.name, 1, now - _DAYS * DAY, now + _DAYS * DAY)
        create_agreement(site, ALICE, Offer((running,), agreement_id="running"), running.start)
    with (
        launched("--database", database, stderr=subprocess.DEVNULL) as server,
        ProcessPoolExecutor(1, get_context("spawn")) as other,
    ):
        scene = Scene(database, server.url, folder, pool.capacity, shift, 10 * size)
        # The first requests sign in and load the ledgers.
        _beside(other, quote, scene, 0)
        idle: dict[str, float] = {}
        for name, work in (REQUESTS | COMMANDS).items():
            took = _beside(other, work, scene, seconds if name in REQUESTS else 0)
            idle = idle or {pool: median(times) for pool, times in took.items()}
            same, apart = (np.percentile(took[pool], 99) / idle[pool] for pool in took)
            slowest = max(map(max, took.values()))
            yield (
                f"  beside {name}",
                f"same pool {same:.1f}, other pool {apart:.1f}; "
                f"{len(took[POOL])} each, slowest {slowest * 1000:.0f} ms",
            )
        yield "  idle medians", ", ".join(f"{each * 1000:.1f} ms" for each in idle.values())


def main() -> None:
    is_quick = is_quick_run(__doc__)
    size, seconds = (10, 0) if is_quick else (1000, 4)
    for dialect in ["SQLite"] if is_quick else ["SQLite", "PostgreSQL"]:
        with TemporaryDirectory() as name, ExitStack() as stack:
            folder, is_file = Path(name), dialect == "SQLite"
            url = sqlite_url(folder) if is_file else stack.enter_context(new_postgres()).url
            figures = dict(stalls(url, folder, size, seconds))
        report({f"{dialect}: p99 of bookings over their idle median": ""} | figures)


if __name__ == "__main__":
    main()
