"""How a cluster is set up: its settings, its partitions and the size of their nodes."""

import re
from dataclasses import dataclass
from datetime import timedelta

from quartermaster.enforcement.inspection import INSPECTION_SECONDS
from quartermaster.enforcement.slurm.commands import Controller, Node, expand_hosts, length_of
from quartermaster.enforcement.slurm.gres import count_gpus


@dataclass(frozen=True)
class Partition:
    name: str
    nodes: frozenset[str]
    is_default: bool
    state: str
    # None if jobs may run for ever.
    max_time: timedelta | None
    # ReqResv: its jobs run only in reservations.
    needs_reservation: bool


@dataclass(frozen=True)
class Survey:
    # What `scontrol show config` prints.
    config: dict[str, str]
    partitions: list[Partition]
    nodes: dict[str, Node]

    @property
    def cluster(self) -> tuple[str | None, ...]:
        """A value that is equal for all configuration files of one cluster."""
        return tuple(map(self.config.get, ("ClusterName", "SlurmctldHost[0]", "SlurmctldPort")))

    @property
    def kill_wait(self) -> timedelta:
        return timedelta(seconds=int(self.config.get("KillWait", "0").split()[0]))

    def partition(self, name: str | None) -> Partition | None:
        """Return the partition of this name, or without a name the default one."""
        return next(
            (p for p in self.partitions if (p.name == name if name else p.is_default)), None
        )

    def reaching(self, partition: Partition) -> list[Partition]:
        """Return the partitions whose ordinary jobs can run on its nodes."""
        return [
            each
            for each in self.partitions
            if not each.needs_reservation
            and (each == partition or (each.state == "UP" and each.nodes & partition.nodes))
        ]

    def sizes(self, partition: Partition, unit: str, gpu_type: str | None = None) -> dict[str, int]:
        """Count the units of each node that has some, whether or not it works now."""
        if unit == "node":
            return dict.fromkeys(partition.nodes, 1)
        return {
            name: size
            for name in partition.nodes
            if (node := self.nodes.get(name))
            and (size := node.cores if unit == "core" else count_gpus(node.gpus, gpu_type))
        }

    def unlisted(self, partition: Partition) -> frozenset[str]:
        """Return its nodes of unknown size. Slurm 22.05 hides cloud nodes that are powered down."""
        return partition.nodes - self.nodes.keys()

    def gpu_types(self, partition: Partition) -> list[str]:
        nodes = (self.nodes[name] for name in partition.nodes & self.nodes.keys())
        return sorted({kind for node in nodes for kind in node.gpus if kind})


def take_survey(conf: str | None) -> Survey:
    controller = Controller(conf, timeout=INSPECTION_SECONDS)
    config = controller.config()
    lines = controller.show("partition").splitlines()
    return Survey(config, list(filter(None, map(_partition, lines))), controller.nodes())


def _partition(line: str) -> Partition | None:
    # A name can hold spaces and "=".
    if not (match := re.match(r"PartitionName=(.*?) ((?:Allow|Deny)Groups=.*)", line)):
        return None
    fields = dict(re.findall(r"(?<!\S)(\w+)=(\S*)", match[2]))
    limit = fields["MaxTime"]
    return Partition(
        match[1],
        expand_hosts(fields["Nodes"]),
        fields["Default"] == "YES",
        fields["State"],
        timedelta(seconds=length_of(limit)) if limit[0].isdigit() else None,
        fields["ReqResv"] == "YES",
    )


def unit_of(units: str) -> str:
    """Return "node", "core" or "gpu", however a site file spells them."""
    return units.strip().lower().removesuffix("s")
