"""The health of a partition's nodes, and administrators' reservations that take them away."""

from datetime import UTC, datetime
from functools import lru_cache

from quartermaster.enforcement.cluster_health import ClusterHealth
from quartermaster.enforcement.slurm.cluster import ClusterState
from quartermaster.enforcement.slurm.nodes import Nodes
from quartermaster.enforcement.slurm.sizing import Sizer
from quartermaster.enforcement.slurm.survey import take_survey
from quartermaster.model.delivery.node_health import MaintenanceReservation

# How often the cluster's settings and partitions are read again.
_SURVEY_SECONDS = 600


def health_of(cluster: ClusterState, sizer: Sizer, capacity: float) -> ClusterHealth:
    sizes: dict[str, float] = {
        name: size
        for name, node in cluster.nodes.items()
        if (sizer.partition or "*") in node.partitions and (size := sizer.units_of(cluster, name))
    }
    period = cluster.now // _SURVEY_SECONDS
    hidden = _may_be_hidden(sizer.controller.conf, sizer.partition, period) - cluster.nodes.keys()
    # Slurm does not say how large these are, so they get the benefit of the doubt.
    largest = 1 if isinstance(sizer, Nodes) else max(sizes.values(), default=capacity)
    sizes |= dict.fromkeys(hidden, largest)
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


@lru_cache
def _may_be_hidden(conf: str | None, partition: str | None, period: int) -> frozenset[str]:
    """Return the partition's nodes, if Slurm does not list cloud nodes that are powered down.

    Before 23.02 it lists them only with `PrivateData=cloud`. The answer is kept for one period.
    """
    survey = take_survey(conf)
    config, found = survey.config, survey.partition(partition)
    hides = (
        config.get("SLURM_VERSION", "") < "23.02"
        and "cloud" not in config.get("PrivateData", "")
        and config.get("SuspendProgram") != "(null)"
    )
    return found.nodes if found and hides else frozenset()
