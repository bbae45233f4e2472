"""Match a part against a directory's listings, and list what only a site can check."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from quartermaster.formats.glue.entities import AMD64, COUNTERPARTS, application_in, ratio
from quartermaster.formats.glue.listings import Listing
from quartermaster.formats.glue.queries import admits_foreign, certain_amounts, is_in_query
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant, Range
from quartermaster.model.agreements.requirements import Requirement
from quartermaster.planner.placement.matching import mismatch


def may_match(part: Part, listing: Listing) -> bool:
    """Whether the listed pool may suit the part. What is unknown counts in the pool's favour."""
    pool = listing.pool
    if listing.exact:
        alike = mismatch(part, pool) is None
    else:
        alike = admits_foreign(part, pool.kind) and all(
            _may_meet(need, listing) for need in part.requires
        )
    return (
        part.pool in (None, pool.name)
        and alike
        and _is_large_enough(part, listing)
        and _takes_length(part, listing)
    )


def _may_meet(need: Requirement, listing: Listing) -> bool:
    attributes = listing.pool.attributes
    if need.attribute == "architecture" and need.value.lower() in AMD64:
        need = replace(need, value=AMD64[1])
    known = need.attribute in attributes or application_in(need.attribute, need.value)
    return not known or need.is_met_by(attributes)


def _is_large_enough(part: Part, listing: Listing) -> bool:
    pool = listing.pool
    bounds = (pool.capacity if listing.is_sized else None, pool.constraints.max_quantity)
    return all(
        amount * (ratio(units or pool.units, pool.units) or 0) <= bound * (1 + 1e-12)
        for amount, units in certain_amounts(part)
        for bound in bounds
        if bound is not None
    )


def _takes_length(part: Part, listing: Listing) -> bool:
    allowed = listing.pool.constraints
    length = part.duration or (timedelta.max if part.end is None else part.end - part.start)
    return (allowed.min_length or length) <= length <= (allowed.max_length or length)


def untranslated(part: Part, offer: Offer) -> Iterator[str]:
    yield "Time: a directory does not say what is free, or when."
    if not all(isinstance(level.quantity, Constant | Range) for level in part.levels):
        yield "An uncertain quantity: whether it fits depends on what else is booked."
    if part.trend or part.spikes:
        yield "The trend and the spikes: only the base quantity is compared."
    for need in part.requires:
        if application_in(need.attribute, need.value) or is_in_query(need):
            continue
        known = need.attribute in COUNTERPARTS
        reason = "a query cannot compare this value" if known else "GLUE has no such attribute"
        yield f"{need}: {reason}."
    for dimension in part.each:
        yield f"The {dimension} that each unit takes: GLUE has no such dimension."
    for rule in offer.zone_rules:
        if part.name in rule.parts:
            yield f"{rule}: GLUE has no zones."
    if offer.foreign:
        yield "Guarantees and other terms: GLUE has none."
