"""Fit a pool's correlation: how far its machines' demand moves together.

At correlation c the planner asks for at least the sum of the quantiles that leave risk / c above
them. The fit is the least c at which that would have covered the history's own totals, with
allowances for all that a history cannot show. docs/benchmarks.md gives the evidence for them.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from quartermaster.forecast import patterns
from quartermaster.forecast.fleets import Fleet
from quartermaster.model.agreements.parts import Part
from quartermaster.model.time.instants import DAY
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of

# A tail is a few bursts, so it is badly known: the past may use only this share of the risk.
_RISK_SPENT = 0.5
# A sample's weight halves this many times from the newest to the oldest.
_HALVINGS = 4
# Each total is raised for drift by a share of itself or of what lay idle, whichever is more.
_OF_TOTAL, _OF_IDLE = 0.02, 0.03
# That margin is multiplied if it has lately proved too small, rests on too short a history,
# or must last beyond a day.
_CAUTIOUS = 2.5
_DAYS_REPLAYED = 3
_CANDIDATES = 800


class Fit(NamedTuple):
    correlation: float
    # Capacity to leave unbooked, where even a correlation of 1 would not cover the history.
    spare: float = 0.0


def fit(fleet: Fleet, assurance: float) -> Fit:
    replay = _Replay(fleet, 1 - assurance)
    samples = len(fleet.instants)
    if fleet.horizon > DAY:
        # Over weeks, an old burst is as likely to come back as a new one.
        return max(replay.fit(samples, _CAUTIOUS, halvings) for halvings in (0, _HALVINGS))
    # With less than an hour to spend, the history shows nothing of a tail this thin.
    is_thin = _RISK_SPENT * (1 - assurance) * fleet.hours_seen < 1
    return replay.fit(samples, _CAUTIOUS if is_thin or replay.missed_lately() else 1, _HALVINGS)


class _Replay:
    """Compares the history's totals with what the planner would ask for at each correlation."""

    def __init__(self, fleet: Fleet, risk: float) -> None:
        self._fleet, self._risk = fleet, risk
        spaced = np.geomspace(max(risk, 1e-6), 1, _CANDIDATES)
        self._correlations = np.unique([float(f"{value:.3g}") for value in spaced])
        # The tolerance of admission, so that a tie falls as it does in the planner.
        self._asked = _sums_of_quantiles(fleet.parts, (risk + 1e-9) / self._correlations)

    def fit(self, samples: int, margin_factor: float, halvings: float) -> Fit:
        """Fit to the first `samples` samples."""
        fleet = self._fleet
        totals, hours = fleet.totals[:samples], fleet.hours[:samples]
        margins = np.maximum(_OF_TOTAL * totals, _OF_IDLE * (fleet.peak_booking - totals))
        wanted = totals + margin_factor * margins
        ages = (fleet.instants[-1] - fleet.instants[:samples]) / max(np.ptp(fleet.instants), 1)
        weights = 0.5 ** (halvings * ages)
        allowed = _RISK_SPENT * self._risk * weights.sum()

        def covers(nth: int) -> bool:
            return bool(weights[wanted > self._asked[hours, nth]].sum() <= allowed)

        least = bisect_left(range(len(self._correlations)), True, key=covers)
        if least < len(self._correlations):
            return Fit(float(self._correlations[least]))
        lacking = wanted - self._asked[hours, -1]
        worst_first = np.argsort(-lacking)
        forgiven = weights[worst_first].cumsum().searchsorted(allowed, "right")
        return Fit(1.0, float(lacking[worst_first[forgiven]]))

    def missed_lately(self) -> bool:
        """Whether the last few days, each fitted to the days before it, broke the promise."""
        fleet = self._fleet
        days = fleet.instants[-1] - DAY * np.arange(_DAYS_REPLAYED, -1, -1)
        edges = fleet.instants.searchsorted(days, "right")
        if not edges[0]:
            return True
        missed = 0
        for first, last in pairwise(edges.tolist()):
            correlation, spare = self.fit(first, 1, _HALVINGS)
            asked = self._asked[
                fleet.hours[first:last], self._correlations.searchsorted(correlation)
            ]
            missed += int((fleet.totals[first:last] > asked + spare).sum())
        return bool(missed > self._risk * (edges[-1] - edges[0]))


def _sums_of_quantiles(parts: Sequence[Part], risks: Floats) -> Floats:
    """Sum the parts' quantiles, with a row for each hour of the week and a column for each risk."""
    by_cycle: dict[int, Floats] = defaultdict(lambda: np.zeros((1, len(risks))))
    for part in parts:
        # Hours of one kind share their quantity.
        kinds = {id(interval.quantity): interval.quantity for interval in part.intervals}
        quantiles = {}
        for key, quantity in kinds.items():
            values, probs = np.array(points_of(quantity))[::-1].T
            quantiles[key] = values[probs.cumsum()[:-1].searchsorted(risks, "right")]
        rows = np.array([quantiles[id(interval.quantity)] for interval in part.intervals])
        by_cycle[len(rows)] = by_cycle[len(rows)] + rows
    week = np.arange(patterns.HOURS_A_WEEK)
    sums: Floats = np.sum([rows[week % cycle] for cycle, rows in by_cycle.items()], axis=0)
    return sums
