"""Deleting reservations to make them again, without losing their nodes or their waiting jobs."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from quartermaster.enforcement.slurm.access import CLOSED, Access
from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of
from quartermaster.enforcement.slurm.commands import Controller, Reservation, SlurmJob, slurm_time
from quartermaster.enforcement.slurm.sizing import Spec

# So short that one left by a server that stopped does no harm.
_TEMPORARY_SECONDS = 60


@contextmanager
def replacing(
    controller: Controller, cluster: ClusterState, old: list[Reservation], spec: Spec
) -> Iterator[None]:
    """Delete these, in which no job runs. Their jobs go to those that the allotment then has."""
    with ExitStack() as finish:

        def temporary(access: Access, start: int) -> str:
            name = f"qm-temporary-{secrets.token_hex(4)}.{cluster.pool}"
            controller.create(
                name,
                Nodes=",".join(sorted(nodes_of(old))),
                StartTime=slurm_time(start),
                EndTime=slurm_time(start + _TEMPORARY_SECONDS),
                # Slurm lets a new reservation have the nodes of one with OVERLAP.
                Flags="OVERLAP,IGNORE_JOBS,STATIC_ALLOC",
                **access.fields(),
            )
            finish.callback(controller.delete, name)
            return name

        if nodes_of(old) and spec.size:
            # It keeps ordinary jobs out meanwhile.
            temporary(CLOSED, spec.start)
        if waiting := cluster.jobs_in(*old):
            # Slurm deletes no reservation that has jobs. None can start in one that has not begun.
            later = temporary(spec.access, spec.end)
            finish.callback(_bring_back, controller, waiting, spec)
            for job in waiting:
                controller.move(job, later)
        for each in old:
            controller.delete(each.name)
        yield


def _bring_back(controller: Controller, jobs: list[SlurmJob], spec: Spec) -> None:
    cluster, found = spec.read_back()
    numbers = {job.number for job in cluster.jobs}
    for job in (job for job in jobs if job.number in numbers):
        # A share of the headroom is only for a job that was given it, or has nothing else.
        chosen = [each for each in found if not each.is_shared or each.name in job.reservations]
        controller.move(job, ",".join(each.name for each in chosen or found))
