"""Size a pool: the capacity that the planner needs for its machines' profiles."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from quartermaster.forecast import patterns
from quartermaster.forecast.dependence import Fit, fit
from quartermaster.forecast.fleets import POOL, Fleet, fleet_of
from quartermaster.forecast.history import History
from quartermaster.model.agreements.parts import Part
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, WEEK, Ints, to_instant, to_time
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of


@dataclass(frozen=True)
class Size:
    assurance: float
    # Includes the spare.
    capacity: float
    correlation: float
    spare: float
    # In a shorter history not even one hour of shortage is due, so only margins back the figure.
    days_needed: float
    supported: bool


@dataclass(frozen=True)
class PoolSizing:
    asked: Size
    one_more_nine: Size
    peak_booking: float
    days: float


def size_pool(history: History, assurance: float, time_zone: str = "UTC") -> PoolSizing:
    """Find the capacity that keeps an assurance below 1 for the month after the history."""
    fleet = fleet_of(history, patterns.MONTH, time_zone)
    week = fleet.instants[-1] + np.arange(0, WEEK, HOUR)
    days = math.ceil(np.ptp(fleet.instants) / HOUR) * HOUR / DAY
    hours_seen = fleet.hours_seen

    def size(assurance: float) -> Size:
        fitted = fit(fleet, assurance)
        capacity = float(capacity_needed(fleet, assurance, fitted, week).max())
        hours = round(1 / max(1 - assurance, 1e-12))
        days_needed = math.ceil(hours * max(days / hours_seen, 1 / 24))
        return Size(assurance, capacity, *fitted, days_needed, supported=hours_seen >= hours)

    next_nine = round(1 - (1 - assurance) / 10, 12)
    return PoolSizing(size(assurance), size(next_nine), fleet.peak_booking, days)


def capacity_needed(fleet: Fleet, assurance: float, fitted: Fit, instants: Ints) -> Floats:
    """Return what a ledger of the fleet's profiles needs at each instant, plus the spare."""
    start, end = int(instants[0]), int(instants[-1]) + 1
    parts = [_already_started(part, start) for part in fleet.parts]
    # In a pool that holds every peak, what is needed is what is not free.
    peaks = sum(max(points_of(i.quantity)[-1][0] for i in part.intervals) for part in parts)
    ledger = Ledger(Pool(POOL, peaks, "units", assurance, fitted.correlation))
    for id, part in enumerate(parts):
        ledger.add(id, part, "")
    vacancies = ledger.vacancies(to_time(start), to_time(end))
    opens = np.array([to_instant(vacancy.start) for vacancy in vacancies])
    # Nine figures drop the noise of the subtraction.
    needs = np.array([float(f"{peaks - each.free + fitted.spare:.9g}") for each in vacancies])
    return needs[opens.searchsorted(instants, "right") - 1]


def _already_started(part: Part, start: int) -> Part:
    """Return the part begun a cycle before `start`, without end, trend or repeated levels."""
    first, *rest = part.intervals
    changes = (b for a, b in zip(part.intervals, rest, strict=False) if b.quantity != a.quantity)
    opened = to_time(start) - timedelta(days=8)
    return replace(part, start=opened, end=None, trend=None, intervals=(first, *changes))
