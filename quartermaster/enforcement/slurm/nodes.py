"""Sizing a reservation of whole nodes."""

from collections.abc import Iterable

from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of
from quartermaster.enforcement.slurm.commands import Refused, Reservation, SlurmJob
from quartermaster.enforcement.slurm.sizing import Sizer, Spec, usable_nodes

# Slurm shows only the next run of a reservation with one of these.
_RECURRING = {"HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY"}
# In one attempt to grow. The next attempt goes on from what this one got.
_MOST_REFUSALS = 24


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
            self.create_apart(spec, spec.name(1), spec, spec.access, spec.size)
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

    def correct(self, spec: Spec, reservation: Reservation, fields: dict[str, str]) -> None:
        cluster, _ = spec.read_back()
        blocked = _blocked(cluster, reservation, spec) if "EndTime" in fields else frozenset()
        spares = [
            node
            for node in (self._candidates(cluster, reservation, spec) if blocked else ())
            if node not in cluster.own_nodes(reservation)
            and cluster.occupancy(node, spec.start, reservation.name)[0] < 2
        ][: len(blocked)]
        if not blocked or len(spares) < len(blocked):
            self.controller.update(reservation.name, **fields)
            return
        nodes = ",".join(sorted((reservation.nodes - blocked).union(spares)))
        self.controller.update(reservation.name, **fields, Nodes=nodes)
        self.take_from_headroom(cluster, frozenset(spares), spec)

    def _candidates(
        self, cluster: ClusterState, reservation: Reservation | None, spec: Spec
    ) -> list[str]:
        """Rank the free nodes: those that it runs on, idle ones, the headroom's, and busy ones."""
        name = reservation.name if reservation else spec.name(1)
        had = cluster.own_nodes(reservation) if reservation else frozenset[str]()
        busy = nodes_of(cluster.jobs_in(reservation)) if reservation else frozenset[str]()
        headroom = nodes_of(r for r in cluster.headroom if r.overlaps(spec.start, spec.end))
        recurring = nodes_of(r for r in cluster.reservations if r.flags & _RECURRING)

        def rank(node: str) -> tuple[object, ...]:
            state, until = cluster.occupancy(node, spec.start, name)
            is_headroom = node in headroom
            return state, node not in busy, is_headroom, node not in had, node in recurring, until

        free = cluster.unclaimed(cluster.working_in(self.partition), spec.start, spec.end, name)
        return sorted(free, key=rank)

    def _grow(self, cluster: ClusterState, reservation: Reservation | None, spec: Spec) -> None:
        """Add as many of the missing nodes as Slurm will give."""
        name = reservation.name if reservation else spec.name(1)
        had = cluster.own_nodes(reservation) if reservation else frozenset[str]()
        kept = usable_nodes(cluster, reservation) if reservation else frozenset[str]()
        share = (reservation.nodes if reservation else had) & cluster.headroom_at(spec.start)
        ranked = [n for n in self._candidates(cluster, reservation, spec) if n not in kept]
        # A broken node stays until there is another, in case it comes back.
        broken = sorted(had.difference(kept, ranked))
        own, step, refusals = had, spec.size, 0
        # Slurm refuses a list for one node, as when a later run of a recurring reservation has it.
        while ranked and len(kept) < spec.size and refusals < _MOST_REFUSALS:
            more = ranked[: min(step, spec.size - len(kept))]
            held = [node for node in ranked[len(more) :] if node in had] + broken
            wanted = kept.union(more, held[: spec.size - len(kept) - len(more)])
            try:
                if wanted != own and (reservation or own):
                    self.controller.update(name, Nodes=",".join(sorted(wanted | share)))
                elif wanted != own:
                    self.create_on(name, spec, Nodes=",".join(sorted(wanted)), Flags="IGNORE_JOBS")
            except Refused:
                refusals, step = refusals + 1, max(len(more) // 2, 1)
                ranked = ranked[1:] if len(more) == 1 else ranked
            else:
                own, kept, ranked = wanted, kept.union(more), ranked[len(more) :]
        if own - had:
            self.take_from_headroom(cluster, own - had, spec)

    def _trim(self, cluster: ClusterState, reservation: Reservation, size: int) -> None:
        busy = nodes_of(self.cancel_above(cluster, [reservation], size))
        usable, own = usable_nodes(cluster, reservation), cluster.own_nodes(reservation)
        ranked = sorted(own, key=lambda node: (node not in usable, node not in busy, node))
        self.controller.update(reservation.name, Nodes=",".join(ranked[:size]))


def _blocked(cluster: ClusterState, reservation: Reservation, spec: Spec) -> frozenset[str]:
    """Return its nodes that another reservation needs during the spec's span, and will not leave.

    The pool's own later ones make way, unless jobs wait in them. Maintenance takes its nodes when
    it begins, so jobs may have them until then.
    """
    own, busy = cluster.own_nodes(reservation), nodes_of(cluster.jobs_in(reservation))
    blocked: set[str] = set()
    for each in cluster.reservations:
        if each == reservation or not (each.overlaps(spec.start, spec.end) and each.nodes & own):
            continue
        if not (each.name.startswith("qm-") and each.name.partition(".")[2] == cluster.pool):
            blocked |= each.nodes - busy if each.overrides else each.nodes
        elif each.start >= reservation.end and cluster.jobs_in(each):
            blocked |= cluster.own_nodes(each)
    return own & blocked
