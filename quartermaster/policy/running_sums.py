"""The use under one rule as a running sum, so that a check adds up only what has changed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

import numpy as np

from quartermaster.model.errors import LimitReached
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, Ints, Span, to_instant
from quartermaster.planner.probability.distributions import Floats
from quartermaster.policy.use import STEPS, Use, changes_in, levels_of, use_in
from quartermaster.store.database import Repositories
from quartermaster.store.usage.consumption import Taken

# A sum is made for this far ahead, and made anew once less than the least is left.
_AHEAD, _LEAST_AHEAD = 1100 * DAY, 900 * DAY
# It is also made anew after losing this many times what it holds, lest rounding errors grow.
_MOST_TURNOVER = 100


@dataclass(frozen=True)
class _Total:
    """By how much the use changes at each instant of a span."""

    span: Span
    instants: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # Rows: the change of the expected amount and of the peak, and how many changes meet there.
    changes: Floats = field(default_factory=lambda: np.zeros((3, 0)))
    removed: float = 0

    def adding(self, taken: list[Taken], pool: Pool, sign: int = 1) -> "_Total":
        if not (every := changes_in(taken, pool, *self.span)):
            return self
        at, places = np.unique(np.concatenate([at for at, _ in every]), return_inverse=True)
        amounts = np.concatenate([by for _, by in every])
        by = np.array([np.bincount(places, column) for column in (*amounts.T, None)])
        places = self.instants.searchsorted(at)
        is_new = self.instants.searchsorted(at, "right") == places
        instants = np.insert(self.instants, places[is_new], at[is_new])
        changes = np.insert(self.changes, places[is_new], 0, axis=1)
        changes[:, instants.searchsorted(at)] += sign * by
        if sign > 0:
            return _Total(self.span, instants, changes, self.removed)
        left, removed = changes[2] > 0, self.removed + np.abs(amounts).max()
        return _Total(self.span, instants[left], changes[:, left], removed)

    @property
    def is_worn(self) -> bool:
        return bool(self.removed and self.removed > _MOST_TURNOVER * self._largest)

    @cached_property
    def _largest(self) -> float:
        return float(np.abs(self.changes[:2]).max(initial=0))

    @cached_property
    def use(self) -> Use:
        return Use(self.instants, *levels_of(self.changes[:2], self._largest))


@dataclass(frozen=True)
class RunningSum:
    """Some agreements, by revision, and their use. It never changes, so threads can share it."""

    span: Span = (0, 0)
    agreements: Mapping[str, list[Taken]] = field(default_factory=dict)
    # None if the calendars change too often to be added up for the whole span.
    total: _Total | None = None

    def taken(self) -> list[Taken]:
        return [each for own in self.agreements.values() for each in own]

    def use(self, pool: Pool, start: int, end: int) -> Use:
        total, covers = self.total, self.span[0] <= start and end < self.span[1]
        if total and covers and total.changes[2].sum() <= STEPS:
            return total.use.between(start, end)
        return use_in(self.taken(), pool, start, end)

    def changed(
        self,
        pool: Pool,
        gone: Collection[str],
        new: Mapping[str, list[Taken]],
        since: int,
        now: int,
    ) -> "RunningSum":
        is_current = self.span[0] <= since and now + _LEAST_AHEAD <= self.span[1]
        if is_current and not gone and not new:
            return self
        agreements = {**self.agreements, **new}
        lost = [each for revision in gone for each in agreements.pop(revision)]
        span = self.span if is_current else (since - DAY, now + _AHEAD)
        bare = RunningSum(span, agreements)
        if is_current and not self.total:
            return bare
        try:
            if is_current and self.total and len(gone) <= len(agreements):
                added = [each for own in new.values() for each in own]
                total = self.total.adding(added, pool).adding(lost, pool, -1)
                if not total.is_worn:
                    return RunningSum(span, agreements, total)
            return RunningSum(span, agreements, _Total(span).adding(bare.taken(), pool))
        except LimitReached:
            return bare


@dataclass
class _Latest:
    sum: RunningSum = RunningSum()


@lru_cache(maxsize=1024)
def _latest(*_rule: object) -> _Latest:
    return _Latest()


def running_sum(
    records: Repositories,
    pool: Pool,
    tenants: Collection[str],
    window: timedelta,
    now: datetime,
    without: Collection[str],
) -> RunningSum:
    """Return the use of the tenants' agreements, except those whose keys are in `without`.

    The last sum is compared with the revisions that this transaction sees, so other servers and
    rollbacks cannot leave it wrong. The pool's change list would not do: it lacks renewals,
    agreements at peers and this transaction's own changes.
    """
    consumption, since = records.consumption, now - window
    latest = _latest(consumption.database, pool.name, pool.units, frozenset(tenants), window)
    last, revisions = latest.sum, consumption.revisions(tenants, since, now, without)
    new = consumption.agreed(pool.name, revisions.difference(last.agreements), now)
    gone = last.agreements.keys() - revisions - new.keys()
    new = {revision: own for revision, own in new.items() if revision not in last.agreements}
    latest.sum = found = last.changed(pool, gone, new, to_instant(since), to_instant(now))
    return found
