"""A part as the planner holds it."""

import math
from dataclasses import dataclass

import numpy as np

from quartermaster.model.calendars import Calendar, calendar_of
from quartermaster.model.instants import Ints
from quartermaster.model.parts import Part
from quartermaster.model.pools import Pool
from quartermaster.model.units import conversion
from quartermaster.planner.distributions import Distribution, Floats
from quartermaster.planner.points import points_of
from quartermaster.planner.scales import Scale


@dataclass(frozen=True, slots=True, eq=False)
class Demand:
    """Level i has the points from `cuts[i]` to `cuts[i + 1]`. One more level, the last, is idle."""

    calendar: Calendar
    values: Ints
    probs: Floats
    cuts: Ints
    # Demands with one group always sit at the same quantile.
    group: str | None

    def level(self, index: int) -> Distribution:
        index %= len(self.cuts) - 1
        points = slice(self.cuts[index], self.cuts[index + 1])
        values = self.values[points]
        step = math.gcd(*(values - values[0]).tolist())
        return Distribution(values, self.probs[points], step)

    def level_at(self, position: int) -> Distribution:
        """The level at a position in its cycle."""
        calendar = self.calendar
        return self.level(calendar.levels[calendar.offsets.searchsorted(position, "right") - 1])


def demand_of(part: Part, tenant: str, pool: Pool, scale: Scale) -> Demand:
    quantities = [interval.quantity for interval in part.intervals]
    factors = {u: float(conversion(u, pool.units)) for u in {q.units for q in quantities}}
    levels = [*map(points_of, quantities), [(0.0, 1.0)]]
    sizes = np.array([len(points) for points in levels])
    cuts = np.append(0, sizes.cumsum())
    values, probs = np.array([x for points in levels for p in points for x in p]).reshape(-1, 2).T
    return Demand(
        calendar=calendar_of(part),
        values=scale.to_ticks(
            values * np.repeat([*(factors[q.units] for q in quantities), 1], sizes)
        ),
        probs=probs / np.add.reduceat(probs, cuts[:-1]).repeat(sizes),
        cuts=cuts,
        group=part.group and f"{tenant}/{part.group}",
    )
