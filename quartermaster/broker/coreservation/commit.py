"""Bringing each leg in line with the log: the second phase, and all that comes after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation import steps
from quartermaster.broker.coreservation.monitoring import (
    CHECK_EVERY,
    Trouble,
    looked_at,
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
class _Job:
    leg: SubAgreement
    agreement: Agreement | None

    @property
    def kept_by(self) -> Agreement | None:
        """None if the leg is to be released."""
        is_wanted = self.leg.step not in (Step.HOLDING, Step.RELEASING)
        live = self.agreement and self.agreement.state.holds_capacity
        return self.agreement if is_wanted and live else None

    def run(self, line: PeerClient) -> Agreement | bool | None:
        leg, agreement = self.leg, self.kept_by
        if agreement is None:
            return steps.release_leg(line, leg, self.agreement)
        if leg.step is Step.COMMITTING or leg.until != agreement.termination_time:
            steps.commit_leg(line, leg, agreement)
            return None
        return line.read(leg.key or "")


def sync_sub_agreements(errand: BrokerContext, booking: str) -> None:
    """Tell the sites what has become of an agreement. What fails here is left to the duty."""
    with errand.site.reading() as records:
        legs = records.sub_agreements.of(booking)
        agreement = records.agreements.get(booking, errand.now) if legs else None
    if agreement and agreement.state.holds_capacity:
        time = agreement.termination_time
        legs = [leg for leg in legs if leg.step is Step.COMMITTING or leg.until != time]
    finish_pending_steps(errand, legs)


def finish_pending_steps(errand: BrokerContext, legs: Sequence[SubAgreement]) -> list[Trouble]:
    """The peers at once, and each peer's legs in turn. Returns what needs booking elsewhere."""
    queues: dict[str, list[_Job]] = {}
    for job in filter(None, (_job(errand, leg) for leg in reversed(legs))):
        queues.setdefault(job.leg.peer, []).append(job)
    troubles = []
    while jobs := {peer: queue.pop() for peer, queue in queues.items() if queue}:
        outcomes = errand.ask({peer: job.run for peer, job in jobs.items()})
        for peer, outcome in outcomes.items():
            # What is left for a silent peer would fare no better.
            is_silent = isinstance(outcome, Unavailable)
            for job in [jobs[peer], *(queues.pop(peer) if is_silent else ())]:
                troubles.append(_record(errand, job, outcome))
        if errand.remaining_timeout() < errand.deadline.total_seconds():
            break
    return list(filter(None, troubles))


def _job(errand: BrokerContext, leg: SubAgreement) -> _Job | None:
    now = errand.now
    last = end_of(leg.parts) if leg.decided else leg.held_until
    is_over = last is not None and last <= now and leg.change is None
    if is_over or leg.step is Step.HOLDING:
        # The request's decision takes the same lock, so only one of the two has its way.
        with errand.site.transaction(now, leg.tenant) as work:
            if work.records.sub_agreements.get(leg.id) != leg:
                return None
            released = replace(leg, step=Step.RELEASING)
            steps.log_outcome(work, leg, None if is_over and leg.decided else released)
        if is_over and leg.decided:
            return None
        leg = released
    with errand.site.reading() as records:
        return _Job(leg, records.agreements.get(leg.booking, now))


def _record(errand: BrokerContext, job: _Job, outcome: object) -> Trouble | None:
    leg, now = job.leg, errand.now
    with errand.site.transaction(now, leg.tenant) as work:
        stored = work.records.sub_agreements.get(leg.id)
        agreement = work.records.agreements.get(leg.booking, now)
        is_same = (agreement and agreement.state) == (job.agreement and job.agreement.state)
        if stored != leg or (leg.step is not Step.RELEASING and not is_same):
            # Two calls may have reached the peer in either order, so look again.
            if stored:
                steps.log_outcome(work, stored, replace(stored, due_at=now))
            return None
        if job.kept_by is None or agreement is None:
            steps.log_outcome(work, leg, _released(leg, outcome, now))
            return None
        after, trouble = _kept(errand, work, job, agreement, outcome)
        steps.log_outcome(work, leg, after)
        return trouble


def _released(leg: SubAgreement, outcome: object, now: datetime) -> SubAgreement | None:
    has_run_out = not leg.decided and leg.held_until <= now
    if outcome is True or isinstance(outcome, ResourceUnknown) or has_run_out:
        return None
    leg = replace(leg, step=Step.RELEASING)
    if isinstance(outcome, QuartermasterError):
        return _postponed(leg, outcome, now)
    return replace(leg, absent=True, problem=None, due_at=now + _SOONEST)


def _kept(
    errand: BrokerContext, work: UnitOfWork, job: _Job, agreement: Agreement, outcome: object
) -> tuple[SubAgreement, Trouble | None]:
    leg, now = job.leg, work.now
    if isinstance(outcome, ResourceUnknown | TerminationTimeRejected):
        return lost(leg, now, "no longer has it")
    if isinstance(outcome, QuartermasterError):
        after = _postponed(leg, outcome, now)
        waited = (after.silent_since or now) + GRACE if leg.confirmed else leg.held_until
        is_given_up = waited <= now or leg.step is Step.LOST
        return after, Trouble(after, "does not answer") if is_given_up else None
    due_at = next_read(leg, agreement, now)
    leg = replace(leg, step=Step.BOOKED, problem=None, silent_since=None, due_at=due_at)
    if isinstance(outcome, Agreement):
        return looked_at(errand, work, agreement, leg, outcome)
    sent = job.agreement.termination_time if job.agreement else None
    return replace(leg, until=sent, confirmed=True), None


def _postponed(leg: SubAgreement, error: QuartermasterError, now: datetime) -> SubAgreement:
    since = leg.silent_since or now
    pause = min(max((now - since) / 4, _SOONEST), CHECK_EVERY)
    return replace(leg, problem=str(error), silent_since=since, due_at=now + pause)
