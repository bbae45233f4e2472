"""Checking a request against one quota or usage SLA, within one span of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from quartermaster.model.pools import Pool
from quartermaster.model.sharing import MostBooked, Policy, Quota, Sla
from quartermaster.model.time.instants import HOUR, LAST_INSTANT, MICROSECOND, Ints, Span, to_time
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import with_units
from quartermaster.planner.probability.distributions import Floats
from quartermaster.policy.decisions import Situation, allows
from quartermaster.policy.use import Use, union

_TOLERANCE = 1 + 1e-9
_BOUNDING_WINDOWS = 2000


@dataclass(frozen=True)
class Breach:
    problem: str
    # How much later the request might keep the rule. None if no time would do.
    wait: timedelta | None


def is_clearly_within(quota: Quota, others: Use, asked: Use) -> bool:
    """Whether a quick upper bound keeps the quota. If not, a SpanCheck must decide."""
    if quota.peak is not None:
        at = asked.instants
        inside = np.maximum.reduceat(others.peaks, others.instants.searchsorted(at, "right") - 1)
        # reduceat leaves out the step in which the next instant falls.
        most = np.maximum(inside[:-1], others.peak_at(at[1:] - 1)) + asked.peaks[:-1]
        if (most[asked.peaks[:-1] > 0] > quota.peak).any():
            return False
    if quota.unit_hours is None or quota.window is None:
        return True
    length, first, last = quota.window // MICROSECOND, asked.instants[0], asked.instants[-1]
    if (others.levels.max() + asked.levels.max()) * length / HOUR <= quota.unit_hours:
        return True
    # Each window lies within one of these, which are a step longer.
    step = (last - first) // _BOUNDING_WINDOWS + 1
    ends = np.arange(first, last + step, step)
    hours = others.hours_within(length + step, ends) + asked.hours_within(length + step, ends)
    return bool(hours.max() <= quota.unit_hours)


class SpanCheck:
    """Checks one span. A rule binds only where the request takes more than what it replaces."""

    def __init__(self, pool: Pool, others: Use, replaced: Use, asked: Use, span: Span) -> None:
        self._pool, self._others, self._asked, self._span = pool, others, asked, span
        self._before, self._after = others.plus(replaced), others.plus(asked)
        instants = union(self._before.instants, np.append(self._after.instants, span[0]))
        self._instants = instants[instants >= span[0]]
        self._within = self._instants[self._instants < span[1]]

    def quota_breach(self, quota: Quota) -> Breach | None:
        if quota.peak is not None:
            at = self._within
            after = self._after.peak_at(at)
            over = after > np.maximum(quota.peak, self._before.peak_at(at)) * _TOLERANCE
            if over.any():
                others, asked = self._others_under(quota, at), self._asked.peak_at(at)
                return self._level_breach(at, over, others, asked, quota.peak)
        if quota.unit_hours is None or quota.window is None:
            return None
        length = quota.window // MICROSECOND
        at = self._turns(length)
        after = self._after.hours_within(length, at)
        adds = after > self._before.hours_within(length, at) * _TOLERANCE + 1e-9
        over = (after > quota.unit_hours * _TOLERANCE) & adds
        if not over.any():
            return None
        worst = int(at[np.argmax(after.round(6) * over)])
        return self._hours_breach(worst, length, quota.unit_hours)

    def sla_breach(
        self, sla: Sla, shares: tuple[float, float], contention: Sequence[Span], has_room: bool
    ) -> Breach | None:
        capacity = self._pool.capacity or 1
        at = np.union1d(self._within, [edge for edge, _ in contention] or self._within)
        at = at[(at >= self._span[0]) & (at < self._span[1])]
        asked, others = self._asked.level_at(at), self._others_under(sla, at)
        situation = Situation(
            request=asked / capacity,
            burst_use=others / capacity,
            epoch_use=0,
            epoch_limit=shares[0],
            burst_limit=shares[1],
            has_room=has_room,
            contention=sum((start <= at) & (at < end) for start, end in contention),
        )
        if (over := self._grows(at) & ~allows(sla.policy, situation)).any():
            bursts = sla.policy is Policy.COMMITMENT and has_room
            breach = self._level_breach(at, over, others, asked, shares[bursts] * capacity)
            return replace(breach, problem=breach.problem + _reason(sla.policy, has_room))
        return self._epoch_breach(sla, situation) if sla.policy is Policy.COMMITMENT else None

    def most_at_once(self, rule: Quota | Sla) -> MostBooked:
        """Return the highest level that a request in the span could be added to."""
        return _highest(self._others_under(rule, self._within), self._within)

    def most_hours(self, window: timedelta) -> MostBooked:
        """Return the fullest window that a request in the span could be added to."""
        at = self._turns(length := window // MICROSECOND)
        return _highest(self._others.hours_within(length, at), at)

    def _others_under(self, rule: Quota | Sla, at: Ints) -> Floats:
        """Return the level of the other bookings, as the rule counts it."""
        if isinstance(rule, Quota):
            return self._others.peak_at(at)
        levels = self._others.level_at(at)
        if rule.policy is Policy.COMMITMENT:
            burst = rule.burst.interval // MICROSECOND
            levels = np.maximum(levels, self._others.hours_within(burst, at) * HOUR / burst)
        return levels

    def _epoch_breach(self, sla: Sla, situation: Situation) -> Breach | None:
        """Check the epoch limit when each occurrence starts, and once it has run for an epoch."""
        length, capacity = sla.epoch.interval // MICROSECOND, self._pool.capacity or 1
        at = self._turns(length)
        starts = self._after.level_at(at) > self._after.level_at(at - 1) * _TOLERANCE
        runs_on = (self._asked.level_at(at) > 0) & (at - self._opened(at) >= length)
        after = self._after.hours_within(length, at)
        adds = self._grows(at) | (after > self._before.hours_within(length, at) * _TOLERANCE + 1e-9)
        use = after * HOUR / length / capacity
        epoch = replace(situation, request=-1, burst_use=0, epoch_use=use, contention=False)
        if not (over := (starts | runs_on) & adds & ~allows(sla.policy, epoch)).any():
            return None
        most = situation.epoch_limit * capacity * length / HOUR
        return self._hours_breach(int(at[np.argmax(over)]), length, most)

    def _grows(self, at: Ints) -> Any:
        return self._after.level_at(at) > self._before.level_at(at) * _TOLERANCE

    def _turns(self, length: int) -> Ints:
        at = union(self._instants, self._after.instants + length)
        return at[(at >= self._span[0]) & (at <= self._span[1] + length)]

    def _opened(self, at: Ints) -> Ints:
        """Return, for each instant, when the request last rose from zero."""
        asked = self._asked
        rises = (asked.levels > 0) & (np.append(0, asked.levels[:-1]) == 0)
        opens = np.append(asked.instants[0], asked.instants[rises])
        return opens[np.maximum(opens.searchsorted(at, "right") - 1, 0)]

    def _level_breach(
        self, at: Ints, over: Any, others: Floats, asked: Floats, most: float
    ) -> Breach:
        nth = int(np.argmax(np.where(over, others + asked, -1).round(9)))
        until = int(self._instants[self._instants.searchsorted(at[nth], "right")])
        # Past the span, it is not known when that ends.
        span = describe_span(to_time(at[nth]), to_time(until) if until <= self._span[1] else None)
        left = with_units(f"{max(most - others[nth], 0):.6g}", self._pool.units)
        return Breach(
            f"leaves {left} {span}, and this takes {asked[nth]:.6g}.",
            None if asked[nth] > most else (until - int(self._opened(at)[nth])) * MICROSECOND,
        )

    def _hours_breach(self, end: int, length: int, most: float) -> Breach:
        later = union(self._others.instants, self._others.instants + length)
        later = np.append(end, later[later > end])
        others = self._others.hours_within(length, later)
        asked = float(self._asked.hours_within(length, np.array([end]))[0])
        wait = None
        if asked <= most * _TOLERANCE:
            # The others' hours slide out of the window evenly between two turns.
            nth = max(int(np.argmax(others <= max(most - asked, 0) + 1e-9)), 1)
            free = np.interp(most - asked, others[[nth, nth - 1]], later[[nth, nth - 1]] - end)
            wait = timedelta(minutes=max(np.ceil(round(free * 60 / HOUR, 6)), 1))
        return Breach(
            f"leaves {max(most - others[0], 0):.6g} unit-hours "
            f"{describe_span(to_time(end - length), to_time(end))}, and this takes {asked:.6g}.",
            wait,
        )


def _highest(amounts: Floats, at: Ints) -> MostBooked:
    nth = int(np.argmax(amounts.round(6)))
    # Rounded up, so that all of what is left can be booked.
    amount = float(np.ceil(round(amounts.max() * 1e6, 3)) / 1e6)
    return MostBooked(amount, to_time(min(int(at[nth]), LAST_INSTANT)))


def _reason(policy: Policy, has_room: bool) -> str:
    if policy is Policy.EXTENSIBLE:
        return " More is lent only while nobody else is short."
    if policy is Policy.COMMITMENT:
        return " A burst must stay below its limit." if has_room else " The pool is full then."
    return ""
