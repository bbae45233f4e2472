"""Sizing reservations of GPUs, each with the cores that go with it."""

import math
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from quartermaster.enforcement.slurm.access import Access
from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of, whole
from quartermaster.enforcement.slurm.commands import Refused, Reservation, SlurmJob
from quartermaster.enforcement.slurm.cores import Cores
from quartermaster.enforcement.slurm.gpu_placement import (
    Placement,
    Vacancy,
    claims_on,
    gpu_fields,
    held_on,
    most_at_once,
    place,
    reserved_on,
)
from quartermaster.enforcement.slurm.gres import count_gpus
from quartermaster.enforcement.slurm.replacing import replacing
from quartermaster.enforcement.slurm.shrinking import shrink
from quartermaster.enforcement.slurm.sizing import Spec

# Slurm does not say which GPUs are reserved, so a choice can be refused. Each try is a command.
_MOST_REFUSALS = 8


@dataclass(frozen=True)
class Gpus(Cores):
    """GPUs. Slurm cannot resize such a reservation: it is replaced, or one is added."""

    gpu_type: str | None = None
    cores_per_gpu: int | None = None

    def size(self, reservation: Reservation) -> int:
        return count_gpus(reservation.gpus, self.gpu_type)

    def usable(self, cluster: ClusterState, reservation: Reservation) -> int:
        working = cluster.working_nodes(reservation) & cluster.nodes.keys()
        if working == reservation.nodes:
            return self.size(reservation)
        gpus = sum(reserved_on(cluster, reservation, node)[0] for node in working)
        return min(gpus, self.size(reservation))

    def ready(self, cluster: ClusterState, reservation: Reservation) -> int:
        """Subtract what other jobs may hold of it, on nodes that have too little for both."""
        now, taken = cluster.now, 0
        for node in cluster.working_nodes(reservation) & nodes_of(
            cluster.other_jobs_on(reservation)
        ):
            claims = claims_on(cluster, node, now, now + 1)
            reserved = [reserved_on(cluster, each, node) for each in claims]
            gpus, cores = held_on(cluster, node, claims, now)
            about = cluster.nodes[node]
            if gpus + sum(n for n, _ in reserved) <= count_gpus(about.gpus, None):
                gpus = 0
            cores = min(cores, cores + sum(n for _, n in reserved) - about.cores)
            lacking = max(gpus, math.ceil(cores / self._cores_each(cluster, node)))
            taken += min(lacking, reserved_on(cluster, reservation, node)[0])
        return max(0, self.usable(cluster, reservation) - taken)

    def units_of(self, cluster: ClusterState, node: str) -> int:
        return count_gpus(cluster.nodes[node].gpus, self.gpu_type)

    def taken_by(self, cluster: ClusterState, jobs: Iterable[SlurmJob]) -> int:
        """Count their GPUs, or those that their cores go with if that is more."""
        jobs = list(jobs)
        by_cores = math.fsum(self._by_cores(cluster, job) for job in jobs)
        return max(sum(map(cluster.gpus_of, jobs)), whole(by_cores))

    def asked_by(self, cluster: ClusterState, job: SlurmJob) -> int:
        return whole(self.added_by(cluster, job))

    def added_by(self, cluster: ClusterState, job: SlurmJob) -> float:
        if job.is_exclusive:
            sizes = (self.units_of(cluster, node) for node in self._candidates(cluster))
            return max(job.node_count * min(sizes, default=0), cluster.gpus_of(job))
        return max(cluster.gpus_of(job), self._by_cores(cluster, job))

    def resize(self, spec: Spec) -> None:
        shrink(self, spec)
        cluster, found = spec.read_back()
        own = [each for each in found if not self.is_share(each)]
        unused = [each for each in own if not nodes_of(cluster.jobs_in(each))]
        missing = max(spec.size - sum(self.usable(cluster, r) for r in own if r not in unused), 0)
        if not self._are_best(cluster, unused, spec, missing):
            with replacing(self.controller, cluster, unused, spec):
                self._add(spec, missing)

    def create(self, name: str, like: Spec | Reservation, access: Access, size: int) -> bool:
        cluster = ClusterState(self.controller, name.partition(".")[2], int(time.time()))
        vacancies = [each for each in self._vacancies(cluster, like) if not each.is_headroom]
        return bool(self._reserve(name, like, access, vacancies, size, least=size))

    def _are_best(
        self, cluster: ClusterState, unused: list[Reservation], spec: Spec, wanted: int
    ) -> bool:
        """Whether these are no more than is wanted, and no one reservation would do better."""
        size = sum(map(self.size, unused))
        if not unused or size > wanted:
            return not (size or wanted)
        usable = sum(self.usable(cluster, each) for each in unused)
        ready = sum(self.ready(cluster, each) for each in unused)
        vacancies = self._vacancies(cluster, spec, without=unused)
        if usable < min(wanted, sum(each.unreserved for each in vacancies)):
            return False
        idle = sum(place(vacancies, wanted, only_idle=True).values())
        return idle < wanted or (ready == wanted and len(unused) == 1)

    def _add(self, spec: Spec, missing: int) -> None:
        while missing:
            cluster, found = spec.read_back()
            names = {each.name for each in found}
            name = next(name for name in map(spec.name, count(1)) if name not in names)
            vacancies = self._vacancies(cluster, spec)
            if not (chosen := self._reserve(name, spec, spec.access, vacancies, missing, least=1)):
                return
            missing -= sum(chosen.values())
            if taken := frozenset(each.node for each in chosen if each.is_headroom):
                self.take_from_headroom(cluster, taken, spec)

    def _reserve(
        self,
        name: str,
        like: Spec | Reservation,
        access: Access,
        vacancies: list[Vacancy],
        wanted: int,
        least: int,
    ) -> Placement:
        """Make one reservation, as large as can be. GPUs that jobs hold are the last choice."""
        for _ in range(_MOST_REFUSALS):
            # Idle ones first, unless only waiting for others gives a job all that it booked.
            options = [place(vacancies, wanted, only_idle=idle) for idle in (True, False)]
            enough_idle = least < wanted <= sum(each.idle for each in vacancies)
            chosen = options[0] if enough_idle else max(options, key=lambda o: sum(o.values()))
            if sum(chosen.values()) < least:
                break
            with suppress(Refused):
                self._create(name, like, access, _asking_for(chosen))
                return chosen
            # The node with the least to spare is the likeliest to have had too few.
            short = min(chosen, key=lambda each: each.unreserved - chosen[each])
            fewer = chosen[short] - 1
            smaller = replace(short, unreserved=fewer, idle=min(short.idle, fewer))
            vacancies = [smaller if each == short else each for each in vacancies]
        return {}

    def _vacancies(
        self, cluster: ClusterState, span: Spec | Reservation, without: Collection[Reservation] = ()
    ) -> list[Vacancy]:
        start, vacancies = max(span.start, cluster.now), []
        headroom = nodes_of(each for each in cluster.headroom if each.overlaps(start, span.end))
        for node in self._candidates(cluster):
            about, each = cluster.nodes[node], self._cores_each(cluster, node)
            claims = [r for r in claims_on(cluster, node, start, span.end) if r not in without]
            sizes = {r: reserved_on(cluster, r, node) for r in claims}
            gpus = count_gpus(about.gpus, None) - most_at_once((r, n[0]) for r, n in sizes.items())
            cores = about.cores - most_at_once((r, n[1]) for r, n in sizes.items())
            held_gpus, held_cores = held_on(cluster, node, claims, start)
            for kind in [self.gpu_type] if self.gpu_type else about.gpus:
                typed = most_at_once((r, n[0]) for r, n in sizes.items() if kind in r.gpus)
                free = min(about.gpus[kind] - typed, gpus, cores // each)
                idle = max(0, min(free, gpus - held_gpus, (cores - held_cores) // each))
                if free > 0:
                    vacancies.append(Vacancy(node, kind, each, free, idle, node in headroom))
        return vacancies

    def _candidates(self, cluster: ClusterState) -> list[str]:
        return [n for n in cluster.working_in(self.partition) if self.units_of(cluster, n)]

    def _cores_each(self, cluster: ClusterState, node: str) -> int:
        about = cluster.nodes[node]
        return self.cores_per_gpu or max(about.cores // max(count_gpus(about.gpus, None), 1), 1)

    def _by_cores(self, cluster: ClusterState, job: SlurmJob) -> float:
        nodes = job.nodes & cluster.nodes.keys() or self._candidates(cluster)
        each = max((self._cores_each(cluster, node) for node in nodes), default=math.inf)
        return cluster.cores_of(job) / each


def _asking_for(placement: Placement) -> dict[str, object]:
    first, counts = next(iter(placement)), {each.node: n for each, n in placement.items()}
    return gpu_fields(counts, first.gpu_type, first.cores_per_gpu) | {"Flags": "IGNORE_JOBS"}
