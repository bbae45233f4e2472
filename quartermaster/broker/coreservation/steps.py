"""The steps of a co-reservation. A crash before or after any of them leaves the log right."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.peers.client import PeerClient, WrongReply, plain_key
from quartermaster.model.agreements.agreement import Agreement, Offer, State, earliest, end_of
from quartermaster.model.errors import Unavailable
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.sub_agreements import Step, SubAgreement
from quartermaster.wire.agreement.creation import Commit

# For the broker's own database.
_SLACK = timedelta(seconds=3)


def lease(errand: BrokerContext) -> datetime:
    """By then the request's next step is over, so the duty may take its place."""
    return errand.present + errand.deadline + _SLACK


def log_intent(errand: BrokerContext, legs: Sequence[SubAgreement]) -> None:
    """Before any site is asked to hold, so that no hold is ever unknown."""
    tenant, agreement_id = legs[0].tenant, legs[0].agreement_id
    with errand.site.transaction(errand.now, tenant) as work:
        if work.records.sub_agreements.undecided(tenant, agreement_id):
            raise under_way(agreement_id)
        for leg in legs:
            work.records.sub_agreements.put(leg)
        work.commit()


def under_way(agreement_id: str) -> Unavailable:
    return Unavailable(f'An earlier request for "{agreement_id}" is under way. Try again shortly.')


def hold_leg(line: PeerClient, terms: Offer, commits: Commit | None, may_wait: bool) -> str:
    """The key of a short-lived agreement."""
    return plain_key(line.create(terms, pending=may_wait, commits=commits))


def log_decision(
    errand: BrokerContext,
    tenants: Collection[str],
    legs: Sequence[SubAgreement],
    conclude: Callable[[UnitOfWork], Agreement],
) -> Agreement:
    """One transaction books the broker's own parts, stores the agreement and decides the legs."""
    with errand.site.transaction(errand.now) as work:
        work.lock_tenants(tenants)
        for leg in legs:
            stored = work.records.sub_agreements.get(leg.id)
            if stored is None or stored.step is not Step.HOLDING:
                raise Unavailable("The booking took too long, and was given up. Try again.")
            decided = replace(leg, step=Step.COMMITTING, decided=True, due_at=lease(errand))
            work.records.sub_agreements.put(decided)
        agreement = conclude(work)
        work.commit()
        return agreement


def commit_leg(line: PeerClient, leg: SubAgreement, agreement: Agreement) -> None:
    """Give it the life that the broker's agreement has. Renewals go this way too."""
    granted = line.set_termination_time(leg.key or "", agreement.termination_time)
    if falls_short(granted, leg, agreement.termination_time):
        raise WrongReply("It set an earlier termination time than was asked for.")


def falls_short(time: datetime | None, leg: SubAgreement, until: datetime | None) -> bool:
    wanted = earliest(until, end_of(leg.parts))
    return time is not None and (wanted is None or time < wanted)


def release_leg(line: PeerClient, leg: SubAgreement, agreement: Agreement | None) -> bool:
    """False if the peer has no agreement with the leg's id."""
    key = leg.key or next((s.key for s in line.summaries() if s.agreement_id == leg.id), None)
    if key is None:
        return False
    if agreement and agreement.state is State.TERMINATED and leg.confirmed:
        line.terminate(plain_key(key), None)
    else:
        line.destroy(plain_key(key))
    return True


def log_outcome(work: UnitOfWork, leg: SubAgreement, after: SubAgreement | None) -> None:
    """None: nothing is left of it at the peer."""
    if after is None:
        work.records.sub_agreements.remove(leg.id)
    else:
        work.records.sub_agreements.put(after)
    work.commit()
