"""How many refusals negotiation turns into agreements."""

from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.reporting import report
from quartermaster.agreements.accounts import add_account
from quartermaster.agreements.booking import create_agreement
from quartermaster.agreements.catalogue import apply_pools, availability
from quartermaster.agreements.negotiating import terminate_negotiation
from quartermaster.agreements.site import Site
from quartermaster.model.agreements import Offer
from quartermaster.model.constraints import Leeway
from quartermaster.model.negotiations import Stance
from quartermaster.model.pools import Pool
from quartermaster.model.shortfalls import NoCapacity
from quartermaster.store.database import sqlite_url
from tests.support import PASSWORD, Clock
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, DAY, MONDAY, once

NODES = 64
# The mean of 1 to 16 nodes, times the mean of 1 to 12 hours.
MEAN_NODE_HOURS = 8.5 * 6.5


def conversion(site: Site, days: int, terms: str) -> str:
    """Requests for as many node-hours as the pool has arrive in random order."""
    random, clock, refused, agreed = Random(1), Clock(), 0, 0
    for _ in range(round(NODES * 24 * days / MEAN_NODE_HOURS)):
        nodes, start = random.randint(1, 16), random.randrange(24 * days)
        part = once(nodes, start, start + random.randint(1, 12))
        with suppress(NoCapacity):
            create_agreement(site, ALICE, Offer((part,)), clock.now)
            continue
        refused += 1
        bounds = Leeway(
            earliest_start=part.start - DAY, latest_start=part.start + DAY, min_quantity=nodes / 2
        )
        talks = Talks(site, clock)
        best = talks.ask(part, leeway=(bounds,) if terms == "bounded" else ())[0]
        if best.stance is Stance.ACCEPTABLE:
            talks.commit(best)
            agreed += 1
        terminate_negotiation(site, ALICE, talks.key, clock.now)
    vacancies = availability(site, "compute", MONDAY, MONDAY + days * DAY, clock.now)
    free = sum(v.free * ((v.end - v.start) / DAY) for v in vacancies) / (NODES * days)
    return f"{agreed} of {refused} ({agreed / refused:.0%}); pool {1 - free:.0%} full"


@contextmanager
def new_site() -> Iterator[Site]:
    with TemporaryDirectory() as folder, Site.open(sqlite_url(Path(folder))) as site:
        apply_pools(site, [Pool("compute", NODES, "nodes")], datetime.now(UTC))
        add_account(site, ALICE.name, PASSWORD)
        yield site


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    days, figures = 2 if parser.parse_args().quick else 14, {}
    for terms, name in [("bounded", "within a day, at least half the nodes"), ("any", "no bounds")]:
        with new_site() as site:
            figures[f"Refusals agreed, {name}"] = conversion(site, days, terms)
    report(figures)


if __name__ == "__main__":
    main()
