"""The CPU time of a pool's page among 100 reservations and among 10,000."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle
from random import Random
from statistics import median
from time import process_time

from werkzeug.test import Client

from benchmarks.profiles import Weeks, pmf
from benchmarks.reporting import is_quick_run, report
from benchmarks.sites import new_site
from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.pools import Pool
from quartermaster.server.application import create_application
from quartermaster.services.accounts import sessions
from tests.support import Clock
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, MONDAY, once

# Eight weeks on, when all of `Weeks` have begun.
WEEK_SHOWN = MONDAY + 56 * DAY
PAGE = f"/console/pools/compute?date={WEEK_SHOWN.date()}"
ROUNDS = 15


def kinds() -> dict[str, Callable[[], Part]]:
    random, weeks = Random(1), Weeks(1)
    # No two of 10,000 start together.
    minutes = cycle(Random(2).sample(range(168 * 60), 168 * 60))

    def one_off() -> Part:
        start = (WEEK_SHOWN - MONDAY) / HOUR + random.randrange(168 * 60) / 60
        return once(pmf(random), start, start + random.randint(1, 24))

    def shift() -> Part:
        start = WEEK_SHOWN + next(minutes) * MINUTE
        hours = Interval(0 * HOUR, pmf(random)), Interval(random.randint(1, 8) * HOUR, Constant(0))
        intervals = (*hours, Interval(DAY, Constant(0)))
        return Part(
            pool="compute", start=start, end=None, recurrence="PERIODIC", intervals=intervals
        )

    return {
        "One-offs, all in the week shown": one_off,
        "Weekly profiles of 168 PMFs": weeks,
        "The same, starting at any hour of a year": lambda: replace(
            weeks(), start=MONDAY + random.randrange(365 * 24) * HOUR
        ),
        "The same, from any minute of the week shown": lambda: replace(
            weeks(), start=WEEK_SHOWN + next(minutes) * MINUTE
        ),
        "Daily shifts, from any minute of the week shown": shift,
    }


def browser_among(size: int, new_part: Callable[[], Part], stack: ExitStack) -> Client:
    site, _ = stack.enter_context(new_site(Pool("compute", 12 * size, "nodes")))
    clock = Clock()
    # Straight into the ledger and its table, in one transaction.
    with site.transaction(clock.now) as work:
        work.lock(["compute"])
        work.book(ALICE.name, {str(nth): [new_part()] for nth in range(size)}, None)
        work.commit()
    browser = Client(create_application(site, clock=clock))
    browser.set_cookie("session", sessions.issue(site, ALICE, "session", clock.now))
    return browser


def milliseconds(browser: Client) -> float:
    began = process_time()
    if "Sum of peaks" not in (page := browser.get(PAGE).text):
        raise RuntimeError(f"The page has no timeline: {page}")
    return 1000 * (process_time() - began)


def main() -> None:
    sizes, figures = (20, 40) if is_quick_run(__doc__) else (100, 10_000), {}
    for name, new_part in kinds().items():
        with ExitStack() as stack:
            browsers = [browser_among(size, new_part, stack) for size in sizes]
            # In turns, so that other load falls on both alike.
            first, *later = ([*map(milliseconds, browsers)] for _ in range(1 + ROUNDS))
        few, many = map(median, zip(*later, strict=True))
        figures[name] = (
            f"{few:.1f} ms among {sizes[0]}, {many:.1f} ms among {sizes[1]}: {many / few:.2f} "
            f"times; the first page {first[0]:.0f} ms and {first[1]:.0f} ms"
        )
    report(figures)


if __name__ == "__main__":
    main()
