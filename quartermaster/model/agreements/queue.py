"""The terms of a request that takes the earliest start, or waits in the queue."""

from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import Offer, earliest
from quartermaster.model.agreements.parts import Part, Term
from quartermaster.model.agreements.quantities import Constant, Range
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import check_ahead

DEFAULT_WAIT, LONGEST_WAIT = timedelta(days=30), timedelta(days=366)
# How many requests one tenant may have in the queue.
MOST_WAITING = 20


def at_full_size(part: Part) -> Part:
    """Return the part with the maximum in place of each range."""
    intervals = (
        replace(each, quantity=Constant(each.quantity.max, units=each.quantity.units))
        if isinstance(each.quantity, Range)
        else each
        for each in part.intervals
    )
    return replace(part, intervals=tuple(intervals))


def as_soon_as_possible(offer: Offer) -> Offer:
    """Return the offer at full size, with a window that opens at its start and never closes."""
    tree = offer.tree.with_each(_in_open_window)
    # Only equal windows start together. Parts from now are made a moment apart.
    parts = list(tree.every_part())
    if len({(None if p.from_now else p.start, p.end, p.duration) for p in parts}) > 1:
        raise InvalidOffer(
            "To start as soon as possible, all parts need the same start and length. Negotiate "
            "for the earliest offer instead."
        )
    return replace(offer, parts=tree.parts, choices=tree.choices)


def _in_open_window(part: Part) -> Part:
    if part.duration:
        return at_full_size(part)
    if part.end is None or part.from_now == (Term.START,):
        raise InvalidOffer(f'To start as soon as possible, part "{part.name}" needs a duration.')
    from_now = (Term.START,) if part.from_now else ()
    return replace(at_full_size(part), end=None, duration=part.end - part.start, from_now=from_now)


def deadline_of(offer: Offer, now: datetime) -> datetime:
    """Return when a request stops waiting: as it asks, or sooner if it cannot start after that."""
    asked = offer.wait_until or timedelta(0)
    wait = asked - now if isinstance(asked, datetime) else asked
    if not timedelta(0) < wait <= LONGEST_WAIT:
        raise InvalidOffer(f"The wait must end after now, and within {LONGEST_WAIT.days} days.")
    starts = [_last_start(part, now) for part in offer.tree.every_part()]
    # Of a choice, any one option will do.
    last = earliest(*(_last_start(p, now) for p in offer.parts if not p.is_optional))
    last = earliest(last, None if None in starts else max(filter(None, starts)))
    ends = offer.initial_termination if isinstance(offer.initial_termination, datetime) else None
    deadline = min(filter(None, (now + wait, last, ends, offer.expiration_time)))
    check_ahead(deadline, "The last time at which it could start", now)
    return deadline


def _last_start(part: Part, now: datetime) -> datetime | None:
    if Term.END in part.from_now:
        return None
    if part.duration:
        return part.end and part.end - part.duration
    return part.end if part.from_now or part.start <= now else part.start
