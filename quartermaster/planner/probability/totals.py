"""The exact distribution of all demand at one instant.

With probability `correlation` all demands sit at one quantile; otherwise they are independent.
"""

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
from quartermaster.planner.timeline.demands import Demand

Level = tuple[Demand, Distribution]


class Total(NamedTuple):
    """The total in each of the two cases. A case that never occurs is left at zero."""

    apart: Distribution
    together: Distribution

    @classmethod
    def of(cls, level: Distribution) -> "Total":
        return cls(level, level)

    def exceeds(self, amounts: Ints, scale: Scale) -> Floats:
        apart, together = self.apart.exceeds(amounts), self.together.exceeds(amounts)
        return (1 - scale.correlation) * apart + scale.correlation * together

    def needed(self, scale: Scale) -> int:
        """The least capacity that keeps the assurance."""
        if scale.correlation in (0, 1):
            return self[int(scale.correlation)].quantile(scale.risk)
        amounts = np.union1d(self.apart.values, self.together.values)
        enough = amounts[self.exceeds(amounts, scale) <= scale.risk]
        return int(enough[0]) if len(enough) else distributions.UNBOUNDED

    def chance_met(self, scale: Scale) -> float:
        met = 1 - float(self.exceeds(np.array([scale.capacity]), scale)[0])
        return max(round(met, 12), 0.0)


def add(terms: Sequence[Total], scale: Scale) -> Total:
    return Total(
        independent_sum([term.apart for term in terms]) if scale.correlation < 1 else ZERO,
        comonotone_sum([term.together for term in terms]) if scale.correlation > 0 else ZERO,
    )


def worst_of(terms: Sequence[Total]) -> Total:
    return Total(*map(distributions.envelope, zip(*terms, strict=True)))


def untie(levels: Iterable[Level], scale: Scale) -> list[Total]:
    """Terms that can be added like any others: the worst owner of each slot, and each group."""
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


def surplus(levels: Iterable[Level], risk: float) -> int:
    """How much of the sum of these levels' quantiles belongs to rivals that are not the worst."""
    slots = _by_slot(level for level in levels if level[0].rival).values()
    quantiles = [[sum(term.quantile(risk) for term in own) for own in owners] for owners in slots]
    return sum(sum(owners) - max(owners) for owners in quantiles)


def _by_slot(
    levels: Iterable[Level],
) -> dict[tuple[str | None, str | None], list[list[Distribution]]]:
    """By slot and group, the levels of each owner."""
    found: dict[tuple[str | None, str | None], dict[str | None, list[Distribution]]] = {}
    for demand, level in levels:
        slot, owner = demand.rival or (None, None)
        found.setdefault((slot, demand.group), {}).setdefault(owner, []).append(level)
    return {key: list(owners.values()) for key, owners in found.items()}
