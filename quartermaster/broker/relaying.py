"""Requests that only the site of a part, or of a pool, can answer.

Renewing and ending an agreement that may have legs. Its own row tells the duty what is owed.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import TypeVar

from quartermaster.broker.context import BrokerContext, peers_unavailable
from quartermaster.broker.coreservation.commit import sync_sub_agreements
from quartermaster.broker.coreservation.local_site import local_parts
from quartermaster.broker.peers.client import PeerClient
from quartermaster.broker.peers.directory import Directory
from quartermaster.broker.selection.plans import at_site
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.delivery.status import Delivery
from quartermaster.model.delivery.usage import (
    Review,
    Sample,
    check_batch,
    check_days,
    check_samples,
)
from quartermaster.model.errors import (
    InvalidOffer,
    InvalidRequest,
    QuartermasterError,
    ResourceUnknown,
    Unavailable,
    did_you_mean,
    unknown_pool,
)
from quartermaster.model.pools import Vacancy
from quartermaster.model.time.text import format_time
from quartermaster.model.units import conversion
from quartermaster.services.agreements import lifetime
from quartermaster.services.agreements.queries import no_such_agreement, read_agreement
from quartermaster.services.capacity import pools as catalogue
from quartermaster.services.delivery import acquisition, status
from quartermaster.services.usage import review as reviewing
from quartermaster.services.usage import samples as reporting
from quartermaster.store.broker.sub_agreements import SubAgreement

Value = TypeVar("Value")


def deliveries(errand: BrokerContext, agreement: Agreement) -> list[Delivery]:
    """A part whose site does not answer is NotReady, with that as its problem."""
    found = {d.part: d for d in status.deliveries(errand.site, agreement, errand.now)}
    legs = _legs(errand, agreement) if agreement.state.holds_capacity else []
    for leg, outcome in _at_each(errand, legs, lambda leg, line: line.deliveries(leg.key or "")):
        if isinstance(outcome, QuartermasterError):
            problem = f'The site "{leg.peer}" does not say what it delivers.'
            unknown = (found[n] for n in leg.names if found[n].state != "Completed")
            outcome = [replace(each, state="NotReady", problem=problem) for each in unknown]
        found |= {each.part: each for each in outcome if each.part in leg.names}
    return list(found.values())


def adjust(
    errand: BrokerContext,
    caller: Account,
    key: str,
    operation: str,
    part: str | None,
    amount: float,
) -> Delivery:
    """`operation` is Acquire or Release."""
    agreement = read_agreement(errand.site, caller, key, errand.now)
    if agreement.sites and agreement.state is State.OBSERVED:
        part = _named(agreement, part)
        if part in agreement.sites:
            legs = _legs_with(errand, agreement, {part})
            ((_, outcome),) = _answers(
                errand, legs, lambda leg, line: line.adjust(leg.key or "", operation, part, amount)
            )
            return outcome
    local = acquisition.acquire if operation == "Acquire" else acquisition.release
    return local(errand.site, caller, key, part, amount, errand.now)


def _named(agreement: Agreement, part: str | None) -> str:
    names = [each.name for each in agreement.parts]
    if part in names or (part is None and len(names) == 1):
        return part or names[0]
    hint = did_you_mean((part or "")[:80], names)
    raise InvalidRequest(f"Name one of the agreement's parts: {', '.join(names)}.{hint}")


def report_usage(
    errand: BrokerContext, caller: Account, key: str, samples: Sequence[Sample], units: str | None
) -> None:
    """Each site stores all of its samples or none. A report can be sent again."""
    check_batch(len(samples))
    agreement = read_agreement(errand.site, caller, key, errand.now)
    if agreement.sites and agreement.state is State.OBSERVED:
        check_samples(samples, agreement, errand.now)

        def report(leg: SubAgreement, line: PeerClient) -> None:
            line.report_usage(leg.key or "", [s for s in samples if s.part in leg.names], units)

        names = {sample.part for sample in samples} & agreement.sites.keys()
        _answers(errand, _legs_with(errand, agreement, names), report)
        if not (own := [sample for sample in samples if sample.part not in names]):
            return None
        return reporting.report_usage(errand.site, caller, key, own, units, errand.now)
    return reporting.report_usage(errand.site, caller, key, samples, units, errand.now)


def review_usage(errand: BrokerContext, caller: Account, key: str, days: int) -> list[Review]:
    agreement = read_agreement(errand.site, caller, key, errand.now)
    if not agreement.sites:
        return reviewing.review_usage(errand.site, caller, key, days, errand.now)
    check_days(days)
    at_home = local_parts(agreement)
    found = reviewing.review_agreement(errand.site, agreement, days, errand.now) if at_home else []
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


def availability(errand: BrokerContext, pool: str, start: datetime, end: datetime) -> list[Vacancy]:
    """In a pool of the peers, the most that fits at any one of them."""
    if not errand.peers or pool in errand.own_pools or end <= max(start, errand.now):
        return catalogue.availability(errand.site, pool, start, end, errand.now)
    directory = Directory(errand)

    def vacancies(name: str, line: PeerClient) -> list[tuple[Vacancy, str]]:
        units = [each.units for each in directory.fetch(name, line).pools if each.name == pool]
        return [(v, units[0]) for v in line.availability(pool, start, end)] if units else []

    outcomes = errand.ask({name: partial(vacancies, name) for name in errand.peers})
    pools = {each.name: each for each in directory.pools()}
    if not (found := [each for each in outcomes.values() if isinstance(each, list) and each]):
        failed = {n: e for n, e in outcomes.items() if isinstance(e, QuartermasterError)}
        for name, error in failed.items():
            if not isinstance(error, Unavailable):
                raise at_site(name, error)
        if failed and (pool in pools or any(directory.known(name) is None for name in failed)):
            raise peers_unavailable(*failed)
        raise unknown_pool(pool, pools)
    levels = []
    for each in found:
        with suppress(InvalidOffer):
            size = conversion(each[0][1], pools[pool].units)
            levels.append([replace(vacancy, free=vacancy.free * size) for vacancy, _ in each])
    return _highest(levels)


def _highest(levels: Sequence[Sequence[Vacancy]]) -> list[Vacancy]:
    starts = [[vacancy.start for vacancy in each] for each in levels]
    # Each site begins at its own present.
    first = max((each[0] for each in starts), default=None)
    times = {time for each in levels for v in each for time in (v.start, v.end)}
    merged: list[Vacancy] = []
    for start, end in pairwise(sorted(time for time in times if first and time >= first)):
        at = (each[bisect_right(its, start) - 1] for each, its in zip(levels, starts, strict=True))
        free = max((vacancy.free for vacancy in at if start < vacancy.end), default=0)
        if merged and merged[-1].free == free:
            start = merged.pop().start
        merged.append(Vacancy(start, end, free))
    return merged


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
            raise Unavailable(f'The site "{leg.peer}" has lost its parts. Look at the agreement.')
        if isinstance(outcome, QuartermasterError):
            raise outcome if isinstance(outcome, Unavailable) else at_site(leg.peer, outcome)
        found.append((leg, outcome))
    return found


def set_termination_time(
    errand: BrokerContext, caller: Account, key: str, requested: datetime | timedelta | None
) -> datetime | None:
    site, now = errand.site, errand.now
    time = now + requested if isinstance(requested, timedelta) else requested
    if not read_agreement(site, caller, key, now).sites:
        return lifetime.set_termination_time(site, caller, key, time, now)
    with lifetime.locked(site, caller, key, now) as (work, agreement):
        time = earliest(time, agreement.last_moment)
        if renews := agreement.state.holds_capacity and (time is None or now < time):
            if work.records.entries.renew(key, time) != len(local_parts(agreement)):
                raise no_such_agreement()
            work.records.agreements.set_termination_time(key, time)
            until = format_time(time) if time else "never"
            work.audit(caller.name, "agreement.renew", key, f"until {until}")
            work.commit()
    if not renews:
        time = lifetime.set_termination_time(site, caller, key, time, now)
    sync_sub_agreements(errand, key)
    return time


def terminate(errand: BrokerContext, caller: Account, key: str, reason: str | None) -> None:
    lifetime.terminate(errand.site, caller, key, reason, errand.now)
    sync_sub_agreements(errand, key)


def destroy(errand: BrokerContext, caller: Account, key: str) -> None:
    lifetime.destroy(errand.site, caller, key, errand.now)
    sync_sub_agreements(errand, key)
