"""How much of a pool some tenants use, as a step function of time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

import numpy as np

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Quantity
from quartermaster.model.errors import LimitReached
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, MICROSECOND, NEVER, Ints, to_instant
from quartermaster.model.time.occurrences import segments
from quartermaster.model.units import conversion
from quartermaster.planner.probability.distributions import Floats
from quartermaster.planner.probability.points import points_of
from quartermaster.store.database import Repositories
from quartermaster.store.usage.consumption import Taken

# About a second of work.
STEPS = 5_000_000
# Instants, and by how much the expected and the peak amount change at each.
_Changes = tuple[Ints, Floats]


@dataclass(frozen=True)
class Use:
    """A step function in the pool's units. A level holds to the next instant; outside, it is 0."""

    instants: Ints
    # If demand is at its mean, and at its most.
    levels: Floats
    peaks: Floats

    def level_at(self, instants: Ints) -> Floats:
        return self._at(self.levels, instants)

    def peak_at(self, instants: Ints) -> Floats:
        return self._at(self.peaks, instants)

    def _at(self, values: Floats, instants: Ints) -> Floats:
        return np.append(0, values)[self.instants.searchsorted(instants, "right")]

    def between(self, start: int, end: int) -> "Use":
        """Return the same use from `start` up to `end`, and none outside."""
        first, last = self.instants.searchsorted([start + 1, end])

        def cut(values: Floats) -> Floats:
            return np.concatenate([[values[first - 1] if first else 0], values[first:last], [0]])

        instants = np.concatenate([[start], self.instants[first:last], [end]])
        return Use(instants, cut(self.levels), cut(self.peaks))

    def hours_within(self, length: int, until: Ints) -> Floats:
        """Return the unit-hours in the window of this length that ends at each instant."""
        return self._hours_until(until) - self._hours_until(until - length)

    def unit_hours(self, start: datetime, end: datetime) -> float:
        length = (end - start) // MICROSECOND
        return float(self.hours_within(length, np.array([to_instant(end)]))[0])

    def mean_over(self, window: timedelta) -> tuple[Ints, Floats]:
        """Return the instants where the sliding mean changes slope, and its value at each."""
        length = window // MICROSECOND
        turns = union(self.instants, self.instants + length)
        return turns, self.hours_within(length, turns) * HOUR / length

    def plus(self, other: "Use") -> "Use":
        at = union(self.instants, other.instants)
        return Use(at, self.level_at(at) + other.level_at(at), self.peak_at(at) + other.peak_at(at))

    def _hours_until(self, instants: Ints) -> Floats:
        first = self.instants[0]
        hours: Floats = np.interp(instants - first, self.instants - first, self._running_hours)
        return hours

    @cached_property
    def _running_hours(self) -> Floats:
        return np.append(0, np.cumsum(self.levels[:-1] * np.diff(self.instants) / HOUR))


def union(first: Ints, second: Ints) -> Ints:
    """Like np.union1d, but in linear time if both are in order."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    distinct: Ints = both[np.diff(both, prepend=-NEVER) != 0]
    return distinct


def most_of(part: Part, pool: Pool) -> float:
    """Return an amount that the part never exceeds."""
    peak = max(_amounts(interval.quantity, pool.units)[1] for interval in part.intervals)
    growth = max((growth for _, growth in segments(part)), default=1) if part.trend else 1
    return peak * growth + sum(_amounts(spike.quantity, pool.units)[1] for spike in part.spikes)


def use_of(
    records: Repositories,
    pool: Pool,
    tenants: Collection[str],
    start: datetime,
    end: datetime,
    now: datetime,
) -> Use:
    taken = records.consumption.taken(pool.name, tenants, start, now)
    return use_in(taken, pool, to_instant(start), to_instant(end))


def use_in(taken: Iterable[Taken], pool: Pool, start: int, end: int) -> Use:
    """Add up the parts. Of the owners in one slot, only the largest at each instant counts."""
    return _added(changes_in(taken, pool, start, end), start, end)


def changes_in(taken: Iterable[Taken], pool: Pool, start: int, end: int) -> list[_Changes]:
    slots: dict[str, dict[str, list[_Changes]]] = {}
    steps = 0
    for each in taken:
        opens = max(start, to_instant(each.since) if each.since else -NEVER)
        for changes in _changes(each.part, pool, opens, min(end, to_instant(each.until))):
            if each.is_best_effort:
                changes[1][:, 1] = 0
            slots.setdefault(each.slot, {}).setdefault(each.owner, []).append(changes)
            if (steps := steps + len(changes[0])) > STEPS:
                raise LimitReached(
                    f"The calendars under one quota or share change more than {STEPS:,} times "
                    "in the span that must be checked, which is the limit. "
                    "Use longer periods or an earlier end."
                )
    every: list[_Changes] = []
    for owners in slots.values():
        first, *rivals = owners.values()
        every += [_most([_added(own, start, end) for own in owners.values()])] if rivals else first
    return every


def _changes(part: Part, pool: Pool, start: int, end: int) -> Iterator[_Changes]:
    start, end = max(start, to_instant(part.start)), min(end, to_instant(part.end))
    if start >= end:
        return
    # One more row, for the idle level.
    table = np.array([*(_amounts(i.quantity, pool.units) for i in part.intervals), (0, 0)])
    for calendar, growth in segments(part):
        instants, levels = calendar.steps(start, end)
        if len(instants):
            amounts = np.diff(table[levels] * growth, axis=0, prepend=0, append=0)
            yield np.append(instants, min(end, calendar.end)), amounts
    for spike in part.spikes:
        span = max(start, to_instant(spike.start)), min(end, to_instant(spike.end))
        if span[0] < span[1]:
            yield np.array(span), np.outer([1, -1], _amounts(spike.quantity, pool.units))


@lru_cache(maxsize=4096)
def _amounts(quantity: Quantity, units: str) -> tuple[float, float]:
    values, probs = np.array(points_of(quantity)).T
    size = float(conversion(quantity.units, units))
    return values @ probs / probs.sum() * size, values[-1] * size


def _added(changes: Sequence[_Changes], start: int, end: int) -> Use:
    instants, places = np.unique(
        np.concatenate([[start, end], *(at for at, _ in changes)]), return_inverse=True
    )
    amounts = np.concatenate([np.zeros((2, 2)), *(by for _, by in changes)])
    by = np.array([np.bincount(places, column) for column in amounts.T], np.float64)
    return Use(instants, *levels_of(by, np.abs(amounts).max()))


def levels_of(changes: Floats, largest: float) -> Floats:
    """Add up each row of changes."""
    sums = changes.cumsum(axis=1)
    # What rounding leaves of amounts that have cancelled out.
    sums[sums < 1e-11 * largest] = 0
    return sums


def _most(uses: Sequence[Use]) -> _Changes:
    at = np.unique(np.concatenate([use.instants for use in uses]))
    most = np.max([(use.level_at(at), use.peak_at(at)) for use in uses], axis=0)
    return at, np.diff(most.T, axis=0, prepend=0)
