"""Sharing an offer's pieces among sites. Depth first, each piece at its best site."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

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
    survey: OfferCollector,
    best_first: Callable[[Sequence[PeerOffer]], list[PeerOffer]],
    tariff: Tariff,
) -> Iterator[list[PeerOffer]]:
    """Each has one advisory tender for each site. An optional piece is left out if need be."""
    options = [best_first(survey.offers(share)) for share in survey.singles]
    required = [not is_optional(piece) for piece in survey.pieces]
    if len(options) < 2 or any(
        must and not tenders for must, tenders in zip(required, options, strict=True)
    ):
        return
    tries = 0
    asked: dict[str, set[Share]] = {}

    def beside(shares: Shares, nth: int, tender: PeerOffer) -> tuple[Share, PeerOffer] | None:
        if tender.site not in shares:
            return Share([nth]), tender
        share, before = shares[tender.site][0] | {nth}, shares[tender.site][1]
        if merged := _merged(before, tender, tariff):
            return share, merged
        asked.setdefault(tender.site, set()).add(share)
        found = len(asked[tender.site]) <= _QUESTIONS and survey.together(tender.site, share)
        return (share, found) if found else None

    def extend(shares: Shares, nth: int) -> Iterator[list[PeerOffer]]:
        nonlocal tries
        if (tries := tries + 1) > _TRIES:
            return
        if nth == len(options):
            # Everything at one site is no split.
            if shares and all(share != survey.whole for share, _ in shares.values()):
                yield [tender for _, tender in shares.values()]
            return
        for tender in options[nth]:
            if more := beside(shares, nth, tender):
                yield from extend({**shares, tender.site: more}, nth + 1)
        if not required[nth]:
            yield from extend(shares, nth + 1)

    yield from extend({}, 0)


def _pools(tender: PeerOffer) -> set[str | None]:
    return {part.pool for part in tender.proposal.offer.parts}


def _merged(first: PeerOffer, second: PeerOffer, tariff: Tariff) -> PeerOffer | None:
    """Parts in different pools do not compete, so their site need not be asked again."""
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
