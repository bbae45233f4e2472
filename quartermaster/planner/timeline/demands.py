"""Compiling a part into demands: one for each spike and each segment of its calendar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from quartermaster.model.agreements.parts import Interval, Part
from quartermaster.model.agreements.quantities import Quantity
from quartermaster.model.time.calendars import ONCE, Calendar, calendar_of
from quartermaster.model.time.instants import NEVER, Ints
from quartermaster.model.time.occurrences import segments
from quartermaster.model.units import conversion
from quartermaster.planner.probability.distributions import ZERO, Distribution, Floats
from quartermaster.planner.probability.points import points_of
from quartermaster.planner.probability.scales import Scale

_FEW_SETTINGS = 32


class Rival(NamedTuple):
    """An owner in a slot. At most one owner is used, so a slot needs room only for its worst."""

    slot: str
    owner: str


class Role(Enum):
    """How a demand counts towards the capacity needed."""

    # By its PMFs.
    DECLARED = auto()
    # Within the pool's forecast. Only its floor and its peak matter.
    CALIBRATED = auto()
    # It is that forecast.
    FORECAST = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Demand:
    """A calendar and its PMFs. Level i has the points `cuts[i]:cuts[i + 1]`; the last is idle."""

    calendar: Calendar
    values: Ints
    probs: Floats
    cuts: Ints
    # How much of this dimension one of the pool's units takes, with growth.
    factor: float
    # Only if some are above the scale's ceiling: the values in the dimension's units.
    amounts: Floats | None
    # Demands with one group always sit at the same quantile.
    group: str | None = None
    rival: Rival | None = None
    role: Role = Role.DECLARED
    is_spike: bool = False

    @property
    def is_tied(self) -> bool:
        """Whether it is in a group or a slot, and so cannot simply be added to the rest."""
        return bool(self.group or self.rival)

    def counted(self, calibrated: bool) -> "Demand":
        """Return it as calibrated or as declared. No measurement foresees a spike."""
        role = Role.CALIBRATED if calibrated and not self.is_spike else Role.DECLARED
        return self if role is self.role else replace(self, role=role)

    def level(self, index: int) -> Distribution:
        """Return what a level adds to the total of the declared demands."""
        if self.role is not Role.DECLARED:
            return ZERO
        index %= len(self.cuts) - 1
        points = slice(self.cuts[index], self.cuts[index + 1])
        values = self.values[points]
        step = math.gcd(*(values - values[0]).tolist())
        return Distribution(values, self.probs[points], step)

    def level_at(self, position: int) -> Distribution:
        """Return the level at a position in its cycle."""
        calendar = self.calendar
        return self.level(calendar.levels[calendar.offsets.searchsorted(position, "right") - 1])


def demands_of(part: Part, tenant: str, units: str, scale: Scale, factor: float) -> list[Demand]:
    """Compile a part, spikes first. `factor` turns the pool's `units` into the scale's."""
    demands = []
    for spike in part.spikes:
        level = (Interval(timedelta(0), spike.quantity),)
        calendar = calendar_of(Part(start=spike.start, end=spike.end, intervals=level))
        demands += _scaled([spike.quantity], [(calendar, factor)], units, scale)
    demands = [replace(demand, is_spike=True) for demand in demands]
    pieces = [(_simplest(calendar), growth * factor) for calendar, growth in segments(part)]
    demands += _scaled([interval.quantity for interval in part.intervals], pieces, units, scale)
    return [replace(d, group=f"{tenant}/{part.group}") for d in demands] if part.group else demands


def _simplest(calendar: Calendar) -> Calendar:
    """Unroll a short series into one-offs. Folded, its start and end would make searches split."""
    cycles = (calendar.end - calendar.start) / calendar.cycle.length
    short = calendar.cycle != ONCE and max(cycles, 1) * len(calendar.offsets) <= _FEW_SETTINGS
    return calendar.unrolled() if short and calendar.end < NEVER else calendar


def _scaled(
    quantities: Sequence[Quantity], pieces: list[tuple[Calendar, float]], units: str, scale: Scale
) -> list[Demand]:
    sizes_of_units = {u: float(conversion(u, units)) for u in {q.units for q in quantities}}
    levels = [*map(points_of, quantities), [(0.0, 1.0)]]
    sizes = np.array([len(points) for points in levels])
    cuts = np.append(0, sizes.cumsum())
    values, probs = np.array([x for points in levels for p in points for x in p]).reshape(-1, 2).T
    values = values * np.repeat([*(sizes_of_units[q.units] for q in quantities), 1], sizes)
    probs = probs / np.add.reduceat(probs, cuts[:-1]).repeat(sizes)
    ticks = {factor: scale.to_ticks(values * factor) for factor in {f for _, f in pieces}}
    amounts = {f: values * f if t.max() == scale.ceiling else None for f, t in ticks.items()}
    return [Demand(calendar, ticks[f], probs, cuts, f, amounts[f]) for calendar, f in pieces]
