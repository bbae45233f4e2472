"""Rows of bounds (bounds.py) as step functions over one cycle, and adding them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quartermaster.model.time.calendars import Calendar
from quartermaster.model.time.instants import Ints

_FEW = 40


@dataclass(frozen=True, eq=False)
class Sum:
    """A step function whose row changes by `deltas[i]` at `offsets[i]`, for `counts[i]` demands."""

    offsets: Ints
    counts: Ints
    deltas: Ints
    # The row before the first offset. Over a whole cycle it is also the one after the last.
    base: Ints

    @classmethod
    def of(cls, calendar: Calendar, level_rows: Ints) -> "Sum":
        rows = level_rows[calendar.levels]
        deltas = rows.copy()
        deltas[1:] -= rows[:-1]
        deltas[0] -= rows[-1]
        return cls(calendar.offsets, np.ones(len(rows), np.int64), deltas, rows[-1].copy())

    def __neg__(self) -> "Sum":
        return Sum(self.offsets, -self.counts, -self.deltas, -self.base)

    @cached_property
    def rows(self) -> Ints:
        rows: Ints = self.base + self.deltas.cumsum(axis=0)
        return rows

    def between(self, start: int, end: int) -> "Sum":
        """For a sum that does not recur, return one that is equal in the span but shorter."""
        if len(self.offsets) < 16:
            return self
        first, last = self.offsets.searchsorted([start + 1, end])
        kept = slice(first, last)
        return Sum(self.offsets[kept], self.counts[kept], self.deltas[kept], self.rows[first - 1])

    def row_at(self, position: int) -> Ints:
        row: Ints = self.rows[self.offsets.searchsorted(position, "right") - 1]
        return row


def add(sums: Sequence[Sum]) -> Sum:
    if len(sums) == 1:
        return sums[0]
    longest = max(sums, key=lambda term: len(term.offsets))
    offsets = longest.offsets
    if len(sums) <= _FEW and (places := _places_in(offsets, sums)):
        counts, deltas = np.zeros_like(longest.counts), np.zeros_like(longest.deltas)
        for term, place in zip(sums, places, strict=True):
            counts[place] += term.counts
            deltas[place] += term.deltas
    else:
        offsets, counts, deltas = add_at_instants(
            np.concatenate([term.offsets for term in sums]),
            np.concatenate([term.counts for term in sums]),
            np.concatenate([term.deltas for term in sums]),
        )
    if not counts.all():
        used = (counts != 0) | deltas.any(axis=1)
        offsets, counts, deltas = offsets[used], counts[used], deltas[used]
    return Sum(offsets, counts, deltas, np.add.reduce([term.base for term in sums]))


def _places_in(offsets: Ints, sums: Sequence[Sum]) -> list[Ints | slice] | None:
    """Find each sum's offsets among `offsets`, which saves sorting. None if one is missing."""
    places: list[Ints | slice] = []
    for term in sums:
        same_size = len(term.offsets) == len(offsets)
        place = slice(None) if same_size else offsets[:-1].searchsorted(term.offsets)
        if (offsets[place] != term.offsets).any():
            return None
        places.append(place)
    return places


def add_at_instants(instants: Ints, *changes: Ints) -> list[Ints]:
    """Return the distinct instants in order, then each array's total change at each."""
    if not len(instants):
        return [instants, *changes]
    order = instants.argsort(kind="stable")
    instants = instants[order]
    firsts = np.append(0, np.flatnonzero(instants[1:] != instants[:-1]) + 1)
    if len(firsts) == len(instants):
        return [instants, *(change[order] for change in changes)]
    # Differences of running totals: reduceat is slow on rows.
    lasts = np.append(firsts[1:], len(instants)) - 1
    running = (change[order].cumsum(axis=0)[lasts] for change in changes)
    return [instants[firsts], *(np.diff(totals, axis=0, prepend=0) for totals in running)]
