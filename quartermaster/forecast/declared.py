"""The capacity that a pool needs if each machine books the profile of its own history."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from quartermaster.forecast import patterns
from quartermaster.forecast.history import History
from quartermaster.forecast.profiles import profile_of
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, Ints, to_instant, to_time
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of

_POOL = "pool"
# A machine that has been silent for this long has left; anything shorter is a gap.
_GONE_AFTER = 3 * DAY


def declared_need(history: History, pool: Pool, instants: Ints, time_zone: str) -> Floats:
    """Return what the pool's ledger needs at each instant after the history, at any capacity."""
    start, end = int(instants[0]), int(instants[-1]) + 1
    parts = [_already_started(part, start) for part in _profiles(history, end, time_zone)]
    # In a pool that holds every peak, what is needed is what is not free.
    peaks = sum(max(points_of(i.quantity)[-1][0] for i in part.intervals) for part in parts)
    ledger = Ledger(replace(pool, capacity=peaks))
    for id, part in enumerate(parts):
        ledger.add(id, part, "")
    vacancies = ledger.vacancies(to_time(start), to_time(end))
    opens = np.array([to_instant(vacancy.start) for vacancy in vacancies])
    # Nine figures drop the noise of the subtraction.
    needs = np.array([float(f"{peaks - each.free:.9g}") for each in vacancies])
    return needs[opens.searchsorted(instants, "right") - 1]


def pool_with(assurance: float, correlation: float | None = None) -> Pool:
    """Return a pool of no size yet, as a site file with these two settings would make it."""
    return Pool(_POOL, 0, "units", assurance, correlation)


def _profiles(history: History, end: int, time_zone: str) -> list[Part]:
    """Fit a profile that lasts until `end` to each machine that has not left."""
    instants, last = history.instants, int(history.instants[-1])
    present = ~np.isnan(history.between(last - _GONE_AFTER, last + 1).usage).all(axis=0)
    hours = patterns.wall_hours(instants, time_zone)
    # Unless the total repeats, a dip in the machines' own patterns is no reason to plan less.
    repeats = patterns.best_recurrence(hours, history.totals()) is not Recurrence.NONE
    return [
        profile_of(
            History(instants, ("machine",), column[:, None]),
            pool=_POOL,
            start=to_time(last),
            end=to_time(end),
            recurrence=None if repeats else Recurrence.NONE,
            time_zone=time_zone,
        )
        for column in np.ascontiguousarray(history.usage.T[present])
    ]


def _already_started(part: Part, start: int) -> Part:
    """Return the part begun a cycle before `start`, without end, trend or repeated levels."""
    first, *rest = part.intervals
    changes = (b for a, b in zip(part.intervals, rest, strict=False) if b.quantity != a.quantity)
    opened = to_time(start) - timedelta(days=8)
    return replace(part, start=opened, end=None, trend=None, intervals=(first, *changes))
