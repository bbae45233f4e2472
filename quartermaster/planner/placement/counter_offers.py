"""What the site can do instead of an offer that does not fit.

What a counter-offer changed, in a sentence.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import Change, ChangeKind
from quartermaster.model.agreements.parts import Part, Recurrence, Term
from quartermaster.model.agreements.quantities import Constant, Quantity, Range, is_zero
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.text import describe_span, format_duration
from quartermaster.model.units import format_amount
from quartermaster.planner.placement.arrangement import arrange, first_preference
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.matching import stand_ins
from quartermaster.planner.placement.quota_fit import earliest_permitted, largest_permitted
from quartermaster.planner.placement.ranges import amount_in, largest_ranges
from quartermaster.planner.placement.shifting import shifted, stretch_at
from quartermaster.planner.probability.points import points_of, under


def describe_change(kind: ChangeKind, asked: Part, offered: Part, desk: PlanningContext) -> str:
    span = describe_span(offered.start, offered.end)
    if kind is ChangeKind.OTHER_POOL:
        return f'In the pool "{offered.pool}" instead of "{asked.pool}".'
    if kind is ChangeKind.LATER_START:
        return f"Starts {format_duration(offered.start - asked.start)} later: {span}."
    if kind is ChangeKind.OTHER_TIME_OF_DAY:
        return _describe_turn(asked, offered)
    old, new = next(
        (a.quantity, b.quantity)
        for a, b in zip(asked.intervals, offered.intervals, strict=True)
        if points_of(a.quantity)[-1][0] > points_of(b.quantity)[-1][0]
    )
    was, most = (format_amount(points_of(quantity)[-1][0]) for quantity in (old, new))
    units = new.units or desk.ledgers[offered.placed_in].pool.units
    if kind is ChangeKind.OTHER_SHAPE:
        return f"The same work on {most} {units} instead of {was}: {span}."
    where = ", and no more than fits in its other intervals" if len(asked.intervals) > 2 else ""
    return (
        f"{'' if isinstance(new, Constant) else 'At most '}{most} {units} instead of {was}{where}."
    )


def _describe_turn(asked: Part, offered: Part) -> str:
    if asked.start != offered.start:
        span = describe_span(offered.start, offered.end)
        way = "earlier" if offered.start < asked.start else "later"
        return f"Starts {format_duration(abs(asked.start - offered.start))} {way}: {span}."
    old, new = (
        next(i.offset for i in p.intervals if not is_zero(i.quantity)) for p in (asked, offered)
    )
    return f"At another time of day: from {format_duration(new)} instead of {format_duration(old)}."


_CYCLES = {Recurrence.DAILY: timedelta(days=1), Recurrence.WEEKLY: timedelta(days=7)}
_HALF_A_DAY = timedelta(hours=12)
_STEPS = 8


Counter = tuple[Offer, tuple[Change, ...]]


def counter_offers(
    desk: PlanningContext, offer: Offer, leeway: Sequence[Leeway], *, at_other_times: bool = True
) -> Iterator[Counter]:
    """Best first: at most one of each kind. Each fits as it stands, and changes one thing."""
    search = _Alternatives(desk, first_preference(desk, offer), leeway)
    seen = []
    for kind, parts in search.each_kind(at_other_times):
        if parts and (found := search.arranged(kind, parts)) and found[0] not in seen:
            seen.append(found[0])
            yield found[0], (*found[1], *left_out(offer, found[0]))


def at_a_cheaper_time(
    desk: PlanningContext,
    offer: Offer,
    leeway: Sequence[Leeway],
    cheap_hours: Callable[[Sequence[Part], datetime], list[datetime]],
    cost: Callable[[Sequence[Part]], Decimal],
) -> Iterator[Counter]:
    """At most one: the cheapest that fits, and the nearest of those."""
    draft = first_preference(desk, offer)
    search, parts = _Alternatives(desk, draft, leeway), draft.parts
    firsts = (next(occurrences(part, desk.now), None) for part in parts)
    if (first := min((each.start for each in firsts if each), default=None)) is None:
        return
    turns = sorted((opening - first for opening in cheap_hours(parts, first)), key=abs)
    moved = [tuple(search.turned(part, turn) for part in parts) for turn in turns]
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
    def __init__(self, desk: PlanningContext, draft: Offer, leeway: Sequence[Leeway]) -> None:
        self._desk, self._draft, self._leeway = desk, draft, leeway
        self._required = [part for part in draft.parts if not part.is_optional] or list(draft.parts)

    def each_kind(
        self, at_other_times: bool
    ) -> Iterator[tuple[ChangeKind, tuple[Part, ...] | None]]:
        yield ChangeKind.OTHER_POOL, self._mended(self._in_other_pool)
        yield ChangeKind.LATER_START, self._later() if at_other_times else None
        yield ChangeKind.SMALLER, self._permitted(self._mended(self._smaller))
        yield ChangeKind.OTHER_TIME_OF_DAY, self._at_other_time_of_day() if at_other_times else None
        yield ChangeKind.OTHER_SHAPE, self._mended(self._reshaped)

    def arranged(self, kind: ChangeKind, parts: tuple[Part, ...]) -> Counter | None:
        """None unless these parts change something, fit, and stay within the tenant's leeway."""
        desk, before = self._desk, {part.name: part for part in self._draft.parts}
        try:
            counter = arrange(desk, replace(self._draft, parts=parts))
        except (InvalidOffer, NoCapacity, PolicyRefused):
            return None
        changed = {part.name for part in parts if part != before[part.name]}
        moved = [(before[part.name], part) for part in counter.parts if part.name in changed]
        if not moved or not all(self.allows(*pair) for pair in moved):
            return None
        return counter, tuple(
            Change(kind, new.name, describe_change(kind, old, new, desk)) for old, new in moved
        )

    def allows(self, asked: Part, offered: Part) -> bool:
        if any(asked.term(term) != offered.term(term) for term in self._fixed(asked)):
            return False
        return all(bounds.allows(asked, offered) for bounds in self._leeway_of(asked))

    def _fixed(self, part: Part) -> set[Term]:
        fixed = {*part.fixed, *((Term.START,) if self._desk.has_started(part) else ())}
        # A fixed range is granted at some constant within it, which is no change.
        return fixed - {Term.INTERVALS} if part.has_ranges else fixed

    def _leeway_of(self, part: Part) -> list[Leeway]:
        return [bounds for bounds in self._leeway if bounds.part in (None, part.name)]

    def _mended(self, mend: Callable[[Part], Part | None]) -> tuple[Part, ...] | None:
        """Change only the parts that do not fit beside those before them."""
        desk, mended = self._desk, {}
        with ExitStack() as stack:
            for part in self._required:
                # The offer was refused, so a part that is alone needs no second look.
                alone = len(self._draft.parts) == 1
                if (fitting := mend(part) if alone or desk.shortfall(part) else part) is None:
                    return None
                mended[part.name] = fitting
                if part is not self._required[-1]:
                    stack.enter_context(desk.tentative(fitting))
        return tuple(mended.get(part.name, part) for part in self._draft.parts)

    def _in_other_pool(self, part: Part) -> Part | None:
        ledgers = self._desk.ledgers
        pools = stand_ins(part, ledgers[part.placed_in].pool, (x.pool for x in ledgers.values()))
        for moved in (replace(part, pool=pool.name) for pool in pools):
            if self.allows(part, moved) and not self._desk.shortfall(moved):
                return moved
        return None

    def _can_slide(self, part: Part) -> bool:
        ends = {Term.START} if part.end is None else {Term.START, Term.END}
        return not (ends & self._fixed(part) or part.trend or part.skips or part.spikes)

    def _later(self) -> tuple[Part, ...] | None:
        movers = [part for part in self._required if self._can_slide(part)]
        stayers = [part for part in self._required if not self._can_slide(part)]
        if not movers or self._desk.first_shortfall(stayers):
            return None
        room = [shift for p in movers for b in self._leeway_of(p) for shift in b.latest_shifts(p)]
        with self._desk.tentative(*stayers):
            moved = earliest_permitted(self._desk, movers, stayers, min(room, default=None))
        if moved is None:
            return None
        by_name, shift = {part.name: part for part in moved}, moved[0].start - movers[0].start
        return tuple(
            by_name.get(part.name) or (shifted(part, shift) if self._can_slide(part) else part)
            for part in self._draft.parts
        )

    def _at_other_time_of_day(self) -> tuple[Part, ...] | None:
        """Within half a day: a one-off goes earlier, and a daily or weekly series either way."""
        series = any(part.recurrence in _CYCLES for part in self._required)
        turns = [turn for way in (-1, 1)[: 1 + series] if (turn := self._nearest_turn(way))]
        if not turns:
            return None
        return tuple(self.turned(part, min(turns, key=abs)) for part in self._draft.parts)

    def _nearest_turn(self, way: int) -> timedelta | None:
        turn, parts = timedelta(0), self._required
        for _ in range(_STEPS):
            if (shortfall := self._desk.first_shortfall(parts)) is None:
                return turn
            culprit = next(part for part in parts if part.name == shortfall.part)
            opens, closes, _level = stretch_at(culprit, shortfall.start)
            if closes is None or shortfall.end is None:
                return None
            turn += shortfall.end - opens if way > 0 else shortfall.start - closes
            if abs(turn) > _HALF_A_DAY or culprit in (
                parts := [self.turned(part, turn) for part in self._required]
            ):
                return None
        return None

    def turned(self, part: Part, turn: timedelta) -> Part:
        cycle = _CYCLES.get(part.recurrence)
        if cycle and Term.INTERVALS not in part.fixed and not (part.skips or part.spikes):
            # In this order, an offset of zero wins over one of a whole cycle.
            levels = (i for i in reversed(part.intervals) if i.offset <= cycle)
            turned = {(i.offset + turn) % cycle: i for i in levels}
            intervals = tuple(replace(i, offset=offset) for offset, i in turned.items())
            return replace(part, intervals=intervals or part.intervals)
        one_off = part.recurrence is Recurrence.NONE and self._can_slide(part)
        return shifted(part, turn) if one_off and part.start + turn >= self._desk.now else part

    def _permitted(self, parts: tuple[Part, ...] | None) -> tuple[Part, ...] | None:
        names = {part.name for part in self._required}
        required = [part for part in parts or () if part.name in names]
        free = {part.name: part for part in required if Term.INTERVALS not in part.fixed}
        capped = {part.name: part for part in largest_permitted(self._desk, required, free)}
        if any(_is_nothing(capped[p.name]) and not _is_nothing(p) for p in required):
            return None
        return parts and tuple(capped.get(part.name, part) for part in parts)

    def _smaller(self, part: Part) -> Part | None:
        if Term.INTERVALS in part.fixed:
            return None
        desk = self._desk
        if all(isinstance(i.quantity, Constant | Range) for i in part.intervals):
            free = _with_levels(part, lambda q: Range(0, points_of(q)[0][0], units=q.units))
            smaller = largest_ranges(desk.ledgers[part.placed_in], free, desk.tenant, desk.now)
        else:
            smaller = self._capped(part)
        return None if _is_nothing(smaller) else smaller

    def _capped(self, part: Part) -> Part:
        """Uncertain demand keeps its shape, under the highest cap that fits."""
        if not self._desk.shortfall(part):
            return part
        values = [value for i in part.intervals for value, _ in points_of(i.quantity)]
        whole = all(value == int(value) for value in values)
        step = 1 if whole else 10 ** (math.floor(math.log10(max(values))) - 2)
        fits, fails = 0, math.ceil(max(values) / step)

        def capped(steps: int) -> Part:
            return _with_levels(part, lambda q: under(q, round(steps * step, 12)))

        while fails - fits > 1:
            middle = (fits + fails) // 2
            fits, fails = (
                (fits, middle) if self._desk.shortfall(capped(middle)) else (middle, fails)
            )
        return capped(fits)

    def _reshaped(self, part: Part) -> Part | None:
        """The same unit-hours from the same start, on less for longer."""
        desk, (first, *others) = self._desk, part.intervals
        plain = part.recurrence is Recurrence.NONE and not (others or first.offset)
        pinned = {Term.END, Term.INTERVALS} & set(part.fixed)
        if not (plain and part.end and self._can_slide(replace(part, fixed=()))) or pinned:
            return None
        if not isinstance(asked := first.quantity, Constant):
            return None
        ledger, shape, amount = desk.ledgers[part.placed_in], part, asked.value
        for _ in range(_STEPS):
            if (room := ledger.room(shape, desk.tenant, desk.now)) is None:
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
    return replace(
        part, intervals=tuple(replace(i, quantity=change(i.quantity)) for i in part.intervals)
    )
