"""Rows of bounds over one cycle, for one demand or for many."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quartermaster.model.calendars import Calendar
from quartermaster.model.instants import Ints


@dataclass(frozen=True, eq=False)
class Sum:
    """The row changes by `deltas[i]` at `offsets[i]`, where `counts[i]` demands set a level."""

    offsets: Ints
    counts: Ints
    deltas: Ints
    # The row before the first offset, which is also the one after the last.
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

    def row_at(self, position: int) -> Ints:
        row: Ints = self.rows[self.offsets.searchsorted(position, "right") - 1]
        return row


def add(sums: Sequence[Sum]) -> Sum:
    if len(sums) == 1:
        return sums[0]
    offsets, counts, deltas = add_at_instants(
        np.concatenate([term.offsets for term in sums]),
        np.concatenate([term.counts for term in sums]),
        np.concatenate([term.deltas for term in sums]),
    )
    if not counts.all():
        used = counts != 0
        offsets, counts, deltas = offsets[used], counts[used], deltas[used]
    return Sum(offsets, counts, deltas, np.add.reduce([term.base for term in sums]))


def add_at_instants(instants: Ints, *changes: Ints) -> list[Ints]:
    """The distinct instants in order, then for each array of changes its total at each."""
    order = instants.argsort(kind="stable")
    instants = instants[order]
    firsts = np.append(0, np.flatnonzero(instants[1:] != instants[:-1]) + 1)
    return [instants[firsts], *(np.add.reduceat(change[order], firsts) for change in changes)]
