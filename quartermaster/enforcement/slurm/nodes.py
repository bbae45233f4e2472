"""Sizing a reservation of whole nodes."""

from collections.abc import Iterable

from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of
from quartermaster.enforcement.slurm.commands import (
    Reservation,
    SlurmJob,
)
from quartermaster.enforcement.slurm.sizing import Sizer, Spec, usable_nodes


class Nodes(Sizer):
    """Whole nodes: one reservation, changed in place."""

    def size(self, reservation: Reservation) -> int:
        return len(reservation.nodes)

    def usable(self, cluster: ClusterState, reservation: Reservation) -> int:
        return len(usable_nodes(cluster, reservation))

    def ready(self, cluster: ClusterState, reservation: Reservation) -> int:
        own = cluster.working_nodes(reservation) & cluster.own_nodes(reservation)
        return len(own - nodes_of(cluster.other_jobs_on(reservation)))

    def units_of(self, cluster: ClusterState, node: str) -> int:
        return 1

    def taken_by(self, cluster: ClusterState, jobs: Iterable[SlurmJob]) -> int:
        return len(nodes_of(jobs))

    def asked_by(self, cluster: ClusterState, job: SlurmJob) -> int:
        return job.node_count

    def added_by(self, cluster: ClusterState, job: SlurmJob) -> float:
        if job.is_exclusive:
            return job.node_count
        return min(cluster.cores_of(job) / cluster.largest_node, job.node_count)

    def resize(self, spec: Spec) -> None:
        cluster, found = spec.read_back()
        if not found and spec.size:
            self.create(spec.name(1), spec, spec.user, spec.size)
            cluster, found = spec.read_back()
        reservation = found[0] if found else None
        if (self.usable(cluster, reservation) if reservation else 0) < spec.size:
            self._grow(cluster, reservation, spec)
        elif reservation and spec.limit <= spec.size < self.size(reservation):
            # With a higher limit, what it no longer owns goes when the headroom is next kept.
            self._trim(cluster, reservation, spec.size)

    def _asking_for(self, size: int) -> dict[str, object]:
        # Else a job without a time limit in the reservation before would keep this from being
        # made. Slurm still takes idle nodes first.
        return {"NodeCnt": size, "Flags": "IGNORE_JOBS"}

    def _grow(self, cluster: ClusterState, reservation: Reservation | None, spec: Spec) -> None:
        """Add nodes: those that it runs on, idle ones, the headroom's, and last busy ones."""
        name = reservation.name if reservation else spec.name(1)
        had = cluster.own_nodes(reservation) if reservation else frozenset[str]()
        kept = usable_nodes(cluster, reservation) if reservation else frozenset[str]()
        busy = nodes_of(cluster.jobs_in(reservation)) if reservation else frozenset[str]()
        headroom = nodes_of(r for r in cluster.headroom if r.overlaps(spec.start, spec.end))
        free = cluster.unclaimed(cluster.working_in(self.partition), spec.start, spec.end, name)

        def rank(node: str) -> tuple[object, ...]:
            state, until = cluster.occupancy(node, spec.start, name)
            is_headroom = node in headroom
            return state, node not in busy, is_headroom, node not in had, until

        ranked = sorted((node for node in free if node not in kept), key=rank)
        # A broken node stays until there is another, in case it comes back.
        ranked += sorted(had.difference(kept, ranked))
        own = kept.union(ranked[: spec.size - len(kept)])
        if own == had:
            return
        if reservation:
            nodes = own | (reservation.nodes & cluster.headroom_at(spec.start))
            self.controller.update(name, Nodes=",".join(sorted(nodes)))
        else:
            self.create_on(name, spec, Nodes=",".join(sorted(own)), Flags="IGNORE_JOBS")
        self.take_from_headroom(cluster, own - had, spec)

    def _trim(self, cluster: ClusterState, reservation: Reservation, size: int) -> None:
        busy = nodes_of(self.cancel_above(cluster, [reservation], size))
        usable, own = usable_nodes(cluster, reservation), cluster.own_nodes(reservation)
        ranked = sorted(own, key=lambda node: (node not in usable, node not in busy, node))
        self.controller.update(reservation.name, Nodes=",".join(ranked[:size]))
