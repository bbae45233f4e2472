"""Finding pools that would sell the same resource of the same Nodes twice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from quartermaster.enforcement.inspection import Finding

# Nodes that supply the same pools, named by those pools.
Group = frozenset[str]


@dataclass(frozen=True)
class Claim:
    """What a pool sells of one resource, and what each of its Nodes has of it."""

    pool: str
    size: Fraction
    nodes: Mapping[str, Fraction]


def overlaps(resource: str, claims: Sequence[Claim]) -> Iterator[Finding]:
    """Refuse pools among which their Nodes cannot be divided. One alone may exceed its Nodes."""
    free = defaultdict[Group, Fraction](Fraction)
    for node, size in {n: size for claim in claims for n, size in claim.nodes.items()}.items():
        free[frozenset(claim.pool for claim in claims if node in claim.nodes)] += size
    given = defaultdict[tuple[str, Group], Fraction](Fraction)
    for claim in claims:
        lacking = min(claim.size, sum(claim.nodes.values(), Fraction(0)))
        while lacking:
            paths = _paths(claim.pool, list(free), given)
            ends = (
                (path, g) for pool, path in paths.items() for g in free if pool in g and free[g]
            )
            if (found := next(ends, None)) is None:
                text = (
                    f"They share Nodes, and together they sell more {resource} than those have. "
                    "Lower a capacity, or part them with node_selector."
                )
                yield from (Finding(pool, text, is_fatal=True) for pool in sorted(paths))
                return
            path, last = found
            amount = min(lacking, free[last], *(given[step] for step in path))
            taker = claim.pool
            for giver, group in path:
                given[taker, group] += amount
                given[giver, group] -= amount
                taker = giver
            given[taker, last] += amount
            free[last] -= amount
            lacking -= amount


def _paths(
    pool: str, groups: Sequence[Group], given: Mapping[tuple[str, Group], Fraction]
) -> dict[str, list[tuple[str, Group]]]:
    """Return the pools that could make room for one, each with the chain of those that give way."""
    paths: dict[str, list[tuple[str, Group]]] = {pool: []}
    for taker in (queue := [pool]):
        for group in (each for each in groups if taker in each):
            for giver in sorted(group - paths.keys()):
                if given.get((giver, group)):
                    paths[giver] = [*paths[taker], (giver, group)]
                    queue.append(giver)
    return paths
