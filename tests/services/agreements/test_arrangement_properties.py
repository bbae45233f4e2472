"""Compositors, pool choice and zone rules against brute force."""

from collections import Counter
from dataclasses import replace
from itertools import count
from random import Random

import pytest

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Choice, Option
from quartermaster.model.agreements.requirements import Requirement, ZoneRule
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.lifetime import terminate
from quartermaster.services.capacity.pools import apply_pools
from tests.reference.arrangements import best_arrangement, every_arrangement
from tests.support.parts import ALICE, BOB, HOUR, once

# Not in order of name, and one has no zone.
SERVERS = [
    Pool(name, 10, "cores", kind="server", attributes=attributes)
    for name, attributes in {
        "p3": {"zone": "east", "disk": "ssd"},
        "p1": {"zone": "east"},
        "p4": {"zone": "north", "disk": "ssd"},
        "p2": {"zone": "west", "disk": "ssd"},
        "p0": {},
    }.items()
]
SSD = Requirement("disk", "ssd")


def draw_offer(random, depth, pool_choice):
    names = (f"part{nth}" for nth in count())

    def part(optional=0):
        start, name = random.randint(0, 5), next(names)
        drawn = once(random.randint(2, 8), start, start + random.randint(1, 3), name=name)
        drawn = replace(drawn, optional=("resource",) if random.random() < optional else ())
        if random.random() < pool_choice:
            return replace(drawn, pool=None, kind="server", requires=random.choice([(), (SSD,)]))
        return replace(drawn, pool=random.choice(["p1", "p2"]))

    def choice(depth):
        options = (
            Option((part(), *parts(random.randint(0, 1))), choices(depth, random.choice([0, 0, 1])))
            for _ in range(random.randint(2, 3))
        )
        return Choice(random.choice(["ExactlyOne", "ExactlyOne", "OneOrMore"]), tuple(options))

    def parts(number):
        return tuple(part(optional=0.25) for _ in range(number))

    def choices(depth, number):
        return tuple(choice(depth - 1) for _ in range(number if depth else 0))

    tree = Option((part(), *parts(0 if depth else 4)), choices(depth, 2 + (not pool_choice)))
    named = [part.name for part in tree.every_part()]
    rules = tuple(
        ZoneRule(relation, tuple(random.sample(named, random.randint(2, 3))))
        for relation in random.choices(["same", "different"], k=random.randint(0, 3))
    )
    return Offer(tree.parts, choices=tree.choices, zone_rules=rules)


def within_capacity(parts):
    used = Counter()
    for part in parts:
        for hour in range((part.end - part.start) // HOUR):
            used[part.pool, part.start + hour * HOUR] += part.intervals[0].quantity.value
    return max(used.values()) <= 10


def where(parts):
    return parts and {part.name: part.pool for part in parts}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("depth", "pool_choice"), [(2, 0), (0, 0.9), (2, 0.4)], ids=["compositors", "pools", "both"]
)
def test_the_site_books_the_most_preferred_arrangement_that_fits(
    site, clock, book, depth, pool_choice, seed
):
    random, outcomes = Random(seed), Counter()
    apply_pools(site, SERVERS, clock.now)
    taken = [
        book(once(random.randint(1, 6), hour, hour + 2, pool=pool.name), by=BOB).parts[0]
        for pool in SERVERS
        for hour in random.sample(range(0, 8, 2), 3)
    ]
    for _ in range(40):
        offer = draw_offer(random, depth, pool_choice)
        best = best_arrangement(offer, SERVERS, lambda parts: within_capacity(taken + parts))
        try:
            agreement = book(*offer.parts, choices=offer.choices, zone_rules=offer.zone_rules)
        except (InvalidOffer, NoCapacity):
            assert best is None, offer
            outcomes["refused"] += 1
            continue
        assert where(agreement.parts) == where(best), offer
        terminate(site, ALICE, agreement.key, None, clock.now)
        favourite, _ = next(every_arrangement(offer.tree, SERVERS))
        outcomes["fell back"] += not where(favourite).items() <= where(best).items()
    assert min(outcomes["refused"], outcomes["fell back"]) >= 3, outcomes
