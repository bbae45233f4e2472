"""The cluster at one moment: whose each node is, and what runs on it."""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from quartermaster.enforcement.slurm.commands import Controller, Node, Reservation, SlurmJob

# What begins the name of each step of a pool's headroom.
HEADROOM = "qm-headroom-"
# And of a reservation that only keeps a tenant's own nodes from being lent.
UNLENT = "qm-unlent-"


def seconds(time: datetime) -> int:
    """Round down to seconds, starts and ends alike, so that neighbours never overlap."""
    return math.floor(time.timestamp())


def whole(amount: float) -> int:
    return math.ceil(round(amount, 6))


def nodes_of(holders: Iterable[Reservation | SlurmJob]) -> frozenset[str]:
    return frozenset[str]().union(*(each.nodes for each in holders))


class ClusterState:
    """The controller is asked only for what is looked at."""

    def __init__(self, controller: Controller, pool: str, now: int) -> None:
        self._controller = controller
        self.pool, self.now, self._changes = pool, now, controller.changes
        self.reservations = controller.reservations()
        self.headroom = self.named(HEADROOM)

    def is_current(self, now: int) -> bool:
        """Whether it was read in this pass, and since our last change."""
        return (self.now, self._changes) == (now, self._controller.changes)

    def named(self, prefix: str) -> list[Reservation]:
        return [
            each
            for each in self.reservations
            if each.name.startswith(prefix) and each.name.partition(".")[2] == self.pool
        ]

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return self._controller.nodes()

    @cached_property
    def broken(self) -> dict[str, int]:
        """The number of cores of each node that takes no jobs."""
        return {name: node.cores for name, node in self.nodes.items() if node.is_broken}

    @cached_property
    def largest_node(self) -> int:
        """The most cores that any node has."""
        return max(node.cores for node in self.nodes.values())

    def working_in(self, partition: str | None) -> list[str]:
        """Return the working nodes of a partition, or of the default one, in Slurm's order."""
        return [
            name
            for name, node in self.nodes.items()
            if not node.is_broken and (partition or "*") in node.partitions
        ]

    @cached_property
    def _all_jobs(self) -> list[SlurmJob]:
        return self._controller.jobs()

    @cached_property
    def jobs(self) -> list[SlurmJob]:
        return [job for job in self._all_jobs if not job.has_ended]

    @cached_property
    def _by_reservation(self) -> dict[str, list[SlurmJob]]:
        found = defaultdict(list)
        for job in self._all_jobs:
            for name in job.reservations:
                found[name].append(job)
        return found

    @cached_property
    def jobs_on(self) -> dict[str, list[SlurmJob]]:
        found = defaultdict(list)
        for job in self.jobs:
            for node in job.nodes:
                found[node].append(job)
        return found

    @cached_property
    def reservations_on(self) -> dict[str, list[Reservation]]:
        found = defaultdict(list)
        for each in self.reservations:
            for node in () if each.name.startswith(UNLENT) else each.nodes:
                found[node].append(each)
        return found

    @cached_property
    def _overriding(self) -> list[Reservation]:
        return [each for each in self.reservations if each.overrides]

    def listed_in(self, reservations: Iterable[Reservation]) -> list[SlurmJob]:
        """Return their jobs, with those that Slurm still lists as ended."""
        jobs = {job.number: job for r in reservations for job in self._by_reservation[r.name]}
        return [jobs[number] for number in sorted(jobs)]

    def jobs_in(self, *reservations: Reservation) -> list[SlurmJob]:
        return [job for job in self.listed_in(reservations) if not job.has_ended]

    def other_jobs_on(self, reservation: Reservation) -> list[SlurmJob]:
        """Return the jobs on its nodes that are not its own, once it has begun."""
        nodes = reservation.nodes if reservation.start <= self.now else ()
        jobs = {job.number: job for node in nodes for job in self.jobs_on[node]}
        return [job for job in jobs.values() if reservation.name not in job.reservations]

    def occupancy(self, node: str, at: int, own: str | None = None) -> tuple[int, float]:
        """Rank a node by others' jobs at a time: none, ending, or running and until when."""
        jobs = [job for job in self.jobs_on[node] if own not in job.reservations]
        until = max((job.end or math.inf for job in jobs if not job.is_ending), default=0)
        if until > at or (until and at <= self.now):
            return 2, until
        return int(bool(jobs) and at <= self.now), 0

    def cores_of(self, job: SlurmJob) -> int:
        """Count the cores that a job has or asks for. Slurm counts threads."""
        node = self.nodes.get(min(job.nodes, default="")) or next(iter(self.nodes.values()))
        return max(math.ceil(job.cpus / node.threads), job.node_count)

    @cached_property
    def _gpus_of_jobs(self) -> dict[int, int]:
        return self._controller.gpus_of_jobs()

    def gpus_of(self, job: SlurmJob) -> int:
        return self._gpus_of_jobs.get(job.number, 0)

    def first_moment(self, reservation: Reservation) -> int:
        return max(self.now, reservation.start)

    def headroom_at(self, at: int) -> frozenset[str]:
        return nodes_of(each for each in self.headroom if each.start <= at < each.end)

    def own_nodes(self, reservation: Reservation) -> frozenset[str]:
        """Return its nodes less its share of the headroom.

        A share stays in a reservation for a moment after its step of the headroom has ended. Such
        a node belongs to a reservation that shares nothing, or else to the one that began last.
        """
        if not reservation.is_shared:
            return reservation.nodes
        at, rank = self.first_moment(reservation), (reservation.start, reservation.name)
        return frozenset(
            node
            for node in reservation.nodes - self.headroom_at(at)
            if not any(
                each.start <= at < each.end
                and not each.overrides
                and (not each.is_shared or (each.start, each.name) > rank)
                for each in self.reservations_on[node]
            )
        )

    def working_nodes(self, reservation: Reservation) -> frozenset[str]:
        """Return its nodes less those drained or in maintenance, now or at its start."""
        if (at := self.first_moment(reservation)) >= reservation.end:
            return frozenset()
        return self.working_of(reservation.nodes, at)

    def working_of(self, nodes: frozenset[str], at: int) -> frozenset[str]:
        taken = (each.nodes for each in self._overriding if each.start <= at < each.end)
        return nodes.difference(self.broken, *taken)

    def unclaimed(self, nodes: Iterable[str], start: int, end: int, own: str | None) -> list[str]:
        """Return the nodes that nothing but this pool's headroom holds during a span."""
        claimed: set[str] = set()
        for each in self.reservations:
            is_claim = each.name != own and each not in self.headroom
            if is_claim and each.overlaps(start, end) and not each.name.startswith(UNLENT):
                is_ours = each.name.partition(".")[2] == self.pool
                claimed |= self.own_nodes(each) if is_ours else each.nodes
        return [node for node in nodes if node not in claimed]
