"""The rules for changing a live agreement."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime

from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.parts import Part, Recurrence, Term
from quartermaster.model.agreements.quantities import is_at_most
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.pools import Pool
from quartermaster.model.time.deviations import Spike, Trend
from quartermaster.model.time.instants import to_instant
from quartermaster.model.time.text import format_time


def as_change(offer: Offer, agreement: Agreement, now: datetime) -> Offer:
    """Fill in what the offer's parts inherit: a start that has passed, a pool, and fixed terms."""
    current = {part.name: part for part in agreement.parts}

    def inherit(part: Part) -> Part:
        if (earlier := current.get(part.name)) is None:
            return part
        if earlier.start <= now:
            if part.start > now or part.duration:
                raise InvalidOffer(
                    f'Part "{part.name}" started at {format_time(earlier.start)}, and the past is '
                    "not rewritten. Keep that start; a skip can pause it."
                )
            part = replace(part, start=earlier.start)
        in_same_pool = replace(part, pool=part.pool or earlier.pool)
        if in_same_pool.term(Term.RESOURCE) == earlier.term(Term.RESOURCE):
            part = replace(part, pool=earlier.pool)
        part = replace(part, fixed=part.fixed + earlier.fixed)
        if part.start == earlier.start:
            part = replace(part, partial_first=part.partial_first or earlier.partial_first)
        same = replace(part, optional=earlier.optional, term_names=earlier.term_names) == earlier
        return earlier if same else part

    tree = offer.tree.with_each(inherit)
    return replace(offer, parts=tree.parts, choices=tree.choices)


def check_change(
    agreement: Agreement, offer: Offer, pools: Collection[Pool], now: datetime
) -> None:
    """Refuse arranged terms that alter what is fixed or past, or grow where approval is needed."""
    current, new = ({part.name: part for part in side.parts} for side in (agreement, offer))
    for name, earlier in current.items():
        part = new.get(name)
        for term in earlier.fixed:
            if part is None or part.term(term) != earlier.term(term):
                raise InvalidOffer(
                    f'The {term} term of part "{name}" is fixed, so it cannot be renegotiated.'
                )
        if part and part != earlier and _past(part, now) != _past(earlier, now):
            raise InvalidOffer(
                f'Part "{name}": the past is not rewritten. Leave its ended skips and spikes, and '
                "an end that has passed, as they were."
            )
    guarded = {pool.name for pool in pools if pool.approval}
    for name, part in new.items():
        if part.pool in guarded and not all_within(agreement.parts, [part], pools):
            raise InvalidOffer(
                f'The pool "{part.pool}" needs approval, so part "{name}" can only shrink or end '
                "early. Ask for more in a new pending agreement."
            )


def _past(part: Part, now: datetime) -> list[object]:
    ended = [part.end] if part.end and part.end <= now else []
    return [*ended, *(span for span in (*part.skips, *part.spikes) if span.end <= now)]


def only_shrinks(agreement: Agreement, offer: Offer, pools: Iterable[Pool]) -> bool:
    """Whether the offer takes no capacity, at any time, that the agreement does not have."""
    return not offer.choices and all_within(agreement.parts, offer.parts, pools)


def is_assured_already(
    agreement: Agreement, offer: Offer, pools: Iterable[Pool], now: datetime
) -> bool:
    """Whether the agreement is assured of all that the change asks for, however full the pools."""
    expiration = offer.expiration_time or agreement.expiration_time
    return (
        not agreement.degradations
        and to_instant(expiration) <= to_instant(agreement.expiration_time)
        and not any(part.from_now and part.start > now for part in offer.parts)
        and only_shrinks(agreement, offer, pools)
    )


def is_unchanged(agreement: Agreement, offer: Offer, pools: Collection[Pool]) -> bool:
    """Whether the offer's parts are the agreement's, however their quantities are written."""
    return only_shrinks(agreement, offer, pools) and all_within(offer.parts, agreement.parts, pools)


def all_within(outer: Iterable[Part], parts: Iterable[Part], pools: Iterable[Pool]) -> bool:
    """Whether each part takes no more than the one of its name in `outer`."""
    earlier, units = {part.name: part for part in outer}, {pool.name: pool.units for pool in pools}
    return all(
        part.name in earlier and _is_within(earlier[part.name], part, units.get(part.pool or ""))
        for part in parts
    )


def _is_within(earlier: Part, part: Part, units: str | None) -> bool:
    def is_covered(spike: Spike) -> bool:
        for old in spare:
            inside = old.start <= spike.start and spike.end <= old.end
            if inside and is_at_most(spike.quantity, old.quantity, units):
                spare.remove(old)
                return True
        return False

    spare = list(earlier.spikes)
    is_flat = part.recurrence is Recurrence.NONE and len(part.intervals) == 1 and not part.trend
    return (
        all(part.term(term) == earlier.term(term) for term in (Term.RESOURCE, Term.RECURRENCE))
        and (part.group, part.duration) == (earlier.group, earlier.duration)
        # Offsets and trends count from the start, so a later one would shift them.
        and (part.start == earlier.start or (is_flat and part.start > earlier.start))
        and to_instant(part.end) <= to_instant(earlier.end)
        and _grows_no_faster(part.trend, earlier.trend)
        and len(part.intervals) == len(earlier.intervals)
        and all(
            old.offset == new.offset and is_at_most(new.quantity, old.quantity, units)
            for old, new in zip(earlier.intervals, part.intervals, strict=True)
        )
        and set(part.skips) >= set(earlier.skips)
        and all(map(is_covered, part.spikes))
    )


def _grows_no_faster(trend: Trend | None, earlier: Trend | None) -> bool:
    if trend and earlier:
        return trend.until == earlier.until and trend.per_month <= earlier.per_month
    return (trend.per_month if trend else 0) <= (earlier.per_month if earlier else 0)
