"""Shrinking reservations of cores or GPUs around the jobs that still fit.

Slurm can neither resize such a reservation nor be told which cores to reserve, and it prefers idle
ones. So the smaller one is made while temporary reservations hold all that it is not to have.
"""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.access import CLOSED
from quartermaster.enforcement.slurm.cluster import ClusterState
from quartermaster.enforcement.slurm.commands import Refused, Reservation
from quartermaster.enforcement.slurm.gpu_placement import claims_on, gpu_fields, reserved_on
from quartermaster.enforcement.slurm.gres import count_gpus
from quartermaster.enforcement.slurm.replacing import TEMPORARY_SECONDS, replacing, temporary_name
from quartermaster.enforcement.slurm.sizing import Sizer, Spec


def shrink(sizer: Sizer, spec: Spec) -> None:
    """Bring the reservations that have jobs down to the size. The oldest jobs that fit go on."""
    cluster, found = spec.read_back()
    used = [each for each in found if cluster.jobs_in(each) and not sizer.is_share(each)]
    sizes = {each: sizer.usable(cluster, each) for each in used}
    # What may burst runs on above its size.
    if spec.limit > spec.size or (excess := sum(sizes.values()) - spec.size) <= 0:
        return
    jobs = cluster.jobs_in(*used)
    started = [job for job in jobs if job.nodes]
    if any(job.is_ending for job in started) or sizer.taken_by(cluster, started) > spec.size:
        # First, or they would start in the room that others leave, and be cancelled in turn.
        with suppress(BackendError):
            sizer.controller.postpone((job for job in jobs if job.is_eligible), TEMPORARY_SECONDS)
    if sizer.cancel_above(cluster, used, spec.size) != started:
        raise Refused("Jobs are leaving what is no longer booked.")
    busy = {r: sizer.taken_by(cluster, (j for j in cluster.jobs_in(r) if j.nodes)) for r in used}
    last_first = sorted(used, key=lambda each: (len(each.name), each.name), reverse=True)
    wanted = dict(sizes)
    # The second round is for jobs that fit only if their fractions of a GPU are added up.
    for least in (busy, dict.fromkeys(used, 0)):
        for each in last_first:
            less = min(excess, max(wanted[each] - least[each], 0))
            wanted[each], excess = wanted[each] - less, excess - less
    for each in last_first:
        if wanted[each] < sizes[each]:
            _Remake(sizer, spec, spec.read_back()[0], each).run(wanted[each])


@dataclass(frozen=True)
class _Remake:
    """Replaces one reservation by a smaller one of the same name."""

    sizer: Sizer
    spec: Spec
    cluster: ClusterState
    old: Reservation

    def run(self, size: int) -> None:
        sizer, spec, cluster, old = self.sizer, self.spec, self.cluster, self.old
        running = [job for job in cluster.jobs_in(old) if job.nodes]
        nodes = sorted(cluster.working_nodes(old), key=lambda n: (len(cluster.jobs_on[n]), n))
        if sum(self._reserved(old, node)[1] for node in nodes) > old.cores:
            # 22.05 lists them some seconds after it has made a reservation.
            raise Refused(f"Slurm does not say yet on which nodes {old.name} has its cores.")
        with ExitStack() as fillers:
            for node in nodes:
                if fields := self._unreserved(node):
                    self._fill(fillers, fields | {"Flags": "IGNORE_JOBS"})
            with replacing(sizer.controller, cluster, [old], spec):
                counts = {node: self._units(node) for node in nodes}
                for node in nodes if size else ():
                    counts[node] -= self._fill_idle(fillers, node, sum(counts.values()) - size)
                if size and sum(counts.values()) == size:
                    with suppress(Refused):
                        fields = self._fields({node: n for node, n in counts.items() if n})
                        sizer.create_on(old.name, spec, **fields, Flags="IGNORE_JOBS")
                        return
                # They would hold what the next tenant is given.
                sizer.controller.cancel(running)
                fillers.close()
                if size:
                    sizer.create(old.name, spec, spec.access, size)

    def _fill_idle(self, fillers: ExitStack, node: str, most: int) -> int:
        """Reserve up to this many of the node's that the old one had and no job holds."""
        most = asked = min(most, self._units(node))
        filled = 0
        while asked := min(asked, most - filled):
            if self._fill(fillers, self._fields({node: asked})):
                filled += asked
            else:
                asked //= 2
        return filled

    def _fill(self, fillers: ExitStack, fields: Mapping[str, object]) -> bool:
        name, spec = temporary_name(self.cluster), self.spec
        brief = replace(spec, access=CLOSED, end=min(spec.start + TEMPORARY_SECONDS, spec.end))
        try:
            self.sizer.create_on(name, brief, **fields)
        except Refused:
            return False
        fillers.callback(self.sizer.controller.delete, name)
        return True

    def _unreserved(self, node: str) -> dict[str, object]:
        """Ask for all of a node that no reservation has."""
        about, start = self.cluster.nodes[node], self.spec.start
        claims = [self._reserved(r, node) for r in claims_on(self.cluster, node, start, start + 1)]
        gpus = count_gpus(about.gpus, None) - sum(n for n, _ in claims)
        if (cores := about.cores - sum(n for _, n in claims)) <= 0:
            return {}
        if self.old.gpus and gpus > 0:
            return {"Nodes": node, "TRESPerNode": f"gres/gpu={gpus},cpu={cores}"}
        return {"Nodes": node, "CoreCnt": cores}

    def _units(self, node: str) -> int:
        gpus, cores = self._reserved(self.old, node)
        return gpus if self.old.gpus else cores

    def _reserved(self, reservation: Reservation, node: str) -> tuple[int, int]:
        """Return its GPUs and cores on a node."""
        gpus, cores = reserved_on(self.cluster, reservation, node)
        return gpus, min(cores, reservation.cores)

    def _fields(self, counts: Mapping[str, int]) -> dict[str, object]:
        if not (gpus := self.old.gpus):
            return self.sizer.controller.cores_fields(counts)
        each = max(self.old.cores // count_gpus(gpus, None), 1)
        return gpu_fields(counts, next(iter(gpus)), each)
