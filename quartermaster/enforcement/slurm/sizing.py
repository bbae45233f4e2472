"""Counting what a Slurm reservation can really use, and bringing it to a size."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from quartermaster.enforcement.slurm.commands import (
    Controller,
    Refused,
    Reservation,
    SlurmJob,
    slurm_time,
)

# Slurm stops the jobs of a reservation within this long of its end.
_STOPPING_SECONDS = 60


class ClusterState:
    """The cluster at one moment. The controller is asked only for what is looked at."""

    def __init__(self, controller: Controller, now: int) -> None:
        self._controller = controller
        self.now = now
        self.reservations = controller.reservations()

    @cached_property
    def broken(self) -> dict[str, int]:
        return self._controller.broken_nodes()

    @cached_property
    def jobs(self) -> list[SlurmJob]:
        return self._controller.jobs()

    @cached_property
    def _overriding(self) -> list[Reservation]:
        return [each for each in self.reservations if each.overrides]

    def jobs_in(self, reservation: Reservation) -> list[SlurmJob]:
        return [job for job in self.jobs if reservation.name in job.reservations]

    def other_jobs_on(self, reservation: Reservation) -> list[SlurmJob]:
        """Return the jobs on its nodes that are not its own, once it has begun."""
        return [
            job
            for job in (self.jobs if reservation.start <= self.now else ())
            if reservation.name not in job.reservations and job.nodes & reservation.nodes
        ]

    def working_nodes(self, reservation: Reservation) -> frozenset[str]:
        """Return its nodes less those drained or in maintenance, now or at its start."""
        at = max(self.now, reservation.start)
        if at >= reservation.end:
            return frozenset()
        taken = (r.nodes for r in self._overriding if r != reservation and r.start <= at < r.end)
        return reservation.nodes.difference(self.broken, *taken)


@dataclass(frozen=True)
class Spec:
    """What the reservations of one allotment should be."""

    # The name of its first reservation for 1, and so on.
    name: Callable[[int], str]
    # Reads back the cluster, and those reservations.
    read_back: Callable[[], tuple[ClusterState, list[Reservation]]]
    user: str
    start: int
    end: int
    size: int


@dataclass(frozen=True)
class Sizer(ABC):
    controller: Controller
    partition: str | None

    @abstractmethod
    def size(self, reservation: Reservation) -> int: ...

    @abstractmethod
    def usable(self, cluster: ClusterState, reservation: Reservation) -> int: ...

    @abstractmethod
    def ready(self, cluster: ClusterState, reservation: Reservation) -> int:
        """Count what is usable, less what earlier jobs are still leaving (not worth replacing)."""

    @abstractmethod
    def resize(self, spec: Spec) -> None:
        """Bring the reservations as near to the size as Slurm allows."""

    @abstractmethod
    def _asking_for(self, size: int) -> dict[str, object]: ...

    def create(self, name: str, like: Spec | Reservation, user: str, size: int) -> bool:
        # An end and not a length, which Slurm would round up to minutes, into the next one.
        times = {"StartTime": slurm_time(like.start), "EndTime": slurm_time(like.end)}
        fields = times | self._asking_for(size)
        try:
            self.controller.create(name, Users=user, PartitionName=self.partition, **fields)
        except Refused:
            return False
        return True

    def remove(self, cluster: ClusterState, reservation: Reservation) -> None:
        self.controller.cancel(cluster.jobs_in(reservation))
        self.controller.delete(reservation.name)


class Nodes(Sizer):
    """Whole nodes: one reservation, changed in place."""

    def size(self, reservation: Reservation) -> int:
        return len(reservation.nodes)

    def usable(self, cluster: ClusterState, reservation: Reservation) -> int:
        return len(self._usable_nodes(cluster, reservation))

    def ready(self, cluster: ClusterState, reservation: Reservation) -> int:
        taken = (job.nodes for job in cluster.other_jobs_on(reservation))
        return len(cluster.working_nodes(reservation).difference(*taken))

    def resize(self, spec: Spec) -> None:
        cluster, found = spec.read_back()
        if not found:
            self.create(spec.name(1), spec, spec.user, spec.size)
            return
        if (missing := spec.size - self.usable(cluster, found[0])) > 0:
            with suppress(Refused):
                self.controller.update(found[0].name, NodeCnt=self.size(found[0]) + missing)
            cluster, found = spec.read_back()
        for reservation in found:
            if self.size(reservation) > spec.size:
                self._trim(cluster, reservation, spec.size)

    def _asking_for(self, size: int) -> dict[str, object]:
        # Else a job without a time limit in the reservation before would keep this from being
        # made. Slurm still takes idle nodes first.
        return {"NodeCnt": size, "Flags": "IGNORE_JOBS"}

    def _usable_nodes(self, cluster: ClusterState, reservation: Reservation) -> frozenset[str]:
        taken = (job.nodes for job in cluster.other_jobs_on(reservation) if not job.is_ending)
        return cluster.working_nodes(reservation).difference(*taken)

    def _trim(self, cluster: ClusterState, reservation: Reservation, size: int) -> None:
        """Shrink a reservation, and cancel all but the oldest jobs that fit, as Slurm would not."""
        usable = self._usable_nodes(cluster, reservation)
        busy: frozenset[str] = frozenset()
        surplus = []
        for job in cluster.jobs_in(reservation):
            if len(with_it := busy | (job.nodes & usable)) > size:
                surplus.append(job)
            elif not job.is_ending:
                busy = with_it
        self.controller.cancel(surplus)
        ranked = sorted(reservation.nodes, key=lambda n: (n not in busy, n not in usable, n))
        self.controller.update(reservation.name, Nodes=",".join(ranked[:size]))


class Cores(Sizer):
    """Cores. Slurm cannot resize such a reservation, so more cores come as one more."""

    def size(self, reservation: Reservation) -> int:
        return reservation.cores

    def usable(self, cluster: ClusterState, reservation: Reservation) -> int:
        """Count its working cores. A lost node counts whole: Slurm may not say which lie where."""
        lost = reservation.nodes - cluster.working_nodes(reservation)
        cores = sum(cluster.broken.get(node, reservation.cores) for node in lost)
        return max(0, reservation.cores - cores)

    def ready(self, cluster: ClusterState, reservation: Reservation) -> int:
        """Subtract the cores of others' jobs that were due to leave by its start."""
        start, left_over = reservation.start, 0
        for job in cluster.other_jobs_on(reservation):
            if job.reservations:
                own = (each for each in cluster.reservations if each.name in job.reservations)
                is_overdue = all(each.end <= start for each in own)
            else:
                is_overdue = job.is_ending and job.end < start + _STOPPING_SECONDS
            left_over += job.cpus if is_overdue and job.user != reservation.users else 0
        return max(0, self.usable(cluster, reservation) - left_over)

    def resize(self, spec: Spec) -> None:
        cluster, found = spec.read_back()
        missing, kept = spec.size, set()
        for each in sorted(found, key=lambda r: (not cluster.jobs_in(r), len(r.name), r.name)):
            usable = self.usable(cluster, each)
            if usable <= missing and (usable == each.cores or cluster.jobs_in(each)):
                missing -= usable
                kept.add(each.name)
            else:
                self.remove(cluster, each)
        # Slurm gives all or nothing, and some cores are better than none.
        asked = missing
        while asked:
            name = next(name for name in map(spec.name, count(1)) if name not in kept)
            if self.create(name, spec, spec.user, asked):
                kept.add(name)
                missing -= asked
                asked = min(asked, missing)
            else:
                asked //= 2

    def _asking_for(self, size: int) -> dict[str, object]:
        return {"CoreCnt": size}
