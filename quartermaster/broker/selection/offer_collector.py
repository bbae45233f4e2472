"""Asking every site that may take them for an offer's pieces, and for the whole."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from functools import partial

from quartermaster.broker.context import peers_unavailable
from quartermaster.broker.peers.client import PeerClient
from quartermaster.broker.peers.directory import Published
from quartermaster.broker.peers.negotiations import PeerNegotiations, proposal
from quartermaster.broker.selection.plans import best_refusal, is_as_asked, refusal_of
from quartermaster.broker.selection.requests import is_optional, pieces_of, question
from quartermaster.broker.selection.screening import why_not
from quartermaster.model.agreements.negotiations import Proposal, Stance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.model.pools import Pool
from quartermaster.planner.placement.matching import check_pool_names, pools_for
from quartermaster.store.broker.forwarded_offers import LOCAL_SITE, PeerOffer

# Indices of pieces.
Share = frozenset[int]

# Three rounds at a site. An offer with more pieces goes to one site or to none.
_MOST_PIECES = 23
_LOAD_SPAN = timedelta(days=1)


class OfferCollector:
    def __init__(
        self,
        negotiations: PeerNegotiations,
        asked: Proposal,
        sites: Collection[str],
        measure_load: bool,
    ) -> None:
        self._negotiations, self._context, self._asked = negotiations, negotiations.context, asked
        self._sites, self._measure_load = sites, measure_load
        self.pieces = pieces_of(asked.offer)
        self.whole = Share(range(len(self.pieces)))
        self.singles = [Share([n]) for n in self.whole] if len(self.whole) <= _MOST_PIECES else []
        self.loads: dict[str, float] = {}
        self._answers: list[PeerOffer] = []
        # By the id of a question, whom it was put to and what it was for.
        self._questions: dict[str, tuple[str, Share]] = {}
        self._takes: dict[str, Callable[[Part], bool]] = {LOCAL_SITE: self._context.is_local}

    def run(self) -> None:
        negotiations, peers = (
            self._negotiations,
            [site for site in self._sites if site != LOCAL_SITE],
        )
        tasks = {name: partial(self._at_peer, name, True) for name in peers}
        self._answers += negotiations.ask(tasks, counts=True)
        if LOCAL_SITE in self._sites:
            self._answers += negotiations.ask_locally(self._unasked(LOCAL_SITE))
        if not self.offers(self.whole) and not all(map(self.offers, self.singles or [self.whole])):
            # Only the sites themselves can say how much would fit, or make a counter-offer.
            tasks = {name: partial(self._at_peer, name, False) for name in peers}
            self._answers += negotiations.ask(tasks)
        negotiations.directory.store()
        self.loads = dict(self.loads)

    def answers(self, share: Share) -> list[PeerOffer]:
        return [a for a in self._answers if self._questions[a.proposal.counter_to][1] == share]

    def offers(self, share: Share) -> list[PeerOffer]:
        return list(filter(is_as_asked, self.answers(share)))

    def together(self, site: str, share: Share) -> PeerOffer | None:
        """Return the site's offer for these pieces together, if any. It is asked only once."""
        if (site, share) not in self._questions.values():
            asked = self._question(site, share, Stance.ADVISORY)
            self._answers += self._negotiations.put(site, asked)
        return next((each for each in self.offers(share) if each.site == site), None)

    def refusal(self) -> QuartermasterError:
        """Return why no plan meets the offer. Raises if it names what no site has."""
        needed = [s for s in self.singles if not is_optional(self.pieces[min(s)])]
        lacking = [share for share in needed or [self.whole] if not self.offers(share)]
        answers = [each for share in lacking for each in self.answers(share)]
        errors = list(filter(None, map(refusal_of, answers if lacking else self._answers)))
        for share in lacking:
            parts = [part for nth in share for part in self.pieces[nth].every_part()]
            absent = [name for name in self._negotiations.failed if self._may_have(name, parts)]
            if not self.answers(share):
                if absent:
                    return peers_unavailable(*absent)
                self._check_known(parts)
        if not errors and self._negotiations.failed:
            return peers_unavailable(*self._negotiations.failed)
        return best_refusal(errors) or InvalidOffer(
            "No sites can take these parts together. The parts of one option of a choice go to "
            "one site, zone rules hold across sites, and parts with one window start together."
        )

    def _check_known(self, parts: Sequence[Part]) -> None:
        pools = self._negotiations.directory.pools()
        check_pool_names(self._asked.offer, pools)
        for part in parts:
            pools_for(part, pools)

    def _may_have(self, name: str, parts: Iterable[Part]) -> bool:
        pools = self._negotiations.directory.known(name)
        return pools is None or any(_has(pools, part) for part in parts)

    def _at_peer(self, name: str, screened: bool, client: PeerClient) -> list[PeerOffer]:
        published = self._negotiations.directory.fetch(name, client)
        self._takes[name] = partial(self._is_for, published, screened)
        peer_offers = self._negotiations.at_peer(name, self._unasked(name), client)
        if self._measure_load and (offer := next(filter(is_as_asked, peer_offers), None)):
            self._measure(name, published.pools, offer.proposal.offer.parts[0], client)
        return peer_offers

    def _is_for(self, published: Published, screened: bool, part: Part) -> bool:
        if self._context.is_local(part) or not _has(published.pools, part):
            return False
        now = self._context.now
        return not screened or why_not(part, published.pools, published.entitlements, now) is None

    def _unasked(self, site: str) -> list[Proposal]:
        stances = dict.fromkeys(self.singles, Stance.ADVISORY) | {self.whole: self._asked.stance}
        asked = list(self._questions.values())
        shares = (share for share in stances if (site, share) not in asked)
        return [each for share in shares for each in self._question(site, share, stances[share])]

    def _question(self, site: str, share: Share, stance: Stance) -> list[Proposal]:
        pieces = (self.pieces[nth] for nth in sorted(share))
        if (offer := question(self._asked.offer, pieces, self._takes[site])) is None:
            return []
        asked = proposal(offer, stance, self._asked.leeway)
        self._questions[asked.id] = site, share
        return [asked]

    def _measure(self, name: str, pools: Sequence[Pool], part: Part, client: PeerClient) -> None:
        capacity = sum(pool.capacity for pool in pools if pool.name == part.pool)
        start = max(part.start, self._context.present)
        end = start + _LOAD_SPAN
        end = min(part.end, end) if part.end else end
        if capacity and start < end:
            stretches = client.availability(part.placed_in, start, end)
            free = sum(each.free * ((each.end - each.start) / (end - start)) for each in stretches)
            self.loads[name] = round(min(max(0, 1 - free / capacity), 1), 4)


def _has(pools: Iterable[Pool], part: Part) -> bool:
    if part.pool is not None:
        return any(pool.name == part.pool for pool in pools)
    return any(part.kind is None or part.kind.casefold() == p.kind.casefold() for p in pools)
