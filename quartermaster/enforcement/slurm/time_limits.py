"""Shortening waiting jobs that Slurm would never start, as they run into the next reservation.

`--time-min` is no cure: backfill in 22.05 and 24.11 gives such a job only that minimum.
"""

from collections.abc import Iterable
from contextlib import suppress

from quartermaster.enforcement.backend import BackendError
from quartermaster.enforcement.slurm.cluster import ClusterState
from quartermaster.enforcement.slurm.commands import Controller, Reservation

# Left for the scheduler to come round.
_SCHEDULING_SECONDS = 30
# In one pass, oldest first, so that a long queue holds up nothing else.
_JOBS_AT_ONCE = 20


def fit_waiting_jobs(
    controller: Controller, cluster: ClusterState, reservations: Iterable[Reservation]
) -> None:
    """Lower such jobs' time limits to what is left of their reservation, when they end anyway."""
    now, limits = cluster.now, {}
    for each in reservations:
        if not each.start <= now < each.end - 60:
            continue
        sharing = (other for node in each.nodes for other in cluster.reservations_on[node])
        following = min((other.start for other in sharing if other.start >= each.end), default=0)
        for job in cluster.jobs_in(each) if following else ():
            if job.is_eligible and now + job.time_limit > following:
                limits[job.number] = max((each.end - now - _SCHEDULING_SECONDS) // 60, 1)
    for number in sorted(limits)[:_JOBS_AT_ONCE]:
        # It may have gone since, or have a --time-min above that.
        with suppress(BackendError):
            controller.limit_time(number, limits[number])
