"""Sharing an offer's pieces among sites. Depth first, each piece at its best site."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from quartermaster.broker.selection.offer_collector import OfferCollector, Share
from quartermaster.broker.selection.plans import total
from quartermaster.broker.selection.requests import is_optional
from quartermaster.model.agreements.negotiations import Stance
from quartermaster.model.billing.prices import Tariff
from quartermaster.store.broker.forwarded_offers import PeerOffer

# Packing is hard in general, so the search has an end. A site takes 20 rounds by default.
_TRIES, _QUESTIONS = 1000, 14

Shares = Mapping[str, tuple[Share, PeerOffer]]


def splits(
    collector: OfferCollector,
    best_first: Callable[[Sequence[PeerOffer]], list[PeerOffer]],
    tariff: Tariff,
) -> Iterator[list[PeerOffer]]:
    """Yield splits, each one advisory offer per site. Optional pieces may be left out."""
    options = [best_first(collector.offers(share)) for share in collector.singles]
    required = [not is_optional(piece) for piece in collector.pieces]
    if len(options) < 2 or not all(compress(options, required)):
        return
    tries = 0
    asked: dict[str, set[Share]] = {}

    def beside(shares: Shares, nth: int, peer_offer: PeerOffer) -> tuple[Share, PeerOffer] | None:
        if peer_offer.site not in shares:
            return Share([nth]), peer_offer
        share, before = shares[peer_offer.site][0] | {nth}, shares[peer_offer.site][1]
        if merged := _merged(before, peer_offer, tariff):
            return share, merged
        (questions := asked.setdefault(peer_offer.site, set())).add(share)
        found = len(questions) <= _QUESTIONS and collector.together(peer_offer.site, share)
        return (share, found) if found else None

    def extend(shares: Shares, nth: int) -> Iterator[list[PeerOffer]]:
        nonlocal tries
        if (tries := tries + 1) > _TRIES:
            return
        if nth == len(options):
            # Everything at one site is no split.
            if shares and all(share != collector.whole for share, _ in shares.values()):
                yield [peer_offer for _, peer_offer in shares.values()]
            return
        for peer_offer in options[nth]:
            if more := beside(shares, nth, peer_offer):
                yield from extend({**shares, peer_offer.site: more}, nth + 1)
        if not required[nth]:
            yield from extend(shares, nth + 1)

    yield from extend({}, 0)


def _pools(peer_offer: PeerOffer) -> set[str | None]:
    return {part.pool for part in peer_offer.proposal.offer.parts}


def _merged(first: PeerOffer, second: PeerOffer, tariff: Tariff) -> PeerOffer | None:
    """Merge a site's offers in different pools, which do not compete. Else return None."""
    a, b = first.proposal, second.proposal
    price, sites = total([a.price, b.price], tariff), {**a.sites, **b.sites}
    if _pools(first) & _pools(second) or (price is None and (a.price or b.price)):
        return None
    offer = replace(
        a.offer,
        parts=a.offer.parts + b.offer.parts,
        ignored=a.offer.ignored + b.offer.ignored,
        foreign=a.offer.foreign + b.offer.foreign,
    )
    merged = replace(a, stance=Stance.ADVISORY, offer=offer, price=price, sites=sites)
    return replace(first, proposal=merged)
