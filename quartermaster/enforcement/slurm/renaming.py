"""Giving reservations another name, which Slurm has no command for."""

from dataclasses import replace

from quartermaster.enforcement.slurm.cluster import ClusterState
from quartermaster.enforcement.slurm.commands import Refused, Reservation, slurm_time
from quartermaster.enforcement.slurm.headroom import lending
from quartermaster.enforcement.slurm.nodes import Nodes
from quartermaster.enforcement.slurm.sizing import Sizer


def rename(
    cluster: ClusterState, sizer: Sizer, found: list[Reservation], old: str, new: str
) -> bool:
    """Replace reservations by copies whose names begin with `new`, and move their waiting jobs.

    The copies come first, so that no ordinary job gets in between. Returns False, and leaves the
    reservations standing, if Slurm has no room for them.
    """
    controller = sizer.controller
    names = {each.name: new + each.name.removeprefix(old) for each in found}
    made: list[str] = []
    for each in found:
        if not _copy(sizer, replace(each, start=cluster.first_moment(each)), names[each.name]):
            for name in made:
                controller.delete(name)
            return False
        made.append(names[each.name])
    for job in cluster.jobs_in(*found):
        controller.move(job, ",".join(sorted(names.get(name, name) for name in job.reservations)))
    for each in found:
        controller.delete(each.name)
    return True


def _copy(sizer: Sizer, reservation: Reservation, name: str) -> bool:
    if not (isinstance(sizer, Nodes) or sizer.is_share(reservation)):
        return sizer.create(name, reservation, reservation.access, sizer.size(reservation))
    flags = "IGNORE_JOBS" + ",OVERLAP" * reservation.is_shared
    try:
        # Slurm lets a new reservation have the nodes of one with OVERLAP.
        sizer.controller.update(reservation.name, overlap=True)
        sizer.controller.create(
            name,
            PartitionName=sizer.partition,
            StartTime=slurm_time(reservation.start),
            EndTime=slurm_time(reservation.end),
            Nodes=",".join(sorted(reservation.nodes)),
            Flags=flags + ",STATIC_ALLOC" * sizer.is_share(reservation),
            **reservation.access.fields(),
            **lending(None, reservation.max_start_delay),
        )
    except Refused:
        return False
    return True
