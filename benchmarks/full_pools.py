"""CPU time of the use cases in nearly full pools of varied reservations."""

import resource
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from math import inf
from multiprocessing import get_context
from pathlib import Path
from shutil import copytree
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import mix
from benchmarks.mix import NOW, POOL
from benchmarks.mixed_sites import (
    DEFAULT_POOL,
    OTHER_POOL,
    fill,
    full_pool,
    fullest_time,
    quota_over_all,
)
from benchmarks.reporting import is_quick_run, report
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools, availability
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import Clock
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, DAY, HOUR

CAP_SECONDS = 20
_BOOKINGS = 20


class Cost(NamedTuple):
    """CPU seconds, infinite if past the cap, and what the answer was."""

    seconds: float
    answer: str = ""

    def __str__(self) -> str:
        if self.seconds == inf:
            return f"over {CAP_SECONDS} s"
        return f"{self.seconds * 1000:,.1f} ms ({self.answer})"


class FullSite(NamedTuple):
    site: Site
    pool: Pool
    url: str
    fullest: datetime


class _OverCap(BaseException):
    """No handler of the product's errors may catch this."""


def _give_up(*_: object) -> None:
    raise _OverCap


def _cpu_seconds() -> float:
    # While the cap's timer runs, time.process_time() moves only with the kernel's tick.
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def _timed(action: Callable[[], str]) -> Cost:
    began = _cpu_seconds()
    answer = action()
    return Cost(_cpu_seconds() - began, answer)


def _book(site: Site, part: Part) -> str:
    with suppress(NoCapacity):
        create_agreement(site, ALICE, Offer((part,)), NOW)
        return "admitted"
    return "refused"


def _quote(site: Site, part: Part) -> str:
    clock = Clock()
    clock.now = NOW
    answers = Talks(site, clock).ask(part, stance=Stance.ADVISORY)
    if not all(answer.refusal for answer in answers):
        return "it fits"
    return f"{sum(answer.stance is not Stance.REJECTED for answer in answers)} counter-offers"


def _offers(pool: Pool, count: int, seed: int) -> list[Part]:
    """Draw more of the mix, small enough that most fit the 3% that is left."""
    return mix.reservations(count, seed, largest=min(4000, pool.capacity / 100))


def booking(full: FullSite) -> Cost:
    offers = _offers(full.pool, _BOOKINGS, seed=2)
    costs = [_timed(partial(_book, full.site, part)) for part in offers]
    admitted = sum(cost.answer == "admitted" for cost in costs)
    return Cost(mean(cost.seconds for cost in costs), f"mean of {len(costs)}, {admitted} admitted")


def booking_under_quota(full: FullSite) -> Cost:
    apply_pools(full.site, [full.pool, OTHER_POOL], NOW, settings=quota_over_all(full.pool))
    _book(full.site, mix.week_of(1))
    return booking(full)


def booking_after_apply(full: FullSite, assurance: float, reloads: bool = False) -> Cost:
    """Time the first booking after the pool has got 1% more capacity, and this assurance."""
    changed = replace(full.pool, capacity=round(1.01 * full.pool.capacity), assurance=assurance)
    # The command shares only the database with the server.
    with Site.open(full.url) as command:
        apply_pools(command, [changed, OTHER_POOL], NOW)
    if reloads:
        full.site.reload_redefined(NOW)
    return _timed(partial(_book, full.site, *_offers(full.pool, 1, seed=2)))


def counter_offers(full: FullSite) -> Cost:
    return _timed(partial(_quote, full.site, mix.daily_series(full.pool.capacity // 2)))


def week_of_availability(full: FullSite) -> Cost:
    week = full.fullest - 3 * DAY, full.fullest + 4 * DAY
    return _timed(lambda: f"{len(availability(full.site, POOL, *week, NOW))} stretches")


def dry_run(full: FullSite) -> Cost:
    start = full.fullest
    plan = partial(maintenance.plan, amount=full.pool.capacity // 5, dry_run=True)
    return _timed(lambda: f"{len(plan(full.site, POOL, start, start + 4 * HOUR, NOW)[1])} effects")


def quote_among_13(full: FullSite) -> Cost:
    seconds, answer = _timed(partial(_quote, full.site, mix.week_of(700)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Cost(seconds, f"{answer}; the process peaks at {peak:.0f} MiB")


Case = Callable[[FullSite], Cost]
# The cases of a run follow each other on one copy of the site.
RUNS: list[dict[str, Case]] = [
    {"Counter-offers": counter_offers, "Availability": week_of_availability, "Dry run": dry_run},
    {"Book under a quota": booking_under_quota},
    {
        "Book": booking,
        "First booking after a resize": partial(booking_after_apply, assurance=0.99),
        "First booking after a new assurance": partial(booking_after_apply, assurance=0.989),
        "The same after the reload task": partial(
            booking_after_apply, assurance=0.988, reloads=True
        ),
    },
]
CASES = {name: case for run in RUNS for name, case in run.items()}
_QUESTIONS = counter_offers, week_of_availability, dry_run, quote_among_13


def _capped(case: Case, full: FullSite) -> Cost:
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, CAP_SECONDS)
    try:
        return case(full)
    except _OverCap:
        return Cost(inf)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def measure(
    run: dict[str, Case], filled: Path, pool: Pool, fullest: datetime
) -> Iterator[tuple[str, Cost]]:
    """Run cases on a copy of a filled site, after a quote or a booking has loaded its ledger."""
    with TemporaryDirectory() as folder:
        url = sqlite_url(Path(copytree(filled, folder, dirs_exist_ok=True)))
        with Site.open(url) as site:
            load = _quote if any(case in _QUESTIONS for case in run.values()) else _book
            load(site, mix.daily_series(1))
            for name, case in run.items():
                yield name, _capped(case, FullSite(site, pool, url, fullest))


def _costs(runs: list[dict[str, Case]], pool: Pool, parts: list[Part]) -> dict[str, Cost]:
    with TemporaryDirectory() as folder:
        with Site.open(sqlite_url(Path(folder))) as site:
            fill(site, pool, parts)
        fullest = fullest_time(pool, parts)
        return dict(each for run in runs for each in measure(run, Path(folder), pool, fullest))


def _ratio(cost: Cost, base: Cost) -> str:
    return (
        "unknown" if inf in (cost.seconds, base.seconds) else f"{cost.seconds / base.seconds:.1f}"
    )


def table(few: int, many: int, correlation: float) -> dict[str, str]:
    small, large = (
        _costs(RUNS, full_pool(parts, correlation), parts)
        for parts in map(mix.reservations, (few, many))
    )
    figures = {}
    for name in CASES:
        among = f"{name}, correlation {correlation}, among"
        figures[f"{among} {few}"] = str(small[name])
        figures[f"{among} {many}"] = f"{large[name]}; {_ratio(large[name], small[name])} times"
    figures[f"A quota multiplies a booking by, correlation {correlation}"] = ", ".join(
        _ratio(costs["Book under a quota"], costs["Book"]) for costs in (small, large)
    )
    return figures


def thirteen_profiles(count: int) -> dict[str, str]:
    cases: dict[str, Case] = {f"Quote for 700 cores among {count} profiles": quote_among_13}
    parts = mix.thirteen_profiles()[-count:]
    # A process of its own, so that the peak of memory is the quote's.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        costs = fresh.submit(_costs, [cases], DEFAULT_POOL, parts).result()
    return {name: str(cost) for name, cost in costs.items()}


def main() -> None:
    if is_quick_run(__doc__):
        report(thirteen_profiles(2) | table(3, 12, 0.5))
    else:
        report(thirteen_profiles(13) | table(300, 3000, 0.5) | table(300, 3000, 0))


if __name__ == "__main__":
    main()
