"""Putting questions to sites, each in a negotiation that is ended unless its offers are kept."""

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
from quartermaster.broker.selection.requests import masking
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import Negotiation, Proposal, Stance
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.errors import InvalidOffer, QuartermasterError, Unavailable
from quartermaster.store.broker.forwarded_offers import HOME, PeerOffer
from quartermaster.store.broker.sub_agreements import SubAgreement

_LIFE = timedelta(minutes=10)
# To one question. A site gives one for each kind of change.
_ANSWERS = 64


class PeerNegotiations:
    """For one request. Within a tenant's negotiation it carries on in those of earlier rounds."""

    def __init__(
        self,
        errand: BrokerContext,
        tenant: str,
        negotiation: Negotiation | None = None,
        earlier: Mapping[str, str] | None = None,
        slot: str | None = None,
    ) -> None:
        """What the broker has booked in `slot`, or held for the negotiation, gives way."""
        self.errand, self.tenant, self.directory = errand, tenant, Directory(errand)
        self.slot = negotiation.slot if negotiation else slot or token_hex(16)
        self.failed: set[str] = set()
        self._expires_at = negotiation.expires_at if negotiation else errand.now + _LIFE
        self._mask = masking(errand, tenant)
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
        leave(self.errand, {n: key for n, key in unwanted.items() if n not in held}, wait=False)
        leave(self.errand, {name: unwanted[name] for name in held})

    def ask(
        self, tasks: Mapping[str, Callable[[PeerClient], list[PeerOffer]]], *, counts: bool = False
    ) -> list[PeerOffer]:
        """A peer that has failed once is not waited for again."""
        live = {name: task for name, task in tasks.items() if name not in self.failed}
        tenders = []
        for name, outcome in self.errand.ask(live, counts=counts).items():
            if isinstance(outcome, QuartermasterError):
                self.failed.add(name)
            else:
                tenders += outcome
        return tenders

    def put(self, site: str, asked: Sequence[Proposal]) -> list[PeerOffer]:
        if site == HOME:
            return self.at_home(asked)
        return self.ask({site: partial(self.at_peer, site, asked)})

    def at_home(
        self, asked: Sequence[Proposal], changing: Agreement | None = None
    ) -> list[PeerOffer]:
        if not asked:
            return []
        with self.errand.site.transaction(self.errand.now, self.tenant) as work:
            home = LocalSite(work, self.tenant, (each.offer for each in asked), self.slot, changing)
            return list(map(home.answer, asked))

    def at_peer(
        self,
        name: str,
        asked: Sequence[Proposal],
        line: PeerClient,
        changing: SubAgreement | None = None,
    ) -> list[PeerOffer]:
        """A task. Each tender's `counter_to` is the id of what it answers."""
        if not asked:
            return []
        root = changing.id if changing else self.directory.fetch(name, line).pools[0].name
        sent = [replace(each, counter_to=root, offer=self._mask(each.offer)) for each in asked]
        try:
            key = self._negotiation_at(name, line, changing.key if changing else None)
            if any(each.stance is not Stance.ADVISORY for each in asked):
                self._holding.add(name)
            answers = list(line.propose(key, sent))
        except QuartermasterError as error:
            # Any other refusal, such as a limit, is about the broker and not about the offer.
            if not (
                isinstance(error, InvalidOffer | InsufficientFunds) and line.has_refused(error)
            ):
                raise Unavailable(str(error)) from None
            refusal = without_funds_shown(name, error)
            return [PeerOffer(name, rejection(each, refusal)) for each in asked]
        by_id = {each.id: each for each in asked}
        if {a.counter_to for a in answers} - by_id.keys() or len(answers) > _ANSWERS * len(asked):
            raise WrongReply("It answered offers that were never made.")
        if not answers:
            raise WrongReply("Its reply holds no answer.")
        now, answers = self.errand.present, without_hints(answers)
        tenders = (
            PeerOffer(name, checked(name, by_id[a.counter_to], a, now), key) for a in answers
        )
        return list(filter(self._is_unshadowed, tenders))

    def _is_unshadowed(self, tender: PeerOffer) -> bool:
        """A part in a pool with the name of one of the broker's own would be taken for its own."""
        pools = {part.pool for part in tender.proposal.offer.parts}
        return tender.proposal.stance is Stance.REJECTED or pools.isdisjoint(self.errand.own_pools)

    def _negotiation_at(self, name: str, line: PeerClient, agreement: str | None) -> str:
        key = self._open.get(name) or line.open(self._expires_at, agreement)
        with self._lock:
            if not self._closed:
                self._open[name] = key
                return key
        line.leave(key)
        raise Unavailable("It answered too late.")


def proposal(offer: Offer, stance: Stance, leeway: Sequence[Leeway] = ()) -> Proposal:
    names = {None, *(part.name for part in offer.tree.every_part())}
    bounds = tuple(each for each in leeway if each.part in names)
    id = token_hex(8)
    return Proposal(id=id, counter_to=id, stance=stance, offer=offer, leeway=bounds)


def leave(errand: BrokerContext, negotiations: Mapping[str, str], wait: bool = True) -> None:
    """If this fails, the holds run out by themselves."""
    tasks = {name: partial(PeerClient.leave, negotiation=key) for name, key in negotiations.items()}
    errand.send(tasks, wait)
