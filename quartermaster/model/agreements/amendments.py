"""The rules for changing a live agreement."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.parts import Interval, Part, Term
from quartermaster.model.agreements.quantities import Constant
from quartermaster.model.errors import InvalidOffer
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
        same = replace(part, optional=earlier.optional, term_names=earlier.term_names) == earlier
        return earlier if same else part

    tree = offer.tree.with_each(inherit)
    return replace(offer, parts=tree.parts, choices=tree.choices)


def check_change(
    agreement: Agreement, offer: Offer, guarded: Collection[str], now: datetime
) -> None:
    """Refuse arranged terms that alter what is fixed or past, or grow in a `guarded` pool."""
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
    for name, part in new.items():
        if part.pool in guarded and not (name in current and _only_shrinks(current[name], part)):
            raise InvalidOffer(
                f'The pool "{part.pool}" needs approval, so part "{name}" can only shrink or end '
                "early. Ask for more in a new pending agreement."
            )


def _past(part: Part, now: datetime) -> list[object]:
    ended = [part.end] if part.end and part.end <= now else []
    return [*ended, *(span for span in (*part.skips, *part.spikes) if span.end <= now)]


def _only_shrinks(earlier: Part, part: Part) -> bool:
    def no_higher(old: Interval, new: Interval) -> bool:
        was, now = old.quantity, new.quantity
        if isinstance(was, Constant) and isinstance(now, Constant) and was.units == now.units:
            return old.offset == new.offset and now.value <= was.value
        return old == new

    rest = (Term.START, Term.RESOURCE, Term.RECURRENCE)
    return (
        all(part.term(term) == earlier.term(term) for term in rest)
        and (part.trend, len(part.intervals)) == (earlier.trend, len(earlier.intervals))
        and all(map(no_higher, earlier.intervals, part.intervals))
        and to_instant(part.end) <= to_instant(earlier.end)
        and set(part.skips) >= set(earlier.skips)
        and Counter(part.spikes) <= Counter(earlier.spikes)
    )
