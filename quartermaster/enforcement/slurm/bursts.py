"""Sharing the headroom among tenants, and holding each to its limit.

A tenant's reservation of nodes is its own nodes and a share of the headroom, with OVERLAP. Slurm
cannot change a reservation of cores, so there the share is a further reservation, of whole nodes.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.cluster import UNLENT, ClusterState, nodes_of, seconds, whole
from quartermaster.enforcement.slurm.commands import Reservation, SlurmJob, slurm_time
from quartermaster.enforcement.slurm.cores import Cores
from quartermaster.enforcement.slurm.headroom import (
    Step,
    choose_nodes,
    lending,
    merged,
    reserve_steps,
)
from quartermaster.enforcement.slurm.sizing import Sizer, Spec
from quartermaster.model.delivery.bursts import Headroom


@dataclass
class _Holder:
    """An allotment, and what it has at Slurm."""

    spec: Spec
    found: list[Reservation]
    # The reservation that holds its share of the headroom, and the nodes in it that are its alone.
    shared: Reservation | None = None
    own: frozenset[str] = frozenset()
    running: list[SlurmJob] = field(default_factory=list)


class Bursts:
    """One attempt to bring the headroom and all shares of it to what they should be."""

    def __init__(self, cluster: ClusterState, sizer: Sizer, lending_delay: int) -> None:
        self._cluster, self._sizer, self._controller = cluster, sizer, sizer.controller
        self._delay, self._has_cores = lending_delay, isinstance(sizer, Cores)
        self._holders: list[_Holder] = []
        self._errors: list[BackendError] = []

    def add(self, spec: Spec, found: list[Reservation]) -> None:
        cluster = self._cluster
        holder = _Holder(spec, found)
        live = (each for each in found if each.end > cluster.now)
        holder.shared = next((r for r in live if self._sizer.is_share(r) == self._has_cores), None)
        if holder.shared and not self._has_cores:
            holder.own = self._sizer.best_nodes(cluster, holder.shared, spec.size)
        if holder.spec.limit > spec.size or any(each.is_shared for each in found):
            self._holders.append(holder)
            with self._trying():
                holder.running = self._sizer.cancel_above(cluster, found, holder.spec.limit)
            self._own_what_it_runs_on(holder)

    def _own_what_it_runs_on(self, holder: _Holder) -> None:
        """Swap its idle nodes for headroom nodes that it runs on, where Slurm may put any job."""
        cluster, spec, busy = self._cluster, holder.spec, nodes_of(holder.running)
        if not (holder.shared and (idle := sorted(holder.own - busy)) and busy - holder.own):
            return
        name = holder.shared.name
        working = cluster.working_of(busy - holder.own, cluster.now)
        lasting = cluster.unclaimed(sorted(working), spec.start, spec.end, name)
        alone = [node for node in lasting if not cluster.occupancy(node, cluster.now, name)[0]]
        holder.own = holder.own.difference(idle[: len(alone)]).union(alone[: len(idle)])

    def keep(self, headroom: list[Headroom]) -> None:
        cluster = self._cluster
        steps = self._steps(headroom)
        if self._delay and steps and not any(r.max_start_delay for r in cluster.headroom):
            self._check_preemption()
        shares = [(holder, self._share(holder, steps)) for holder in self._holders]
        self._keep_unlent()
        # In this order, no node that is passed on lies open to ordinary jobs meanwhile.
        for holder, share in shares:
            with self._trying():
                self._point(holder, share)
        reserve_steps(self._controller, cluster, steps, self._delay)
        if self._errors:
            raise self._errors[0]
        if short := next((step for step in steps if len(step.nodes) < step.size), None):
            when = "now" if short.start <= cluster.now else f"from {slurm_time(short.start)}Z"
            raise BackendError(
                f"Slurm has {len(short.nodes)} of its {short.size} nodes {when}. Look for nodes "
                "that are down, drained, or held by other reservations."
            )

    @contextmanager
    def _trying(self) -> Iterator[None]:
        """One tenant's failure holds up no other."""
        try:
            yield
        except BackendError as error:
            self._errors.append(error)

    def _check_preemption(self) -> None:
        if not self._controller.preempts():
            self._delay = 0
            problem = "Slurm preempts no jobs, so it is not lent. Set PreemptType and PreemptMode."
            self._errors.append(BackendError(problem))

    def _steps(self, headroom: list[Headroom]) -> list[Step]:
        cluster = self._cluster
        may_burst = [each for each in self._holders if each.spec.limit > each.spec.size]
        if not (may_burst or any(each.amount for each in headroom)):
            return []
        working = cluster.working_in(self._sizer.partition)
        candidates = [node for node in working if self._sizer.units_of(cluster, node)]
        each_node = min((self._sizer.units_of(cluster, node) for node in candidates), default=1)
        steps = []
        for each in headroom:
            start, end = max(seconds(each.start), cluster.now), seconds(each.end)
            present = [h for h in may_burst if h.spec.start < end and start < h.spec.end]
            amount = whole(each.amount)
            if amount and self._has_cores:
                # A job runs in only one reservation, so one at the peak needs its floor here too.
                amount += max((holder.spec.size for holder in present), default=0)
            # A reservation cannot be empty, so a tenant with no floor needs a node to queue for.
            is_needed = any(not h.spec.size and h.spec.start <= start for h in present)
            if start < end:
                steps.append(Step(start, end, max(math.ceil(amount / each_node), is_needed)))
        bursting = frozenset[str]().union(*(nodes_of(h.running) - h.own for h in self._holders))
        steps = merged(steps, len(candidates))
        chosen = choose_nodes(cluster, steps, candidates, self._claims(), bursting)
        if not self._has_cores:
            return chosen
        # The pool's capacity has room only for what was planned, which is all that can be short.
        planned = [(seconds(h.start), whole(h.amount) // each_node) for h in headroom]
        return [
            replace(step, size=next(n for at, n in reversed(planned) if at <= step.start))
            for step in chosen
        ]

    def _claims(self) -> dict[str, list[Reservation]]:
        """Return, by node, the reservations that keep it out of the headroom."""
        cluster, claims = self._cluster, defaultdict(list)
        own = {holder.shared.name: holder.own for holder in self._holders if holder.shared}
        skipped = {each.name for each in (*cluster.headroom, *cluster.named(UNLENT))}
        for each in cluster.reservations:
            for node in () if each.name in skipped else own.get(each.name, each.nodes):
                claims[node].append(each)
        return claims

    def _share(self, holder: _Holder, steps: list[Step]) -> frozenset[str]:
        """Choose the headroom nodes that it runs on, then idle ones, up to its limit."""
        cluster, spec, shared = self._cluster, holder.spec, holder.shared
        if holder.spec.limit <= spec.size:
            return frozenset()
        nodes = next((s.nodes for s in steps if s.start <= spec.start < s.end), frozenset[str]())
        busy, present = nodes_of(holder.running), shared.nodes if shared else frozenset[str]()
        name = shared.name if shared else None
        is_waiting = any(job.is_eligible for job in cluster.jobs_in(*holder.found))

        def rank(node: str) -> tuple[object, ...]:
            occupancy = cluster.occupancy(node, spec.start, name)
            return node not in busy, occupancy[0] * is_waiting, node not in present, occupancy, node

        left = holder.spec.limit
        if not self._has_cores:
            # A job that runs on elsewhere counts, unless its node is broken and was replaced.
            left -= spec.size + len(busy.difference(holder.own, nodes, cluster.broken))
        share = set()
        for node in sorted(nodes, key=rank):
            if left > 0 or (self._has_cores and node in busy):
                share.add(node)
                left -= self._sizer.units_of(cluster, node)
        return frozenset(share)

    def _point(self, holder: _Holder, share: frozenset[str]) -> None:
        """Give its reservation these nodes of the headroom."""
        spec, shared, nodes = holder.spec, holder.shared, holder.own | share
        listed = ",".join(sorted(nodes))
        name = shared.name if shared else None
        if shared and not nodes:
            self._drop(holder, shared)
            return
        if shared:
            is_shared = shared.is_shared or bool(share)
            fields = lending(shared, self._delay if share else 0)
            if nodes != shared.nodes or is_shared != shared.is_shared:
                fields["Nodes"] = listed
            if fields:
                self._controller.update(shared.name, overlap=is_shared, **fields)
        elif share and (self._has_cores or not spec.size):
            is_first = not spec.size and not holder.found
            name = spec.name(1) if is_first else spec.name(1).replace(".", "-burst.", 1)
            self._controller.create(
                name,
                PartitionName=self._sizer.partition,
                StartTime=slurm_time(spec.start),
                EndTime=slurm_time(spec.end),
                Nodes=listed,
                Flags="OVERLAP,IGNORE_JOBS" + ",STATIC_ALLOC" * self._has_cores,
                **spec.access.fields(),
                **lending(None, self._delay),
            )
        if name and self._has_cores:
            self._forward(holder, name)

    def _forward(self, holder: _Holder, share: str) -> None:
        """Let waiting jobs of a reservation of cores run in its share too, as its limit allows."""
        cluster = self._cluster
        left = holder.spec.limit - self._sizer.taken_by(cluster, holder.running)
        names = ",".join([*(each.name for each in holder.found if each.name != share), share])
        waiting = [job for job in cluster.jobs_in(*holder.found) if job.is_eligible]
        for job in sorted(waiting, key=lambda job: share not in job.reservations):
            # The tasks of an array share one record, so all of them go or none.
            if (size := self._sizer.taken_by(cluster, [job]) * job.count) <= left:
                left -= size
                if share not in job.reservations:
                    self._controller.move(job, names)

    def _drop(self, holder: _Holder, shared: Reservation) -> None:
        """Delete a reservation that has no nodes left. Its waiting jobs move, or else are held."""
        others = ",".join(each.name for each in holder.found if each != shared)
        jobs = self._cluster.jobs_in(shared)
        for job in jobs:
            if not job.nodes:
                self._controller.move(job, others)
        if not any(job.nodes for job in jobs):
            self._controller.delete(shared.name)

    def _keep_unlent(self) -> None:
        """Slurm lends all of a reservation or none, but never a node that another one keeps."""
        found = {each.name: each for each in self._cluster.named(UNLENT)}
        for holder in self._holders if self._delay else ():
            if not (holder.own and holder.shared):
                continue
            name = UNLENT + holder.shared.name.removeprefix("qm-")
            fields = {"Nodes": ",".join(sorted(holder.own))}
            fields["EndTime"] = slurm_time(holder.shared.end)
            if (old := found.pop(name, None)) is None:
                start, flags = slurm_time(holder.spec.start), "OVERLAP,IGNORE_JOBS,STATIC_ALLOC"
                self._controller.create(name, Users="root", StartTime=start, Flags=flags, **fields)
            elif (old.nodes, old.end) != (holder.own, holder.shared.end):
                self._controller.update(name, overlap=True, **fields)
        for name in found:
            self._controller.delete(name)
