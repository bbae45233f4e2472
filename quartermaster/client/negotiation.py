"""The tenant's side of a negotiation: offers, counter-offers and the commit."""

from collections.abc import Sequence
from functools import cached_property
from secrets import token_hex
from typing import Self, Unpack

from quartermaster.client.handles import AgreementHandle
from quartermaster.client.operations import Operations
from quartermaster.formats.offers import OfferTerms, Wanted, build_offer
from quartermaster.formats.values import Amount
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.constraints import Leeway
from quartermaster.model.agreements.negotiations import Proposal, Reply, Stance
from quartermaster.model.errors import InvalidOffer

Leeways = Leeway | Sequence[Leeway]


class Negotiation:
    """One negotiation, from `Client.negotiate`. Leaving its `with` block releases its holds."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._key = operations.initiate(None)

    def offer(
        self,
        what: Wanted = None,
        /,
        quantity: Amount | None = None,
        *,
        leeway: Leeways = (),
        answering: Proposal | None = None,
        advisory: bool = False,
        agreement_id: str | None = None,
        name: str | None = None,
        on_behalf_of: str | None = None,
        **terms: Unpack[OfferTerms],
    ) -> Reply:
        """Send an offer and return the answers, best first. Unless `advisory`, they are held."""
        offer = build_offer(what, quantity, terms, agreement_id, name, on_behalf_of)
        proposal = Proposal(
            id=token_hex(8),
            counter_to=answering.id if answering else self._template_for(offer),
            stance=Stance.ADVISORY if advisory else Stance.SOLICITED,
            offer=offer,
            leeway=(leeway,) if isinstance(leeway, Leeway) else tuple(leeway),
        )
        return self._operations.negotiate(self._key, proposal)

    def commit(
        self, answer: Proposal, /, *, pending: bool = False, callback: str | None = None
    ) -> AgreementHandle:
        """Make an agreement of an acceptable answer, which frees the others."""
        hold = self._operations.commit_of(self._key, answer)
        key = self._operations.create(
            answer.offer, pending=pending, callback=callback, commits=hold
        )
        return AgreementHandle(self._operations, key)

    def ticket(self, answer: Proposal, /, holder: str | None = None) -> bytes:
        """Turn an acceptable answer into a signed ticket, which its holder can redeem once."""
        return self._operations.issue_ticket(self._key, answer.id, holder)

    def receipts(self) -> list[bytes]:
        """Return each acceptable offer so far, as a document that the site has signed."""
        return self._operations.offer_receipts(self._key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._operations.leave(self._key)

    @cached_property
    def _templates(self) -> list[str]:
        return [pool.name for pool in self._operations.pools()]

    def _template_for(self, offer: Offer) -> str:
        """Return the template of a pool that the offer names, or else any template."""
        if not self._templates:
            raise InvalidOffer("The site has no pools. Ask its operator to apply a site file.")
        named = {part.pool for part in offer.tree.every_part()}
        # Any will do when the site is to choose the pool, or to say that it has no such pool.
        return next((name for name in self._templates if name in named), self._templates[0])
