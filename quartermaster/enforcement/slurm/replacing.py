"""Deleting reservations to make them again, without losing their nodes or their jobs."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.access import CLOSED, Access
from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of
from quartermaster.enforcement.slurm.commands import Controller, Reservation, SlurmJob, slurm_time
from quartermaster.enforcement.slurm.sizing import Spec

# So short that one left by a server that stopped does no harm.
TEMPORARY_SECONDS = 60


def temporary_name(cluster: ClusterState) -> str:
    return f"qm-temporary-{secrets.token_hex(4)}.{cluster.pool}"


@contextmanager
def replacing(
    controller: Controller, cluster: ClusterState, old: list[Reservation], spec: Spec
) -> Iterator[None]:
    """Delete these. Their jobs go to those that the allotment then has."""
    with ExitStack() as finish:

        def temporary(access: Access, start: int) -> str:
            name = temporary_name(cluster)
            controller.create(
                name,
                Nodes=",".join(sorted(nodes_of(old))),
                StartTime=slurm_time(start),
                EndTime=slurm_time(start + TEMPORARY_SECONDS),
                # Slurm lets a new reservation have the nodes of one with OVERLAP.
                Flags="OVERLAP,IGNORE_JOBS,STATIC_ALLOC",
                **access.fields(),
            )
            finish.callback(controller.delete, name)
            return name

        if nodes_of(old) and spec.size and controller.takes_totals():
            # It keeps ordinary jobs out meanwhile. In an older Slurm, it would keep out ours too.
            temporary(CLOSED, spec.start)
        if jobs := cluster.jobs_in(*old):
            # Slurm deletes no reservation that has jobs. None can start in one that has not begun.
            later = temporary(spec.access, spec.end)
            finish.callback(_bring_back, controller, jobs, spec, old)
            for job in jobs:
                controller.move(job, later)
        for each in old:
            controller.delete(each.name)
        yield


def _bring_back(
    controller: Controller, jobs: list[SlurmJob], spec: Spec, old: list[Reservation]
) -> None:
    cluster, found = spec.read_back()
    live = {job.number: job for job in cluster.jobs if not (job.is_ending or job.has_ended)}
    names = {each.name for each in old}
    for job in (job for job in jobs if job.number in live):
        if not live[job.number].nodes:
            # A share of the headroom is only for a job that was given it, or has nothing else.
            chosen = [each for each in found if not each.is_shared or each.name in job.reservations]
            controller.move(job, ",".join(each.name for each in chosen or found))
        elif remade := [each.name for each in found if each.name in names & job.reservations]:
            # It may end at any moment, which must not keep the others from coming back.
            with suppress(BackendError):
                controller.move(job, remade[0])
        else:
            controller.cancel([job])
