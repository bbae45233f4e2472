"""Holding at every site of a plan: the first phase of a co-reservation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from secrets import token_hex

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation import steps
from quartermaster.broker.coreservation.commit import finish_pending_steps, sync_sub_agreements
from quartermaster.broker.peers.client import PeerClient, WrongReply
from quartermaster.broker.selection.matching import Matcher, possible, sites_via
from quartermaster.broker.selection.plans import at_site, best_refusal
from quartermaster.broker.selection.requests import masking
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.errors import QuartermasterError, Unavailable
from quartermaster.model.peers import PeerRecord, Preference
from quartermaster.store.broker.forwarded_offers import HOME, PeerOffer
from quartermaster.store.broker.sub_agreements import Step, SubAgreement


def hold_time(errand: BrokerContext) -> timedelta:
    """Long enough for a request to finish, and for a server to be restarted."""
    return timedelta(seconds=30) + 6 * errand.deadline


@dataclass(frozen=True, kw_only=True)
class Owner:
    """The broker's agreement, which need not exist yet."""

    key: str
    tenant: str
    agreement_id: str
    preference: Preference | None
    may_wait: bool = False
    confirmed: bool = False


class Holding:
    def __init__(self, errand: BrokerContext, owner: Owner, failed: set[str]) -> None:
        """A peer that gives no usable answer is added to `failed`."""
        self._errand, self._owner, self._failed = errand, owner, failed
        self._mask = masking(errand, owner.tenant)
        self._keys: dict[str, str] = {}
        self.is_decided = False

    @contextmanager
    def everywhere(
        self, tenders: Sequence[PeerOffer]
    ) -> Iterator[tuple[list[PeerOffer], list[SubAgreement]]]:
        """Yields the terms as held. The block logs the decision, or raises and all is released."""
        errand, remote = (
            self._errand,
            {tender.site: tender for tender in tenders if tender.site != HOME},
        )
        legs = {name: self._leg(tender) for name, tender in remote.items()}
        if legs:
            steps.log_intent(errand, list(legs.values()))
        outcomes = errand.ask({n: partial(self._hold, remote[n], leg) for n, leg in legs.items()})
        errors = {n: e for n, e in outcomes.items() if isinstance(e, QuartermasterError)}
        held = {n: pair for n, pair in outcomes.items() if isinstance(pair, tuple)}
        silent = {name for name, error in errors.items() if isinstance(error, Unavailable)}
        self._failed |= silent
        try:
            if errors:
                errand.note(dict.fromkeys(silent, count_failure))
                refusals = (e if n in silent else at_site(n, e) for n, e in errors.items())
                raise best_refusal(refusals) or Unavailable
            tenders = [
                held[tender.site][0] if tender.site in held else tender for tender in tenders
            ]
            yield tenders, [leg for _, leg in held.values()]
        except QuartermasterError:
            self._abandon(list(legs.values()), silent)
            raise
        self.is_decided = True
        # It is booked now, whatever else fails; the duty does the rest.
        with suppress(Unavailable):
            sync_sub_agreements(errand, self._owner.key)
            errand.note(dict.fromkeys(legs, partial(_count_booking, errand.present.timestamp())))

    def _leg(self, tender: PeerOffer) -> SubAgreement:
        errand, owner = self._errand, self._owner
        return SubAgreement(
            id=f"leg-{token_hex(16)}",
            booking=owner.key,
            tenant=owner.tenant,
            agreement_id=owner.agreement_id,
            peer=tender.site,
            step=Step.HOLDING,
            due_at=steps.lease(errand),
            parts=tender.proposal.offer.parts,
            held_until=steps.lease(errand) + hold_time(errand),
            preference=owner.preference,
            confirmed=owner.confirmed,
        )

    def _hold(
        self, tender: PeerOffer, leg: SubAgreement, line: PeerClient
    ) -> tuple[PeerOffer, SubAgreement]:
        errand, asked = self._errand, tender.proposal.offer
        required = replace(asked, parts=tuple(replace(p, optional=()) for p in asked.parts))
        terms = replace(
            self._mask(required), agreement_id=leg.id, initial_termination=hold_time(errand)
        )
        is_held = tender.proposal.stance is Stance.ACCEPTABLE
        commits = line.commit_of(tender.negotiation, tender.proposal) if is_held else None
        key = self._keys[leg.id] = steps.hold_leg(line, terms, commits, self._owner.may_wait)
        found = line.read(key)
        match = Matcher(errand.present).match(Offer(asked.parts).tree, found.parts)
        context = found.agreement_id, found.expiration_time, found.preemptible
        if (
            match is None
            or match.ignored
            or not found.state.holds_capacity
            or context != (leg.id, asked.expiration_time, asked.preemptible)
        ):
            raise WrongReply("It booked terms that were not asked for.")
        price, sites = possible(found.price), sites_via(leg.peer, match.parts, found.sites)
        if is_held and str(price) != str(tender.proposal.price):
            raise WrongReply("It booked at another price than it had offered.")
        offer = replace(asked, parts=match.parts)
        tender = replace(
            tender, proposal=replace(tender.proposal, offer=offer, price=price, sites=sites)
        )
        pending = found.state is State.PENDING
        return tender, replace(
            leg, key=key, parts=match.parts, price=price, sites=sites, pending=pending
        )

    def _abandon(self, legs: Sequence[SubAgreement], silent: set[str]) -> None:
        """A peer that has just failed to answer is left to the duty."""
        errand, released = self._errand, []
        with errand.site.transaction(errand.now, self._owner.tenant) as work:
            for leg in legs:
                stored, key = work.records.sub_agreements.get(leg.id), self._keys.get(leg.id)
                # The decision may have been stored though its transaction seemed to fail.
                if stored and stored.decided:
                    continue
                if key is None and leg.peer not in silent:
                    work.records.sub_agreements.remove(leg.id)
                    continue
                leg = replace(leg, step=Step.RELEASING, key=key, due_at=errand.now)
                work.records.sub_agreements.put(leg)
                released += [leg] if key else []
            work.commit()
        finish_pending_steps(errand, released)


def count_failure(record: PeerRecord) -> PeerRecord:
    return replace(record, failed=record.failed + 1)


def _count_booking(at: float, record: PeerRecord) -> PeerRecord:
    return replace(record, booked=record.booked + 1, last_used=at)
