"""Passing requests about an agreement's parts to the peers that hold them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar
from uuid import NAMESPACE_URL, uuid5

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.peers.client import PeerClient
from quartermaster.broker.selection.plans import at_site
from quartermaster.client.transport import MessageId
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import Review, Sample, check_days, check_samples
from quartermaster.model.errors import (
    InvalidRequest,
    QuartermasterError,
    ResourceUnknown,
    Unavailable,
    did_you_mean,
)
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.repeats import mark_forwarded, request_digest
from quartermaster.services.usage.review import review_agreement
from quartermaster.store.broker.sub_agreements import SubAgreement

Value = TypeVar("Value")


def deliveries(
    context: BrokerContext, agreement: Agreement, local: Sequence[Delivery]
) -> list[Delivery]:
    """Add what the peers deliver to `local`. A part whose site does not answer is NotReady."""
    found = {each.part: each for each in local}
    subs = _subs_of(context, agreement) if agreement.state.holds_capacity else []
    outcomes = _at_each(context, subs, lambda sub, client: client.deliveries(sub.key or ""))
    for sub, outcome in outcomes:
        if isinstance(outcome, QuartermasterError):
            problem = f'The site "{sub.peer}" does not say what it delivers.'
            unknown = (found[n] for n in sub.names if found[n].state != "Completed")
            outcome = [replace(each, state="NotReady", problem=problem) for each in unknown]
        found |= {each.part: each for each in outcome if each.part in sub.names}
    return list(found.values())


def adjust(
    context: BrokerContext, agreement: Agreement, operation: str, part: str | None, amount: float
) -> Delivery | None:
    """Pass an Acquire or a Release to the part's site. Return None for a local part."""
    if (name := _named(agreement, part)) not in agreement.sites:
        return None
    subs = _subs_with(context, agreement, {name})
    id = _forwarded_id(context)
    ((_, outcome),) = _answers(
        context, subs, lambda sub, client: client.adjust(sub.key or "", operation, name, amount, id)
    )
    return outcome


def _forwarded_id(context: BrokerContext) -> MessageId | None:
    """Give each copy of the tenant's request one MessageID at the peer, which counts it once."""
    if (digest := request_digest()) is None:
        return None
    uri = uuid5(NAMESPACE_URL, digest + context.alias(digest)).urn
    return MessageId(uri, is_repeat=mark_forwarded(context.site))


def _named(agreement: Agreement, part: str | None) -> str:
    names = [each.name for each in agreement.parts]
    if part in names or (part is None and len(names) == 1):
        return part or names[0]
    hint = did_you_mean((part or "")[:80], names)
    raise InvalidRequest(f"Name one of the agreement's parts: {', '.join(names)}.{hint}")


def report_usage(
    context: BrokerContext, agreement: Agreement, samples: Sequence[Sample], units: str | None
) -> list[Sample]:
    """Pass each sample to its part's site, and return those for local parts.

    Each site stores all of its samples or none, so a report can be sent again.
    """
    check_samples(samples, agreement, context.now)

    def report(sub: SubAgreement, client: PeerClient) -> None:
        client.report_usage(sub.key or "", [s for s in samples if s.part in sub.names], units)

    names = {sample.part for sample in samples} & agreement.sites.keys()
    _answers(context, _subs_with(context, agreement, names), report)
    return [sample for sample in samples if sample.part not in names]


def review_usage(context: BrokerContext, agreement: Agreement, days: int) -> list[Review]:
    """Review the local parts here, and ask each peer to review its own."""
    check_days(days)
    local = local_parts(agreement)
    found = review_agreement(context.site, agreement, days, context.now) if local else []
    parts, subs = {part.name: part for part in agreement.parts}, _subs_of(context, agreement)
    answers = _answers(context, subs, lambda sub, client: client.review_usage(sub.key or "", days))
    for sub, reviews in answers:
        for review in (review for review in reviews if review.part in sub.names):
            own, better = parts[review.part], review.correction
            better = better and replace(better, group=own.group, term_names=own.term_names)
            # A share is of all that the broker has there, which is other tenants' too.
            found.append(replace(review, correction=better, share=None))
    return found


def _subs_of(context: BrokerContext, agreement: Agreement) -> list[SubAgreement]:
    if not agreement.sites:
        return []
    with context.site.reading() as records:
        return records.sub_agreements.of(agreement.key)


def _subs_with(context: BrokerContext, agreement: Agreement, names: set[str]) -> list[SubAgreement]:
    subs = [sub for sub in _subs_of(context, agreement) if sub.names & names]
    if ended := names.difference(*(sub.names for sub in subs)):
        raise InvalidRequest(f'Part "{min(ended)}" has ended, and its site no longer knows it.')
    return subs


def _at_each(
    context: BrokerContext,
    subs: Sequence[SubAgreement],
    task: Callable[[SubAgreement, PeerClient], Value],
) -> list[tuple[SubAgreement, Value | QuartermasterError]]:
    found: list[tuple[SubAgreement, Value | QuartermasterError]] = []
    while batch := {sub.peer: sub for sub in subs}:
        outcomes = context.ask({peer: partial(task, sub) for peer, sub in batch.items()})
        found += ((batch[peer], outcome) for peer, outcome in outcomes.items())
        subs = [sub for sub in subs if sub is not batch[sub.peer]]
    return found


def _answers(
    context: BrokerContext,
    subs: Sequence[SubAgreement],
    task: Callable[[SubAgreement, PeerClient], Value],
) -> list[tuple[SubAgreement, Value]]:
    found = []
    for sub, outcome in _at_each(context, subs, task):
        if isinstance(outcome, ResourceUnknown):
            # As it is, this would say that the broker's agreement is gone.
            raise Unavailable(
                f'The site "{sub.peer}" no longer holds its parts. '
                "Read the agreement to see which are degraded."
            )
        if isinstance(outcome, QuartermasterError):
            raise outcome if isinstance(outcome, Unavailable) else at_site(sub.peer, outcome)
        found.append((sub, outcome))
    return found
