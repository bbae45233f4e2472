"""Read and write wsag:AgreementOffer, and other elements of its type."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from quartermaster.model import limits
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Foreign
from quartermaster.model.agreements.requirements import ZoneRule
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.time.text import format_duration, parse_duration, parse_time
from quartermaster.wire.elements import (
    Element,
    add,
    add_optional,
    child,
    local_name,
    new,
    read_optional_time,
    tag_of,
    text_of,
)
from quartermaster.wire.namespaces import QM, WSAG
from quartermaster.wire.terms.brokering import PREFERENCE, add_preference, read_preference
from quartermaster.wire.terms.compositors import read_terms, write_terms
from quartermaster.wire.terms.foreign import keep, restore
from quartermaster.wire.terms.prices import BID, BUDGET, read_bid, read_budget, write_money
from quartermaster.wire.terms.requirements import add_zone_rule, read_zone_rule

_INITIAL_TERMINATION = QM("InitialTerminationTime")
_WAIT_UNTIL = QM("WaitUntil")
_ON_BEHALF_OF = QM("OnBehalfOf")
_PREEMPTIBLE = QM("Preemptible")
_PROVIDER = "AgreementResponder"
_OFFER = WSAG("AgreementOffer")
_READ = (WSAG("ServiceProvider"), WSAG("ExpirationTime"))
# Elements of other namespaces follow these.
_CONTEXT_ORDER = (
    *(WSAG("AgreementInitiator"), WSAG("AgreementResponder"), *_READ),
    *(WSAG("TemplateId"), WSAG("TemplateName")),
)


def write_offer(offer: Offer, tag: str = _OFFER) -> Element:
    element = new(tag)
    if offer.agreement_id is not None:
        element.set(WSAG("AgreementId"), offer.agreement_id)
    add_optional(element, WSAG("Name"), offer.name)
    context = write_context(
        offer.expiration_time, offer.zone_rules, offer.foreign, preemptible=offer.preemptible
    )
    add_optional(context, _ON_BEHALF_OF, offer.on_behalf_of)
    times = {_INITIAL_TERMINATION: offer.initial_termination, _WAIT_UNTIL: offer.wait_until}
    for name, time in times.items():
        add_optional(context, name, format_duration(time) if isinstance(time, timedelta) else time)
    if offer.preference is not None:
        add_preference(context, offer.preference)
    context.extend([*write_money(BUDGET, offer.budget), *write_money(BID, offer.bid)])
    element.extend([context, write_terms(offer.tree, offer.ignored)])
    return element


def write_context(
    expiration_time: datetime | None,
    zone_rules: Iterable[ZoneRule] = (),
    foreign: Iterable[Foreign] = (),
    *,
    preemptible: bool = False,
) -> Element:
    context = new(WSAG("Context"))
    add(context, WSAG("ServiceProvider"), _PROVIDER)
    add_optional(context, WSAG("ExpirationTime"), expiration_time)
    context.extend(restore(each) for each in foreign if each.place == "context")
    ranks = {tag: rank for rank, tag in enumerate(_CONTEXT_ORDER)}
    context[:] = sorted(context, key=lambda element: ranks.get(tag_of(element), len(ranks)))
    for rule in zone_rules:
        add_zone_rule(context, rule)
    if preemptible:
        add(context, _PREEMPTIBLE, True)
    return context


def read_offer(element: Element) -> Offer:
    context = child(element, WSAG("Context"))
    if text_of(context, WSAG("ServiceProvider")) != _PROVIDER:
        raise InvalidOffer(f"The site provides the service: set ServiceProvider to {_PROVIDER}.")
    tree, ignored = read_terms(child(element, WSAG("Terms")))
    times = _read_times(context)
    return Offer(
        parts=tree.parts,
        choices=tree.choices,
        ignored=ignored,
        zone_rules=read_zone_rules(context),
        foreign=read_foreign(context, PREFERENCE) + tree.foreign,
        agreement_id=element.get(WSAG("AgreementId")),
        # Some stacks write an empty element for a name that was never set.
        name=element.findtext(WSAG("Name")) or None,
        on_behalf_of=context.findtext(_ON_BEHALF_OF),
        expiration_time=read_optional_time(context, WSAG("ExpirationTime")),
        initial_termination=times.get(_INITIAL_TERMINATION),
        wait_until=times.get(_WAIT_UNTIL),
        preemptible=read_preemptible(context),
        preference=read_preference(context),
        budget=read_budget(context),
        bid=read_bid(context),
        names_template=context.find(WSAG("TemplateName")) is not None,
    )


def read_preemptible(context: Element) -> bool:
    flags = context.findall(_PREEMPTIBLE)
    if len(flags) > 1:
        raise InvalidOffer("wsag:Context has a duplicate qm:Preemptible. Give it once.")
    return any((flag.text or "").strip() in ("true", "1") for flag in flags)


def read_zone_rules(context: Element) -> tuple[ZoneRule, ...]:
    return tuple(map(read_zone_rule, context.iterfind(QM("ZoneRule"))))


def read_foreign(context: Element, *understood: str) -> tuple[Foreign, ...]:
    read = (*_READ, *understood)
    found = [e for e in context if e.tag not in read and not tag_of(e).startswith(QM(""))]
    if len(found) > limits.DETAILS:
        raise InvalidOffer(f"wsag:Context is past the limit of {limits.DETAILS} foreign elements.")
    return tuple(map(keep, found))


def _read_times(context: Element) -> dict[str, datetime | timedelta]:
    # qm:Pool comes along when a template is filled in.
    ours = [
        e
        for e in context.iterfind(QM("*"))
        if e.tag not in (QM("Pool"), QM("ZoneRule"), _ON_BEHALF_OF, _PREEMPTIBLE, BUDGET, BID)
    ]
    times: dict[str, datetime | timedelta] = {}
    for element in ours:
        # Passing over a misspelt one would turn a short hold into a full booking.
        if element.tag in times or element.tag not in (_INITIAL_TERMINATION, _WAIT_UNTIL):
            raise InvalidOffer(
                f"wsag:Context has an unknown or duplicate qm:{local_name(element)}. "
                "It takes qm:InitialTerminationTime, qm:OnBehalfOf, qm:Preemptible, qm:ZoneRule, "
                "qm:WaitUntil, qm:Budget and qm:Bid."
            )
        text = element.text or ""
        parse = parse_duration if "P" in text else parse_time
        times[tag_of(element)] = parse(text, local_name(element))
    return times
