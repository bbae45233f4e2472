"""Strategies that choose among a site's answers, for `Client.bargain`."""

from collections.abc import Callable

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import (
    ChangeKind,
    Proposal,
    Reply,
    no_smaller,
    on_offer,
)
from quartermaster.model.agreements.quantities import Constant, Pmf
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.wire.faults import error_of

# Gives one of the reply's proposals to commit it, an offer to counter, or None to give up.
Strategy = Callable[[Reply], Proposal | Offer | None]

_SHRINKING = (ChangeKind.LEFT_OUT, ChangeKind.SMALLER, ChangeKind.OTHER_SHAPE)


def earliest(reply: Reply) -> Proposal | None:
    """Pick the answer that starts first and is no smaller; among equals, the best ranked."""
    return min(
        _fullest(reply),
        key=lambda answer: sorted(part.start for part in answer.offer.parts),
        default=None,
    )


def largest(reply: Reply) -> Proposal | None:
    """Pick the best ranked answer at full size, or else the one with the highest peaks."""
    answers = on_offer(reply)
    return next(filter(_is_full_size, answers), None) or max(answers, key=_peaks, default=None)


def cheapest(reply: Reply) -> Proposal | None:
    """Pick the cheapest answer as asked, or else that is no smaller. Unpriced ones are last."""
    answers = _fullest(reply)
    alike = [answer for answer in answers if not answer.changes] or answers
    priced = [(answer, answer.price) for answer in alike if answer.price]
    kinds = {(price.currency.upper(), price.per): price for _, price in priced}
    if len(kinds) > 1:
        raise InvalidOffer(
            f"The prices {' and '.join(map(str, kinds.values()))} cannot be compared. "
            'Name a currency that the broker knows, rank by "price", and take the best offer.'
        )
    return min(priced, key=lambda pair: pair[1].amount)[0] if priced else next(iter(alike), None)


def _fullest(reply: Reply) -> list[Proposal]:
    """Return the answers at full size, or else those that lack only optional parts."""
    answers = no_smaller(reply)
    return list(filter(_is_full_size, answers)) or answers


def _is_full_size(answer: Proposal) -> bool:
    return all(change.kind not in _SHRINKING for change in answer.changes)


def _peaks(answer: Proposal) -> float:
    # What the site shrinks is a constant or a PMF, so the other kinds tell no answers apart.
    total = 0.0
    for part in answer.offer.parts:
        levels = [interval.quantity for interval in part.intervals]
        values = [level.value for level in levels if isinstance(level, Constant)]
        values += [v for level in levels if isinstance(level, Pmf) for v, _ in level.points]
        total += max(values, default=0)
    return total


def refusal_in(reply: Reply) -> QuartermasterError:
    """Return the error that says why the offer was not accepted as asked."""
    if not reply.proposals:
        return QuartermasterError("The site made no offer.")
    answer = reply.proposals[0]
    if answer.refusal:
        return error_of(answer.refusal)
    if left_out := ", ".join(f'"{change.part}"' for change in answer.changes):
        return QuartermasterError(f"It fits only without what is optional: {left_out}.")
    return QuartermasterError("The site's offer was not taken.")
