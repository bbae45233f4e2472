"""The levels of many demands, and sums and products over those that hold at each instant."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.time.instants import Ints
from quartermaster.planner.probability.distributions import Floats

Complexes = NDArray[np.complex128]
# A row for each instant, with the level of each demand, or 0 for none.
Table = NDArray[np.int32]

# Numbers in one numpy call, so that other threads get their turn.
AT_ONCE = 1 << 15
# This many factors of at least `SMALLEST` cannot underflow.
_FACTORS, SMALLEST = 16, 1e-17


@dataclass(frozen=True)
class Levels:
    """Many PMFs end to end. Level i has the points `cuts[i]:cuts[i + 1]`."""

    values: Ints
    probs: Floats
    cuts: Ints

    def floors(self, ids: Ints) -> Ints:
        return self.values[self.cuts[ids]]

    def padded(
        self, ids: Ints, per_level: int = 1, per_point: int = 1
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield batches of places in `ids`, with values above the floor and chances as tables.

        A batch is small enough for a caller that makes so many numbers per level or point.
        """
        sizes = self.cuts[ids + 1] - self.cuts[ids]
        classes = np.ceil(np.log2(sizes))
        for each in np.unique(classes):
            alike = np.flatnonzero(classes == each)
            size = int(sizes[alike].max())
            for places in batches(alike, max(per_level, size * per_point)):
                firsts, count = self.cuts[ids[places], None], sizes[places, None]
                points = firsts + np.minimum(np.arange(size), count - 1)
                probs = self.probs[points] * (np.arange(size) < count)
                yield places, self.values[points] - self.values[firsts], probs


class Changes:
    """The levels that begin and end from each instant to the next. `ids` are all that occur."""

    def __init__(self, table: Table) -> None:
        found = []
        for rows in batches(np.arange(len(table)), table.shape[1] // 4):
            after, before = table[rows], table[rows - 1]
            before[rows == 0] = 0
            pairs = np.stack([after, before], axis=1)
            cells = np.flatnonzero((after != before)[:, None] & (pairs > 0))
            found.append((2 * rows[0] + cells // table.shape[1], pairs.ravel()[cells]))
        # Run 2i holds the levels that begin at instant i, and run 2i + 1 those that end there.
        runs, levels = map(np.concatenate, zip(*found, strict=True))
        used = np.bincount(levels) > 0
        self.ids, self._places = np.flatnonzero(used), (used.cumsum() - 1)[levels]
        self._signs, self._cuts = 1 - 2 * (runs & 1), runs.searchsorted(range(2 * len(table) + 1))

    def __len__(self) -> int:
        return len(self._places)

    def sums(self, terms: Ints) -> Ints:
        """Return each instant's total of a number for each of `ids`."""
        running: Ints = np.append(0, (terms[self._places] * self._signs).cumsum())
        return running[self._cuts[2::2]]

    def histograms(self, bins: Ints, weights: Floats, size: int) -> Iterator[Floats]:
        """Yield each instant's histogram of a row of weighted bins for each of `ids`."""
        total = np.zeros(size)
        for first, last in pairwise(self._cuts[::2].tolist()):
            places = self._places[first:last]
            signed = weights[places] * self._signs[first:last, None]
            total = total + np.bincount(bins[places].ravel(), signed.ravel(), size)
            yield total

    def products(self, factors: Complexes) -> Complexes:
        """Return each instant's product of a row for each of `ids`, which one row of ones follows.

        A level that ends is divided out by the very numbers that it was multiplied in by, so
        errors stay relative however small those are. Sizes are kept as logarithms.
        """
        lengths, width = np.diff(self._cuts), factors.shape[1]
        size = min(len(self) // max(int(np.count_nonzero(lengths)), 1) + 1, _FACTORS)
        # Each run is cut into groups of one size, and filled up with a factor of one.
        groups = -(-lengths // size)
        ends = groups.cumsum()
        places = np.full(ends[-1] * size, len(self.ids))
        shifts = ((ends - groups) * size - self._cuts[:-1]).repeat(lengths)
        places[np.arange(len(self)) + shifts] = self._places
        grouped, lasts = places.reshape(-1, size), ends[1::2] - 1
        signs = np.tile([1.0, -1.0], len(lasts)).repeat(groups)[:, None]
        found = np.ones((len(lasts), width), np.complex128)
        phase, log = np.ones(width, np.complex128), np.zeros(width)
        for some in batches(np.arange(len(grouped)), 2 * width):
            phases = factors[grouped[some, 0]]
            for column in grouped[some, 1:].T:
                phases *= factors[column]
            sizes = np.abs(phases)
            phases.real /= sizes
            phases.imag /= sizes * signs[some]
            logs = np.log(sizes) * signs[some]
            phases[0] *= phase
            logs[0] += log
            phases, logs = phases.cumprod(axis=0), logs.cumsum(axis=0)
            phase, log = phases[-1], logs[-1]
            done = slice(*lasts.searchsorted([some[0], some[-1] + 1]))
            found[done] = phases[lasts[done] - some[0]] * np.exp(logs[lasts[done] - some[0]])
        return found


def batches(items: Ints, numbers_each: int, most: int = AT_ONCE) -> Iterator[Ints]:
    size = max(most // max(numbers_each, 1), 1)
    return (items[first : first + size] for first in range(0, len(items), size))
