"""Sizing reservations of cores."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of
from quartermaster.enforcement.slurm.commands import Refused, Reservation, SlurmJob
from quartermaster.enforcement.slurm.shrinking import shrink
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
            left_over += job.cpus if is_overdue and job.user not in reservation.access.users else 0
        return max(0, self.usable(cluster, reservation) - left_over)

    def is_share(self, reservation: Reservation) -> bool:
        return reservation.is_shared and "STATIC" in reservation.flags

    def _shares_whole_nodes(self, reservation: Reservation) -> bool:
        return self.is_share(reservation)

    def units_of(self, cluster: ClusterState, node: str) -> int:
        return cluster.nodes[node].cores

    def taken_by(self, cluster: ClusterState, jobs: Iterable[SlurmJob]) -> int:
        return sum(map(cluster.cores_of, jobs))

    def asked_by(self, cluster: ClusterState, job: SlurmJob) -> int:
        return job.node_count * cluster.largest_node if job.is_exclusive else cluster.cores_of(job)

    def added_by(self, cluster: ClusterState, job: SlurmJob) -> float:
        return self.asked_by(cluster, job)

    def resize(self, spec: Spec) -> None:
        shrink(self, spec)
        cluster, found = spec.read_back()
        missing, kept = spec.size, {each.name for each in found if self.is_share(each)}
        found = [each for each in found if each.name not in kept]
        for each in sorted(found, key=lambda r: (not cluster.jobs_in(r), len(r.name), r.name)):
            usable = self.usable(cluster, each)
            if cluster.jobs_in(each) or usable == each.cores <= missing:
                missing -= min(usable, missing)
                kept.add(each.name)
            else:
                self.remove(cluster, each)
        # Slurm gives all or nothing, and some cores are better than none.
        asked = missing
        while asked:
            name = next(name for name in map(spec.name, count(1)) if name not in kept)
            if self.create_apart(spec, name, spec, spec.access, asked):
                kept.add(name)
                missing -= asked
                asked = min(asked, missing)
            elif asked == missing and (taken := self._from_headroom(name, spec, asked)):
                kept.add(name)
                asked = missing = missing - taken
            elif 0 < (room := self._room(spec)) < asked:
                # In one piece if it can be, since a job runs in only one reservation.
                asked = room
            else:
                asked //= 2

    def correct(self, spec: Spec, reservation: Reservation, fields: dict[str, str]) -> None:
        """Slurm cannot move it, so it is made again, which only one without jobs can be."""
        cluster, _ = spec.read_back()
        name, size = reservation.name, self.size(reservation)
        try:
            self.controller.update(name, **fields)
        except Refused:
            if cluster.jobs_in(reservation) or self._room(spec, without=name) < size:
                raise
            self.controller.delete(name)
            if not self.create_apart(spec, name, spec, spec.access, size):
                old = replace(reservation, start=cluster.first_moment(reservation))
                self.create_apart(spec, name, old, old.access, size)
                raise

    def _room(self, spec: Spec, without: str | None = None) -> int:
        """Estimate how much of the partition no reservation holds during the spec's span."""
        cluster, _ = spec.read_back()
        rivals = [r for r in cluster.reservations if r.overlaps(spec.start, spec.end)]
        shared = nodes_of(r for r in rivals if self.is_share(r))
        working = frozenset(cluster.working_in(self.partition)) - shared
        held = 0
        for each in (r for r in rivals if r.name != without and not self.is_share(r)):
            on_its_nodes = sum(self.units_of(cluster, node) for node in each.nodes & working)
            held += min(self.size(each) or on_its_nodes, on_its_nodes)
        return sum(self.units_of(cluster, node) for node in working) - held

    def _node_counts(self, size: int) -> Sequence[int | None]:
        """Ask for as few nodes as can hold it, or Slurm 26.05 spreads it over all of them."""
        if not self.controller.takes_totals():
            return [None]
        nodes = self.controller.nodes().values()
        sizes = [
            node.cores
            for node in nodes
            if not node.is_broken and (self.partition or "*") in node.partitions
        ]
        fewest = math.ceil(size / max(sizes, default=1))
        counts = sorted({fewest, fewest + 1, *(fewest * 2**n for n in range(1, 4))})
        return [*(n for n in counts if n <= min(size, len(sizes))), None]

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
            fields = self.controller.cores_fields(counts)
            # Later versions need no OVERLAP, with which Slurm could give these cores away again.
            flags = {} if self.controller.takes_totals() else {"Flags": "OVERLAP"}
            self.create_on(name, spec, **fields, **flags)
            self.take_from_headroom(cluster, frozenset(counts), spec)
        return sum(counts.values())

    def _asking_for(self, size: int) -> dict[str, object]:
        return {"CoreCnt": size}
