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
from quartermaster.broker.peers.client import PeerClient, WrongReply, plain_key
from quartermaster.broker.selection.matching import Matcher, possible, sites_via
from quartermaster.broker.selection.plans import at_site, best_refusal
from quartermaster.broker.selection.requests import masking
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.errors import QuartermasterError, Unavailable
from quartermaster.model.peers import PeerRecord, Preference
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer
from quartermaster.store.broker.sub_agreements import Step, SubAgreement


def hold_time(context: BrokerContext) -> timedelta:
    """Return how long a hold lasts: enough to finish a request, or to restart a server."""
    return timedelta(seconds=30) + 6 * context.deadline


@dataclass(frozen=True, kw_only=True)
class Owner:
    """The broker's agreement that the holds are for, which need not exist yet."""

    key: str
    tenant: str
    agreement_id: str
    preference: Preference | None
    may_wait: bool = False
    confirmed: bool = False


class Holding:
    def __init__(self, context: BrokerContext, owner: Owner, failed: set[str]) -> None:
        """A peer that gives no usable answer is added to `failed`."""
        self._context, self._owner, self._failed = context, owner, failed
        self._mask = masking(context, owner.tenant)
        self._keys: dict[str, str] = {}
        self.is_decided = False

    @contextmanager
    def everywhere(
        self, peer_offers: Sequence[PeerOffer]
    ) -> Iterator[tuple[list[PeerOffer], list[SubAgreement]]]:
        """Hold at every site, and yield the terms. The block logs the decision, or raises.

        If a site refuses or the block raises, every hold is released.
        """
        context = self._context
        remote = {each.site: each for each in peer_offers if each.site != LOCAL_SITE}
        subs = {name: self._new_sub(peer_offer) for name, peer_offer in remote.items()}
        if subs:
            steps.log_intent(context, list(subs.values()))
        outcomes = context.ask({n: partial(self._hold, remote[n], sub) for n, sub in subs.items()})
        errors = {n: e for n, e in outcomes.items() if isinstance(e, QuartermasterError)}
        held = {n: pair for n, pair in outcomes.items() if isinstance(pair, tuple)}
        silent = {name for name, error in errors.items() if isinstance(error, Unavailable)}
        self._failed |= silent
        try:
            if errors:
                context.update_records(dict.fromkeys(silent, count_failure))
                refusals = (e if n in silent else at_site(n, e) for n, e in errors.items())
                raise best_refusal(refusals) or Unavailable
            as_held = [held[each.site][0] if each.site in held else each for each in peer_offers]
            yield as_held, [sub for _, sub in held.values()]
        except QuartermasterError:
            self._abandon(list(subs.values()), silent)
            raise
        self.is_decided = True
        # It is booked now, whatever else fails; the recovery task does the rest.
        with suppress(Unavailable):
            sync_sub_agreements(context, self._owner.key)
            count = partial(_count_booking, context.present.timestamp())
            context.update_records(dict.fromkeys(subs, count))

    def _new_sub(self, peer_offer: PeerOffer) -> SubAgreement:
        context, owner = self._context, self._owner
        return SubAgreement(
            id=f"leg-{token_hex(16)}",
            booking=owner.key,
            tenant=owner.tenant,
            agreement_id=owner.agreement_id,
            peer=peer_offer.site,
            step=Step.HOLDING,
            due_at=steps.lease(context),
            parts=peer_offer.proposal.offer.parts,
            held_until=steps.lease(context) + hold_time(context),
            preference=owner.preference,
            confirmed=owner.confirmed,
        )

    def _hold(
        self, peer_offer: PeerOffer, sub: SubAgreement, client: PeerClient
    ) -> tuple[PeerOffer, SubAgreement]:
        context, asked = self._context, peer_offer.proposal.offer
        required = replace(asked, parts=tuple(replace(p, optional=()) for p in asked.parts))
        terms = replace(
            self._mask(required), agreement_id=sub.id, initial_termination=hold_time(context)
        )
        is_held = peer_offer.proposal.stance is Stance.ACCEPTABLE
        commits = client.commit_of(peer_offer.negotiation, peer_offer.proposal) if is_held else None
        created = client.create(terms, pending=self._owner.may_wait, commits=commits)
        key = self._keys[sub.id] = plain_key(created)
        found = client.read(key)
        match = Matcher(context.present).match(Offer(asked.parts).tree, found.parts)
        given = found.agreement_id, found.expiration_time, found.preemptible
        if (
            match is None
            or match.ignored
            or not found.state.holds_capacity
            or given != (sub.id, asked.expiration_time, asked.preemptible)
        ):
            raise WrongReply("It booked terms that were not asked for.")
        price, sites = possible(found.price), sites_via(sub.peer, match.parts, found.sites)
        if is_held and str(price) != str(peer_offer.proposal.price):
            raise WrongReply("It booked at another price than it had offered.")
        offer = replace(asked, parts=match.parts)
        held = replace(peer_offer.proposal, offer=offer, price=price, sites=sites)
        pending = found.state is State.PENDING
        sub = replace(sub, key=key, parts=match.parts, price=price, sites=sites, pending=pending)
        return replace(peer_offer, proposal=held), sub

    def _abandon(self, subs: Sequence[SubAgreement], silent: set[str]) -> None:
        """Release the holds. Those at a silent peer are left to the recovery task."""
        context, released = self._context, []
        with context.site.transaction(context.now, self._owner.tenant) as work:
            for sub in subs:
                stored, key = work.records.sub_agreements.get(sub.id), self._keys.get(sub.id)
                # The decision may have been stored though its transaction seemed to fail.
                if stored and stored.decided:
                    continue
                if key is None and sub.peer not in silent:
                    work.records.sub_agreements.remove(sub.id)
                    continue
                sub = replace(sub, step=Step.RELEASING, key=key, due_at=context.now)
                work.records.sub_agreements.put(sub)
                released += [sub] if key else []
            work.commit()
        finish_pending_steps(context, released)


def count_failure(record: PeerRecord) -> PeerRecord:
    return replace(record, failed=record.failed + 1)


def _count_booking(at: float, record: PeerRecord) -> PeerRecord:
    return replace(record, booked=record.booked + 1, last_used=at)
