"""Admitting an offer under the tenant's rules and the site's prices, as a new agreement."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

from quartermaster.market.pricing import Prices
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State, earliest
from quartermaster.model.agreements.amendments import all_within
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.shortfalls import Shortfall
from quartermaster.model.billing.prices import Price
from quartermaster.model.sharing import PolicyRefused
from quartermaster.model.time.text import check_ahead
from quartermaster.model.units import conversion
from quartermaster.planner.placement.context import PlanningContext
from quartermaster.planner.placement.counter_offers import CounterOffer, at_a_cheaper_time
from quartermaster.policy.rules import Rules
from quartermaster.services.agreements.ordinary_jobs import OrdinaryJobs
from quartermaster.services.agreements.running_bursts import RunningBursts
from quartermaster.services.unit_of_work import UnitOfWork


@dataclass
class Admission:
    """One tenant's rules and prices in the locked pools. What is in `slot` is being replaced."""

    work: UnitOfWork
    tenant: str
    slot: str | None = None

    def __post_init__(self) -> None:
        work = self.work
        self._rules = Rules(work.records, self.tenant, work.pools, work.now, self.slot)
        self._prices = Prices(work.records, work.pools, work.now)
        self._bursts = RunningBursts(work, self.tenant, self.slot)
        self._jobs = OrdinaryJobs(work, self.tenant)

    def planning_context(
        self,
        current: Mapping[str, Part] | None = None,
        may_wait: bool = False,
        asked: Offer | None = None,
    ) -> PlanningContext:
        """Return a planning context that applies the rules and the budget of `asked`."""

        def is_new(part: Part) -> bool:
            return not all_within((current or {}).values(), [part], work.pools.values())

        def refusal(parts: Sequence[Part], has_room: bool) -> PolicyRefused | None:
            self._check_following(parts)
            if unknown := work.identities.refusal(
                self.tenant, (p.placed_in for p in parts if is_new(p))
            ):
                return unknown
            over = self._prices.over(asked, parts) if asked and has_room else None
            found = self._rules.refusal(parts, has_room) or over
            if found or not has_room:
                return found
            had = current or {}
            return self._bursts.refusal(parts, had) or self._jobs.refusal(parts, had)

        work = self.work
        return PlanningContext(
            work.ledgers, self.tenant, work.now, current or {}, may_wait, refusal
        )

    def _check_following(self, parts: Sequence[Part]) -> None:
        """Raise now if a ceiling is in units that its pool cannot convert."""
        for part in parts:
            if follow := part.follow:
                conversion(follow.ceiling.units, self.work.pools[part.placed_in].units)

    def price(self, terms: Offer) -> Price | None:
        return self._prices.of(terms.parts, terms.expiration_time)

    def cheaper(
        self, context: PlanningContext, offer: Offer, leeway: Sequence[Leeway]
    ) -> Iterator[CounterOffer]:
        """Yield the nearest time, if any, at which the offer fits and costs least."""
        if self._prices.vary_by_the_hour:
            yield from at_a_cheaper_time(
                context, offer, leeway, self._prices.off_peak_starts, self._amount
            )

    def _amount(self, parts: Sequence[Part]) -> Decimal:
        price = self._prices.of(parts)
        return price.amount if price else Decimal(0)

    def found_no_room(self, offer: Offer, shortfall: Shortfall) -> bool:
        """Record unmet demand. Return whether anything was written, and so needs a commit."""
        return self._rules.note_shortfall(offer.parts, shortfall)

    def booked(self, terms: Offer) -> None:
        self._rules.note_booking(terms.parts)


def still_fits(context: PlanningContext, terms: Offer, *, has_changed: bool) -> bool:
    """Check terms that a question found. Room is tested again only if a ledger has changed."""
    if has_changed and context.first_shortfall(terms.parts):
        return False
    return context.refusal(terms.parts) is None


def initial_termination(offer: Offer, now: datetime) -> datetime | None:
    """Return the offer's InitialTerminationTime as a time. Raises if it has passed."""
    asked = offer.initial_termination
    time = now + asked if isinstance(asked, timedelta) else asked
    check_ahead(time, "InitialTerminationTime", now)
    return time


def new_agreement(
    caller: Account, offer: Offer, terms: Offer, state: State, now: datetime
) -> Agreement:
    first_termination = initial_termination(offer, now)
    check_ahead(terms.expiration_time, "ExpirationTime", now)
    key = secrets.token_hex(16)
    agreement = Agreement(
        key=key,
        agreement_id=offer.agreement_id or key,
        name=offer.name,
        on_behalf_of=offer.on_behalf_of,
        preemptible=terms.preemptible,
        tenant=caller.name,
        parts=terms.parts,
        ignored=terms.ignored,
        zone_rules=terms.zone_rules,
        foreign=terms.foreign,
        state=state,
        created_at=now,
        expiration_time=terms.expiration_time,
        termination_time=None,
    )
    return replace(agreement, termination_time=earliest(first_termination, agreement.last_moment))
