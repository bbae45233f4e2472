"""Fit a profile to each machine of a pool."""

from dataclasses import dataclass, replace

import numpy as np

from quartermaster.forecast import patterns
from quartermaster.forecast.history import History
from quartermaster.forecast.profiles import profile_of
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import DAY, HOUR, Ints, to_time
from quartermaster.planner.probability.distributions import Floats

POOL = "pool"
# A machine that has been silent for this long has left; anything shorter is a gap.
_GONE_AFTER = 3 * DAY


@dataclass(frozen=True, eq=False)
class Fleet:
    parts: tuple[Part, ...]
    # How far ahead the profiles must hold.
    horizon: int
    time_zone: str
    # For each sample, its hour of the week and what today's machines would have used together.
    instants: Ints
    hours: Ints
    totals: Floats
    peak_booking: float

    @property
    def hours_seen(self) -> int:
        """The number of hours with samples. Samples within one hour count as one observation."""
        return len(np.unique(self.instants // HOUR))


def with_samples(history: History) -> History:
    """Drop the rows in which no machine has a sample."""
    rows = ~np.isnan(history.usage).all(axis=1)
    if not rows.any():
        raise InvalidRequest("The usage holds no sample. Give a file with numbers in it.")
    return replace(history, instants=history.instants[rows], usage=history.usage[rows])


def fleet_of(history: History, horizon: int, time_zone: str) -> Fleet:
    history = with_samples(history)
    instants, last = history.instants, int(history.instants[-1])
    present = ~np.isnan(history.between(last - _GONE_AFTER, last + 1).usage).all(axis=0)
    columns = np.ascontiguousarray(history.usage.T[present])
    # A newcomer counts for the time before it came, and a silent machine for its gap.
    filled = np.nansum(columns, axis=0) + np.nanmean(columns, axis=1) @ np.isnan(columns)
    totals = np.maximum(filled, history.totals())
    totals = patterns.grown(instants, totals, patterns.monthly_growth(instants, totals), horizon)
    hours = patterns.wall_hours(instants, time_zone)
    # Unless the total repeats, a dip in the machines' own patterns is no reason to plan less.
    repeats = patterns.best_recurrence(hours, totals) is not Recurrence.NONE
    parts = tuple(
        profile_of(
            History(instants, ("machine",), column[:, None]),
            pool=POOL,
            start=to_time(last),
            end=to_time(last + horizon),
            recurrence=None if repeats else Recurrence.NONE,
            time_zone=time_zone,
        )
        for column in columns
    )
    return Fleet(
        parts=parts,
        horizon=horizon,
        time_zone=time_zone,
        instants=instants,
        hours=hours % patterns.HOURS_A_WEEK,
        totals=totals,
        peak_booking=float(np.nansum(np.fmax.reduce(history.usage, axis=0))),
    )
