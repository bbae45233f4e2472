"""Shrinking parts to the largest quantities that the capacity and the quotas allow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import ROUND_FLOOR, Context
from fractions import Fraction
from functools import cache

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Quantity, Range
from quartermaster.model.units import conversion
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.probability.points import cap_step, capped_at, points_of

_NOTHING = Constant(0)
_HALVINGS = 24


def largest_ranges(ledger: Ledger, part: Part, tenant: str, since: datetime | None = None) -> Part:
    """Replace each range by the largest constant that fits, or else by its min."""
    asked = {n: i.quantity for n, i in enumerate(part.intervals) if isinstance(i.quantity, Range)}
    if not asked:
        return part
    granted = {n: Constant(quantity.max, units=quantity.units) for n, quantity in asked.items()}
    quiet = [replace(interval, quantity=_NOTHING) for interval in part.intervals]

    def shrink(indices: list[int]) -> None:
        # Intervals never overlap, so each has its own answer; halving clears many at once.
        while True:
            intervals = list(quiet)
            for index in indices:
                intervals[index] = replace(quiet[index], quantity=granted[index])
            room = ledger.room(replace(part, intervals=tuple(intervals)), tenant, since)
            if room is None:
                return
            if len(indices) > 1:
                shrink(indices[::2])
                shrink(indices[1::2])
                return
            wanted = asked[indices[0]]
            value = max(amount_in(wanted.units, room, ledger), wanted.min)
            if value >= granted[indices[0]].value:
                value = wanted.min
            granted[indices[0]] = Constant(value, units=wanted.units)
            if value == wanted.min:
                return

    shrink(list(asked))
    intervals = (
        replace(i, quantity=granted.get(n, i.quantity)) for n, i in enumerate(part.intervals)
    )
    return replace(part, intervals=tuple(intervals))


def amount_in(units: str | None, pool_amount: float, ledger: Ledger) -> float:
    """Convert an amount from the pool's units to `units`, rounded down to 14 digits."""
    amount = Fraction(str(pool_amount)) / conversion(units, ledger.pool.units)
    return float(Context(14, ROUND_FLOOR).divide(amount.numerator, amount.denominator))


def largest_permitted(
    context: PlanningContext, parts: Sequence[Part], asked: Mapping[str, Part]
) -> list[Part]:
    """Cap the parts named in `asked` until the tenant's rules allow them. Ranges keep their min."""
    parts, tried = list(parts), set()
    while (refusal := context.refusal(parts)) and refusal.pool not in tried:
        tried.add(refusal.pool)
        here = {part.name for part in parts if refusal.pool in ("", part.pool)}
        parts = _largest(context, parts, here, {name: asked[name] for name in here & asked.keys()})
    return parts


def _largest(
    context: PlanningContext, parts: Sequence[Part], judged: set[str], asked: Mapping[str, Part]
) -> list[Part]:
    def capped(share: float) -> tuple[Part, ...]:
        return tuple(_capped(p, asked[p.name], share) if p.name in asked else p for p in parts)

    refuses = cache(lambda each: context.refusal([part for part in each if part.name in judged]))
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS if asked else 0):
        middle = (low + high) / 2
        low, high = (low, middle) if refuses(capped(middle)) else (middle, high)
    return list(capped(low))


def _capped(part: Part, asked: Part, share: float) -> Part:
    values = [value for i in part.intervals for value, _ in points_of(i.quantity)]
    step = cap_step(values)
    cap = round(math.floor(max(values) * share / step) * step, 12)

    def capped(quantity: Quantity, wanted: Quantity) -> Quantity:
        if isinstance(wanted, Range):
            return capped_at(quantity, max(cap, wanted.min))
        return quantity if asked.has_ranges else capped_at(quantity, cap)

    pairs = zip(part.intervals, asked.intervals, strict=True)
    intervals = tuple(replace(i, quantity=capped(i.quantity, a.quantity)) for i, a in pairs)
    return replace(part, intervals=intervals)
