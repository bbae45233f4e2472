"""How long a high bid waits for its share of a fully used auction, on a real server."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from statistics import median
from subprocess import DEVNULL
from time import perf_counter, sleep

from benchmarks.reporting import report
from benchmarks.sites import new_site
from examples.webhook_receiver import Receiver
from quartermaster.client import Client
from quartermaster.model.delivery.enforcement import Setup, SlurmSetup, WebhookSetup
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.services.accounts.management import add_account
from tests.support import PASSWORD
from tests.support.auctions import split
from tests.support.enforcing import SECRET
from tests.support.processes import eventually, running_server
from tests.support.settings import apply_settings
from tests.support.slurm import JOB_USER, running_slurm
from tests.support.threads import serving

NODES = 4
POOL = Pool("compute", NODES, "nodes")


@dataclass(frozen=True)
class Cluster:
    setup: Setup
    # The nodes of each allotment as the back end itself has them, fewest first.
    sizes: Callable[[], list[int]]
    # Makes every node busy.
    fill: Callable[[], None] = lambda: None
    jobs: Callable[[], int] = lambda: 0


@contextmanager
def _webhook(folder: Path) -> Iterator[Cluster]:
    receiver, secret = Receiver(SECRET), folder / "webhook.secret"
    secret.write_text(SECRET)
    # The example prints each call, which does not belong among the figures.
    with serving(receiver) as url, redirect_stdout(sys.stderr):
        yield Cluster(
            WebhookSetup(url=url, secret_file=str(secret)),
            lambda: sorted(each["amount"] for each in list(receiver.allotments.values())),
        )


@contextmanager
def _slurm() -> Iterator[Cluster]:
    with running_slurm(NODES, cores=1) as slurm:

        def fill() -> None:
            (name,) = slurm.reservations()
            eventually(lambda: set(slurm.jobs().values()) <= {"RUNNING"})
            for _ in range(NODES - len(slurm.jobs())):
                slurm.start_job(f"--reservation={name}")

        def sizes() -> list[int]:
            return sorted(int(each["NodeCnt"]) for each in slurm.reservations().values())

        identities = dict.fromkeys(("alice", "bob"), JOB_USER)
        setup = SlurmSetup(conf=slurm.environment["SLURM_CONF"], identities=identities)
        try:
            yield Cluster(setup, sizes, fill, lambda: len(slurm.jobs()))
        finally:
            slurm.reset()


def _delays(url: str, cluster: Cluster, rounds: int) -> Iterator[tuple[float, float]]:
    """Yield the seconds until the back end has the new shares, and until the loser's jobs left."""
    random = Random(1)
    with Client(url, "alice", PASSWORD) as alice, Client(url, "bob", PASSWORD) as bob:
        alice.bid(POOL.name, 1, duration="PT1H")
        for _ in range(rounds):
            eventually(lambda: cluster.sizes() == [NODES])
            cluster.fill()
            # So that bids arrive at any point between the reconciler's runs.
            sleep(random.random())
            began = perf_counter()
            urgent = bob.bid(POOL.name, NODES - 1, duration="PT1H")
            eventually(lambda: cluster.sizes() == [1, NODES - 1])
            shared = perf_counter() - began
            eventually(lambda: cluster.jobs() <= 1)
            yield shared, perf_counter() - began
            eventually(lambda bid=urgent: bid.deliveries()[0].delivered == NODES - 1)
            urgent.terminate()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument("--slurm", action="store_true", help="Slurm, with a job on every node")
    options = parser.parse_args()
    with (
        new_site(POOL) as (site, folder),
        _slurm() if options.slurm else _webhook(folder) as cluster,
    ):
        add_account(site, "bob", PASSWORD)
        apply_settings(site, Settings(enforcement={POOL.name: cluster.setup}))
        split(site, datetime.now(UTC), NODES, [POOL])
        with running_server(folder, "--workers", 1, stderr=DEVNULL) as server:
            delays = list(_delays(server.url, cluster, 1 if options.quick else 10))
    shared, cleared = (
        f"median {median(each):.2f} s, worst {max(each):.2f} s"
        for each in zip(*delays, strict=True)
    )
    figures = {f"From bid to share, {len(delays)} times": f"{shared} (target: at most 5 s)"}
    report(figures | ({"Until the loser's jobs have left": cleared} if options.slurm else {}))


if __name__ == "__main__":
    main()
