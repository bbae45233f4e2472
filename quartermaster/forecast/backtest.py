"""Replay a history, planning each day from earlier days as a live pool would."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quartermaster.forecast.calibration import (
    FEWEST_DAYS,
    MEMORY,
    days_needed,
    forecast_need,
    need_at,
)
from quartermaster.forecast.declared import declared_need, pool_with
from quartermaster.forecast.history import History, at_least_hourly, best_constant, measured_days
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import DAY, Ints
from quartermaster.planner.probability.distributions import Floats

# The plain rule to compare with: the history's own quantile of the total, times this.
BASELINE_MARGIN = 1.05


@dataclass(frozen=True, eq=False)
class Backtest:
    """Demand against planned capacity, for each sample after the first days of history."""

    promised: float
    instants: Ints
    demand: Floats
    planned: Floats
    baseline: Floats
    peak_booking: Floats
    # The correlation of profiles, on the days that were planned from them.
    correlation: float
    days: int
    calibrated_days: int
    # Days with less measured history before them than the assurance takes.
    unsupported_days: int

    @property
    def hindsight(self) -> Floats:
        """The least constant capacity that would have kept the promise, for each sample."""
        return np.full(len(self.demand), best_constant(self.demand, self.promised))

    def met_by(self, capacity: Floats) -> NDArray[np.bool_]:
        # Equality is enough, whatever the order in which the floats were added.
        return self.demand <= capacity * (1 + 1e-9)

    def kept_by(self, capacity: Floats) -> float:
        return float(self.met_by(capacity).mean())

    def share_of_peak(self, capacity: Floats) -> float | None:
        """Return mean capacity over mean peak booking, or None if nothing was ever used."""
        peak = self.peak_booking.mean()
        return float(capacity.mean() / peak) if peak else None

    def times_hindsight(self, capacity: Floats) -> float | None:
        """Return mean capacity over the best constant capacity, or None if that is 0."""
        best = self.hindsight[0]
        return float(capacity.mean() / best) if best else None


def run_backtest(
    history: History,
    assurance: float,
    history_days: int,
    *,
    lead_days: int = 0,
    correlation: float | None = None,
    time_zone: str = "UTC",
    track: Callable[[Sequence[int]], Iterable[int]] = iter,
) -> Backtest:
    """Plan each day from the samples that ended `lead_days` before it.

    Days count from the first sample. Calibration sees what a live pool remembers; profiles, the
    baseline and peak booking see `history_days`. A `correlation` turns calibration off, as it
    does in the site file. `track` wraps the days' loop.
    """
    history = history.sampled()
    instants, totals = history.instants, history.totals()
    length, lead = history_days * DAY, lead_days * DAY
    first, last = int(instants[0]), int(instants[-1])
    # Leads are compared on the same days, unless that leaves too little to calibrate on.
    untested = max(length, lead + min(length, FEWEST_DAYS * DAY))
    if last - first < untested:
        raise _nothing_to_test((last - first) / DAY, history_days, lead_days)
    pool = pool_with(assurance, correlation)
    tested = slice(instants.searchsorted(first + untested), None)
    starts = np.unique(instants[tested] - (instants[tested] - first) % DAY).tolist()
    times, demand = at_least_hourly(instants, totals)
    plans = []
    calibrated = unsupported = 0
    for start in track(starts):
        day, as_of = history.between(start, start + DAY).instants, start - lead
        known = slice(*times.searchsorted([as_of - MEMORY, as_of]))
        past = _history_before(history, as_of, length)
        if pool.calibrates and (
            forecast := forecast_need(times[known], demand[known], assurance, as_of, time_zone)
        ):
            planned, seen = need_at(forecast, day), instants[instants < as_of]
            calibrated += 1
        else:
            planned, seen = declared_need(past, pool, day, time_zone), past.instants
        unsupported += measured_days(seen) < days_needed(assurance)
        baseline = BASELINE_MARGIN * np.quantile(past.totals(), assurance)
        plans.append(np.broadcast_arrays(planned, baseline, past.peak_booking()))
    planned, baselines, peak_booking = np.concatenate(plans, axis=1)
    return Backtest(
        promised=assurance,
        instants=instants[tested],
        demand=totals[tested],
        planned=planned,
        baseline=baselines,
        peak_booking=peak_booking,
        correlation=pool.declared_correlation,
        days=len(starts),
        calibrated_days=calibrated,
        unsupported_days=unsupported,
    )


def _nothing_to_test(days: float, history_days: int, lead_days: int) -> InvalidRequest:
    lead, option = (f" and {lead_days} of lead", " or --lead-days") if lead_days else ("", "")
    return InvalidRequest(
        f"The usage covers {days:.4g} days, so none is left to test after {history_days} days "
        f"of history{lead}. Give more usage, or a smaller --history-days{option}."
    )


def _history_before(history: History, start: int, length: int) -> History:
    """Return the `length` of history before `start`, or before a gap that is longer than that."""
    latest = int(history.instants[history.instants.searchsorted(start) - 1])
    end = start if latest >= start - length else latest + 1
    return history.between(end - length, end)
