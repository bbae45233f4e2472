"""Which peers are not worth asking, by what they have published. No I/O and no clock."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import accumulate

from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.quantities import is_zero
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.sharing import Entitlement, Policy
from quartermaster.model.time.occurrences import segments
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import conversion, format_amount, format_with_units
from quartermaster.planner.placement.matching import mismatch, within_constraints
from quartermaster.planner.probability.points import Points, points_of

# A doubt that is within rounding is left to the site.
_SLACK = 1e-6
_REASONS_SHOWN = 3


def why_not(
    part: Part,
    pools: Sequence[Pool],
    entitlements: Sequence[Entitlement],
    now: datetime | None = None,
) -> str | None:
    """Return why even an idle site would refuse the part, or None if it might not.

    Without `now`, the time that a part has left is unknown, and so are its unit-hours.
    """
    reasons = []
    for pool in pools:
        if part.pool in (None, pool.name):
            reason = next(_objections(part, pool, entitlements, now), None)
            if reason is None:
                return None
            reasons.append(reason)
    missing = f'It has no pool "{part.pool}".' if part.pool else "It has no pools."
    return " ".join(reasons[:_REASONS_SHOWN]) or missing


def _objections(
    part: Part, pool: Pool, entitlements: Sequence[Entitlement], now: datetime | None
) -> Iterator[str]:
    if lack := mismatch(part, pool):
        yield f'The pool "{pool.name}" {lack}.'
        return
    length = _length(part, now)
    if length is not None:
        try:
            end = None if length == timedelta.max else part.start + length
            within_constraints(replace(part, end=end, duration=None), pool, None)
        except InvalidOffer as breach:
            yield str(breach)
    levels = _levels(part, pool)
    if not levels:
        return
    # Of a profile only the lowest level is sure to be met: the others may be past or skipped.
    needed = min(_quantile(points, pool.assurance) for points in levels)
    yield from _past_capacity(part, pool, needed)
    expected = min(sum(value * prob for value, prob in points) for points in levels)
    for rule in entitlements:
        if rule.pool == pool.name and rule.policy in (None, Policy.FIXED):
            yield from _past_rule(part, rule, expected, length if now or part.duration else None)


def _length(part: Part, now: datetime | None) -> timedelta | None:
    """Return the part's length, or None where the site counts it in a way of its own."""
    if part.duration or part.end is None:
        return part.duration or timedelta.max
    if now is None or part.start >= now:
        return part.end - part.start
    return part.end - now if part.end > now and not part.spikes else None


def _levels(part: Part, pool: Pool) -> list[Points]:
    """Return the part's levels in the pool's units, at the lowest that a trend takes them."""
    growth = min((factor for _, factor in segments(part)), default=0)
    quantities = {i.quantity for i in part.intervals if not is_zero(i.quantity)}
    sizes = ((q, growth * conversion(q.units, pool.units)) for q in quantities)
    return [[(value * size, prob) for value, prob in points_of(q)] for q, size in sizes]


def _quantile(points: Points, assurance: float) -> float:
    covered = zip(points, accumulate(prob for _, prob in points), strict=True)
    return next((value for (value, _), mass in covered if mass >= assurance - 2 * _SLACK), 0)


def _past_capacity(part: Part, pool: Pool, needed: float) -> Iterator[str]:
    sizes = [(needed, pool.capacity, pool.units)]
    for name, share in part.each.items():
        dimension = pool.dimensions[name]
        amount = needed * share.value * conversion(share.units, dimension.units)
        sizes.append((amount, dimension.capacity, f"{dimension.units} of {name}"))
    for amount, capacity, units in sizes:
        if amount > capacity * (1 + _SLACK):
            yield f'The pool "{pool.name}" has only {format_with_units(capacity, units)}.'


def _past_rule(
    part: Part, rule: Entitlement, expected: float, length: timedelta | None
) -> Iterator[str]:
    if rule.peak is not None and expected > rule.peak * (1 + _SLACK):
        yield f"The {rule.rule} allows {format_with_units(rule.peak, rule.units)} at once."
    steady = part.recurrence is Recurrence.NONE and len(part.intervals) == 1
    steady = steady and not (part.intervals[0].offset or part.skips)
    if steady and length and rule.window and rule.unit_hours is not None:
        unit_hours = expected * (min(length, rule.window) / timedelta(hours=1))
        if unit_hours > rule.unit_hours * (1 + _SLACK):
            yield (
                f"The {rule.rule} allows {format_amount(rule.unit_hours)} unit-hours "
                f"in {describe_length(rule.window)}."
            )
