"""Takes docs/images/pool.png of a made-up site: `python -m tests.console.picture`."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

from quartermaster.forecast.history import History
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Interval
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import to_instant
from quartermaster.server.application import create_application
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from quartermaster.services.usage.operator_reports import report_pool_usage
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, Clock
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, MONDAY, once
from tests.support.threads import serving

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "pool.png"
NOW = MONDAY + 3 * DAY + 15 * HOUR
SERVICES, BURSTS = 24, 0.1


def fill(site):
    """Book services with office hours, and draw each one's use from what it declared."""
    about = "General-purpose nodes with 64 cores and 256 GiB each"
    pool = Pool("compute", 200, "nodes", correlation=0, description=about)
    apply_pools(site, [pool], MONDAY - DAY)
    add_account(site, ALICE.name, PASSWORD)
    random, times = np.random.default_rng(3), np.arange(0, (NOW - MONDAY) / MINUTE, 20)
    hours, use = np.arange(168), {}
    for nth in range(SERVICES):
        opens, closes = random.integers(6, 11), random.integers(15, 22)
        days = random.random(7) < [0.9] * 5 + [0.2] * 2
        is_busy = days[hours // 24] & (opens <= hours % 24) & (hours % 24 < closes)
        floors = np.where(is_busy, random.integers(3, 7), 1 + nth % 2)
        intervals = tuple(
            Interval(hour * HOUR, Pmf(((floor, 1 - BURSTS), (3 * floor, BURSTS))))
            for hour, floor in enumerate(floors.tolist())
        )
        part = replace(once(0, 0, 8 * 168), recurrence="WEEKLY", intervals=intervals)
        create_agreement(site, ALICE, Offer((part,), agreement_id=f"s{nth}"), MONDAY - DAY)
        bursts = random.random(len(times)) < BURSTS
        use[f"s{nth}"] = floors[(times // 60).astype(int)] * np.where(bursts, 3.0, 1.0)
    instants = np.array([to_instant(MONDAY + minutes * MINUTE) for minutes in times])
    history = History(instants, tuple(use), np.column_stack([*use.values()]))
    report_pool_usage(site, "compute", history, None, NOW)
    saturday = MONDAY + 5 * DAY
    maintenance.plan(site, "compute", saturday + 6 * HOUR, saturday + 20 * HOUR, NOW, amount=60)


def main():
    clock = Clock()
    clock.now = NOW
    with TemporaryDirectory() as folder, Site.open(sqlite_url(Path(folder))) as site:
        fill(site)
        with serving(create_application(site, clock=clock)) as url, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 850}, timezone_id="UTC")
            page.goto(url)
            page.get_by_label("User name").fill(ALICE.name)
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            page.get_by_role("button", name="Sign out").wait_for()
            page.goto(f"{url}/console/pools/compute?date={MONDAY.date()}")
            page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
