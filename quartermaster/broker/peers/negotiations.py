"""Negotiating with several sites at once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from secrets import token_hex
from threading import Lock
from typing import Self

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation.local_site import LocalSite, rejection
from quartermaster.broker.peers.client import PeerClient, WrongReply
from quartermaster.broker.peers.directory import Directory
from quartermaster.broker.selection.budgets import without_funds_shown
from quartermaster.broker.selection.matching import checked, without_hints
from quartermaster.broker.selection.plans import is_offered
from quartermaster.broker.selection.requests import masking
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import Negotiation, Proposal, Stance
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.errors import InvalidOffer, QuartermasterError, Unavailable
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer
from quartermaster.store.broker.sub_agreements import SubAgreement

_LIFE = timedelta(minutes=10)
# To one question. A site gives one for each kind of change.
_ANSWERS = 64


class PeerNegotiations:
    """One request's negotiations at the peers. On exit it ends those that are not kept."""

    def __init__(
        self,
        context: BrokerContext,
        tenant: str,
        negotiation: Negotiation | None = None,
        earlier: Mapping[str, str] | None = None,
        slot: str | None = None,
    ) -> None:
        """`earlier` has the negotiations of earlier rounds. What is in `slot` may be replaced."""
        self.context, self.tenant, self.directory = context, tenant, Directory(context)
        self.slot = negotiation.slot if negotiation else slot or token_hex(16)
        self.failed: set[str] = set()
        self._expires_at = negotiation.expires_at if negotiation else context.now + _LIFE
        self._mask = masking(context, tenant)
        # By peer, the key of the negotiation there.
        self._open, self._kept = dict(earlier or {}), set(earlier or ())
        self._holding: set[str] = set()
        self._lock, self._closed = Lock(), False

    def keep(self, peers: Collection[str]) -> None:
        self._kept.update(peers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            unwanted = {name: key for name, key in self._open.items() if name not in self._kept}
        held = (unwanted.keys() & self._holding) - self.failed
        leave(self.context, {n: key for n, key in unwanted.items() if n not in held}, wait=False)
        leave(self.context, {name: unwanted[name] for name in held})

    def ask(
        self, tasks: Mapping[str, Callable[[PeerClient], list[PeerOffer]]], *, counts: bool = False
    ) -> list[PeerOffer]:
        """Run the tasks and collect their offers, skipping peers that have failed before."""
        live = {name: task for name, task in tasks.items() if name not in self.failed}
        peer_offers = []
        for name, outcome in self.context.ask(live, counts=counts).items():
            if isinstance(outcome, QuartermasterError):
                self.failed.add(name)
            else:
                peer_offers += outcome
        return peer_offers

    def put(self, site: str, asked: Sequence[Proposal]) -> list[PeerOffer]:
        if site == LOCAL_SITE:
            return self.ask_locally(asked)
        return self.ask({site: partial(self.at_peer, site, asked)})

    def ask_locally(
        self, asked: Sequence[Proposal], changing: Agreement | None = None
    ) -> list[PeerOffer]:
        if not asked:
            return []
        self.context.site.check_identities(self.tenant)
        self.context.site.check_occupancy()
        with self.context.site.question(self.context.now) as work:
            offers = (each.offer for each in asked)
            local_site = LocalSite(work, self.tenant, offers, self.slot, changing)
            return list(map(local_site.answer, asked))

    def at_peer(
        self,
        name: str,
        asked: Sequence[Proposal],
        client: PeerClient,
        changing: SubAgreement | None = None,
    ) -> list[PeerOffer]:
        """Send proposals to a peer, as a task. An answer's `counter_to` is its proposal's id."""
        if not asked:
            return []
        root = changing.id if changing else self.directory.fetch(name, client).pools[0].name
        sent = [replace(each, counter_to=root, offer=self._mask(each.offer)) for each in asked]
        try:
            key = self._negotiation_at(name, client, changing.key if changing else None)
            if any(each.stance is not Stance.ADVISORY for each in asked):
                self._holding.add(name)
            answers = list(client.propose(key, sent))
        except QuartermasterError as error:
            # Any other refusal, such as a limit, is about the broker and not about the offer.
            if not (
                isinstance(error, InvalidOffer | InsufficientFunds) and client.has_refused(error)
            ):
                raise Unavailable(str(error)) from None
            refusal = without_funds_shown(name, error)
            return [PeerOffer(name, rejection(each, refusal)) for each in asked]
        by_id = {each.id: each for each in asked}
        if {a.counter_to for a in answers} - by_id.keys() or len(answers) > _ANSWERS * len(asked):
            raise WrongReply("It answered offers that were never made.")
        if not answers:
            raise WrongReply("Its reply holds no answer.")
        now, answers = self.context.present, without_hints(answers)
        found = (PeerOffer(name, checked(name, by_id[a.counter_to], a, now), key) for a in answers)
        return list(filter(self._is_unshadowed, found))

    def _is_unshadowed(self, peer_offer: PeerOffer) -> bool:
        """Whether the offer avoids pools named like local ones, which it would be taken for."""
        pools = {part.pool for part in peer_offer.proposal.offer.parts}
        return not is_offered(peer_offer) or pools.isdisjoint(self.context.own_pools)

    def _negotiation_at(self, name: str, client: PeerClient, agreement: str | None) -> str:
        key = self._open.get(name) or client.open(self._expires_at, agreement)
        with self._lock:
            if not self._closed:
                self._open[name] = key
                return key
        client.leave(key)
        raise Unavailable("It answered too late.")


def proposal(offer: Offer, stance: Stance, leeway: Sequence[Leeway] = ()) -> Proposal:
    names = {None, *(part.name for part in offer.tree.every_part())}
    bounds = tuple(each for each in leeway if each.part in names)
    id = token_hex(8)
    return Proposal(id=id, counter_to=id, stance=stance, offer=offer, leeway=bounds)


def leave(context: BrokerContext, negotiations: Mapping[str, str], wait: bool = True) -> None:
    """Terminate negotiations at peers. If this fails, the holds expire by themselves."""
    tasks = {name: partial(PeerClient.leave, negotiation=key) for name, key in negotiations.items()}
    context.send(tasks, wait)
