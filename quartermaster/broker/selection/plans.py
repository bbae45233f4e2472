"""Joining the offers of one or more sites into one offer to the tenant."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from quartermaster.broker.selection.requests import terms_of
from quartermaster.model.agreements.agreement import earliest
from quartermaster.model.agreements.negotiations import Change, ChangeKind, Proposal, Stance
from quartermaster.model.billing.money import rounded
from quartermaster.model.billing.prices import Price, Tariff
from quartermaster.model.errors import InvalidOffer, QuartermasterError
from quartermaster.model.sharing import PolicyRefused
from quartermaster.services.agreements.rounds import new_offer_id
from quartermaster.store.broker.forwarded_offers import PeerOffer
from quartermaster.wire.faults import error_of


@dataclass(frozen=True)
class Plan:
    # One for each site.
    peer_offers: tuple[PeerOffer, ...]
    proposal: Proposal

    @property
    def shares(self) -> list[Proposal]:
        return [each.proposal for each in self.peer_offers]


def joined(asked: Proposal, peer_offers: Sequence[PeerOffer], tariff: Tariff) -> Proposal:
    """Join the sites' offers into one answer. A part that none of them has is left out."""
    offer, each = asked.offer, [each.proposal for each in peer_offers]
    order = {part.name: nth for nth, part in enumerate(offer.tree.every_part())}
    parts = sorted((p for one in each for p in one.offer.parts), key=lambda p: order[p.name])
    ignored = [part for one in each for part in one.offer.ignored]
    ignored += (p for p in offer.parts if p.name not in {x.name for x in (*parts, *ignored)})
    changes = [c for one in each for c in one.changes if c.kind is not ChangeKind.LEFT_OUT]
    changes += (Change(ChangeKind.LEFT_OUT, part.name, "Left out.") for part in ignored)
    terms = replace(
        offer,
        parts=tuple(parts),
        choices=(),
        ignored=(*offer.ignored, *ignored),
        zone_rules=terms_of(offer, (*parts, *ignored)).zone_rules,
        foreign=(*offer.foreign, *(kept for one in each for kept in one.offer.foreign)),
    )
    return Proposal(
        id=new_offer_id(),
        counter_to=asked.id,
        stance=each[0].stance,
        offer=terms,
        by_site=True,
        expires_at=earliest(*(one.expires_at for one in each)),
        changes=tuple(changes),
        refusal=next((one.refusal for one in each if one.refusal), None),
        price=total((one.price for one in each), tariff),
        sites={name: site for one in each for name, site in one.sites.items()},
    )


def total(prices: Iterable[Price | None], tariff: Tariff) -> Price | None:
    """Add up the prices that are given. Return None if currencies or periods do not add up."""
    given = list(filter(None, prices))
    if len({price.per for price in given}) != 1:
        return None
    currencies = {price.currency for price in given}
    currency = tariff.currency if len(currencies) > 1 and tariff.currency else given[0].currency
    try:
        amounts = [tariff.converted(price, currency).amount for price in given]
    except InvalidOffer:
        return None
    return Price(rounded(sum(amounts, Decimal(0))), currency, given[0].per)


def repriced(
    whole: Price | None, old: Price | None, new: Price | None, tariff: Tariff
) -> Price | None:
    """Return the whole price with one site's share of it replaced."""
    if whole is None:
        return None
    found = total([whole, old and replace(old, amount=-old.amount), new], tariff)
    return found and tariff.converted(
        replace(found, amount=max(found.amount, Decimal(0))), whole.currency
    )


def is_offered(peer_offer: PeerOffer) -> bool:
    return peer_offer.proposal.stance is not Stance.REJECTED


def is_as_asked(peer_offer: PeerOffer) -> bool:
    return is_offered(peer_offer) and peer_offer.proposal.refusal is None


def refusal_of(peer_offer: PeerOffer) -> QuartermasterError | None:
    refusal = peer_offer.proposal.refusal
    return at_site(peer_offer.site, error_of(refusal)) if refusal else None


def at_site(site: str, error: QuartermasterError) -> QuartermasterError:
    """Put the site's name into its error, unless the message is made from a shortfall."""
    if site and not hasattr(error, "shortfall"):
        error.args = (f'At the site "{site}": {error}',)
    return error


def best_refusal(errors: Iterable[QuartermasterError]) -> QuartermasterError | None:
    """Return the refusal of the site that came closest to saying yes."""

    def distance(error: QuartermasterError) -> tuple[int, float]:
        if shortfall := getattr(error, "shortfall", None):
            return 0, shortfall.short_by
        if isinstance(error, PolicyRefused):
            return 1, 0
        return (2 if isinstance(error, InvalidOffer) else 3), 0

    return min(errors, key=distance, default=None)
