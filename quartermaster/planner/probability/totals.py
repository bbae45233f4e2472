"""The exact distribution of all demand at one instant.

With probability `correlation` all demands sit at one quantile; otherwise they are independent.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability import distributions
from quartermaster.planner.probability.distributions import (
    ZERO,
    Distribution,
    Floats,
    comonotone_sum,
    independent_sum,
)
from quartermaster.planner.probability.scales import Scale
from quartermaster.planner.step_budget import UNLIMITED, StepBudget
from quartermaster.planner.timeline.demands import Demand

DemandLevel = tuple[Demand, Distribution]


class Total(NamedTuple):
    """Total demand if independent, and if comonotone. A case that never occurs is zero."""

    apart: Distribution
    together: Distribution

    @classmethod
    def of(cls, level: Distribution) -> "Total":
        return cls(level, level)

    def exceeds(self, amounts: Ints, scale: Scale) -> Floats:
        apart, together = self.apart.exceeds(amounts), self.together.exceeds(amounts)
        return (1 - scale.correlation) * apart + scale.correlation * together

    def needed(self, scale: Scale) -> int:
        """Return the least capacity that keeps the assurance."""
        if scale.correlation in (0, 1):
            return self[int(scale.correlation)].quantile(scale.risk)
        cases = [(case.values, case.tails()) for case in self]

        def is_enough(amount: int) -> bool:
            apart, both = (tails[values.searchsorted(amount, "right")] for values, tails in cases)
            return bool((1 - scale.correlation) * apart + scale.correlation * both <= scale.risk)

        firsts = ((values, bisect_left(values, True, key=is_enough)) for values, _ in cases)
        found = (int(values[first]) for values, first in firsts if first < len(values))
        return min(found, default=distributions.UNBOUNDED)

    def chance_met(self, scale: Scale) -> float:
        met = 1 - float(self.exceeds(np.array([scale.capacity]), scale)[0])
        return max(round(met, 12), 0.0)


def add(terms: Sequence[Total], scale: Scale, budget: StepBudget = UNLIMITED) -> Total:
    budget.spend(len(terms) / 50)
    return Total(
        independent_sum([term.apart for term in terms], budget) if scale.correlation < 1 else ZERO,
        comonotone_sum([term.together for term in terms]) if scale.correlation > 0 else ZERO,
    )


def worst_of(terms: Sequence[Total]) -> Total:
    return Total(*map(distributions.envelope, zip(*terms, strict=True)))


def untie(levels: Iterable[DemandLevel], scale: Scale) -> list[Total]:
    """Reduce tied demands to ordinary terms: the worst owner of each slot, and each group."""
    terms: list[Total] = []
    groups: dict[str, list[Distribution]] = defaultdict(list)
    for (slot, group), owners in _by_slot(levels).items():
        if group is None:
            terms.append(worst_of([add([*map(Total.of, own)], scale) for own in owners]))
        elif slot is None:
            groups[group] += owners[0]
        else:
            groups[group].append(distributions.envelope([*map(comonotone_sum, owners)]))
    return terms + [Total.of(comonotone_sum(members)) for members in groups.values()]


def surplus(levels: Iterable[DemandLevel], risk: float) -> int:
    """Return how much of these levels' summed quantiles is from rivals that are not the worst."""
    slots = _by_slot(level for level in levels if level[0].rival).values()
    quantiles = [[sum(term.quantile(risk) for term in own) for own in owners] for owners in slots]
    return sum(sum(owners) - max(owners) for owners in quantiles)


def _by_slot(
    levels: Iterable[DemandLevel],
) -> dict[tuple[str | None, str | None], list[list[Distribution]]]:
    """Return the levels of each owner, by slot and group."""
    found: dict[tuple[str | None, str | None], dict[str | None, list[Distribution]]] = {}
    for demand, level in levels:
        slot, owner = demand.rival or (None, None)
        found.setdefault((slot, demand.group), {}).setdefault(owner, []).append(level)
    return {key: list(owners.values()) for key, owners in found.items()}
