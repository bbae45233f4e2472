"""Usage history: samples by time and machine."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.time.instants import Ints


@dataclass(frozen=True, eq=False)
class History:
    """`usage[i, j]` is what `names[j]` used at `instants[i]`, which ascend. NaN is no sample."""

    instants: Ints
    names: tuple[str, ...]
    usage: NDArray[np.float64]
    # None if the file does not say.
    units: str | None = None

    def between(self, start: int, end: int) -> "History":
        first, last = self.instants.searchsorted([start, end])
        return replace(self, instants=self.instants[first:last], usage=self.usage[first:last])

    def totals(self) -> NDArray[np.float64]:
        totals: NDArray[np.float64] = np.nansum(self.usage, axis=1)
        return totals
