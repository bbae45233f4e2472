"""The floor, quantile and peak that a part declared for given instants."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quartermaster.model.agreements.agreement import Version
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Quantity
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import NEVER, Ints, to_instant
from quartermaster.model.time.occurrences import segments
from quartermaster.model.units import conversion
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of
from quartermaster.planner.probability.scales import Scale


class Declared(NamedTuple):
    """One value for each instant, in the pool's units. The quantile is at its assurance."""

    floor: Floats
    quantile: Floats
    peak: Floats


def declared_in(versions: Sequence[Version], name: str, pool: Pool, instants: Ints) -> Declared:
    """Like `declared_by`, by the version in force at each instant (the first, before any)."""
    marks = np.zeros((3, len(instants)))
    cuts = instants.searchsorted([-NEVER, *(to_instant(v.since) for v in versions[1:]), NEVER])
    for version, first, last in zip(versions, cuts, cuts[1:], strict=False):
        for part in version.parts:
            if (part.name, part.pool) == (name, pool.name) and first < last:
                marks[:, first:last] = declared_by(part, pool, instants[first:last])
    return Declared(*marks)


def declared_by(part: Part, pool: Pool, instants: Ints) -> Declared:
    """Return what the part declared for each of the ascending instants."""
    risk = Scale(pool.capacity, pool.assurance, pool.declared_correlation).risk
    marks = np.zeros((len(instants), 3))
    # One more row, for the idle level.
    table = np.zeros((len(part.intervals) + 1, 3))
    for calendar, growth in segments(part):
        first, last = instants.searchsorted([calendar.start, calendar.end])
        if first < last:
            opens, levels = calendar.steps(int(instants[first]), int(instants[last - 1]) + 1)
            held = levels[opens.searchsorted(instants[first:last], "right") - 1]
            for level in np.unique(held[held >= 0]):
                table[level] = _marks(part.intervals[level].quantity, pool.units, risk)
            marks[first:last] = table[held] * growth
    for spike in part.spikes:
        first, last = instants.searchsorted([to_instant(spike.start), to_instant(spike.end)])
        marks[first:last] += _marks(spike.quantity, pool.units, risk)
    return Declared(*marks.T)


def _marks(quantity: Quantity, units: str, risk: float) -> Floats:
    values, probs = np.array(points_of(quantity)).T
    spare = int(probs[:0:-1].cumsum().searchsorted(risk, "right"))
    marks: Floats = values[[0, -1 - spare, -1]] * float(conversion(quantity.units, units))
    return marks
