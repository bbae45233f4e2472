"""Checking a site's terms against what was asked, before they reach the tenant."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quartermaster.broker.peers.client import WrongReply
from quartermaster.broker.selection.requests import terms_of
from quartermaster.model.agreements.choices import Foreign, Option
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import ChangeKind, Proposal, Stance
from quartermaster.model.agreements.parts import Interval, Part, Term
from quartermaster.model.agreements.quantities import Constant, Range
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.billing.money import LARGEST
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.offsets import spelt_out
from quartermaster.wire.faults import error_of

# By which the clocks of two sites may differ.
SKEW = timedelta(minutes=1)
_ABOUT_OFFERS = InvalidOffer, NoCapacity, PolicyRefused


@dataclass(frozen=True)
class Match:
    # With the tenant's own names.
    parts: tuple[Part, ...] = ()
    ignored: tuple[Part, ...] = ()
    foreign: tuple[Foreign, ...] = ()
    # Which option of each choice it is; lower is what the tenant prefers.
    picks: tuple[int, ...] = ()

    def __add__(self, other: "Match") -> "Match":
        return Match(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class Matcher:
    now: datetime
    # The parts that a counter-offer says it has changed, and how far it may.
    changed: Collection[str] = ()
    leeway: Sequence[Leeway] = ()

    def match(self, asked: Option, parts: Sequence[Part]) -> Match | None:
        found = self._option(asked, {part.name: part for part in parts})
        return found if found and parts and len(found.parts) == len(parts) else None

    def asked_as(self, asked: Part, part: Part) -> bool:
        """Whether the part is as asked, but for its pool, ranges, window, offsets or past start."""
        if self._is_literally(asked, part):
            return True
        with suppress(InvalidOffer):
            running = replace(asked, start=max(asked.start, part.start), duration=None, spikes=())
            plain = spelt_out(running, self.now)
            return self._is_literally(
                replace(asked, intervals=plain.intervals, skips=plain.skips), part
            )
        return False

    def _is_literally(self, asked: Part, part: Part) -> bool:
        if part.pool is None or part.duration or part.has_ranges:
            return False
        if part.name in self.changed:
            return self._is_allowed_change(asked, part)
        if Term.END in asked.from_now and asked.end and part.end != asked.end:
            if abs(part.start - self.now) > 2 * SKEW:
                return False
            asked = asked.starting_at(part.start)
        start = asked.start
        if part.start > start and (asked.duration or part.start <= self.now + SKEW):
            start = part.start
        end = start + asked.duration if asked.duration else asked.end
        spikes = (replace(s, start=max(s.start, start)) for s in asked.spikes if s.end > start)
        return (
            (part.start, part.end, part.spikes) == (start, end, tuple(spikes))
            and (asked.end is None or (end is not None and end <= asked.end))
            and asked.pool in (None, part.pool)
            and part.term(Term.RESOURCE)[1:] == asked.term(Term.RESOURCE)[1:]
            and part.term(Term.RECURRENCE) == asked.term(Term.RECURRENCE)
            and (part.trend, part.skips) == (asked.trend, asked.skips)
            and len(part.intervals) == len(asked.intervals)
            and all(map(_grants, asked.intervals, part.intervals))
        )

    def _is_allowed_change(self, asked: Part, part: Part) -> bool:
        # What the site settles differs anyway, so it cannot be told from a change.
        settled = {
            Term.START: asked.duration or asked.from_now or asked.start <= self.now + SKEW,
            Term.END: asked.duration or Term.END in asked.from_now,
            Term.RESOURCE: asked.pool is None,
            Term.INTERVALS: asked.has_ranges or asked.group,
        }
        fixed = (term for term in asked.fixed if not settled.get(term))
        bounds = (each for each in self.leeway if each.part in (None, part.name))
        return all(asked.term(term) == part.term(term) for term in fixed) and (
            any(settled.values()) or all(each.allows(asked, part) for each in bounds)
        )

    def _option(self, option: Option, parts: Mapping[str, Part]) -> Match | None:
        found = Match(foreign=option.foreign)
        for asked in option.parts:
            if (part := parts.get(asked.name)) and self.asked_as(asked, part):
                own = {key: getattr(asked, key) for key in ("group", "term_names", "optional")}
                found += Match(parts=(replace(part, **own),))
            elif part is None and asked.is_optional:
                found += Match(ignored=(asked,))
            else:
                return None
        for choice in option.choices:
            each = ((nth, self._option(o, parts)) for nth, o in enumerate(choice.options))
            picked = [Match(picks=(nth,)) + match for nth, match in each if match]
            if not picked:
                return None
            if choice.kind == "ExactlyOne":
                picked = [max(picked, key=lambda match: len(match.parts))]
            found = sum(picked, found)
        return found


def _grants(asked: Interval, given: Interval) -> bool:
    wanted, amount = asked.quantity, given.quantity
    if isinstance(wanted, Range) and isinstance(amount, Constant):
        fits = amount.units == wanted.units and wanted.min <= amount.value <= wanted.max
        return fits and asked.offset == given.offset
    return asked == given


def without_hints(answers: Sequence[Proposal]) -> list[Proposal]:
    """Drop the cheaper times that a site suggests beside an answer that fits as asked."""
    granted = {each.counter_to for each in answers if not (each.refusal or _changed(each))}
    return [each for each in answers if not (each.counter_to in granted and _changed(each))]


def _changed(answer: Proposal) -> set[str]:
    return {change.part for change in answer.changes if change.kind is not ChangeKind.LEFT_OUT}


def checked(peer: str, asked: Proposal, answer: Proposal, now: datetime) -> Proposal:
    """Return the answer as the tenant may see it. Raises WrongReply."""
    if answer.refusal and not isinstance(error_of(answer.refusal), _ABOUT_OFFERS):
        raise WrongReply("Its reason for a refusal has nothing to do with the offer.")
    if answer.stance is Stance.REJECTED:
        if answer.refusal is None:
            raise WrongReply("It rejected an offer without a reason.")
        return replace(answer, offer=asked.offer)
    holds = asked.stance is not Stance.ADVISORY
    stance = Stance.ACCEPTABLE if holds else Stance.ADVISORY
    if (answer.stance, answer.expires_at is not None) != (stance, holds):
        raise WrongReply(f"It answered a {asked.stance} offer as {answer.stance}.")
    changed = _changed(answer)
    match = Matcher(now, changed, asked.leeway).match(asked.offer.tree, answer.offer.parts)
    context = (answer.offer.expiration_time, answer.offer.preemptible)
    if (
        match is None
        or context != (asked.offer.expiration_time, asked.offer.preemptible)
        or (changed and answer.refusal is None)
    ):
        raise WrongReply("It answered with terms that were not asked for.")
    terms = terms_of(asked.offer, match.parts + match.ignored)
    terms = replace(terms, parts=match.parts, ignored=match.ignored, foreign=match.foreign)
    sites = sites_via(peer, match.parts, answer.sites)
    return replace(answer, offer=terms, sites=sites, price=possible(answer.price), leeway=())


def sites_via(peer: str, parts: Sequence[Part], beyond: Mapping[str, str]) -> dict[str, str]:
    return {p.name: f"{peer}/{beyond[p.name]}" if beyond.get(p.name) else peer for p in parts}


def possible(price: Price | None) -> Price | None:
    if price and not (price.amount.is_finite() and 0 <= price.amount <= LARGEST * 1000):
        raise WrongReply("Its price is no possible amount.")
    return price
