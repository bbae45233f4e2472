"""Alternatives for a degraded part: counter-offers, or a move to an equivalent pool."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.degradations import Alternative, Cut
from quartermaster.model.agreements.parts import Part, Recurrence, Term
from quartermaster.model.agreements.requirements import ZONE
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.text import describe_span
from quartermaster.planner.overload.victim_selection import outside
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.counter_offers import counter_offers
from quartermaster.planner.placement.matching import substitute_pools, within_constraints

# With these fixed, the only counter-offer is another pool.
_ALL_BUT_THE_POOL = (Term.START, Term.END, Term.INTERVALS)


def alternatives(
    context: PlanningContext, part: Part, cuts: Sequence[Cut], *, rest_fits: bool
) -> tuple[Alternative, ...]:
    """Return counter-offers for a degraded part, best first. It must not be in the ledgers.

    `rest_fits` says that the part is known to fit outside its cuts.
    """
    is_series = part.recurrence is not Recurrence.NONE or part.end is None
    if is_series and Term.INTERVALS not in part.fixed and all(cut.end for cut in cuts):
        rest = outside(part, cuts)
        is_shorter = rest is None or rest.end != part.end
        if rest and not is_shorter and rest != part and (rest_fits or not context.shortfall(rest)):
            spans = "; ".join(describe_span(cut.start, cut.end) for cut in cuts)
            # Other terms would change a whole series for the sake of a few of its occurrences.
            skipping = Alternative(rest, f"As it is, but with nothing {spans}.")
            return skipping, *_in_another_pool(context, part)
    return _counter_offers(context, part)


def _in_another_pool(context: PlanningContext, part: Part) -> list[Alternative]:
    if not any(may_substitute(pool, context.pool_of(part)) for pool in context.pools):
        return []
    pinned = replace(part, fixed=tuple({*part.fixed, *_ALL_BUT_THE_POOL}))
    found = _counter_offers(context, pinned, at_other_times=False)
    return [replace(each, part=replace(each.part, fixed=part.fixed)) for each in found]


def _counter_offers(
    context: PlanningContext, part: Part, *, at_other_times: bool = True
) -> tuple[Alternative, ...]:
    found = []
    with suppress(InvalidOffer):
        offers = counter_offers(context, Offer((part,)), (), at_other_times=at_other_times)
        for offer, (change, *_) in offers:
            found.append(Alternative(offer.parts[0], change.description))
    return tuple(found)


def may_substitute(pool: Pool, original: Pool) -> bool:
    """Whether `pool` could take some part from `original`."""
    return pool.name != original.name and (pool.kind, pool.units) == (original.kind, original.units)


def moved_elsewhere(context: PlanningContext, agreement: Agreement, part: Part) -> Part | None:
    """Return the part in an equivalent pool with room; None if it is fixed, in use or has none."""
    upcoming = next(occurrences(part, context.now), None)
    if Term.RESOURCE in part.fixed or upcoming is None or upcoming.start <= context.now:
        return None
    original = context.pool_of(part)
    pools = [pool for pool in context.pools if may_substitute(pool, original)]
    for pool in substitute_pools(part, original, pools):
        moved = replace(part, pool=pool.name)
        together = [moved if each.name == part.name else each for each in agreement.parts]
        fits = _is_as_good(pool, original, agreement, moved) and not context.shortfall(moved)
        if fits and not context.refusal(together):
            return moved
    return None


def _is_as_good(pool: Pool, original: Pool, agreement: Agreement, part: Part) -> bool:
    # A tenant that named a pool may count on anything that the pool has.
    counted_on = {} if part.kind or part.requires else original.attributes
    if any(pool.attributes.get(key) != value for key, value in counted_on.items() if key != ZONE):
        return False
    is_ruled = any(part.name in rule.parts for rule in agreement.zone_rules)
    if is_ruled and pool.attributes.get(ZONE) != original.attributes.get(ZONE):
        return False
    try:
        within_constraints(part, pool, None)
    except InvalidOffer:
        return False
    return True
