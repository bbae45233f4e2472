"""Which pools a part can go to, and what they demand of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.constraints import Constraints
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Range
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.model.pools import Pool
from quartermaster.model.time.occurrences import occurrences, segments
from quartermaster.model.time.text import format_duration
from quartermaster.model.units import conversion, format_amount
from quartermaster.planner.probability.points import points_of


def mismatch(part: Part, pool: Pool) -> str | None:
    """Why the pool is not what the part asks for, whatever its name."""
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
    """In order of name. Raises, with the reasons, if there is none."""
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
    """The pools that the offer could use, and maybe those that could stand in for them."""
    check_pool_names(offer, pools)
    known = {pool.name: pool for pool in pools}
    names: set[str] = set()
    for part in offer.tree.every_part():
        if part.pool is None:
            # With no match, all of them: the refusal says what each lacks.
            names |= {pool.name for pool in pools if not mismatch(part, pool)} or known.keys()
        else:
            others = stand_ins(part, known[part.pool], pools) if stand_in else ()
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


def stand_ins(part: Part, home: Pool, pools: Iterable[Pool]) -> Iterator[Pool]:
    """Other pools that give all that the part's own pool gives it."""
    for pool in pools:
        same_measure = pool.units.casefold().rstrip("s") == home.units.casefold().rstrip("s")
        explicit = not part.each and all(level.quantity.units for level in part.levels)
        alike = pool.kind == home.kind and (same_measure or explicit) and not pool.approval
        if pool != home and alike and pool.assurance >= home.assurance and not mismatch(part, pool):
            yield pool


def within_constraints(part: Part, pool: Pool, now: datetime | None) -> Part:
    """The part with its ranges cut to the pool's sizes. Without `now`, notice is not checked."""
    allowed = pool.constraints
    if allowed == Constraints():
        return part
    length = timedelta.max if part.end is None else part.end - part.start
    spans = [("length", length, allowed.min_length, allowed.max_length)]
    if now is not None:
        spans.append(("notice", part.start - now, allowed.min_notice, allowed.max_notice))
    for name, span, least, most in spans:
        if least is not None and span < least:
            raise _breach(part, pool, f"a {name} of at least {format_duration(least)}")
        if most is not None and span > most:
            raise _breach(part, pool, f"a {name} of at most {format_duration(most)}")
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
            raise _breach(part, pool, f"at least {format_amount(least)} {pool.units}")
        highest = max(highest, peak * growth)
        intervals.append(replace(interval, quantity=quantity))
    if most is not None and max(highest, _highest_spike(part, pool, highest)) > most * (1 + 1e-12):
        raise _breach(part, pool, f"a peak of at most {format_amount(most)} {pool.units}")
    return replace(part, intervals=tuple(intervals))


def _highest_spike(part: Part, pool: Pool, base: float) -> float:
    """A spike that meets an occurrence counts on top of the highest level."""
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
