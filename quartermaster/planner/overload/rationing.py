"""Rationing: dividing a pool's capacity when real demand is above it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    demand: float
    # The least and the most of the level that was declared for this instant.
    floor: float
    peak: float
    priority: int = 0


def ration(capacity: float, claims: Sequence[Claim]) -> list[float]:
    """Return what each claim gets: floors first, then up to the declared peaks, then the rest.

    Above the floors, higher priorities come first and equals are served in proportion.
    """
    ranks: dict[int, list[int]] = {}
    for nth, claim in enumerate(claims):
        ranks.setdefault(claim.priority, []).append(nth)
    queue = [ranks[priority] for priority in sorted(ranks, reverse=True)]
    turns = [
        {nth: min(claim.demand, claim.floor) for nth, claim in enumerate(claims)},
        *({nth: min(claims[nth].demand, claims[nth].peak) for nth in rank} for rank in queue),
        *({nth: claims[nth].demand for nth in rank} for rank in queue),
    ]
    served, left = [0.0] * len(claims), capacity
    for targets in turns:
        wanted = math.fsum(target - served[nth] for nth, target in targets.items())
        if wanted > left:
            for nth, target in targets.items():
                served[nth] += (target - served[nth]) * (left / wanted)
            break
        for nth, target in targets.items():
            served[nth] = target
        left -= wanted
    return served
