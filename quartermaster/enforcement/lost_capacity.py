"""Working out how much of a pool its lost nodes take, from now on. No I/O."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.delivery.node_health import NodeHealth
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.limits import NAME_LENGTH
from quartermaster.services.delivery.schedules import FOREVER

# Nodes are drained ahead of maintenance. One lost up to this long before is taken to be for it.
_DRAINED_AHEAD = timedelta(days=1)
_NAMED = 4


def lost_capacity(
    pool: str,
    capacities: Mapping[str, float],
    health: NodeHealth,
    planned: Sequence[Maintenance],
    now: datetime,
) -> list[Maintenance]:
    """Return windows, without keys, for what the pool lacks beyond the operator's own windows.

    `capacities` has every pool that draws on these nodes, and `planned` has their windows.
    """

    def size(nodes: Iterable[str]) -> float:
        return math.fsum(health.nodes.get(node, 0) for node in nodes)

    def amount(windows: Iterable[Maintenance]) -> float:
        return math.fsum(window.amount or capacities[window.pool] for window in windows)

    drained_for = _drained_for(health, planned)
    back_at = _expected_back(health, drained_for)
    spare = size(health.nodes) - math.fsum(capacities.values())
    reservations = sorted(health.maintenance.values(), key=lambda each: each.name)
    edges = {edge for each in planned for edge in (each.start, each.end) if edge}
    edges |= {edge for each in reservations for edge in (each.start, each.end)}
    starts = sorted({now, *(edge for edge in edges if edge > now)})
    found: list[Maintenance] = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        broken = {node for node, back in back_at.items() if start < back}
        reserving = [each for each in reservations if each.start <= start < each.end]
        reserved = {node for each in reserving for node in each.nodes}
        running = [each for each in planned if each.start <= start < (each.end or FOREVER)]
        theirs = reserved.union(node for node, window in drained_for.items() if window in running)
        short = size(broken | reserved) - spare - min(size(theirs), amount(running))
        left = capacities[pool] - amount(each for each in running if each.pool == pool)
        if (lost := round_amount(min(_share(short, pool, capacities), left))) <= 0:
            continue
        reason = _reason(health, broken - reserved, [each.name for each in reserving])
        if found and (found[-1].end, found[-1].amount, found[-1].reason) == (start, lost, reason):
            found[-1] = replace(found[-1], end=end)
        else:
            found.append(
                Maintenance(key="", pool=pool, start=start, end=end, amount=lost, reason=reason)
            )
    return found


def _drained_for(health: NodeHealth, planned: Sequence[Maintenance]) -> dict[str, Maintenance]:
    """Match lost nodes to the operator's windows: those that a reason names, then by time."""
    found: dict[str, Maintenance] = {}
    for window in planned:
        named = {word.rstrip(".") for word in re.findall(r"[\w.-]+", window.reason)}
        named &= health.nodes.keys()
        timely = (
            node
            for node, outage in sorted(health.outages.items(), key=lambda x: (x[1].since, x[0]))
            if _is_during(outage.since, window.start, window.end or FOREVER)
        )
        room = window.amount or math.inf
        for node in sorted(named & health.outages.keys()) if named else timely:
            if node not in found and room > 0:
                found[node], room = window, round_amount(room - health.nodes[node])
    return found


def _expected_back(
    health: NodeHealth, drained_for: Mapping[str, Maintenance]
) -> dict[str, datetime]:
    """Return when each lost node is due back: at the end of its maintenance, or else never."""
    back_at = {}
    for node, outage in health.outages.items():
        ends = [
            each.end
            for each in health.maintenance.values()
            if node in each.nodes and _is_during(outage.since, each.start, each.end)
        ]
        if window := drained_for.get(node):
            ends.append(window.end or FOREVER)
        back_at[node] = max(ends, default=FOREVER)
    return back_at


def _is_during(lost_at: datetime, start: datetime, end: datetime) -> bool:
    return start - _DRAINED_AHEAD <= lost_at < end


def _share(short: float, pool: str, capacities: Mapping[str, float]) -> float:
    """Split a shortage among pools by their capacities, in whole units as far as it goes."""
    total = math.fsum(capacities.values())
    if short <= 0 or not total:
        return 0
    before = math.fsum(size for name, size in capacities.items() if name < pool)
    low, high = (
        min(math.ceil(round_amount(short * part / total)), short)
        for part in (before, before + capacities[pool])
    )
    return high - low


def _reason(health: NodeHealth, broken: Collection[str], reservations: Sequence[str]) -> str:
    causes = [f"reservation {name}" for name in reservations]
    causes += [f"{node} is {health.outages[node].state}" for node in sorted(broken)]
    more = f" and {len(causes) - _NAMED} more" if len(causes) > _NAMED else ""
    text = f"Cluster: {', '.join(causes[:_NAMED]) or 'smaller than the pool'}{more}"
    return "".join(c for c in text if c.isprintable())[:NAME_LENGTH]
