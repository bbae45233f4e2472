"""Reading what an allotment's tenant uses and waits for from Slurm's queue."""

import math
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from quartermaster.enforcement.slurm.cluster import ClusterState, nodes_of, whole
from quartermaster.enforcement.slurm.commands import Reservation, SlurmJob
from quartermaster.enforcement.slurm.cores import Cores
from quartermaster.enforcement.slurm.gpus import Gpus
from quartermaster.enforcement.slurm.sizing import Sizer
from quartermaster.model.delivery.bursts import Reading
from quartermaster.model.delivery.enforcement import Allotment


def reading(
    cluster: ClusterState, sizer: Sizer, allotment: Allotment, found: list[Reservation]
) -> Reading:
    jobs = cluster.jobs_in(*found)
    used = sizer.taken_by(cluster, (job for job in jobs if job.is_running))
    sizes = [(job, sizer.asked_by(cluster, job)) for job in jobs if job.is_eligible]
    sizes = [(job, size) for job, size in sizes if size <= whole(allotment.peak)]
    more = whole(math.fsum(sizer.added_by(cluster, job) * job.count for job, _ in sizes))
    demand = max([used + more, *(size for _, size in sizes)])
    available = math.inf
    if demand > used:
        limit = whole(max(allotment.limit, allotment.amount))
        available = max(min(_within_reach(cluster, sizer, found, jobs), limit), used)
    ended = [job for job in cluster.listed_in(found) if job.nodes and not job.is_running]
    level = max(used, whole(allotment.floor))
    fell_at = _fell_at(cluster, sizer, [job for job in jobs if job.is_running], ended, level)

    def stated(units: float) -> float:
        """Slurm rounds a floor up, which is no burst."""
        return min(units, allotment.floor) if units <= whole(allotment.floor) else units

    return Reading(
        stated(used),
        stated(demand) - stated(used),
        available if available < demand else math.inf,
        fell_at,
    )


def _within_reach(
    cluster: ClusterState, sizer: Sizer, found: list[Reservation], jobs: list[SlurmJob]
) -> int:
    """Count its own units and those of the headroom that no other job holds."""
    mine = {job.number for job in jobs}
    own = [each for each in found if not sizer.is_share(each)]
    headroom = cluster.working_of(cluster.headroom_at(cluster.now), cluster.now)
    reach = sum(sizer.ready(cluster, each) for each in own)
    for node in headroom - nodes_of(each for each in own if not each.is_shared):
        if all(job.number in mine for job in cluster.jobs_on[node]):
            reach += sizer.units_of(cluster, node)
    return reach


def _fell_at(
    cluster: ClusterState,
    sizer: Sizer,
    running: list[SlurmJob],
    ended: Iterable[SlurmJob],
    level: int,
) -> datetime | None:
    """Return the last time at which its jobs took more than `level`, going back from now."""
    events = [(job.start, -1, job) for job in running]
    events += [event for job in ended for event in ((job.start, -1, job), (job.end, 1, job))]
    nodes = Counter(node for job in running for node in job.nodes)
    held_by = cluster.gpus_of if isinstance(sizer, Gpus) else cluster.cores_of
    units = sum(map(held_by, running))
    for at, sign, job in sorted(events, key=lambda event: (-event[0], event[1])):
        units += sign * held_by(job)
        for node in job.nodes:
            nodes[node] += sign
            if not nodes[node]:
                del nodes[node]
        if sign > 0 and (units if isinstance(sizer, Cores) else len(nodes)) > level:
            return datetime.fromtimestamp(at, UTC)
    return None
