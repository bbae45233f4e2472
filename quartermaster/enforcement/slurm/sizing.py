"""Counting what a Slurm reservation can really use, and bringing it to a size."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from quartermaster.enforcement.slurm.access import Access
from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of
from quartermaster.enforcement.slurm.commands import (
    Controller,
    Refused,
    Reservation,
    SlurmJob,
    slurm_time,
)


@dataclass(frozen=True)
class Spec:
    """What the reservations of one allotment should be."""

    # The name of its first reservation for 1, and so on.
    name: Callable[[int], str]
    # Reads back the cluster, and those reservations.
    read_back: Callable[[], tuple[ClusterState, list[Reservation]]]
    access: Access
    start: int
    end: int
    size: int
    # The most that its jobs may take, with its share of the headroom.
    limit: int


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
    def correct(self, spec: Spec, reservation: Reservation, fields: dict[str, str]) -> None:
        """Change its times, and move it if another reservation is in the way."""

    @abstractmethod
    def _asking_for(self, size: int) -> dict[str, object]: ...

    @abstractmethod
    def units_of(self, cluster: ClusterState, node: str) -> int: ...

    @abstractmethod
    def taken_by(self, cluster: ClusterState, jobs: Iterable[SlurmJob]) -> int: ...

    @abstractmethod
    def asked_by(self, cluster: ClusterState, job: SlurmJob) -> int:
        """Count the least in which a waiting job can run."""

    @abstractmethod
    def added_by(self, cluster: ClusterState, job: SlurmJob) -> float:
        """Count how much of that it would fill."""

    def is_share(self, reservation: Reservation) -> bool:
        """Whether it is nothing but a share of the headroom."""
        return False

    def cancel_left_behind(self, cluster: ClusterState, found: list[Reservation]) -> None:
        """Cancel jobs on nodes that it has moved off, once the reservation in its way begins."""
        begun = nodes_of(
            each
            for each in cluster.reservations
            if each.start <= cluster.now < each.end
            if not (each.overrides or each.name.startswith("qm-"))
        )
        if found and (taken := begun - nodes_of(found)):
            self.controller.cancel(job for job in cluster.jobs_in(*found) if job.nodes & taken)

    def cancel_above(
        self, cluster: ClusterState, found: list[Reservation], limit: int
    ) -> list[SlurmJob]:
        """Cancel all but the oldest running jobs that fit, as Slurm would not. Returns those."""
        running = [job for job in cluster.jobs_in(*found) if job.is_running]
        # A job on a node that broke has been given a replacement, and is no burst.
        lost = cluster.broken.keys() | set().union(
            *(each.nodes - cluster.working_nodes(each) for each in found)
        )
        counted = [job for job in running if not job.nodes & lost]
        if self.taken_by(cluster, counted) <= limit:
            return running
        kept: list[SlurmJob] = []
        surplus: list[SlurmJob] = []
        for job in sorted(counted, key=lambda job: job.start):
            (kept if self.taken_by(cluster, [*kept, job]) <= limit else surplus).append(job)
        self.controller.cancel(surplus)
        return [job for job in running if job not in surplus]

    def best_nodes(
        self, cluster: ClusterState, reservation: Reservation, size: int
    ) -> frozenset[str]:
        """Choose which of its own nodes to keep: those that work, are its for good, and busy."""
        own = cluster.own_nodes(reservation)
        if len(own) <= size:
            return own
        usable = usable_nodes(cluster, reservation)
        busy = nodes_of(job for job in cluster.jobs_in(reservation) if job.is_running)
        span = cluster.first_moment(reservation), reservation.end
        lasting = set(cluster.unclaimed(own, *span, reservation.name))
        ranked = sorted(own, key=lambda n: (n not in usable, n not in lasting, n not in busy, n))
        return frozenset(ranked[:size])

    def take_from_headroom(self, cluster: ClusterState, nodes: frozenset[str], spec: Spec) -> None:
        """Take nodes that an allotment has just got out of the headroom, and of others' shares."""
        own = {each.name for each in spec.read_back()[1] if not self.is_share(each)}
        steps = [
            r for r in cluster.headroom if r.overlaps(spec.start, spec.end) and r.nodes & nodes
        ]
        shares = [
            each
            for each in cluster.reservations
            if each.is_shared and each.name not in own and each not in cluster.headroom
            if any(
                step.start <= cluster.first_moment(each) < step.end
                and step.nodes & nodes & each.nodes
                for step in steps
            )
        ]
        for each in (*shares, *steps):
            if rest := each.nodes - nodes:
                self.controller.update(each.name, Nodes=",".join(sorted(rest)))
            else:
                # One that has waiting jobs is given other nodes when the headroom is next kept.
                with suppress(Refused):
                    self.controller.delete(each.name)

    def create(self, name: str, like: Spec | Reservation, access: Access, size: int) -> bool:
        for node_count in self._node_counts(size):
            with suppress(Refused):
                self._create(name, like, access, {"NodeCnt": node_count} | self._asking_for(size))
                return True
        return False

    def create_apart(
        self, spec: Spec, name: str, like: Spec | Reservation, access: Access, size: int
    ) -> bool:
        """Create one on nodes that Slurm picks, unless it picks the headroom's or a tenant's.

        Slurm falls back on the nodes of any reservation with OVERLAP.
        """
        if not self.create(name, like, access, size):
            return False
        reservations = spec.read_back()[0].reservations
        rivals = (r for r in reservations if r.overlaps(like.start, like.end))
        shared = nodes_of(r for r in rivals if self._shares_whole_nodes(r))
        if is_overlapping := any(r.name == name and r.nodes & shared for r in reservations):
            self.controller.delete(name)
        return not is_overlapping

    def _shares_whole_nodes(self, reservation: Reservation) -> bool:
        return reservation.is_shared

    def _node_counts(self, size: int) -> Sequence[int | None]:
        """Return on how many nodes to ask for it, best first. None leaves that to Slurm."""
        return [None]

    def create_on(self, name: str, spec: Spec, **fields: object) -> None:
        self._create(name, spec, spec.access, fields)

    def _create(
        self, name: str, like: Spec | Reservation, access: Access, fields: dict[str, object]
    ) -> None:
        # An end and not a length, which Slurm would round up to minutes, into the next one.
        times = {"StartTime": slurm_time(like.start), "EndTime": slurm_time(like.end)}
        self.controller.create(
            name, PartitionName=self.partition, **access.fields() | times | fields
        )

    def remove(self, cluster: ClusterState, reservation: Reservation) -> None:
        self.controller.cancel(cluster.jobs_in(reservation))
        self.controller.delete(reservation.name)


def usable_nodes(cluster: ClusterState, reservation: Reservation) -> frozenset[str]:
    taken = nodes_of(job for job in cluster.other_jobs_on(reservation) if not job.is_ending)
    return (cluster.working_nodes(reservation) & cluster.own_nodes(reservation)) - taken
