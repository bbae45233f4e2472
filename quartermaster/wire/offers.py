"""wsag:AgreementOffer, and the message that carries it."""

from datetime import datetime, timedelta

from quartermaster.model.agreements import Offer
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.times import format_duration, parse_duration, parse_time
from quartermaster.wire.elements import (
    Element,
    add,
    child,
    local_name,
    new,
    read_time,
    tag_of,
    text_of,
)
from quartermaster.wire.namespaces import QM, WSAG, abbreviate
from quartermaster.wire.terms import read_terms, write_terms

_INITIAL_TERMINATION = QM("InitialTerminationTime")
_PROVIDER = "AgreementResponder"


def write_offer(offer: Offer) -> Element:
    element = new(WSAG("AgreementOffer"))
    if offer.agreement_id is not None:
        element.set(WSAG("AgreementId"), offer.agreement_id)
    if offer.name is not None:
        add(element, WSAG("Name"), offer.name)
    context = write_context(offer.expiration_time)
    if (life := offer.initial_termination) is not None:
        spelt = format_duration(life) if isinstance(life, timedelta) else life
        add(context, _INITIAL_TERMINATION, spelt)
    element.extend([context, write_terms(offer.parts)])
    return element


def write_context(expiration_time: datetime | None) -> Element:
    context = new(WSAG("Context"))
    add(context, WSAG("ServiceProvider"), _PROVIDER)
    if expiration_time is not None:
        add(context, WSAG("ExpirationTime"), expiration_time)
    return context


def read_create_agreement(message: Element) -> Offer:
    for element in message:
        if not tag_of(element).startswith(WSAG("")):
            raise InvalidOffer(
                f"The critical extension {abbreviate(tag_of(element))} is unknown here. "
                "Remove it, or put it in a wsag:NoncriticalExtension."
            )
    return read_offer(child(message, WSAG("AgreementOffer")))


def read_offer(element: Element) -> Offer:
    context = child(element, WSAG("Context"))
    if text_of(context, WSAG("ServiceProvider")) != _PROVIDER:
        raise InvalidOffer(f"The site provides the service: set ServiceProvider to {_PROVIDER}.")
    return Offer(
        parts=read_terms(child(element, WSAG("Terms"))),
        agreement_id=element.get(WSAG("AgreementId")),
        # Some stacks write an empty element for a name that was never set.
        name=element.findtext(WSAG("Name")) or None,
        expiration_time=read_expiration_time(context),
        initial_termination=_read_initial_termination(context),
    )


def read_expiration_time(context: Element) -> datetime | None:
    tag = WSAG("ExpirationTime")
    return None if context.find(tag) is None else read_time(context, tag)


def _read_initial_termination(context: Element) -> datetime | timedelta | None:
    # qm:Pool comes along when a template is filled in.
    ours = [element for element in context.iterfind(QM("*")) if element.tag != QM("Pool")]
    for nth, element in enumerate(ours):
        # Passing over a misspelt one would turn a short hold into a full booking.
        if nth or element.tag != _INITIAL_TERMINATION:
            raise InvalidOffer(
                f"wsag:Context has an unknown or duplicate qm:{local_name(element)}. "
                "It takes one qm:InitialTerminationTime."
            )
    if not ours:
        return None
    text = ours[0].text or ""
    return (parse_duration if "P" in text else parse_time)(text, "InitialTerminationTime")
