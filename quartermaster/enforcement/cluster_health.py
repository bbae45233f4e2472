"""What a back end with nodes reports of their health."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable

from quartermaster.model.delivery.node_health import MaintenanceReservation


@dataclass(frozen=True)
class ClusterHealth:
    # Every node that the pool draws on, working or not, with its size in the pool's units.
    nodes: Mapping[str, float]
    # Those that take no work now, each with a word for why, like "drained" or "cordoned".
    broken: Mapping[str, str]
    maintenance: Sequence[MaintenanceReservation] = ()


@runtime_checkable
class ReportsHealth(Protocol):
    """A back end whose pool is lowered when nodes are lost."""

    def health(self, now: datetime) -> ClusterHealth | None:
        """After `report`: the pool's nodes. None, or no nodes at all, if it cannot tell.

        It is called in every pass, so it should use what `report` has read. May raise BackendError.
        """
