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
from quartermaster.store.broker.forwarded_offers import HOME, PeerOffer

# Indices of pieces.
Share = frozenset[int]

# Three rounds at a site. An offer with more pieces goes to one site or to none.
_MOST_PIECES = 23
_LOAD_SPAN = timedelta(days=1)


class OfferCollector:
    def __init__(
        self, canvass: PeerNegotiations, asked: Proposal, sites: Collection[str], measure_load: bool
    ) -> None:
        self._canvass, self._errand, self._asked = canvass, canvass.errand, asked
        self._sites, self._measure_load = sites, measure_load
        self.pieces = pieces_of(asked.offer)
        self.whole = Share(range(len(self.pieces)))
        self.singles = [Share([n]) for n in self.whole] if len(self.whole) <= _MOST_PIECES else []
        self.loads: dict[str, float] = {}
        self._tenders: list[PeerOffer] = []
        # By the id of a question, whom it was put to and what it was for.
        self._questions: dict[str, tuple[str, Share]] = {}
        self._takes: dict[str, Callable[[Part], bool]] = {HOME: self._errand.is_at_home}

    def run(self) -> None:
        canvass, peers = self._canvass, [site for site in self._sites if site != HOME]
        tasks = {name: partial(self._at_peer, name, True) for name in peers}
        self._tenders += canvass.ask(tasks, counts=True)
        if HOME in self._sites:
            self._tenders += canvass.at_home(self._unasked(HOME))
        if not self.offers(self.whole) and not all(map(self.offers, self.singles or [self.whole])):
            # Only the sites themselves can say how much would fit, or make a counter-offer.
            self._tenders += canvass.ask(
                {name: partial(self._at_peer, name, False) for name in peers}
            )
        canvass.directory.store()
        self.loads = dict(self.loads)

    def tenders(self, share: Share) -> list[PeerOffer]:
        return [b for b in self._tenders if self._questions[b.proposal.counter_to][1] == share]

    def offers(self, share: Share) -> list[PeerOffer]:
        return list(filter(is_as_asked, self.tenders(share)))

    def together(self, site: str, share: Share) -> PeerOffer | None:
        """Whether the site has room for these pieces beside each other. It is asked once."""
        if (site, share) not in self._questions.values():
            self._tenders += self._canvass.put(site, self._question(site, share, Stance.ADVISORY))
        return next((tender for tender in self.offers(share) if tender.site == site), None)

    def refusal(self) -> QuartermasterError:
        """For an offer that no plan meets. Raises if it names what no site has."""
        needed = [s for s in self.singles if not is_optional(self.pieces[min(s)])]
        lacking = [share for share in needed or [self.whole] if not self.offers(share)]
        tenders = (
            [tender for share in lacking for tender in self.tenders(share)]
            if lacking
            else self._tenders
        )
        errors = list(filter(None, map(refusal_of, tenders)))
        for share in lacking:
            parts = [part for nth in share for part in self.pieces[nth].every_part()]
            absent = [name for name in self._canvass.failed if self._may_have(name, parts)]
            if not self.tenders(share):
                if absent:
                    return peers_unavailable(*absent)
                self._check_known(parts)
        if not errors and self._canvass.failed:
            return peers_unavailable(*self._canvass.failed)
        return best_refusal(errors) or InvalidOffer(
            "No sites can take these parts together. The parts of one option of a choice go to "
            "one site, zone rules hold across sites, and parts with one window start together."
        )

    def _check_known(self, parts: Sequence[Part]) -> None:
        pools = self._canvass.directory.pools()
        check_pool_names(self._asked.offer, pools)
        for part in parts:
            pools_for(part, pools)

    def _may_have(self, name: str, parts: Iterable[Part]) -> bool:
        pools = self._canvass.directory.known(name)
        return pools is None or any(_has(pools, part) for part in parts)

    def _at_peer(self, name: str, screened: bool, line: PeerClient) -> list[PeerOffer]:
        published = self._canvass.directory.fetch(name, line)
        self._takes[name] = partial(self._is_for, published, screened)
        tenders = self._canvass.at_peer(name, self._unasked(name), line)
        if self._measure_load and (offer := next(filter(is_as_asked, tenders), None)):
            self._measure(name, published.pools, offer.proposal.offer.parts[0], line)
        return tenders

    def _is_for(self, published: Published, screened: bool, part: Part) -> bool:
        if self._errand.is_at_home(part) or not _has(published.pools, part):
            return False
        now = self._errand.now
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

    def _measure(self, name: str, pools: Sequence[Pool], part: Part, line: PeerClient) -> None:
        capacity = sum(pool.capacity for pool in pools if pool.name == part.pool)
        start = max(part.start, self._errand.present)
        end = start + _LOAD_SPAN
        end = min(part.end, end) if part.end else end
        if capacity and start < end:
            stretches = line.availability(part.placed_in, start, end)
            free = sum(each.free * ((each.end - each.start) / (end - start)) for each in stretches)
            self.loads[name] = round(min(max(0, 1 - free / capacity), 1), 4)


def _has(pools: Iterable[Pool], part: Part) -> bool:
    if part.pool is not None:
        return any(pool.name == part.pool for pool in pools)
    return any(part.kind is None or part.kind.casefold() == p.kind.casefold() for p in pools)
