"""Memory and start-up time of a site as its number of live reservations grows."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

from benchmarks.profiles import Weeks
from benchmarks.reporting import is_quick_run, report
from benchmarks.sites import new_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.site import Site
from quartermaster.store.database import sqlite_url
from tests.support import Clock
from tests.support.parts import ALICE

BATCH = 500


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def restart(folder: Path) -> float:
    """Time opening the site up to its first admission. Call it in a new process."""
    offer, began = Offer((Weeks(2, kinds=50)(),)), perf_counter()
    with Site.open(sqlite_url(folder)) as site:
        create_agreement(site, ALICE, offer, Clock().now)
    return perf_counter() - began


def main() -> None:
    sizes = (500,) if is_quick_run(__doc__) else (25_000, 50_000, 100_000)
    weeks, figures, live, entering = Weeks(1), {}, 0, 0.0
    with new_site(Pool("compute", 12 * sizes[-1], "nodes")) as (site, folder):
        for size in sizes:
            began = perf_counter()
            # Straight into the ledger and its table, many in one transaction.
            while live < size:
                live += BATCH
                with site.transaction(Clock().now) as work:
                    work.lock(["compute"])
                    work.book(ALICE.name, {f"{live}-{n}": [weeks()] for n in range(BATCH)}, None)
                    work.commit()
            entering += perf_counter() - began
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                seconds = fresh.submit(restart, folder).result()
            figures[f"{size} weekly profiles of 168 PMFs"] = (
                f"peak memory {peak_mib():.0f} MiB; entering them {entering:.0f} s; "
                f"restart to first admission {seconds:.1f} s"
            )
    report(figures)


if __name__ == "__main__":
    main()
