"""The nearest terms that a tenant's rules permit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Quantity, Range
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.shifting import earliest_fit, shifted
from quartermaster.planner.probability.points import points_of, under

_JUMPS, _HALVINGS = 40, 24
# A part is moved no further to meet a rule.
_LONGEST_WAIT = timedelta(days=3650)


def earliest_permitted(
    desk: PlanningContext, movers: Sequence[Part], others: Sequence[Part], latest: timedelta | None
) -> list[Part] | None:
    """Like `earliest_fit`, at a time that the rules also permit beside the `others`."""
    shift = timedelta(0)
    for _ in range(_JUMPS):
        ahead = [shifted(part, shift) for part in movers]
        shift = ahead[0].start - movers[0].start
        if latest is not None and shift > latest:
            return None
        if (moved := earliest_fit(desk, ahead, None if latest is None else latest - shift)) is None:
            return None
        if (refusal := desk.refusal([*others, *moved])) is None:
            return moved
        shift = moved[0].start - movers[0].start + (refusal.wait or _LONGEST_WAIT)
        if shift >= _LONGEST_WAIT or max(part.end or part.start for part in moved).year > 9980:
            return None
    return None


def largest_permitted(
    desk: PlanningContext, parts: Sequence[Part], asked: Mapping[str, Part]
) -> list[Part]:
    """Caps the parts named in `asked`, in each pool that refuses. A range keeps its min."""
    parts, tried = list(parts), set()
    while (refusal := desk.refusal(parts)) and refusal.pool not in tried:
        tried.add(refusal.pool)
        here = {part.name for part in parts if refusal.pool in ("", part.pool)}
        parts = _largest(desk, parts, here, {name: asked[name] for name in here & asked.keys()})
    return parts


def _largest(
    desk: PlanningContext, parts: Sequence[Part], judged: set[str], asked: Mapping[str, Part]
) -> list[Part]:
    def capped(share: float) -> tuple[Part, ...]:
        return tuple(_capped(p, asked[p.name], share) if p.name in asked else p for p in parts)

    refuses = cache(lambda each: desk.refusal([part for part in each if part.name in judged]))
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS if asked else 0):
        middle = (low + high) / 2
        low, high = (low, middle) if refuses(capped(middle)) else (middle, high)
    return list(capped(low))


def _capped(part: Part, asked: Part, share: float) -> Part:
    values = [value for i in part.intervals for value, _ in points_of(i.quantity)]
    whole = all(value == int(value) for value in values)
    step = 1 if whole else 10 ** (math.floor(math.log10(max(values))) - 2)
    cap = round(math.floor(max(values) * share / step) * step, 12)

    def capped(quantity: Quantity, wanted: Quantity) -> Quantity:
        if isinstance(wanted, Range):
            return under(quantity, max(cap, wanted.min))
        return quantity if asked.has_ranges else under(quantity, cap)

    pairs = zip(part.intervals, asked.intervals, strict=True)
    return replace(
        part, intervals=tuple(replace(i, quantity=capped(i.quantity, a.quantity)) for i, a in pairs)
    )
