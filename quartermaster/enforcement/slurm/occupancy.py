"""How much of a partition the jobs from outside a pool leave to it, and from when."""

import math
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from quartermaster.enforcement.slurm.cluster import ClusterState, whole
from quartermaster.enforcement.slurm.commands import Reservation, SlurmJob
from quartermaster.enforcement.slurm.gpus import Gpus
from quartermaster.enforcement.slurm.sizing import Sizer
from quartermaster.model.delivery.occupancy import Occupancy

# Slurm looks at time limits twice a minute, and then gives a job KillWait, by default 30 seconds.
_LEAVING_SECONDS = 60
# A job with no time limit counts for the lead time, and at least this long.
_UNLIMITED_SECONDS = 86400


def occupancy(
    cluster: ClusterState, sizer: Sizer, own: Collection[Reservation], lead_seconds: int
) -> Occupancy | None:
    """Return None if no such job runs there. `own` are all of the pool's reservations."""
    names = {each.name for each in own}
    jobs = [job for job in cluster.jobs if job.is_running and not job.reservations & names]
    if not jobs:
        return None
    nodes = {node for node in cluster.working_in(sizer.partition) if sizer.units_of(cluster, node)}
    # A job that has borrowed a node of the headroom is preempted when a tenant needs it.
    lending = [each for each in cluster.headroom if each.max_start_delay]
    jobs = [job for job in jobs if not any(_has_borrowed(job, each) for each in lending)]
    if not (jobs := [job for job in jobs if job.nodes & nodes]):
        return None
    unknown_from = _whole_minute(cluster.now + max(lead_seconds, _UNLIMITED_SECONDS))
    # By node, until when each holder keeps how much of it.
    held = defaultdict[str, list[tuple[int, float]]](list)
    for job in jobs:
        leaves = _whole_minute(max(job.end, cluster.now) + _LEAVING_SECONDS)
        share = _held_by(cluster, sizer, job) / len(job.nodes)
        for node in job.nodes & nodes:
            held[node].append((leaves if job.end else unknown_from, share))
    last = max(until for holders in held.values() for until, _ in holders)
    for each in cluster.reservations:
        if each.name not in names and each.start <= cluster.now < each.end:
            for node in each.nodes & nodes:
                part = min(each.cores / len(each.nodes) / cluster.nodes[node].cores, 1)
                share = math.ceil(part * sizer.units_of(cluster, node))
                held[node].append((min(each.end, last), share))
    freed = defaultdict[int, float](float)
    for node, holders in held.items():
        total = counted = 0.0
        for until, share in sorted(holders, reverse=True):
            total = min(total + share, sizer.units_of(cluster, node))
            # A GPU is of no use without all of its cores.
            taken = whole(total) if isinstance(sizer, Gpus) else total
            freed[until] += taken - counted
            counted = taken
    left = sum(sizer.units_of(cluster, node) for node in nodes) - math.fsum(freed.values())
    steps = []
    for until in sorted(freed):
        steps.append((_time(until), float(math.floor(round(left, 6)))))
        left += freed[until]
    return Occupancy(tuple(steps), None if all(job.end for job in jobs) else _time(unknown_from))


def _held_by(cluster: ClusterState, sizer: Sizer, job: SlurmJob) -> float:
    """Count what a job holds. Several small ones may share the cores of one GPU."""
    if isinstance(sizer, Gpus) and not job.is_exclusive:
        return sizer.added_by(cluster, job)
    return sizer.taken_by(cluster, [job])


def _has_borrowed(job: SlurmJob, reservation: Reservation) -> bool:
    return reservation.start < job.start and bool(job.nodes & reservation.nodes)


def _whole_minute(seconds: int) -> int:
    return math.ceil(seconds / 60) * 60


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
