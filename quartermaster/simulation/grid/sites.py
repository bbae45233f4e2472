"""A simulated site, which admits jobs through the product's own policy decisions."""

from collections.abc import Sequence
from functools import cache

from quartermaster.model.sharing import Policy, Sharing, Sla
from quartermaster.model.time.instants import MICROSECOND, NEVER, Span
from quartermaster.policy.decisions import AdmissionDecision, Situation, decide
from quartermaster.simulation.grid.capacity import BookedCpus, Capacity
from quartermaster.simulation.grid.workloads import GridJob


class _Rule:
    """A usage SLA, and what has been booked under it."""

    def __init__(self, sla: Sla, shares: tuple[float, float], capacity: int) -> None:
        self.sla, self.booked = sla, BookedCpus()
        self._shares, self._capacity = shares, capacity
        self._epoch = sla.epoch.interval // MICROSECOND
        self._burst = sla.burst.interval // MICROSECOND

    def decision(
        self, job: GridJob, start: int | None, has_room: bool, contention: bool
    ) -> AdmissionDecision:
        """Decide on the job. Without a start, assume that the consumer has booked nothing."""
        burst_use = epoch_use = 0.0
        if start is not None:
            burst_use = self.booked.peak(start, start + job.length)
            if self.sla.policy is Policy.COMMITMENT:
                burst_use = max(burst_use, self.booked.mean(self._burst, start))
                epoch_use = self.booked.mean(self._epoch, start)
        situation = Situation(
            request=job.cpus / self._capacity,
            burst_use=burst_use / self._capacity,
            epoch_use=epoch_use / self._capacity,
            epoch_limit=self._shares[0],
            burst_limit=self._shares[1],
            has_room=has_room,
            contention=contention,
        )
        return decide(self.sla.policy, situation)


class GridSite:
    """A site at which jobs start in the order of booking, around the advance reservations."""

    def __init__(self, cpus: int, slas: Sequence[Sla], capacity: Capacity) -> None:
        self.cpus, self._capacity = cpus, capacity
        sharing = Sharing(slas=tuple(slas))
        rules = [_Rule(sla, sharing.shares(sla), cpus) for sla in slas]
        self._rules_for = cache(
            lambda consumer: [r for r in rules if sharing.is_member(consumer, r.sla.consumer)]
        )
        # The latest start of a job that is no advance reservation.
        self._last_start = 0
        # By consumer, when it waits for room for jobs that are within its share.
        self._short: dict[str, Span] = {}

    def could_run(self, job: GridJob) -> bool:
        """Whether the site would admit the job after being idle for long."""
        return job.cpus <= self.cpus and all(
            rule.decision(job, None, True, False) is AdmissionDecision.ADMIT
            for rule in self._rules_for(job.consumer)
        )

    def opening(self, job: GridJob, asked: int) -> int:
        """Return the first start with room for the job, whatever the rules say."""
        if job.cpus > self.cpus:
            return NEVER
        is_next = job.ahead or asked > self._last_start
        return self._capacity.opening(job, asked if is_next else self._last_start)

    def offers(self, job: GridJob, asked: int, opening: int) -> bool:
        """Whether the rules allow the job to wait from `asked` and to start at `opening`."""
        # A later start must keep the rules too, as a counter-offer does.
        may_wait = opening == asked or self._allows(job, asked, has_room=False)
        return may_wait and self._allows(job, opening, has_room=True)

    def book(self, job: GridJob, asked: int, start: int, now: int) -> None:
        rules = self._rules_for(job.consumer)
        since, until = self._short.get(job.consumer, (0, 0))
        is_new_wait = asked < start and (asked < since or until < start)
        if is_new_wait and rules and self._is_within_share(job, asked):
            self._short[job.consumer] = (
                (min(since, asked), max(until, start)) if until > now else (asked, start)
            )
        for rule in rules:
            rule.booked.add(start, start + job.length, job.cpus)
        self._capacity.book(job, start, now)
        if not job.ahead:
            self._last_start = start

    def _allows(self, job: GridJob, start: int, has_room: bool) -> bool:
        for rule in self._rules_for(job.consumer):
            lent = rule.sla.policy is Policy.EXTENSIBLE
            contention = lent and self._is_another_short(rule, start, start + job.length)
            if rule.decision(job, start, has_room, contention) is AdmissionDecision.REFUSE:
                return False
        return True

    def _is_within_share(self, job: GridJob, start: int) -> bool:
        """Whether its rules would admit it with nothing lent."""
        return all(
            rule.decision(job, start, True, True) is AdmissionDecision.ADMIT
            for rule in self._rules_for(job.consumer)
        )

    def _is_another_short(self, rule: _Rule, start: int, end: int) -> bool:
        for consumer, (since, until) in self._short.items():
            if start < until and since < end and rule not in self._rules_for(consumer):
                return True
        return False
