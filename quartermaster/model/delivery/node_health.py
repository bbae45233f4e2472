"""What is believed of a pool's nodes, once a change has lasted long enough."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class MaintenanceReservation:
    """Nodes that an administrator has taken out of use for a while."""

    name: str
    start: datetime
    end: datetime
    nodes: frozenset[str]


@dataclass(frozen=True)
class Outage:
    # A word like "drained" or "gone".
    state: str
    since: datetime


@dataclass(frozen=True, kw_only=True)
class NodeHealth:
    first_seen: datetime
    changed_at: datetime
    # Each node's size in the pool's units, working or not.
    nodes: Mapping[str, float]
    outages: Mapping[str, Outage] = field(default_factory=dict)
    maintenance: Mapping[str, MaintenanceReservation] = field(default_factory=dict)
    # By name, since when the back end has reported something else.
    changing_nodes: Mapping[str, datetime] = field(default_factory=dict)
    changing_maintenance: Mapping[str, datetime] = field(default_factory=dict)
