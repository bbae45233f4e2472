"""Usage history: samples by time and machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.errors import InvalidRequest
from quartermaster.model.time.instants import DAY, HOUR, Ints, Span


@dataclass(frozen=True, eq=False)
class History:
    """`usage[i, j]` is what `names[j]` used at `instants[i]`, which ascend. NaN is no sample."""

    instants: Ints
    names: tuple[str, ...]
    usage: NDArray[np.float64]
    # None if the file does not say.
    units: str | None = None
    # Job records are exact. For each name: instants, and the amount between each and the next.
    changes: Mapping[str, tuple[Ints, NDArray[np.float64]]] = field(default_factory=dict)
    # The time that job records cover, and within it from the first end to the last start. Only
    # there do they surely list every job, since an export has the jobs that touch its limits whole.
    span: Span | None = None
    complete: Span = (0, 0)
    # The times within `span` that lie between two exports.
    gaps: tuple[Span, ...] = ()

    def between(self, start: int, end: int) -> "History":
        first, last = self.instants.searchsorted([start, end])
        return replace(self, instants=self.instants[first:last], usage=self.usage[first:last])

    def totals(self) -> NDArray[np.float64]:
        totals: NDArray[np.float64] = np.nansum(self.usage, axis=1)
        return totals

    def sampled(self) -> "History":
        """Drop the rows in which no machine has a sample."""
        rows = ~np.isnan(self.usage).all(axis=1)
        if not rows.any():
            raise InvalidRequest("The usage holds no sample. Give a file with numbers in it.")
        if rows.all():
            return self
        return replace(self, instants=self.instants[rows], usage=self.usage[rows])

    def peak_booking(self) -> float:
        """Return the sum of each machine's highest sample."""
        return float(np.nansum(np.fmax.reduce(self.usage, axis=0)))


def best_constant(totals: NDArray[np.float64], assurance: float) -> float:
    """Return the least capacity that covers the assured share of the totals."""
    return float(np.quantile(totals, assurance, method="inverted_cdf"))


def at_least_hourly(
    instants: Ints, totals: NDArray[np.float64]
) -> tuple[Ints, NDArray[np.float64]]:
    """Repeat sparse samples each hour until the next is due, for up to a day."""
    if len(instants) < 2:
        return instants, totals
    gaps = np.diff(instants)
    step = min(int(np.median(gaps)), DAY)
    offsets = np.arange(0, step, HOUR)
    held = offsets < np.append(gaps, step)[:, None]
    return (instants[:, None] + offsets)[held], np.repeat(totals, held.sum(axis=1))


def measured_days(instants: Ints) -> float:
    """Count the hours that have a sample, in days."""
    return len(np.unique(instants // HOUR)) / 24
