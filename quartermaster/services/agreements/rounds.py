"""One round of a negotiation: the tenant's offers, and the site's answers."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

# Python 3.11's own has one lock for all instances, so requests would wait for each other.
from werkzeug.utils import cached_property

from quartermaster.model import limits
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, earliest, end_of
from quartermaster.model.agreements.amendments import (
    as_change,
    check_change,
    is_assured_already,
    is_unchanged,
    only_shrinks,
)
from quartermaster.model.agreements.negotiations import (
    Change,
    Negotiation,
    Proposal,
    Refusal,
    Reply,
    Stance,
)
from quartermaster.model.agreements.shortfalls import NoCapacity, Shortfall
from quartermaster.model.billing.money import OverBudget
from quartermaster.model.billing.prices import Price
from quartermaster.model.errors import InvalidOffer, LimitReached, OfferUnknown
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.text import check_ahead, describe_length
from quartermaster.planner.placement.arrangement import arrange
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.counter_offers import CounterOffer, counter_offers, left_out
from quartermaster.planner.placement.matching import candidate_pools
from quartermaster.services.agreements import holds
from quartermaster.services.agreements.admission import Admission, still_fits
from quartermaster.services.agreements.changes import changeable
from quartermaster.services.agreements.negotiations import own_negotiation
from quartermaster.services.agreements.queries import no_such_agreement
from quartermaster.services.billing import payments
from quartermaster.services.capacity.overload import as_assured
from quartermaster.services.repeats import record_reply
from quartermaster.services.short_transactions import (
    Outdated,
    loading_outside_locks,
    search_then_change,
)
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import EntryRef, hold_name

_HOUR = timedelta(hours=1)
# How many templates a reply advertises when it rejects every offer.
ADVERTISED = 10


def negotiate(
    site: Site,
    caller: Account,
    key: str,
    proposals: Sequence[Proposal],
    now: datetime,
    templates: Collection[str] = (),
) -> Reply:
    """Answer a round. A first offer counters one of the site's pools, or of `templates`."""
    _check_ids(proposals)
    site.check_identities(caller.name)
    # A counter-offer may be in any pool.
    site.check_occupancy()

    def search(work: UnitOfWork) -> Answers | None:
        return _next_round(work, caller, key).search(proposals, templates)

    def conclude(work: UnitOfWork, found: Answers | None) -> Reply:
        answers = _next_round(work, caller, key).answers(proposals, templates, found)
        hopeless = answers and all(answer.stance is Stance.REJECTED for answer in answers)
        advertised = _advertised(proposals, work.records.pools.all()) if hopeless else ()
        reply = Reply(tuple(answers), advertised)
        record_reply(work.records, reply)
        work.commit()
        return reply

    return search_then_change(
        site, now, caller.name, search, conclude, search_first=_is_quote(proposals)
    )


@loading_outside_locks
def advertise(
    site: Site,
    caller: Account,
    key: str,
    proposals: Sequence[Proposal],
    now: datetime,
    templates: Collection[str] = (),
) -> None:
    """Record offers that expect no answer. A rejection frees the hold that it answers."""
    _check_ids(proposals)
    with site.transaction(now, caller.name) as work:
        _next_round(work, caller, key).record(proposals, templates)
        record_reply(work.records)
        work.commit()


def _check_ids(proposals: Sequence[Proposal]) -> None:
    if not 1 <= len({p.id for p in proposals}) == len(proposals) <= limits.PROPOSALS:
        raise InvalidOffer(
            f"Send 1 to {limits.PROPOSALS} offers at once, each with its own OfferId."
        )


def _next_round(work: UnitOfWork, caller: Account, key: str) -> "Round":
    negotiation = own_negotiation(work.records, caller, key, work.now)
    if negotiation.committed:
        raise holds.already_used_error(negotiation)
    return Round(work, caller, negotiation, work.records.pools.all())


def _is_quote(proposals: Sequence[Proposal]) -> bool:
    """Return whether a round neither takes nor frees a hold."""
    return all(proposal.stance is Stance.ADVISORY for proposal in proposals)


def _advertised(proposals: Sequence[Proposal], pools: Sequence[Pool]) -> tuple[Pool, ...]:
    near = {name for p in proposals for name in candidate_pools(p.offer, pools, stand_in=True)}
    return tuple(sorted(pools, key=lambda pool: pool.name not in near)[:ADVERTISED])


@dataclass(frozen=True)
class Answers:
    """The answers to each offer of a round, best first, and what they rest on."""

    to_each: list[list[Proposal]]
    # The solicited offers that found no room.
    unmet: list[tuple[Offer, Shortfall]]
    basis: tuple[Negotiation, Agreement | None, dict[str, Pool], Settings]
    versions: dict[str, int]


class Round:
    def __init__(
        self, work: UnitOfWork, caller: Account, negotiation: Negotiation, pools: Sequence[Pool]
    ) -> None:
        self._work, self._negotiation, self._pools = work, negotiation, pools
        self._stored, self._tenant = work.records.negotiations, caller.name
        self._settings = work.records.settings.get()
        self._allowance = self._settings.allowance_of(caller.name)
        self._unmet: list[tuple[Offer, Shortfall]] = []
        self._agreement: Agreement | None = None
        if negotiation.agreement:
            self._agreement = changeable(work.records, caller, negotiation.agreement, work.now)

    def search(self, proposals: Sequence[Proposal], templates: Collection[str]) -> Answers | None:
        """Find the answers without writing anything. Return None for a round that is sent again."""
        tree = self._tree()
        if earlier_answers(tree, proposals) is not None:
            return None
        self.check_place_in(tree, proposals, templates)
        asked = [p for p in proposals if p.stance is not Stance.REJECTED]
        with self._replacing(self._lock(tree, asked)):
            return self._search(asked)

    def as_asked(self, offer: Offer) -> tuple[Offer, Price | None]:
        """Return the terms and price that the offer would be held at, or raise why not."""
        asked = Proposal(id="asked", counter_to="asked", stance=Stance.ADVISORY, offer=offer)
        with self._replacing(self._lock((), [asked])):
            _check_negotiable(offer, self._work.now)
            terms = self._arranged(self._context(offer), self._as_change(offer))
            return terms, self._admission.price(self._as_priced(terms))

    def answers(
        self, proposals: Sequence[Proposal], templates: Collection[str], found: Answers | None
    ) -> list[Proposal]:
        """Store the round and hold its acceptable answers. Raises Outdated if `found` is."""
        work, negotiation, tree = self._work, self._negotiation, self._tree()
        if (earlier := earlier_answers(tree, proposals)) is not None:
            return earlier
        self.check_place_in(tree, proposals, templates)
        if found and _is_quote(proposals):
            answers = list(chain.from_iterable(found.to_each))
        else:
            answers = self._held_answers(tree, proposals, found)
        self._stored.add_round(negotiation, [*proposals, *answers], work.now)
        return answers

    def record(self, proposals: Sequence[Proposal], templates: Collection[str]) -> None:
        """Store a round without answering it, unless it is stored already."""
        tree = self._tree()
        if all(proposal in tree for proposal in proposals):
            return
        self.check_place_in(tree, proposals, templates)
        if rejections := [p for p in proposals if p.stance is Stance.REJECTED]:
            self._held_answers(tree, rejections, None)
        self._stored.add_round(self._negotiation, proposals, self._work.now)

    def _held_answers(
        self, tree: Sequence[Proposal], proposals: Sequence[Proposal], found: Answers | None
    ) -> list[Proposal]:
        work, negotiation = self._work, self._negotiation
        asked = [p for p in proposals if p.stance is not Stance.REJECTED]
        rivals = self._lock(tree, asked)
        rejected = [p.counter_to for p in proposals if p.stance is Stance.REJECTED]
        for id in rejected:
            work.release(entry for entry in rivals if entry.owner == hold_name(negotiation, id))
            self._stored.end_holds(negotiation.key, work.now, only=id)
        room = 0 if _is_quote(asked) else self.room_for_holds(asked)
        with self._replacing(rivals):
            found = self._checked(asked, found) if found else self._search(asked)
        for offer, shortfall in found.unmet:
            self._admission.found_no_room(offer, shortfall)
        answers = _within(room, found.to_each)
        answers = payments.escrow(work, negotiation, answers, rejected, self._agreement)
        self._hold([answer for answer in answers if answer.stance is Stance.ACCEPTABLE])
        return answers

    def _tree(self) -> list[Proposal]:
        return self._stored.tree(self._negotiation.key) if self._negotiation.rounds else []

    def _lock(self, tree: Sequence[Proposal], asked: Sequence[Proposal]) -> list[EntryRef]:
        """Lock the pools that the round may use, and return the entries that it would replace."""
        work, slot = self._work, self._negotiation.slot
        rivals = holds.entries_in_slot(work, slot) if tree or self._agreement else []
        wanted = (candidate_pools(p.offer, self._pools, stand_in=True) for p in asked)
        work.lock({entry.pool for entry in rivals}.union(*wanted))
        self._admission = Admission(work, self._tenant, slot)
        return rivals

    @contextmanager
    def _replacing(self, rivals: Sequence[EntryRef]) -> Iterator[None]:
        with (
            self._work.setting_aside(rivals),
            as_assured(self._work, rivals) if self._agreement else nullcontext(),
        ):
            yield

    def _basis(self) -> tuple[Negotiation, Agreement | None, dict[str, Pool], Settings]:
        return self._negotiation, self._agreement, self._work.pools, self._settings

    def _search(self, asked: Sequence[Proposal]) -> Answers:
        to_each = [list(self._answer(proposal)) for proposal in asked]
        return Answers(to_each, self._unmet, self._basis(), self._work.versions)

    def _checked(self, asked: Sequence[Proposal], found: Answers) -> Answers:
        """Return the answers less those that no longer fit, if each offer still has one."""
        if found.basis != self._basis():
            raise Outdated
        agreement, now = self._agreement, self._work.now
        # What is degraded can change without a new version, and counts in a renegotiation.
        has_changed = found.versions != self._work.versions or agreement is not None

        def stands(to: Proposal, answer: Proposal) -> bool:
            if answer.stance is not Stance.ACCEPTABLE:
                return True
            context, terms = self._context(to.offer), answer.offer
            if agreement:
                context.is_assured = is_assured_already(agreement, terms, self._pools, now)
            return still_fits(context, terms, has_changed=has_changed)

        pairs = zip(asked, found.to_each, strict=True)
        to_each = [[each for each in answers if stands(to, each)] for to, answers in pairs]
        if not all(to_each):
            raise Outdated
        return replace(found, to_each=to_each)

    def check_place_in(
        self,
        tree: Sequence[Proposal],
        proposals: Sequence[Proposal],
        templates: Collection[str] = (),
    ) -> None:
        if self._negotiation.rounds >= self._allowance.rounds:
            raise LimitReached(
                f"This negotiation has had {self._allowance.rounds} rounds, which is the limit. "
                "Commit one of its offers, or terminate it."
            )
        roots = {*templates, *(pool.name for pool in self._pools)}
        # WSAG4J joins a template's id and name, which are both the pool's name.
        roots |= {f"{name}-{name}" for name in roots}
        roots |= {self._agreement.agreement_id} if self._agreement else set()
        for proposal in proposals:
            if any(proposal.id == earlier.id for earlier in tree):
                raise InvalidOffer(f'The OfferId "{proposal.id}" is in use. Give a new one.')
            answered = any(proposal.counter_to == made.id and made.by_site for made in tree)
            if not answered and (
                proposal.counter_to not in roots or proposal.stance is Stance.REJECTED
            ):
                raise OfferUnknown(
                    f'The site never made an offer "{proposal.counter_to}" in this negotiation. '
                    "CounterOfferTo is the OfferId of one that it made or, in a first offer, a "
                    "TemplateId."
                )

    def may_hold(self, terms: Offer) -> bool:
        """Whether `idle_holding` allows a hold. One that only shrinks an agreement adds nothing."""
        agreement = self._agreement
        return not self._has_idled or bool(
            agreement and only_shrinks(agreement, terms, self._pools)
        )

    @cached_property
    def _has_idled(self) -> bool:
        limit, now = self._allowance.idle_holding, self._work.now
        return limit < _HOUR and self._stored.held_idly(self._tenant, now - _HOUR, now, limit)

    def room_for_holds(self, asked: Sequence[Proposal]) -> int:
        allowance, now = self._allowance, self._work.now
        offers = [each.offer for each in asked if each.stance is not Stance.ADVISORY]
        if self._has_idled and not all(self.may_hold(self._inheriting(each)) for each in offers):
            limit = allowance.idle_holding
            raise LimitReached(
                f"In the last hour you held capacity for {describe_length(limit)} "
                "without committing, which is the limit. "
                "Ask for advisory offers, book directly, or wait."
            )
        if (room := allowance.holds - self._stored.live_holds(self._tenant, now)) <= 0:
            raise LimitReached(
                f"You have {allowance.holds} holds, which is the limit. Commit or reject one, "
                "terminate a negotiation, or wait until one expires."
            )
        return room

    def _inheriting(self, offer: Offer) -> Offer:
        with suppress(InvalidOffer):
            return self._as_change(offer)
        return offer

    def _as_change(self, offer: Offer) -> Offer:
        return as_change(offer, self._agreement, self._work.now) if self._agreement else offer

    def _arranged(self, context: PlanningContext, offer: Offer) -> Offer:
        agreement, now = self._agreement, self._work.now
        is_assured = bool(agreement and is_assured_already(agreement, offer, self._pools, now))
        return self._permitted(arrange(replace(context, is_assured=is_assured), offer))

    def _answer(self, proposal: Proposal) -> Iterator[Proposal]:
        offer = proposal.offer
        _check_negotiable(offer, self._work.now)
        context = self._context(offer)
        leeway, cheaper = proposal.leeway, partial(self._admission.cheaper, context)
        found: Iterable[CounterOffer] = ()
        try:
            offer = self._as_change(offer)
            terms = self._arranged(context, offer)
        except NoCapacity as error:
            refusal = Refusal(error.code, str(error), error.shortfall)
            if proposal.stance is not Stance.ADVISORY:
                self._unmet.append((offer, error.shortfall))
            found = chain(counter_offers(context, offer, leeway), cheaper(offer, leeway))
        except OverBudget as error:
            refusal = Refusal(error.code, str(error))
            found = chain(cheaper(offer, leeway), counter_offers(context, offer, leeway))
        except PolicyRefused as error:
            refusal = Refusal(error.code, str(error))
            found = counter_offers(context, offer, leeway, at_other_times=error.wait is not None)
        except InvalidOffer as error:
            refusal = Refusal(error.code, str(error))
        else:
            yield self._counter(proposal, terms, left_out(offer, terms), None)
            if proposal.stance is Stance.ADVISORY:
                yield from self._counters(proposal, cheaper(offer, leeway), None)
            return
        rejection = Proposal(
            id=new_offer_id(),
            counter_to=proposal.id,
            stance=Stance.REJECTED,
            offer=offer,
            by_site=True,
            refusal=refusal,
        )
        yield from self._counters(proposal, found, refusal) or [rejection]

    def _context(self, offer: Offer) -> PlanningContext:
        current = {part.name: part for part in self._agreement.parts} if self._agreement else {}
        return self._admission.planning_context(current, asked=self._as_priced(offer))

    def _as_priced(self, terms: Offer) -> Offer:
        """Return the terms to price. A change with no ExpirationTime keeps the agreement's."""
        kept = self._agreement.expiration_time if self._agreement else None
        return replace(terms, expiration_time=terms.expiration_time or kept)

    def _counters(
        self, to: Proposal, found: Iterable[CounterOffer], refusal: Refusal | None
    ) -> list[Proposal]:
        counters: list[Proposal] = []
        # If the search runs out of effort, those found so far are the answer.
        with suppress(LimitReached):
            for terms, changes in found:
                if self._agreement and is_unchanged(self._agreement, terms, self._pools):
                    continue
                if to.stance is not Stance.ADVISORY and not self.may_hold(terms):
                    continue
                with suppress(InvalidOffer):
                    if all(terms != earlier.offer for earlier in counters):
                        counters.append(self._counter(to, self._permitted(terms), changes, refusal))
        return counters

    def _permitted(self, terms: Offer) -> Offer:
        if self._agreement:
            check_change(self._agreement, terms, self._pools, self._work.now)
        return terms

    def _counter(
        self, to: Proposal, terms: Offer, changes: tuple[Change, ...], refusal: Refusal | None
    ) -> Proposal:
        advisory = to.stance is Stance.ADVISORY
        return Proposal(
            id=new_offer_id(),
            counter_to=to.id,
            stance=Stance.ADVISORY if advisory else Stance.ACCEPTABLE,
            offer=terms,
            by_site=True,
            expires_at=None if advisory else self.expiry_of(terms),
            changes=changes,
            price=self._admission.price(self._as_priced(terms)),
            refusal=refusal,
        )

    def expiry_of(self, terms: Offer) -> datetime | None:
        """Return when a hold expires: at the latest when it can no longer be committed."""
        return earliest(
            self._work.now + self._allowance.hold_time,
            self._negotiation.expires_at,
            terms.expiration_time,
            end_of(terms.parts) if terms.parts else None,
            self._agreement.termination_time if self._agreement else None,
        )

    def _hold(self, offers: Sequence[Proposal]) -> None:
        work, negotiation, agreement = self._work, self._negotiation, self._agreement
        if offers and agreement:
            # The agreement joins the slot, so that a change holds only what it adds.
            own = work.records.entries.owned_by(agreement.key)
            if len(own) != len(agreement.parts):
                raise no_such_agreement()
            work.release(own)
            work.book_agreement(agreement, agreement.parts, negotiation.slot)
        for until in {offer.expires_at for offer in offers}:
            held = {
                hold_name(negotiation, offer.id): offer.offer.parts
                for offer in offers
                if offer.expires_at == until
            }
            work.book(self._tenant, held, until, negotiation.slot)


def _check_negotiable(offer: Offer, now: datetime) -> None:
    check_ahead(offer.expiration_time, "ExpirationTime", now)
    if offer.bid:
        raise InvalidOffer("A bid is not negotiated. Send it in CreateAgreement.")


def earlier_answers(tree: Sequence[Proposal], sent: Sequence[Proposal]) -> list[Proposal] | None:
    """Return the answers to a round that is sent again, or None if it is new."""
    if not all(proposal in tree for proposal in sent):
        return None
    ids = {proposal.id for proposal in sent}
    answers = [answer for answer in tree if answer.by_site and answer.counter_to in ids]
    # An offer that was only advertised never had an answer.
    return answers if answers or all(p.stance is Stance.REJECTED for p in sent) else None


def new_offer_id() -> str:
    return f"site-{secrets.token_hex(6)}"


def _within(room: int, answers: list[list[Proposal]]) -> list[Proposal]:
    """Return the answers less the holds past `room`, keeping each offer's best first."""
    ranked = [(rank, a) for each in answers for rank, a in enumerate(each) if a.expires_at]
    dropped = {answer.id for _, answer in sorted(ranked, key=lambda pair: pair[0])[room:]}
    return [answer for each in answers for answer in each if answer.id not in dropped]
