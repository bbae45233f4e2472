"""Sizing reservations of cores."""

from collections.abc import Iterable
from itertools import count

from quartermaster.enforcement.slurm.cluster import ClusterState
from quartermaster.enforcement.slurm.commands import (
    Reservation,
    SlurmJob,
)
from quartermaster.enforcement.slurm.sizing import Sizer, Spec

# Slurm stops the jobs of a reservation within this long of its end.
_STOPPING_SECONDS = 60


class Cores(Sizer):
    """Cores. Slurm cannot resize such a reservation, so more cores come as one more."""

    def size(self, reservation: Reservation) -> int:
        return reservation.cores

    def usable(self, cluster: ClusterState, reservation: Reservation) -> int:
        """Count its working cores. A lost node counts whole: Slurm may not say which lie where."""
        if self.is_share(reservation):
            return 0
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

    def is_share(self, reservation: Reservation) -> bool:
        return reservation.is_shared and "STATIC" in reservation.flags

    def units_of(self, cluster: ClusterState, node: str) -> int:
        return cluster.nodes[node].cores

    def taken_by(self, cluster: ClusterState, jobs: Iterable[SlurmJob]) -> int:
        return sum(map(cluster.cores_of, jobs))

    def asked_by(self, cluster: ClusterState, job: SlurmJob) -> int:
        return job.node_count * cluster.largest_node if job.is_exclusive else cluster.cores_of(job)

    def added_by(self, cluster: ClusterState, job: SlurmJob) -> float:
        return self.asked_by(cluster, job)

    def resize(self, spec: Spec) -> None:
        cluster, found = spec.read_back()
        missing, kept = spec.size, {each.name for each in found if self.is_share(each)}
        found = [each for each in found if each.name not in kept]
        for each in sorted(found, key=lambda r: (not cluster.jobs_in(r), len(r.name), r.name)):
            usable = self.usable(cluster, each)
            if usable <= missing and (usable == each.cores or cluster.jobs_in(each)):
                missing -= usable
                kept.add(each.name)
            elif spec.limit > spec.size and cluster.jobs_in(each):
                # Its jobs may go on as a burst, and would not survive its deletion.
                missing -= min(usable, missing)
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
            elif asked == missing and (taken := self._from_headroom(name, spec, asked)):
                kept.add(name)
                asked = missing = missing - taken
            else:
                asked //= 2

    def _from_headroom(self, name: str, spec: Spec, wanted: int) -> int:
        """Reserve cores on idle nodes of the headroom. Returns how many."""
        cluster, _ = spec.read_back()
        headroom = cluster.headroom_at(spec.start)
        nodes = (node for node in cluster.working_in(self.partition) if node in headroom)
        counts: dict[str, int] = {}
        for node in cluster.unclaimed(nodes, spec.start, spec.end, None) if headroom else ():
            if (left := wanted - sum(counts.values())) and not cluster.jobs_on[node]:
                counts[node] = min(left, cluster.nodes[node].cores)
        if counts:
            sizes = ",".join(map(str, counts.values()))
            self.create_on(name, spec, Nodes=",".join(counts), CoreCnt=sizes, Flags="OVERLAP")
            self.take_from_headroom(cluster, frozenset(counts), spec)
        return sum(counts.values())

    def _asking_for(self, size: int) -> dict[str, object]:
        return {"CoreCnt": size}
