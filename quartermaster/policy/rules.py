"""Enforcing a tenant's quotas and usage SLAs, and reporting how much of each it has used."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from operator import attrgetter

import numpy as np

from quartermaster.model.agreements.agreement import earliest
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.errors import LimitReached
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import Entitlement, MostBooked, Policy, PolicyRefused, Quota, Sla
from quartermaster.model.time.instants import (
    DAY,
    HOUR,
    LAST_INSTANT,
    MICROSECOND,
    Span,
    joined,
    to_instant,
)
from quartermaster.policy.breaches import Breach, SpanCheck, is_clearly_within
from quartermaster.policy.running_sums import RunningSum, running_sum
from quartermaster.policy.use import Use, most_of, use_in
from quartermaster.store.database import Repositories
from quartermaster.store.usage.consumption import Taken, Unmet

# Use rises only where something starts or grows, and calendars repeat within this after that.
_REPEATS_WITHIN = 400 * DAY
# Every date falls on every weekday within this, even across a century that has no leap day.
_MEETS_WITHIN = 41 * 366 * DAY
# The changes of level that are read towards that far, before an upper bound is tried for the rest.
_FAR_STEPS = 200_000
_CYCLES = {
    Recurrence.HOURLY: HOUR,
    Recurrence.DAILY: DAY,
    Recurrence.WEEKLY: 7 * DAY,
    Recurrence.MONTHLY: 28 * DAY,
    Recurrence.YEARLY: 365 * DAY,
}
# How long a refusal for lack of room counts as someone being short.
_SHORT_FOR = timedelta(days=1)

Rule = Sla | Quota


def consumer_of(rule: Rule) -> str:
    return rule.consumer if isinstance(rule, Sla) else rule.tenant


def window_of(rule: Rule) -> timedelta:
    if isinstance(rule, Sla):
        return max(rule.epoch.interval, rule.burst.interval)
    return rule.window or timedelta(0)


class Rules:
    """One tenant's rules. A checked request replaces what is in `slot`: an agreement, or holds."""

    def __init__(
        self,
        records: Repositories,
        tenant: str,
        pools: Mapping[str, Pool],
        now: datetime,
        slot: str | None = None,
        *,
        best_effort: bool = False,
    ) -> None:
        self._records, self._tenant, self._pools = records, tenant, pools
        self._now, self._slot, self._best_effort = now, slot, best_effort
        self._sharing = records.settings.get().sharing
        self._rules = [
            rule
            for rule in self._sharing.rules_for(tenant)
            if rule.pool in pools and (isinstance(rule, Quota) or rule.policy != Policy.NO_LIMIT)
        ]
        self._taken: dict[Rule, tuple[RunningSum, list[Taken], list[Taken]]] = {}
        self._uses: dict[tuple[Rule, Span], tuple[Use, Use]] = {}

    def check(self, parts: Sequence[Part]) -> None:
        if refusal := self.refusal(parts, True):
            raise refusal

    def refusal(self, parts: Sequence[Part], has_room: bool) -> PolicyRefused | None:
        """Return the refusal for the first rule that the parts break, or None.

        Without room, only commitments are checked: they decide whether the request may wait.
        """
        for rule in self._rules:
            here = [part for part in parts if part.pool == rule.pool]
            applies = has_room or (isinstance(rule, Sla) and rule.policy is Policy.COMMITMENT)
            if here and applies and (breach := self._breach(rule, here, has_room)):
                wait = breach.wait if has_room else None
                cure = "Ask for less or for another time." if wait else "Ask for less."
                return PolicyRefused(f"The {rule} {breach.problem} {cure}", rule.pool, wait)
        return None

    def note_shortfall(self, parts: Sequence[Part], shortfall: Shortfall) -> bool:
        """Record unmet demand if the request was within the tenant's share. Return whether so."""
        here = [part for part in parts if part.pool == shortfall.pool and not part.duration]
        own = [r for r in self._rules if r.pool == shortfall.pool]
        everywhere = [(0, LAST_INSTANT)]
        if not (here and self._is_lent(shortfall.pool) and any(isinstance(r, Sla) for r in own)):
            return False
        if any(self._breach(rule, here, True, everywhere) for rule in own):
            return False
        demand = Unmet(self._tenant, shortfall.start, shortfall.end)
        self._records.consumption.add_unmet(
            shortfall.pool, demand, self._now + _SHORT_FOR, self._now
        )
        return True

    def note_booking(self, parts: Sequence[Part]) -> None:
        for pool in filter(self._is_lent, {part.placed_in for part in parts}):
            self._records.consumption.forget_unmet(pool, self._tenant)

    def use_until_now(self, rule: Rule) -> Use:
        now = to_instant(self._now)
        return self._use_under(rule, (now, now))[0]

    def most_booked(
        self, rule: Rule, window: timedelta | None
    ) -> tuple[MostBooked | None, MostBooked | None]:
        """Return the most that is booked from now on: at once, and in one window."""
        pool, now = self._pools[rule.pool], to_instant(self._now)
        summed, apart, _ = self._taken_under(rule)
        parts = [each.part for each in (*summed.taken(), *apart) if each.counts_after(self._now)]
        last = min(max([now + 1, *(to_instant(part.end) for part in parts)]), LAST_INSTANT)
        rises = {now, *(max(to_instant(time), now) for part in parts for time in _rises(part))}
        checks = []
        try:
            for span in joined((rise, min(rise + _REPEATS_WITHIN, last)) for rise in rises):
                others, nothing = self._use_under(rule, span)
                checks.append(SpanCheck(pool, others, nothing, nothing, span))
        except LimitReached:
            return None, None
        levels = [check.most_at_once(rule) for check in checks]
        hours = [check.most_hours(window) for check in checks] if window else []
        amount = attrgetter("amount")
        return max(levels, key=amount), max(hours, key=amount, default=None)

    def _is_lent(self, pool: str) -> bool:
        return any(
            (sla.pool, sla.policy) == (pool, Policy.EXTENSIBLE) for sla in self._sharing.slas
        )

    def _breach(
        self, rule: Rule, parts: list[Part], has_room: bool, contention: list[Span] | None = None
    ) -> Breach | None:
        pool = self._pools[rule.pool]
        asked = [
            Taken(self._tenant, "", "", part, self._now, None, self._best_effort) for part in parts
        ]

        def breach_in(span: Span) -> Breach | None:
            others, replaced = self._use_under(rule, span)
            wanted = use_in(asked, pool, *_reach(rule, span))
            if isinstance(rule, Quota) and is_clearly_within(rule, others, wanted):
                return None
            check = SpanCheck(pool, others, replaced, wanted, span)
            if isinstance(rule, Quota):
                return check.quota_breach(rule)
            short = self._contention(rule) if contention is None else contention
            return check.sla_breach(rule, self._sharing.shares(rule), short, has_room)

        return next(filter(None, map(breach_in, self._spans(rule, parts))), None)

    def _use_under(self, rule: Rule, span: Span) -> tuple[Use, Use]:
        """Return the use that stays, and the future of the agreement that is replaced."""
        if (rule, span) not in self._uses:
            pool, reach = self._pools[rule.pool], _reach(rule, span)
            summed, apart, replaced = self._taken_under(rule)
            others = summed.use(pool, *reach)
            if apart:
                others = others.plus(use_in(apart, pool, *reach))
            self._uses[rule, span] = others, use_in(replaced, pool, *reach)
        return self._uses[rule, span]

    def _taken_under(self, rule: Rule) -> tuple[RunningSum, list[Taken], list[Taken]]:
        """Return the running sum, what else stays, and what is replaced."""
        if rule not in self._taken:
            members, now = self._sharing.members_of(consumer_of(rule)), self._now
            pool, window = self._pools[rule.pool], window_of(rule)
            summed, rest = _taken(self._records, pool, members, window, now, self._slot)
            apart, replaced = [], []
            for each in rest:
                if each.slot != self._slot:
                    apart.append(each)
                elif each.owner == self._slot:
                    apart.append(each._replace(until=earliest(each.until, now)))
                    replaced.append(each._replace(since=now))
            self._taken[rule] = summed, apart, replaced
        return self._taken[rule]

    def _contention(self, sla: Sla) -> list[Span]:
        if sla.policy is not Policy.EXTENSIBLE:
            return []
        return joined(
            (to_instant(demand.start), to_instant(demand.end))
            for demand in self._records.consumption.unmet(sla.pool, self._now)
            if not self._sharing.is_member(demand.tenant, sla.consumer)
        )

    def _spans(self, rule: Rule, parts: Sequence[Part]) -> Iterator[Span]:
        """Yield the spans in which the parts could first break the rule, the cheap ones first."""
        first = to_instant(max(min(part.start for part in parts), self._now))
        last = min(max(to_instant(part.end) for part in parts), LAST_INSTANT)
        if last - first <= _REPEATS_WITHIN:
            yield from joined([(first, last)])
            return
        summed, apart, _ = self._taken_under(rule)
        since = self._now - window_of(rule)
        every = [*parts, *(e.part for e in (*summed.taken(), *apart) if e.counts_after(since))]
        rises = {max(to_instant(time), first) for part in every for time in _rises(part)}

        def after_rises(horizon: int) -> list[Span]:
            return joined((rise, min(rise + horizon, last)) for rise in rises)

        running = [part for part in every if to_instant(part.end) > first]
        near = after_rises(_horizon(running))
        yield from near
        if near and near != (far := after_rises(_MEETS_WITHIN)):
            unchecked = near[0][1] - window_of(rule) // MICROSECOND
            later = [part for part in running if to_instant(part.end) > unchecked]
            if not self._stays_within(rule, parts, later, near):
                yield from far

    def _stays_within(
        self, rule: Rule, parts: Sequence[Part], later: Sequence[Part], checked: Sequence[Span]
    ) -> bool:
        """Whether the rule holds past the checked spans, however the `later` parts coincide."""
        pool = self._pools[rule.pool]
        if not (irregular := [part for part in later if not _repeats_weekly(part)]):
            return True
        # Together, the others do nothing that they have not done in the checked spans.
        seen = max(self._use_under(rule, span)[0].peaks.max() for span in checked)
        seen += sum(most_of(part, pool) for part in parts if _repeats_weekly(part))
        regular = sum(most_of(part, pool) for part in later if _repeats_weekly(part))
        most = float(min(seen, regular)) + sum(most_of(part, pool) for part in irregular)
        if isinstance(rule, Sla):
            return most < min(self._sharing.shares(rule)) * pool.capacity
        hours = most * (window_of(rule) / timedelta(hours=1))
        limits = (most, rule.peak), (hours, rule.unit_hours)
        return all(limit is None or amount <= limit for amount, limit in limits)


def _taken(
    records: Repositories,
    pool: Pool,
    tenants: Collection[str],
    window: timedelta,
    now: datetime,
    slot: str | None = None,
) -> tuple[RunningSum, list[Taken]]:
    """Return the running sum, and what it leaves out: best effort, held slots and this slot."""
    rest = list(records.consumption.beside_agreements(pool.name, tenants, now - window, now))
    slots = {each.slot for each in rest if not each.is_best_effort} | ({slot} if slot else set())
    for own in records.consumption.agreed(pool.name, slots, now, tenants).values():
        rest += own
    return running_sum(records, pool, tenants, window, now, slots), rest


def _reach(rule: Rule, span: Span) -> Span:
    margin = window_of(rule) // MICROSECOND
    return span[0] - margin, span[1] + margin + 1


def _repeats_weekly(part: Part) -> bool:
    """Whether the part does the same each week, or has no series at all."""
    cycle = _CYCLES.get(part.recurrence, _MEETS_WITHIN)
    return part.recurrence is Recurrence.NONE or cycle <= 7 * DAY


def _horizon(parts: Sequence[Part]) -> int:
    """Return how long after a rise the series may first coincide, as far as can be afforded."""
    series = [part for part in parts if part.recurrence is not Recurrence.NONE]
    if all(map(_repeats_weekly, series)):
        return _REPEATS_WITHIN
    pace = sum(
        len(p.intervals) / (_CYCLES.get(p.recurrence) or p.intervals[-1].offset // MICROSECOND)
        for p in series
    )
    return min(max(int(_FAR_STEPS / pace), _REPEATS_WITHIN), _MEETS_WITHIN)


def _rises(part: Part) -> Iterator[datetime]:
    yield part.start
    yield from (spike.start for spike in part.spikes)
    yield from (skip.end for skip in part.skips)
    if part.recurrence == "NONE":
        yield from (part.start + interval.offset for interval in part.intervals[1:])
    if part.trend and (grown := earliest(part.trend.until, part.end)):
        yield grown - _REPEATS_WITHIN // 2 * MICROSECOND


def entitlements_of(
    records: Repositories, tenant: str, pools: Mapping[str, Pool], now: datetime
) -> Iterator[Entitlement]:
    sharing, rules = records.settings.get().sharing, Rules(records, tenant, pools, now)
    for rule in sharing.rules_for(tenant):
        if (pool := pools.get(rule.pool)) is None:
            continue
        use, instant = rules.use_until_now(rule), np.array([to_instant(now)])
        policy, peak, hours, window = None, None, None, None
        if isinstance(rule, Quota):
            peak, hours, window = rule.peak, rule.unit_hours, rule.window
        elif (policy := rule.policy) is Policy.COMMITMENT:
            epoch, peak = (share * pool.capacity for share in sharing.shares(rule))
            window = rule.epoch.interval
            hours = epoch * (window / timedelta(hours=1))
        elif policy is not Policy.NO_LIMIT:
            peak = sharing.shares(rule)[0] * pool.capacity
        booked = rules.most_booked(rule, window) if policy is not Policy.NO_LIMIT else (None, None)
        yield Entitlement(
            rule=str(rule),
            pool=pool.name,
            units=pool.units,
            policy=policy,
            peak=None if peak is None else _round(peak),
            unit_hours=None if hours is None else _round(hours),
            window=window,
            used_now=_round((use.level_at if policy else use.peak_at)(instant)[0]),
            used_unit_hours=_round(use.unit_hours(now - window, now)) if window else None,
            booked_peak=None if peak is None else booked[0],
            booked_unit_hours=booked[1],
        )


def _round(amount: float) -> float:
    return float(f"{amount:.12g}")
