"""The exact distribution of all demand at one instant."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from quartermaster.planner.demands import Demand
from quartermaster.planner.distributions import Distribution, comonotone_sum, independent_sum
from quartermaster.planner.scales import Scale


def total(terms: Sequence[Distribution], scale: Scale) -> Distribution:
    return comonotone_sum(terms) if scale.correlation else independent_sum(terms)


def group_totals(levels: Iterable[tuple[Demand, Distribution]]) -> list[Distribution]:
    groups = defaultdict(list)
    for demand, level in levels:
        groups[demand.group].append(level)
    return [comonotone_sum(members) for members in groups.values()]


def needed(demand: Distribution, scale: Scale) -> int:
    """The least capacity that keeps the assurance."""
    enough = np.flatnonzero(demand.tails()[1:] <= scale.risk)
    return int(demand.values[enough[0]]) if len(enough) else np.iinfo(np.int64).max


def chance_met(demand: Distribution, scale: Scale) -> float:
    met = 1 - float(demand.exceeds(np.array([scale.capacity]))[0])
    return max(round(met, 12), 0.0)
