"""Refusing terms that would be ignored: a filter at the site itself, and following at peers."""

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import HoldReference
from quartermaster.model.errors import InvalidOffer, OfferAltered
from quartermaster.services.agreements.queries import is_key
from quartermaster.services.site import Site


def refuse_filter(offer: Offer) -> None:
    """Refuse a filter in an offer that the site answers from its own pools."""
    if _filter_of(offer):
        raise InvalidOffer(
            "This site answers the offer from its own pools, and a filter chooses only among the "
            "offers of a broker's peers. Leave the filter out; to bound the price, give a budget."
        )


def refuse_following(offer: Offer) -> None:
    """Refuse to forward a part that follows its usage: a peer would change it unseen."""
    if any(part.follow for part in offer.tree.every_part()):
        raise InvalidOffer(
            "An agreement with parts at other sites cannot follow its usage. Leave that out, and "
            "use `quartermaster usage correct`."
        )


def refuse_new_filter(site: Site, caller: Account, offer: Offer, hold: HoldReference) -> None:
    """Refuse a commit with another filter than the one that its offer has passed."""
    if not ((wanted := _filter_of(offer)) and is_key(hold.negotiation)):
        return
    with site.reading() as records:
        negotiation = records.negotiations.get(hold.negotiation)
        offered = records.negotiations.proposal(hold.negotiation, hold.proposal)
    # The commit itself refuses an offer that was not made to the caller.
    is_own = negotiation is not None and negotiation.tenant == caller.name
    if is_own and offered and _filter_of(offered.offer) != wanted:
        raise OfferAltered(
            f'The offer "{hold.proposal}" was not made under this filter. Send its context '
            "unchanged, or negotiate with the filter."
        )


def _filter_of(offer: Offer) -> str | None:
    return offer.preference.filter if offer.preference else None
