"""The largest constants that fit."""

from dataclasses import replace
from datetime import datetime
from decimal import ROUND_FLOOR, Context
from fractions import Fraction

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Range
from quartermaster.model.units import conversion
from quartermaster.planner.ledger import Ledger

_NOTHING = Constant(0)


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
    """An amount of the pool's units in the tenant's, rounded down to 14 digits."""
    amount = Fraction(str(pool_amount)) / conversion(units, ledger.pool.units)
    return float(Context(14, ROUND_FLOOR).divide(amount.numerator, amount.denominator))
