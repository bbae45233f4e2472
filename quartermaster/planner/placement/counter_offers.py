"""Counter-offers: the nearest terms that fit, for an offer that does not."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import islice

from quartermaster.model import limits
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import Change, ChangeKind
from quartermaster.model.agreements.parts import Part, Recurrence, Term
from quartermaster.model.agreements.quantities import Constant, Quantity, Range, is_zero
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.deviations import Skip
from quartermaster.model.time.instants import MICROSECOND
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.text import (
    describe_offset,
    describe_shift,
    describe_span,
)
from quartermaster.model.units import format_amount, format_with_units
from quartermaster.planner.placement.arrangement import arrange, first_preference
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.matching import substitute_pools
from quartermaster.planner.placement.shifting import earliest_permitted, shifted, stretch_at
from quartermaster.planner.placement.shrinking import amount_in, largest_permitted, largest_ranges
from quartermaster.planner.probability.points import cap_step, capped_at, points_of

_CYCLES = {Recurrence.DAILY: timedelta(days=1), Recurrence.WEEKLY: timedelta(days=7)}
_HALF_A_DAY = timedelta(hours=12)
# How many moves are tried after a whole search, and in all, with clashes that are quick to find.
_STEPS, _QUICK_STEPS = 8, 32
# The most clashes of a series that are skipped, and how many of them a description names.
_CLASHES, _CLASHES_NAMED = 16, 3


CounterOffer = tuple[Offer, tuple[Change, ...]]


def counter_offers(
    context: PlanningContext, offer: Offer, leeway: Sequence[Leeway], *, at_other_times: bool = True
) -> Iterator[CounterOffer]:
    """Yield at most one counter-offer for each way to fit, best first. Each changes one thing."""
    search = _Alternatives(context, first_preference(context, offer), leeway)
    seen = []
    for kind, parts in search.each_kind(at_other_times):
        if parts and (found := search.arranged(kind, parts)) and found[0] not in seen:
            seen.append(found[0])
            yield found[0], (*found[1], *left_out(offer, found[0]))


def at_a_cheaper_time(
    context: PlanningContext,
    offer: Offer,
    leeway: Sequence[Leeway],
    cheap_hours: Callable[[Sequence[Part], datetime], list[datetime]],
    cost: Callable[[Sequence[Part]], Decimal],
) -> Iterator[CounterOffer]:
    """Yield the offer at the cheapest (then nearest) time that fits, if that costs less."""
    draft = first_preference(context, offer)
    search, parts = _Alternatives(context, draft, leeway), draft.parts
    firsts = (next(occurrences(part, context.now), None) for part in parts)
    if (first := min((each.start for each in firsts if each), default=None)) is None:
        return
    deltas = sorted((opening - first for opening in cheap_hours(parts, first)), key=abs)
    moved = [tuple(search.rotated(part, delta) for part in parts) for delta in deltas]
    for each in sorted((each for each in moved if cost(each) < cost(parts)), key=cost):
        found = search.arranged(ChangeKind.OTHER_TIME_OF_DAY, each)
        if found and cost(found[0].parts) < cost(parts):
            changes = (replace(c, description=f"Cheaper. {c.description}") for c in found[1])
            yield found[0], (*changes, *left_out(offer, found[0]))
            return


def left_out(asked: Offer, arranged: Offer) -> tuple[Change, ...]:
    ignored = (part for part in arranged.ignored if part not in asked.ignored)
    return tuple(Change(ChangeKind.LEFT_OUT, part.name, "Left out.") for part in ignored)


class _Alternatives:
    def __init__(self, context: PlanningContext, draft: Offer, leeway: Sequence[Leeway]) -> None:
        self._context, self._draft, self._leeway = context, draft, leeway
        self._required = [part for part in draft.parts if not part.is_optional] or list(draft.parts)

    def each_kind(
        self, at_other_times: bool
    ) -> Iterator[tuple[ChangeKind, tuple[Part, ...] | None]]:
        yield ChangeKind.OTHER_POOL, self._repaired(self._in_other_pool)
        yield ChangeKind.LATER_START, self._later() if at_other_times else None
        # It takes less, and a kind of its own would be unknown to clients of the first release.
        yield ChangeKind.SMALLER, self._repaired(self._without_clashes)
        yield ChangeKind.SMALLER, self._permitted(self._repaired(self._smaller))
        yield ChangeKind.OTHER_TIME_OF_DAY, self._at_other_time_of_day() if at_other_times else None
        yield ChangeKind.OTHER_SHAPE, self._repaired(self._reshaped)

    def arranged(self, kind: ChangeKind, parts: tuple[Part, ...]) -> CounterOffer | None:
        """Make a counter-offer of the parts, if they differ, fit and are within the leeway."""
        context, before = self._context, {part.name: part for part in self._draft.parts}
        try:
            counter = arrange(context, replace(self._draft, parts=parts))
        except (InvalidOffer, NoCapacity, PolicyRefused):
            return None
        changed = {part.name for part in parts if part != before[part.name]}
        moved = [(before[part.name], part) for part in counter.parts if part.name in changed]
        if not moved or not all(self.allows(*pair) for pair in moved):
            return None
        return counter, tuple(
            Change(kind, new.name, _describe_change(kind, old, new, context)) for old, new in moved
        )

    def allows(self, asked: Part, offered: Part) -> bool:
        if any(asked.term(term) != offered.term(term) for term in self._fixed(asked)):
            return False
        return all(bounds.allows(asked, offered) for bounds in self._leeway_of(asked))

    def _fixed(self, part: Part) -> set[Term]:
        fixed = {*part.fixed, *((Term.START,) if self._context.has_started(part) else ())}
        # A fixed range is granted at some constant within it, which is no change.
        return fixed - {Term.INTERVALS} if part.has_ranges else fixed

    def _leeway_of(self, part: Part) -> list[Leeway]:
        return [bounds for bounds in self._leeway if bounds.part in (None, part.name)]

    def _repaired(self, repair: Callable[[Part], Part | None]) -> tuple[Part, ...] | None:
        """Apply `repair` to each part that does not fit beside those before it."""
        context, repaired = self._context, {}
        with ExitStack() as stack:
            for part in self._required:
                # The offer was refused, so a part that is alone needs no second look.
                alone = len(self._draft.parts) == 1
                if (fitting := repair(part) if alone or context.shortfall(part) else part) is None:
                    return None
                repaired[part.name] = fitting
                if part is not self._required[-1]:
                    stack.enter_context(context.tentative(fitting))
        return tuple(repaired.get(part.name, part) for part in self._draft.parts)

    def _in_other_pool(self, part: Part) -> Part | None:
        pools = substitute_pools(part, self._context.pool_of(part), self._context.pools)
        for moved in (replace(part, pool=pool.name) for pool in pools):
            if self.allows(part, moved) and self._context.fits(moved):
                return moved
        return None

    def _can_slide(self, part: Part) -> bool:
        ends = {Term.START} if part.end is None else {Term.START, Term.END}
        return not (ends & self._fixed(part) or part.trend or part.skips or part.spikes)

    def _later(self) -> tuple[Part, ...] | None:
        movers = [part for part in self._required if self._can_slide(part)]
        stayers = [part for part in self._required if not self._can_slide(part)]
        if not movers or self._context.first_shortfall(stayers):
            return None
        room = [shift for p in movers for b in self._leeway_of(p) for shift in b.latest_shifts(p)]
        with self._context.tentative(*stayers):
            moved = earliest_permitted(self._context, movers, stayers, min(room, default=None))
        if moved is None:
            return None
        by_name, shift = {part.name: part for part in moved}, moved[0].start - movers[0].start
        return tuple(
            by_name.get(part.name) or (shifted(part, shift) if self._can_slide(part) else part)
            for part in self._draft.parts
        )

    def _at_other_time_of_day(self) -> tuple[Part, ...] | None:
        """Move by up to half a day: a one-off earlier, a daily or weekly series either way."""
        series = any(part.recurrence in _CYCLES for part in self._required)
        deltas = [delta for way in (-1, 1)[: 1 + series] if (delta := self._nearest_delta(way))]
        if not deltas:
            return None
        return tuple(self.rotated(part, min(deltas, key=abs)) for part in self._draft.parts)

    def _nearest_delta(self, way: int) -> timedelta | None:
        delta, parts = timedelta(0), self._required
        searches = 0
        for _ in range(_QUICK_STEPS):
            quick = ((part, *clash) for part in parts for clash in self._context.clashes(part))
            if clash := next(quick, None):
                culprit, start, end = clash
            elif (searches := searches + 1) > _STEPS:
                return None
            elif (shortfall := self._context.first_shortfall(parts)) is None:
                return delta
            elif shortfall.end is None:
                return None
            else:
                culprit = next(part for part in parts if part.name == shortfall.part)
                start, end = shortfall.start, shortfall.end
            opens, closes, _level = stretch_at(culprit, start)
            if closes is None:
                return None
            delta += end - opens if way > 0 else start - closes
            if abs(delta) > _HALF_A_DAY:
                return None
            parts = [self.rotated(part, delta) for part in self._required]
            if culprit in parts:
                return None
        return None

    def rotated(self, part: Part, delta: timedelta) -> Part:
        cycle = _CYCLES.get(part.recurrence)
        if cycle and Term.INTERVALS not in part.fixed and not (part.skips or part.spikes):
            # In this order, an offset of zero wins over one of a whole cycle.
            levels = (i for i in reversed(part.intervals) if i.offset <= cycle)
            rotated = {(i.offset + delta) % cycle: i for i in levels}
            intervals = tuple(replace(i, offset=offset) for offset, i in rotated.items())
            return replace(part, intervals=intervals or part.intervals)
        one_off = part.recurrence is Recurrence.NONE and self._can_slide(part)
        return shifted(part, delta) if one_off and part.start + delta >= self._context.now else part

    def _permitted(self, parts: tuple[Part, ...] | None) -> tuple[Part, ...] | None:
        names = {part.name for part in self._required}
        required = [part for part in parts or () if part.name in names]
        free = {part.name: part for part in required if Term.INTERVALS not in part.fixed}
        capped = {part.name: part for part in largest_permitted(self._context, required, free)}
        if any(_is_nothing(capped[p.name]) and not _is_nothing(p) for p in required):
            return None
        return parts and tuple(capped.get(part.name, part) for part in parts)

    def _without_clashes(self, part: Part) -> Part | None:
        """Skip the occurrences of a series that do not fit, if they are few and others remain."""
        if part.recurrence is Recurrence.NONE or Term.INTERVALS in part.fixed:
            return None
        now, room = self._context.now, limits.DEVIATIONS - len(part.skips) - len(part.spikes)
        most = min(_CLASHES, room)
        known = [] if part.spikes else list(islice(self._context.clashes(part), most + 1))
        if len(known) > most:
            return None
        for left in range(most, -1, -1):
            if known:
                start, end = known.pop(0)
            elif (shortfall := self._context.shortfall(part)) is None:
                return part if next(occurrences(part, now), None) else None
            elif not left or shortfall.end is None or not shortfall.exact:
                break
            else:
                start, end = shortfall.start, shortfall.end
            opens, closes = stretch_at(part, start)[0], stretch_at(part, end - MICROSECOND)[1]
            if closes is None or (skip := Skip(max(opens, now), closes)) in part.skips:
                break
            part = replace(part, skips=(*part.skips, skip))
        return None

    def _smaller(self, part: Part) -> Part | None:
        if Term.INTERVALS in part.fixed:
            return None
        context = self._context
        if all(isinstance(i.quantity, Constant | Range) for i in part.intervals):
            free = _with_levels(part, lambda q: Range(0, points_of(q)[0][0], units=q.units))
            ledger = context.ledgers[part.placed_in]
            smaller = largest_ranges(ledger, free, context.tenant, context.now)
        else:
            smaller = self._capped(part)
        return None if _is_nothing(smaller) else smaller

    def _capped(self, part: Part) -> Part:
        """Cap uncertain demand at the highest level that fits, keeping its shape below that."""
        if not self._context.shortfall(part):
            return part
        values = [value for i in part.intervals for value, _ in points_of(i.quantity)]
        step = cap_step(values)
        fits, fails = 0, math.ceil(max(values) / step)

        def capped(steps: int) -> Part:
            return _with_levels(part, lambda q: capped_at(q, round(steps * step, 12)))

        while fails - fits > 1:
            middle = (fits + fails) // 2
            fits, fails = (middle, fails) if self._context.fits(capped(middle)) else (fits, middle)
        return capped(fits)

    def _reshaped(self, part: Part) -> Part | None:
        """Return the same unit-hours from the same start, on less capacity for longer."""
        context, (first, *others) = self._context, part.intervals
        plain = part.recurrence is Recurrence.NONE and not (others or first.offset)
        pinned = {Term.END, Term.INTERVALS} & set(part.fixed)
        if not (plain and part.end and self._can_slide(replace(part, fixed=()))) or pinned:
            return None
        if not isinstance(asked := first.quantity, Constant):
            return None
        ledger, shape, amount = context.ledgers[part.placed_in], part, asked.value
        for _ in range(_STEPS):
            if (room := ledger.room(shape, context.tenant, context.now)) is None:
                return shape
            amount = amount_in(asked.units, room, ledger)
            amount = math.floor(amount) if asked.value == int(asked.value) else amount
            # Past this it is no longer the same job, and past the year 9999 it is no time.
            if amount * 100 < asked.value or part.end.year > 9000:
                return None
            seconds = math.ceil((part.end - part.start).total_seconds() * asked.value / amount)
            level = replace(first, quantity=replace(asked, value=amount))
            length = timedelta(seconds=seconds)
            if length.days > 365 * 900:
                return None
            shape = replace(part, end=part.start + length, intervals=(level,))
        return None


def _is_nothing(part: Part) -> bool:
    return all(is_zero(interval.quantity) for interval in part.intervals)


def _with_levels(part: Part, change: Callable[[Quantity], Quantity]) -> Part:
    intervals = tuple(replace(i, quantity=change(i.quantity)) for i in part.intervals)
    return replace(part, intervals=intervals)


def _describe_change(kind: ChangeKind, asked: Part, offered: Part, context: PlanningContext) -> str:
    span = describe_span(offered.start, offered.end)
    if kind is ChangeKind.OTHER_POOL:
        return f'In the pool "{offered.pool}" instead of "{asked.pool}".'
    if kind is ChangeKind.LATER_START:
        return f"Starts {describe_shift(offered.start - asked.start)} later: {span}."
    if kind is ChangeKind.OTHER_TIME_OF_DAY:
        return _describe_time_of_day(asked, offered)
    granted = {interval.offset: interval.quantity for interval in offered.intervals}
    pairs = ((interval.quantity, granted[interval.offset]) for interval in asked.intervals)
    lowered = [(a, b) for a, b in pairs if points_of(a)[-1][0] > points_of(b)[-1][0]]
    skips = [describe_span(s.start, s.end) for s in offered.skips if s not in asked.skips]
    if skips and (asked.has_ranges or not lowered):
        more = f"; and {len(skips) - _CLASHES_NAMED} more" if skips[_CLASHES_NAMED:] else ""
        return f"Skips what clashes: {'; '.join(skips[:_CLASHES_NAMED])}{more}."
    old, new = lowered[0]
    was = format_amount(points_of(old)[-1][0])
    units = new.units or context.pool_of(offered).units
    most = format_with_units(points_of(new)[-1][0], units)
    if kind is ChangeKind.OTHER_SHAPE:
        return f"The same work on {most} instead of {was}: {span}."
    where = ", and no more than fits in its other intervals" if len(asked.intervals) > 2 else ""
    at_most = "" if isinstance(new, Constant) else "At most "
    return f"{at_most}{most} instead of {was}{where}."


def _describe_time_of_day(asked: Part, offered: Part) -> str:
    if asked.start != offered.start:
        span = describe_span(offered.start, offered.end)
        way = "earlier" if offered.start < asked.start else "later"
        return f"Starts {describe_shift(abs(asked.start - offered.start))} {way}: {span}."
    old, new = (
        next(i.offset for i in p.intervals if not is_zero(i.quantity)) for p in (asked, offered)
    )
    return f"At another time of day: from {describe_offset(new)} instead of {describe_offset(old)}."
