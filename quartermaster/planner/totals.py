"""The exact distribution of all demand at one instant."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from quartermaster.planner.demands import Demand
from quartermaster.planner.distributions import (
    Distribution,
    comonotone_sum,
    envelope,
    independent_sum,
)
from quartermaster.planner.scales import Scale


def total(terms: Sequence[Distribution], scale: Scale) -> Distribution:
    return comonotone_sum(terms) if scale.correlation else independent_sum(terms)


def untie(levels: Iterable[tuple[Demand, Distribution]], scale: Scale) -> list[Distribution]:
    """Terms that can be added like any others: the worst owner of each slot, and each group."""
    groups: dict[str | None, list[Distribution]] = defaultdict(list)
    slots: dict[tuple[str, str | None], dict[str, list[Distribution]]] = defaultdict(dict)
    for demand, level in levels:
        if demand.rival:
            owners = slots[demand.rival.slot, demand.group]
            owners.setdefault(demand.rival.owner, []).append(level)
        else:
            groups[demand.group].append(level)
    for (_, group), owners in slots.items():
        each = [comonotone_sum(own) if group else total(own, scale) for own in owners.values()]
        groups[group].append(envelope(each))
    return groups.pop(None, []) + [comonotone_sum(members) for members in groups.values()]


def needed(demand: Distribution, scale: Scale) -> int:
    """The least capacity that keeps the assurance."""
    enough = np.flatnonzero(demand.tails()[1:] <= scale.risk)
    return int(demand.values[enough[0]]) if len(enough) else np.iinfo(np.int64).max


def chance_met(demand: Distribution, scale: Scale) -> float:
    met = 1 - float(demand.exceeds(np.array([scale.capacity]))[0])
    return max(round(met, 12), 0.0)
