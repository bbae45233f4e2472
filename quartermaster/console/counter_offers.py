"""Asking for counter-offers, showing them, and taking one or letting them go.

A form's page shows the negotiation that `?offers=` names, with what was typed beside it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from secrets import token_hex

from flask import after_this_request, redirect, request
from werkzeug import Response

from quartermaster.console.context import page_context
from quartermaster.console.cookies import get_cookie, set_cookie
from quartermaster.console.forms import Form
from quartermaster.console.words import refusal_of
from quartermaster.model.agreements.agreement import Agreement, Offer
from quartermaster.model.agreements.negotiations import (
    HoldReference,
    Negotiation,
    Proposal,
    Stance,
    on_offer,
)
from quartermaster.model.billing.costs import Preview, Shown
from quartermaster.model.billing.money import InsufficientFunds
from quartermaster.model.errors import (
    OfferExpired,
    OfferUnknown,
    OfferUsed,
    QuartermasterError,
    ResourceUnknown,
)
from quartermaster.services.agreements import negotiations
from quartermaster.services.agreements.queries import read_agreement

# The keys of the last negotiations that this browser opened, in any of its tabs.
_COOKIE, _REMEMBERED = "offers", 20
_GONE = (
    "The counter-offers are no longer held: their time ran out, or they were let go. "
    "Nothing was booked or changed. Send the form again for new ones."
)
_USED = "You have taken one of these counter-offers already. It is among your agreements."


@dataclass(frozen=True)
class CounterOffers:
    asked: Offer
    refusal: str
    # Those that are still held, best first.
    held: list[Proposal]
    # By id, what taking each would cost, or why it cannot be taken.
    previews: dict[str, Preview | str]


def negotiate(
    offer: Offer, changing: Agreement | None = None, shown: Shown | None = None
) -> Agreement | str:
    """Commit the offer if it fits and its amounts were `shown`; else return a negotiation's key."""
    context = page_context()
    root = changing.agreement_id if changing else offer.parts[0].placed_in
    asked = Proposal(id=token_hex(8), counter_to=root, stance=Stance.SOLICITED, offer=offer)
    key = negotiations.initiate(
        context.site, context.account, context.now, agreement=changing.key if changing else None
    ).key
    try:
        reply = context.service.negotiate(context.account, key, [asked])
        if (best := next(iter(on_offer(reply)), None)) is None:
            raise QuartermasterError(_why(offer, reply.proposals))
        if changing:
            # From the hold on, the site notices another change. This covers the time before it.
            check_version(
                read_agreement(context.site, context.account, changing.key, context.now),
                changing.version,
            )
        if shown and not (best.refusal or best.changes):
            return _commit(key, best.id, shown)
    except QuartermasterError:
        _terminate(key)
        raise
    _remember(key)
    return key


def check_version(agreement: Agreement, seen: int | str) -> None:
    if str(agreement.version) != str(seen):
        raise OfferExpired(
            "The agreement has changed since this form was opened. "
            "Check its terms, and send the form again if you still want this."
        )


def take(form: Form) -> Agreement | None:
    """Commit the counter-offer whose button was pressed. If that fails, the form says why."""
    with form.blaming():
        try:
            shown = Shown.parse(request.form.get("seen", ""))
            return _commit(request.args.get("offers", ""), request.form["take"], shown)
        except (ResourceUnknown, OfferExpired):
            raise OfferExpired(_GONE) from None
        except OfferUsed:
            raise OfferUsed(_USED) from None
    return None


def shown(form: Form) -> CounterOffers | None:
    """Return the counter-offers to show. If they are gone, the form says why."""
    if not (key := request.args.get("offers")):
        return None
    with suppress(ResourceUnknown):
        (negotiation, tree), now = _read(key), page_context().now
        if negotiation.committed:
            form.mistakes.setdefault("", _USED)
            return None
        if held := [p for p in tree if p.by_site and p.expires_at and p.expires_at > now]:
            previews = {each.id: _preview(negotiation, each) for each in held}
            return CounterOffers(tree[0].offer, _why(tree[0].offer, held), held, previews)
    form.mistakes.setdefault("", _GONE)
    return None


def release_holds() -> None:
    """Release the holds of this page, which would be in the way of its next offer."""
    if key := request.args.get("offers"):
        _terminate(key)


def release_all() -> None:
    """Release the holds of all the browser's tabs."""
    for key in _remembered():
        _terminate(key)


def declined(back: str) -> Response:
    release_holds()
    return redirect(back, 303)


def _preview(negotiation: Negotiation, held: Proposal) -> Preview | str:
    context, hold = page_context(), HoldReference(negotiation.key, held.id, negotiation.agreement)
    try:
        return context.service.preview_hold(context.account, hold)
    except (OfferExpired, InsufficientFunds) as refusal:
        return str(refusal)


def _why(asked: Offer, answers: Sequence[Proposal]) -> str:
    refusals = (each.refusal.message for each in answers if each.refusal)
    return refusal_of(next(refusals, "It does not fit as you asked."), asked.parts)


def _read(key: str) -> tuple[Negotiation, list[Proposal]]:
    context = page_context()
    return negotiations.read_negotiation(context.site, context.account, key, context.now)


def _commit(key: str, id: str, shown: Shown) -> Agreement:
    context = page_context()
    negotiation, tree = _read(key)
    if (held := next((p for p in tree if p.by_site and p.id == id), None)) is None:
        raise OfferUnknown("The site never made this counter-offer. Reload the page.")
    # With the AgreementId of the form, a second click finds what the first one made.
    offer = replace(held.offer, agreement_id=tree[0].offer.agreement_id)
    hold = HoldReference(key, id, negotiation.agreement)
    return context.service.create_agreement(
        context.account, offer, hold=hold, may_wait=True, shown=shown
    )


def _terminate(key: str) -> None:
    context = page_context()
    with suppress(ResourceUnknown):
        if not _read(key)[0].committed:
            context.service.terminate_negotiation(context.account, key)


def _remembered() -> list[str]:
    return [key for key in get_cookie(_COOKIE).split(".")[-_REMEMBERED:] if key]


def _remember(key: str) -> None:
    @after_this_request
    def with_cookie(response: Response) -> Response:
        set_cookie(response, _COOKIE, ".".join([*_remembered(), key]))
        return response
