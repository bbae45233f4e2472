"""Following the health of a pool's nodes, and lowering the pool by what is lost."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.enforcement.backend import Backend, BackendError
from quartermaster.enforcement.backends import address_of
from quartermaster.enforcement.cluster_health import ClusterHealth, ReportsHealth
from quartermaster.enforcement.lost_capacity import lost_capacity
from quartermaster.enforcement.pacing import LONGEST_REST
from quartermaster.enforcement.passes import Pass, one_line
from quartermaster.enforcement.quarantine import is_quarantine
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.delivery.enforcement import KubernetesSetup, Setup, SlurmSetup
from quartermaster.model.delivery.node_health import NodeHealth, Outage
from quartermaster.model.delivery.tracking import Phase
from quartermaster.model.errors import InvalidRequest, LimitReached
from quartermaster.model.pools import Pool
from quartermaster.services.capacity.health_windows import set_health_windows
from quartermaster.services.delivery.schedules import FOREVER
from quartermaster.store.database import Repositories

_GONE = "gone"


def observe_health(run: Pass, backend: Backend) -> None:
    """Store what the back end says of its nodes. No answer, or a senseless one, is ignored."""
    if (wait := _wait(run)) is None or not isinstance(backend, ReportsHealth):
        return
    try:
        seen = backend.health(run.now)
    except BackendError as error:
        run.problem = one_line(f"Cannot read the nodes' health: {error}")
        return
    if seen is None or not _makes_sense(seen):
        return
    name = run.pool.name
    with run.site.reading() as records:
        known = records.node_health.get(name)
        needed = math.fsum(_sharing_nodes(records, run).values())
    if known and run.now < known.changed_at:
        return
    health = _updated(known, seen, needed, wait, run.now)
    if health != known:
        with run.writing() as records:
            if records.node_health.get(name) != known:
                return
            records.node_health.put(name, replace(health, changed_at=run.now))
    run.has_health = run.now >= health.first_seen + wait


def apply_health(run: Pass) -> None:
    """Bring the pool's health windows up to date.

    It ends a pass, so that the next one knows who gives way before it shrinks any allotment.
    """
    name, wait = run.pool.name, _wait(run)
    if wait is None:
        with run.site.reading() as records:
            is_known = records.node_health.get(name) is not None
        if not is_known:
            return
    elif not run.has_health:
        return
    try:
        set_health_windows(run.site, name, lambda records: _wanted(records, run), run.now)
    except (InvalidRequest, LimitReached) as error:
        run.problem = one_line(f"What lost nodes held can still be sold: {error}")
        return
    if wait is None:
        with run.writing() as records:
            records.node_health.delete(name)


def _wait(run: Pass) -> timedelta | None:
    """Return how long a change must last, or None if the pool does not follow its nodes."""
    setup = run.enforced.setup
    if run.enforced.retiring or not isinstance(setup, SlurmSetup | KubernetesSetup):
        return None
    return setup.health_wait if setup.follow_health else None


def _makes_sense(seen: ClusterHealth) -> bool:
    sizes = seen.nodes.values()
    return any(sizes) and all(0 <= size < math.inf for size in sizes)


def _updated(
    known: NodeHealth | None, seen: ClusterHealth, needed: float, wait: timedelta, now: datetime
) -> NodeHealth:
    """Take over each change that has lasted for `wait`, and note when the others began."""
    known = known or NodeHealth(first_seen=now, changed_at=now, nodes=dict(seen.nodes))
    nodes, outages = dict(known.nodes), dict(known.outages)
    states = {name: state for name, state in seen.broken.items() if name in seen.nodes}
    states |= dict.fromkeys(nodes.keys() - seen.nodes.keys(), _GONE)
    changing_nodes = {
        name: known.changing_nodes.get(name, now)
        for name, size in (nodes | dict(seen.nodes)).items()
        if (size, name in states) != (nodes.get(name), name in outages)
    }
    for name, since in _take_due(changing_nodes, now - wait).items():
        nodes[name] = seen.nodes[name] if name in seen.nodes else nodes[name]
        if name in states:
            outages.setdefault(name, Outage(states[name], since))
        else:
            outages.pop(name, None)
    # A node that is gone is remembered only while the pools miss it.
    gone = outages.keys() - seen.nodes.keys()
    if math.fsum(size for name, size in nodes.items() if name not in gone) >= needed:
        for name in gone:
            del nodes[name], outages[name]
    reserved, maintenance = {each.name: each for each in seen.maintenance}, dict(known.maintenance)
    changing_maintenance = {
        name: known.changing_maintenance.get(name, now)
        for name in reserved | maintenance
        if reserved.get(name) != maintenance.get(name)
    }
    for name in _take_due(changing_maintenance, now - wait):
        if name in reserved:
            maintenance[name] = reserved[name]
        else:
            del maintenance[name]
    return replace(
        known,
        nodes=nodes,
        outages=outages,
        maintenance=maintenance,
        changing_nodes=changing_nodes,
        changing_maintenance=changing_maintenance,
    )


def _take_due(changing: dict[str, datetime], by: datetime) -> dict[str, datetime]:
    return {name: changing.pop(name) for name, since in list(changing.items()) if since <= by}


def _wanted(records: Repositories, run: Pass) -> list[Maintenance]:
    wait, health = _wait(run), records.node_health.get(run.pool.name)
    capacities = _sharing_nodes(records, run)
    if wait is None or health is None or run.pool.name not in capacities:
        return []
    quarantined = [row.name for row in run.in_phase(Phase.QUARANTINED, Phase.RETURNING)]
    # Nodes that were resumed as a window ended need time to be seen, and then the wait.
    since = run.now - wait - 2 * LONGEST_REST
    planned = [
        window
        for pool in capacities
        for window in records.maintenance.between(pool, since, FOREVER)
        if not (window.is_automatic or any(is_quarantine(window, name) for name in quarantined))
    ]
    planned.sort(key=lambda window: (window.start, window.key))
    return lost_capacity(run.pool.name, capacities, health, planned, run.now)


def _sharing_nodes(records: Repositories, run: Pass) -> Mapping[str, float]:
    """Return the capacities of this pool and of the others that draw on the same nodes."""
    setups, own = records.settings.get().enforcement, _supply(run.pool, run.enforced.setup)
    return {
        pool.name: pool.capacity
        for pool in records.pools.all()
        if pool.name in setups and _supply(pool, setups[pool.name]) == own
    }


def _supply(pool: Pool, setup: Setup) -> tuple[object, ...]:
    keys = "partition", "node_selector", "resource", "gpu_type"
    choice = (getattr(setup, key, None) for key in keys)
    return address_of(setup), pool.units.strip().lower().removesuffix("s"), *choice
