"""The health of a partition's nodes, and administrators' reservations that take them away."""

from datetime import UTC, datetime

from quartermaster.enforcement.cluster_health import ClusterHealth
from quartermaster.enforcement.slurm.cluster import ClusterState
from quartermaster.enforcement.slurm.sizing import Sizer
from quartermaster.model.delivery.node_health import MaintenanceReservation


def health_of(cluster: ClusterState, sizer: Sizer) -> ClusterHealth:
    sizes = {
        name: size
        for name, node in cluster.nodes.items()
        if (sizer.partition or "*") in node.partitions and (size := sizer.units_of(cluster, name))
    }
    maintenance = [
        MaintenanceReservation(
            each.name,
            datetime.fromtimestamp(each.start, UTC),
            datetime.fromtimestamp(each.end, UTC),
            each.nodes.intersection(sizes),
        )
        for each in cluster.reservations
        # One that floats ahead of the clock never begins.
        if each.overrides and "TIME_FLOAT" not in each.flags and not each.nodes.isdisjoint(sizes)
    ]
    broken = dict.fromkeys(sizes.keys() & cluster.broken.keys(), "out of service")
    return ClusterHealth(sizes, broken, maintenance)
