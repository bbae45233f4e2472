"""A change to a live agreement: its new parts, and the renegotiation that commits them."""

from secrets import token_hex

from quartermaster.client.operations import Operations
from quartermaster.client.strategies import refusal_in
from quartermaster.formats.changes import offer_to_change
from quartermaster.formats.values import (
    Money,
    with_budget,
)
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.negotiations import Proposal, Stance, best_ranked
from quartermaster.model.agreements.parts import Part
from quartermaster.model.errors import OfferExpired


def renegotiate(
    operations: Operations,
    agreement: Agreement,
    parts: tuple[Part, ...],
    budget: Money | None = None,
) -> None:
    """Commits these very parts or nothing."""
    offer = with_budget(offer_to_change(agreement, parts), budget)
    asked = Proposal(
        id=token_hex(8), counter_to=agreement.agreement_id, stance=Stance.SOLICITED, offer=offer
    )
    negotiation = operations.initiate(agreement.key)
    try:
        reply = operations.negotiate(negotiation, asked)
        answer = best_ranked(reply)
        if answer is None or answer.refusal or answer.changes:
            raise refusal_in(reply)
        # From the hold on, the site notices another change. This covers the time before it.
        if operations.read(agreement.key).version != agreement.version:
            raise OfferExpired("The agreement was changed meanwhile. Look at it, and ask again.")
        operations.create(
            answer.offer, commits=operations.commit_of(negotiation, answer, agreement.key)
        )
    finally:
        operations.leave(negotiation)
