"""The steps of a co-reservation. A crash before or after any of them leaves the log right."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.peers.client import PeerClient, WrongReply, plain_key
from quartermaster.model.agreements.agreement import Agreement, State, earliest, end_of
from quartermaster.model.errors import Unavailable
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.sub_agreements import Step, SubAgreement

# For the broker's own database.
_SLACK = timedelta(seconds=3)


def lease(context: BrokerContext) -> datetime:
    """Return when the request's next step will be over, so that recovery may take over."""
    return context.present + context.deadline + _SLACK


def log_intent(context: BrokerContext, subs: Sequence[SubAgreement]) -> None:
    """Log the sub-agreements before any site is asked to hold, so that no hold is unknown."""
    tenant, agreement_id = subs[0].tenant, subs[0].agreement_id
    with context.site.transaction(context.now, tenant) as work:
        if work.records.sub_agreements.undecided(tenant, agreement_id):
            raise under_way(agreement_id)
        for sub in subs:
            work.records.sub_agreements.put(sub)
        work.commit()


def under_way(agreement_id: str) -> Unavailable:
    return Unavailable(f'An earlier request for "{agreement_id}" is under way. Try again shortly.')


def log_decision(
    context: BrokerContext,
    tenants: Collection[str],
    subs: Sequence[SubAgreement],
    conclude: Callable[[UnitOfWork], Agreement],
) -> Agreement:
    """Mark the sub-agreements as decided and run `conclude`, in one transaction."""
    with context.site.transaction(context.now) as work:
        work.lock_tenants(tenants)
        for sub in subs:
            stored = work.records.sub_agreements.get(sub.id)
            if stored is None or stored.step is not Step.HOLDING:
                raise Unavailable("The booking took too long, and was given up. Try again.")
            decided = replace(sub, step=Step.COMMITTING, decided=True, due_at=lease(context))
            work.records.sub_agreements.put(decided)
        agreement = conclude(work)
        work.commit()
        return agreement


def commit_at_peer(client: PeerClient, sub: SubAgreement, agreement: Agreement) -> None:
    """Commit or renew a sub-agreement, by giving it the agreement's termination time."""
    granted = client.set_termination_time(sub.key or "", agreement.termination_time)
    if falls_short(granted, sub, agreement.termination_time):
        raise WrongReply("It set an earlier termination time than was asked for.")


def falls_short(time: datetime | None, sub: SubAgreement, until: datetime | None) -> bool:
    wanted = earliest(until, end_of(sub.parts))
    return time is not None and (wanted is None or time < wanted)


def release_at_peer(client: PeerClient, sub: SubAgreement, agreement: Agreement | None) -> bool:
    """End the sub-agreement at its peer. Return False if the peer has none with its id."""
    key = sub.key or next((s.key for s in client.summaries() if s.agreement_id == sub.id), None)
    if key is None:
        return False
    if agreement and agreement.state is State.TERMINATED and sub.confirmed:
        client.terminate(plain_key(key), None)
    else:
        client.destroy(plain_key(key))
    return True


def log_outcome(work: UnitOfWork, sub: SubAgreement, after: SubAgreement | None) -> None:
    """Store the sub-agreement as `after`, or remove it if that is None, and commit."""
    if after is None:
        work.records.sub_agreements.remove(sub.id)
    else:
        work.records.sub_agreements.put(after)
    work.commit()
