"""Replay a history through the planner, planning each day from earlier days only."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quartermaster.forecast.dependence import Fit, fit
from quartermaster.forecast.fleets import fleet_of, with_samples
from quartermaster.forecast.history import History
from quartermaster.forecast.sizing import capacity_needed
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
    correlation: Floats

    def met_by(self, capacity: Floats) -> NDArray[np.bool_]:
        # Equality is enough, whatever the order in which the floats were added.
        return self.demand <= capacity * (1 + 1e-9)

    def kept_by(self, capacity: Floats) -> float:
        return float(self.met_by(capacity).mean())

    def share_of_peak(self, capacity: Floats) -> float | None:
        """Return mean capacity over mean peak booking, or None if nothing was ever used."""
        peak = self.peak_booking.mean()
        return float(capacity.mean() / peak) if peak else None


def run_backtest(
    history: History,
    assurance: float,
    history_days: int,
    *,
    correlation: float | None = None,
    time_zone: str = "UTC",
    track: Callable[[Sequence[int]], Iterable[int]] = iter,
) -> Backtest:
    """Run a backtest. `correlation` replaces the fitted one; `track` wraps the days' loop."""
    sampled = with_samples(history)
    length, first, last = history_days * DAY, int(sampled.instants[0]), int(sampled.instants[-1])
    if last - first < length:
        raise InvalidRequest(
            f"The usage covers {(last - first) / DAY:.4g} days, so none is left to test after "
            f"{history_days} days of history. Give more usage, or a smaller --history-days."
        )
    tested = history.between(first + length, int(history.instants[-1]) + 1)
    starts = np.unique(tested.instants - (tested.instants - first) % DAY).tolist()
    days = []
    for start in track(starts):
        instants = tested.between(start, start + DAY).instants
        past = _history_before(sampled, start, length)
        fleet = fleet_of(past, DAY, time_zone)
        fitted = fit(fleet, assurance) if correlation is None else Fit(correlation)
        planned = capacity_needed(fleet, assurance, fitted, instants)
        baseline = BASELINE_MARGIN * np.quantile(past.totals(), assurance)
        days.append(np.broadcast_arrays(planned, baseline, fleet.peak_booking, fitted.correlation))
    return Backtest(assurance, tested.instants, tested.totals(), *np.concatenate(days, axis=1))


def _history_before(history: History, start: int, length: int) -> History:
    """Return the `length` of history before `start`, or before a gap that is longer than that."""
    latest = int(history.instants[history.instants.searchsorted(start) - 1])
    end = start if latest >= start - length else latest + 1
    return history.between(end - length, end)
