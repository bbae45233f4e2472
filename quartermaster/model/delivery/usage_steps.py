"""A part's usage as a step function of time, with gaps where nothing is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from quartermaster.model.time.instants import SECOND, Ints, Span

# The usual time between samples.
SAMPLE_STEP = 300 * SECOND

Floats = NDArray[np.float64]


class UsageSource(IntEnum):
    """Who says so. Where several do, the highest counts."""

    TENANT = 0
    OPERATOR = 1
    # A back end or a meter.
    LIVE = 2


@dataclass(frozen=True, eq=False)
class UsageSteps:
    """Spans in order, which do not overlap. Times are instants, amounts in the pool's units."""

    starts: Ints
    ends: Ints
    used: Floats
    # What ran, and what waited.
    wanted: Floats
    # It is above `used` only in a step that is the mean of shorter ones.
    highest: Floats
    sources: NDArray[np.int8]

    @classmethod
    def of(
        cls,
        starts: Ints,
        ends: Ints,
        used: Floats,
        source: UsageSource,
        waiting: Floats | float = 0,
    ) -> "UsageSteps":
        sources = np.full(len(starts), source, np.int8)
        return cls(starts, ends, used, used + waiting, used, sources).where(starts < ends)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def where(self, chosen: NDArray[np.bool_] | Ints | slice) -> "UsageSteps":
        return UsageSteps(*(column[chosen] for column in vars(self).values()))

    def between(self, start: int, end: int) -> "UsageSteps":
        if end <= start:
            return NO_STEPS
        found = self.where(
            slice(self.ends.searchsorted(start, "right"), self.starts.searchsorted(end))
        )
        return found._retimed(np.maximum(found.starts, start), np.minimum(found.ends, end))

    def within(self, starts: Ints, ends: Ints) -> tuple["UsageSteps", Ints]:
        """Cut the steps to spans that are in order. Also returns the span that each piece is in."""
        if len(starts) == 1:
            found = self.between(starts[0], ends[0])
            return found, np.zeros(len(found), np.int64)
        first = self.ends.searchsorted(starts, "right")
        counts = np.maximum(self.starts.searchsorted(ends) - first, 0) * (starts < ends)
        span = np.repeat(np.arange(len(starts)), counts)
        found = self.where(np.arange(len(span)) + (first - counts.cumsum() + counts)[span])
        cut = np.maximum(found.starts, starts[span]), np.minimum(found.ends, ends[span])
        return found._retimed(*cut), span

    def during(self, spans: Sequence[Span]) -> "UsageSteps":
        return self.within(*np.array(spans, np.int64).reshape(-1, 2).T)[0]

    def over(self, other: "UsageSteps") -> "UsageSteps":
        """Return these steps, with the other's in their gaps."""
        if not (len(self) and len(other)):
            return self if len(self) else other
        if other.ends[-1] <= self.starts[0]:
            return _concatenated(other, self)
        gaps = np.append(other.starts[0], self.ends), np.append(self.starts, other.ends[-1])
        both = _concatenated(self, other.within(*gaps)[0])
        return both.where(both.starts.argsort(kind="stable"))

    def spans(self) -> list[Span]:
        """Return the time that the steps cover."""
        return covered(self.starts, self.ends)

    def index_at(self, instants: Ints) -> Ints:
        """Return the step that holds at each instant, or -1."""
        nth = self.starts.searchsorted(instants, "right") - 1
        return np.where(instants < np.append(self.ends, 0)[nth], nth, -1)

    def merged(self) -> "UsageSteps":
        """Join neighbours that are equal."""
        if not len(self):
            return self
        differs = self.starts[1:] != self.ends[:-1]
        for column in (self.used, self.wanted, self.highest, self.sources):
            differs |= column[1:] != column[:-1]
        found = self.where(np.append(True, differs))
        return found._retimed(found.starts, self.ends[np.append(differs, True)])

    def averaged(self, step: int) -> "UsageSteps":
        """Return one mean for each slot, with the same unit-hours and as much measured time."""
        if not len(self):
            return self
        edges = np.arange(self.starts[0] // step * step, self.ends[-1] + step, step)
        pieces, slot = self.within(edges[:-1], edges[1:])
        firsts = np.flatnonzero(np.diff(slot, prepend=-1))
        starts, lengths = pieces.starts[firsts], np.add.reduceat(pieces.lengths, firsts)

        def mean(column: Floats) -> Floats:
            # Relative to the first, so that a steady amount is not changed by rounding.
            rises = column - np.repeat(column[firsts], np.diff(firsts, append=len(column)))
            return column[firsts] + np.add.reduceat(rises * pieces.lengths, firsts) / lengths

        highest = np.maximum.reduceat(pieces.highest, firsts)
        means = mean(pieces.used), mean(pieces.wanted)
        return UsageSteps(starts, starts + lengths, *means, highest, pieces.sources[firsts])

    def _retimed(self, starts: Ints, ends: Ints) -> "UsageSteps":
        return UsageSteps(starts, ends, self.used, self.wanted, self.highest, self.sources)


NO_STEPS = UsageSteps.of(
    np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), UsageSource.TENANT
)


def covered(starts: Ints, ends: Ints) -> list[Span]:
    """Join spans that are in order and touch."""
    if not len(starts):
        return []
    gaps = np.flatnonzero(starts[1:] != ends[:-1])
    opens, closes = (
        [int(starts[0]), *starts[gaps + 1].tolist()],
        [*ends[gaps].tolist(), int(ends[-1])],
    )
    return list(zip(opens, closes, strict=True))


def without(spans: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """Return the time in `spans` that is not in `others`. Both are in order, without overlaps."""
    found, nth = [], 0
    for start, end in spans:
        while nth < len(others) and others[nth][0] < end:
            opens, closes = others[nth]
            if start < opens:
                found.append((start, opens))
            start = max(start, closes)
            if closes > end:
                break
            nth += 1
        if start < end:
            found.append((start, end))
    return found


def _concatenated(first: UsageSteps, second: UsageSteps) -> UsageSteps:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return UsageSteps(*map(np.concatenate, pairs))
