"""How many refusals negotiation turns into agreements, and what a round costs."""

from contextlib import suppress
from random import Random

from benchmarks.reporting import is_quick_run, report
from benchmarks.rounds import round_cost
from benchmarks.sites import fullness, new_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.negotiations import terminate_negotiation
from quartermaster.services.site import Site
from tests.support import Clock
from tests.support.bargaining import Talks
from tests.support.parts import ALICE, DAY, MONDAY, once

POOL = Pool("compute", 64, "nodes")
# The mean of 1 to 16 nodes, times the mean of 1 to 12 hours.
MEAN_NODE_HOURS = 8.5 * 6.5


def conversion(site: Site, days: int, bounded: bool) -> str:
    """Request all the pool's node-hours in random order, and count the refusals then agreed."""
    random, clock, refused, agreed = Random(1), Clock(), 0, 0
    for _ in range(round(POOL.capacity * 24 * days / MEAN_NODE_HOURS)):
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
        best = talks.ask(part, leeway=(bounds,) if bounded else ())[0]
        if best.stance is Stance.ACCEPTABLE:
            talks.commit(best)
            agreed += 1
        terminate_negotiation(site, ALICE, talks.key, clock.now)
    full = fullness(site, POOL, MONDAY, days, clock.now)
    return f"{agreed} of {refused} ({agreed / refused:.0%}); pool {full:.0%} full"


def main() -> None:
    days, reservations, pairs = (2, 200, 5) if is_quick_run(__doc__) else (14, 5000, 200)
    figures = {}
    for bounded, name in [(True, "within a day, at least half the nodes"), (False, "no bounds")]:
        with new_site(POOL) as (site, _):
            figures[f"Refusals agreed, {name}"] = conversion(site, days, bounded)
    report(figures | round_cost(reservations, pairs))


if __name__ == "__main__":
    main()
