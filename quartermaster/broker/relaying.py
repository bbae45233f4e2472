"""Requests that only the site of a part, or of a pool, can answer.

Renewing and ending an agreement that may have legs. Its own row tells the duty what is owed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.peers.client import PeerClient
from quartermaster.broker.selection.plans import at_site
from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import (
    Review,
    Sample,
    check_days,
    check_samples,
)
from quartermaster.model.errors import (
    InvalidRequest,
    QuartermasterError,
    ResourceUnknown,
    Unavailable,
    did_you_mean,
)
from quartermaster.services.agreements.queries import local_parts
from quartermaster.services.usage.review import review_agreement
from quartermaster.store.broker.sub_agreements import SubAgreement

Value = TypeVar("Value")


def deliveries(
    errand: BrokerContext, agreement: Agreement, local: Sequence[Delivery]
) -> list[Delivery]:
    """Add what the peers deliver to `local`. A part whose site does not answer is NotReady."""
    found = {each.part: each for each in local}
    legs = _legs(errand, agreement) if agreement.state.holds_capacity else []
    for leg, outcome in _at_each(errand, legs, lambda leg, line: line.deliveries(leg.key or "")):
        if isinstance(outcome, QuartermasterError):
            problem = f'The site "{leg.peer}" does not say what it delivers.'
            unknown = (found[n] for n in leg.names if found[n].state != "Completed")
            outcome = [replace(each, state="NotReady", problem=problem) for each in unknown]
        found |= {each.part: each for each in outcome if each.part in leg.names}
    return list(found.values())


def adjust(
    errand: BrokerContext, agreement: Agreement, operation: str, part: str | None, amount: float
) -> Delivery | None:
    """Pass an Acquire or a Release to the part's site. Return None for a local part."""
    if (name := _named(agreement, part)) not in agreement.sites:
        return None
    legs = _legs_with(errand, agreement, {name})
    ((_, outcome),) = _answers(
        errand, legs, lambda leg, line: line.adjust(leg.key or "", operation, name, amount)
    )
    return outcome


def _named(agreement: Agreement, part: str | None) -> str:
    names = [each.name for each in agreement.parts]
    if part in names or (part is None and len(names) == 1):
        return part or names[0]
    hint = did_you_mean((part or "")[:80], names)
    raise InvalidRequest(f"Name one of the agreement's parts: {', '.join(names)}.{hint}")


def report_usage(
    errand: BrokerContext, agreement: Agreement, samples: Sequence[Sample], units: str | None
) -> list[Sample]:
    """Pass each sample to its part's site, and return those for local parts.

    Each site stores all of its samples or none, so a report can be sent again.
    """
    check_samples(samples, agreement, errand.now)

    def report(leg: SubAgreement, line: PeerClient) -> None:
        line.report_usage(leg.key or "", [s for s in samples if s.part in leg.names], units)

    names = {sample.part for sample in samples} & agreement.sites.keys()
    _answers(errand, _legs_with(errand, agreement, names), report)
    return [sample for sample in samples if sample.part not in names]


def review_usage(errand: BrokerContext, agreement: Agreement, days: int) -> list[Review]:
    """Review the local parts here, and ask each peer to review its own."""
    check_days(days)
    local = local_parts(agreement)
    found = review_agreement(errand.site, agreement, days, errand.now) if local else []
    parts, legs = {part.name: part for part in agreement.parts}, _legs(errand, agreement)
    for leg, reviews in _answers(
        errand, legs, lambda leg, line: line.review_usage(leg.key or "", days)
    ):
        for review in (review for review in reviews if review.part in leg.names):
            own, better = parts[review.part], review.correction
            better = better and replace(better, group=own.group, term_names=own.term_names)
            # A share is of all that the broker has there, which is other tenants' too.
            found.append(replace(review, correction=better, share=None))
    return found


def _legs(errand: BrokerContext, agreement: Agreement) -> list[SubAgreement]:
    if not agreement.sites:
        return []
    with errand.site.reading() as records:
        return records.sub_agreements.of(agreement.key)


def _legs_with(errand: BrokerContext, agreement: Agreement, names: set[str]) -> list[SubAgreement]:
    legs = [leg for leg in _legs(errand, agreement) if leg.names & names]
    if ended := names.difference(*(leg.names for leg in legs)):
        raise InvalidRequest(f'Part "{min(ended)}" has ended, and its site no longer knows it.')
    return legs


def _at_each(
    errand: BrokerContext,
    legs: Sequence[SubAgreement],
    task: Callable[[SubAgreement, PeerClient], Value],
) -> list[tuple[SubAgreement, Value | QuartermasterError]]:
    found: list[tuple[SubAgreement, Value | QuartermasterError]] = []
    while batch := {leg.peer: leg for leg in legs}:
        outcomes = errand.ask({peer: partial(task, leg) for peer, leg in batch.items()})
        found += ((batch[peer], outcome) for peer, outcome in outcomes.items())
        legs = [leg for leg in legs if leg is not batch[leg.peer]]
    return found


def _answers(
    errand: BrokerContext,
    legs: Sequence[SubAgreement],
    task: Callable[[SubAgreement, PeerClient], Value],
) -> list[tuple[SubAgreement, Value]]:
    found = []
    for leg, outcome in _at_each(errand, legs, task):
        if isinstance(outcome, ResourceUnknown):
            # As it is, this would say that the broker's agreement is gone.
            raise Unavailable(
                f'The site "{leg.peer}" no longer holds its parts. '
                "Read the agreement to see which are degraded."
            )
        if isinstance(outcome, QuartermasterError):
            raise outcome if isinstance(outcome, Unavailable) else at_site(leg.peer, outcome)
        found.append((leg, outcome))
    return found
