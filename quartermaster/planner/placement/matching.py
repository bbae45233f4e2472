"""Matching parts to pools, and checking them against a pool's creation constraints."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.agreements.quantities import Range
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.time.occurrences import longest_stretch, occurrences, segments
from quartermaster.model.time.text import describe_length
from quartermaster.model.units import conversion, format_with_units
from quartermaster.planner.probability.points import points_of

_WHOLE_SERIES = (
    ", and the whole series is measured, from its start to its end. Book each occurrence by "
    "itself, or ask the operator to limit one occurrence instead (max_occurrence)"
)


def mismatch(part: Part, pool: Pool) -> str | None:
    """Return why the pool's kind, attributes or units do not suit the part, or None."""
    if part.kind is not None and part.kind.casefold() != pool.kind.casefold():
        return f'is not of the kind "{part.kind}"'
    for requirement in part.requires:
        if not requirement.is_met_by(pool.attributes):
            return f"does not have {requirement}"
    sizes = [(level.quantity.units, pool.units) for level in part.levels]
    for name, share in part.each.items():
        if name not in pool.dimensions:
            return f'has no dimension "{name}"'
        sizes.append((share.units, pool.dimensions[name].units))
    for units, its_units in dict.fromkeys(sizes):
        try:
            conversion(units, its_units)
        except InvalidOffer:
            return (
                f'counts in "{its_units}", and the units "{units}" do not convert to that '
                "(letter case counts: GiB, Gbit/s)"
            )
    return None


def pools_for(part: Part, pools: Iterable[Pool]) -> list[Pool]:
    """Return the pools that match the part, in the order given. Raises if there is none."""
    named = [pool for pool in pools if part.pool in (None, pool.name)]
    reasons = {pool.name: mismatch(part, pool) for pool in named}
    if matching := [pool for pool in named if reasons[pool.name] is None]:
        return matching
    why = "; ".join(f'the pool "{name}" {reason}' for name, reason in list(reasons.items())[:8])
    raise InvalidOffer(
        f'Part "{part.name}" matches no pool: {why or "there is none"}. '
        "The templates say what each pool has."
    )


def candidate_pools(offer: Offer, pools: Sequence[Pool], stand_in: bool = False) -> set[str]:
    """Name the pools that the offer could use and, with `stand_in`, their substitutes."""
    check_pool_names(offer, pools)
    known = {pool.name: pool for pool in pools}
    names: set[str] = set()
    for part in offer.tree.every_part():
        if part.pool is None:
            # With no match, all of them: the refusal says what each lacks.
            names |= {pool.name for pool in pools if not mismatch(part, pool)} or known.keys()
        else:
            others = substitute_pools(part, known[part.pool], pools) if stand_in else ()
            names |= {part.pool, *(pool.name for pool in others)}
    return names


def check_pool_names(offer: Offer, pools: Sequence[Pool]) -> None:
    known = [pool.name for pool in pools]
    for part in offer.tree.every_part():
        if part.pool is not None and part.pool not in known:
            raise InvalidOffer(
                f'Part "{part.name}": the pool "{part.pool}" is unknown. '
                f"This site has: {', '.join(known) or 'none'}.{did_you_mean(part.pool, known)}"
            )


def substitute_pools(part: Part, original: Pool, pools: Iterable[Pool]) -> Iterator[Pool]:
    """Yield the other pools that give the part all that its `original` pool does."""
    for pool in pools:
        same_measure = pool.units.casefold().rstrip("s") == original.units.casefold().rstrip("s")
        explicit = not part.each and all(level.quantity.units for level in part.levels)
        alike = pool.kind == original.kind and (same_measure or explicit) and not pool.approval
        if (
            pool != original
            and alike
            and pool.assurance >= original.assurance
            and not mismatch(part, pool)
        ):
            yield pool


def within_constraints(part: Part, pool: Pool, now: datetime | None) -> Part:
    """Check the pool's constraints (notice only with `now`), and cut ranges to its sizes."""
    allowed = pool.constraints
    if allowed == Constraints():
        return part
    length = timedelta.max if part.end is None else part.end - part.start
    spans = [("length", length, allowed.min_length, allowed.max_length)]
    if now is not None:
        spans.append(("notice", part.start - now, allowed.min_notice, allowed.max_notice))
    for name, span, least, most in spans:
        if least is not None and span < least:
            raise _breach(part, pool, f"a {name} of at least {describe_length(least)}")
        if most is not None and span > most:
            series = name == "length" and part.recurrence is not Recurrence.NONE
            rule = f"a {name} of at most {describe_length(most)}"
            raise _breach(part, pool, rule + _WHOLE_SERIES if series else rule)
    if (most := allowed.max_occurrence) and longest_stretch(part) > most:
        raise _breach(part, pool, f"occurrences of at most {describe_length(most)} without a break")
    if allowed.min_quantity is None and allowed.max_quantity is None:
        return part
    return _within_sizes(part, pool)


def _within_sizes(part: Part, pool: Pool) -> Part:
    least, most = pool.constraints.min_quantity or 0, pool.constraints.max_quantity
    growth = max((factor for _, factor in segments(part)), default=1)
    intervals, highest = [], 0.0
    for interval in part.intervals:
        quantity = interval.quantity
        size = float(conversion(quantity.units, pool.units))
        if isinstance(quantity, Range) and quantity.max * size >= least:
            low = max(quantity.min, least / size)
            high = quantity.max if most is None else min(quantity.max, most / size / growth)
            quantity = replace(quantity, min=low, max=max(low, high))
        peak = (quantity.max if isinstance(quantity, Range) else points_of(quantity)[-1][0]) * size
        if 0 < peak < least * (1 - 1e-12):
            raise _breach(part, pool, f"at least {format_with_units(least, pool.units)}")
        highest = max(highest, peak * growth)
        intervals.append(replace(interval, quantity=quantity))
    if most is not None and max(highest, _highest_spike(part, pool, highest)) > most * (1 + 1e-12):
        raise _breach(part, pool, f"a peak of at most {format_with_units(most, pool.units)}")
    return replace(part, intervals=tuple(intervals))


def _highest_spike(part: Part, pool: Pool, base: float) -> float:
    """Return the peak during spikes. One that meets an occurrence adds to the highest level."""
    peaks = [
        (spike, points_of(spike.quantity)[-1][0] * conversion(spike.quantity.units, pool.units))
        for spike in part.spikes
    ]
    highest = 0.0
    for spike, _ in peaks:
        beneath = next(occurrences(replace(part, spikes=()), spike.start), None)
        stack = sum(peak for other, peak in peaks if other.start <= spike.start < other.end)
        highest = max(highest, stack + (base if beneath and beneath.start < spike.end else 0))
    return highest


def _breach(part: Part, pool: Pool, rule: str) -> InvalidOffer:
    return InvalidOffer(
        f'Part "{part.name}" breaks a creation constraint: the pool "{pool.name}" takes {rule}.'
    )
