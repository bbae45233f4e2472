"""The second phase of a co-reservation: committing, renewing and releasing sub-agreements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation import steps
from quartermaster.broker.coreservation.monitoring import (
    CHECK_EVERY,
    PeerFailure,
    apply_peer_state,
    lost,
    next_read,
)
from quartermaster.broker.peers.client import PeerClient
from quartermaster.model.agreements.agreement import Agreement, end_of
from quartermaster.model.errors import (
    QuartermasterError,
    ResourceUnknown,
    TerminationTimeRejected,
    Unavailable,
)
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.broker.sub_agreements import Step, SubAgreement

# How long a site may stay silent before what it has is booked elsewhere.
GRACE = timedelta(minutes=2)
_SOONEST = timedelta(seconds=2)


@dataclass(frozen=True)
class _PendingStep:
    sub: SubAgreement
    agreement: Agreement | None
    # Its peer has left the site file, so it is ended there even if it is still needed.
    is_dropped: bool

    @property
    def kept_by(self) -> Agreement | None:
        """The agreement that still needs the sub-agreement, or None if it is to be released."""
        is_wanted = self.sub.step not in (Step.HOLDING, Step.RELEASING)
        live = self.agreement and self.agreement.state.holds_capacity
        return self.agreement if is_wanted and live else None

    def run(self, client: PeerClient) -> Agreement | bool | None:
        sub, agreement = self.sub, self.kept_by
        if agreement is None or self.is_dropped:
            return steps.release_at_peer(client, sub, self.agreement)
        if sub.step is Step.COMMITTING or sub.until != agreement.termination_time:
            steps.commit_at_peer(client, sub, agreement)
            return None
        return client.read(sub.key or "")


def sync_sub_agreements(context: BrokerContext, booking: str) -> None:
    """Tell the peers what has become of an agreement. The recovery task retries failures."""
    with context.site.reading() as records:
        subs = records.sub_agreements.of(booking)
        agreement = records.agreements.get(booking, context.now) if subs else None
    if agreement and agreement.state.holds_capacity:
        time = agreement.termination_time
        subs = [sub for sub in subs if sub.step is Step.COMMITTING or sub.until != time]
    finish_pending_steps(context, subs)


def finish_pending_steps(context: BrokerContext, subs: Sequence[SubAgreement]) -> list[PeerFailure]:
    """Run each sub-agreement's next step, peers in parallel. Return what needs rebooking."""
    queues: dict[str, list[_PendingStep]] = {}
    for job in filter(None, (_pending_step(context, sub) for sub in reversed(subs))):
        queues.setdefault(job.sub.peer, []).append(job)
    failures = []
    while jobs := {peer: queue.pop() for peer, queue in queues.items() if queue}:
        outcomes = context.ask({peer: job.run for peer, job in jobs.items()}, former=True)
        for peer, outcome in outcomes.items():
            # What is left for a silent peer would fare no better.
            is_silent = isinstance(outcome, Unavailable)
            for job in [jobs[peer], *(queues.pop(peer) if is_silent else ())]:
                failures.append(_record(context, job, outcome))
        if context.remaining_timeout() < context.deadline.total_seconds():
            break
    return list(filter(None, failures))


def _pending_step(context: BrokerContext, sub: SubAgreement) -> _PendingStep | None:
    now = context.now
    last = end_of(sub.parts) if sub.decided else sub.held_until
    is_over = last is not None and last <= now and sub.change is None
    if is_over or sub.step is Step.HOLDING:
        # The request's decision takes the same lock, so only one of the two has its way.
        with context.site.transaction(now, sub.tenant) as work:
            if work.records.sub_agreements.get(sub.id) != sub:
                return None
            released = replace(sub, step=Step.RELEASING)
            steps.log_outcome(work, sub, None if is_over and sub.decided else released)
        if is_over and sub.decided:
            return None
        sub = released
    with context.site.reading() as records:
        is_dropped = sub.peer not in context.settings.brokering.peers
        return _PendingStep(sub, records.agreements.get(sub.booking, now), is_dropped)


def _record(context: BrokerContext, job: _PendingStep, outcome: object) -> PeerFailure | None:
    sub, now = job.sub, context.now
    with context.site.transaction(now, sub.tenant) as work:
        stored = work.records.sub_agreements.get(sub.id)
        agreement = work.records.agreements.get(sub.booking, now)
        is_same = (agreement and agreement.state) == (job.agreement and job.agreement.state)
        if stored != sub or (sub.step is not Step.RELEASING and not is_same):
            # Two calls may have reached the peer in either order, so look again.
            if stored:
                steps.log_outcome(work, stored, replace(stored, due_at=now))
            return None
        if job.kept_by is None or agreement is None:
            steps.log_outcome(work, sub, _released(sub, outcome, now))
            return None
        after, failure = _kept(context, work, job, agreement, outcome)
        steps.log_outcome(work, sub, after)
        return failure


def _released(sub: SubAgreement, outcome: object, now: datetime) -> SubAgreement | None:
    has_run_out = not sub.decided and sub.held_until <= now
    if outcome is True or isinstance(outcome, ResourceUnknown) or has_run_out:
        return None
    sub = replace(sub, step=Step.RELEASING)
    if isinstance(outcome, QuartermasterError):
        return _postponed(sub, outcome, now)
    return replace(sub, absent=True, problem=None, due_at=now + _SOONEST)


def _kept(
    context: BrokerContext,
    work: UnitOfWork,
    job: _PendingStep,
    agreement: Agreement,
    outcome: object,
) -> tuple[SubAgreement, PeerFailure | None]:
    sub, now = job.sub, work.now
    if job.is_dropped:
        return lost(sub, now, "is no longer a peer")
    if isinstance(outcome, ResourceUnknown | TerminationTimeRejected):
        return lost(sub, now, "no longer has it")
    if isinstance(outcome, QuartermasterError):
        after = _postponed(sub, outcome, now)
        waited = (after.silent_since or now) + GRACE if sub.confirmed else sub.held_until
        is_given_up = waited <= now or sub.step is Step.LOST
        return after, PeerFailure(after, "does not answer") if is_given_up else None
    due_at = next_read(sub, agreement, now)
    sub = replace(sub, step=Step.BOOKED, problem=None, silent_since=None, due_at=due_at)
    if isinstance(outcome, Agreement):
        return apply_peer_state(context, work, agreement, sub, outcome)
    sent = job.agreement.termination_time if job.agreement else None
    return replace(sub, until=sent, confirmed=True), None


def _postponed(sub: SubAgreement, error: QuartermasterError, now: datetime) -> SubAgreement:
    since = sub.silent_since or now
    pause = min(max((now - since) / 4, _SOONEST), CHECK_EVERY)
    return replace(sub, problem=str(error), silent_since=since, due_at=now + pause)
