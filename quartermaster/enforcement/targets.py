"""How much each running allotment should have, and how much the pool has free right now."""

import math
from collections.abc import Iterable

from quartermaster.enforcement.passes import Pass
from quartermaster.enforcement.quarantine import is_quarantine
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.planner.bursts.grants import at_most
from quartermaster.planner.overload.rationing import Claim, ration
from quartermaster.services.capacity.free_capacity import FreeCapacity


def targets(run: Pass) -> dict[str, float]:
    """Return the target amount of each allotment that is not over. Floors come before extras."""
    shares = {row.name: row.floor for row in run.rows if not row.over and row.start > run.now}
    owed = [(row, run.owed(row)) for row in run.rows if row.runs_at(run.now)]
    shares |= {row.name: amount for row, amount in owed}
    leases = [row for row, _ in owed if row.agreement not in run.bids]
    # Bursts fit what the floors leave, so only floors can be too many. Whose floor a quarantine
    # takes is for degradation to say.
    for dimension, capacity in _usable(run).left.items():
        users = [
            (r, size) for r in leases if (size := r.each.get(dimension, 0) if dimension else 1)
        ]
        floors = [row.floor * size for row, size in users]
        if math.fsum(floors) > capacity:
            served = ration(capacity, [Claim(floor, floor, floor) for floor in floors])
            for (row, size), share in zip(users, served, strict=True):
                shares[row.name] = min(shares[row.name], at_most(row.floor, share / size))
    return shares


def free(run: Pass, holders: Iterable[TrackedAllotment]) -> FreeCapacity:
    """Return the capacity that is left beside these allotments and the strays."""
    room, actual = _usable(run), run.actual
    for row in holders:
        if row.start <= run.now:
            found = actual.get(row.name)
            room.take(max(row.held, found.amount) if found else row.held, row.each)
    for name in actual.keys() - {row.name for row in run.rows}:
        room.take(actual[name].amount, {})
    return room


def _usable(run: Pass) -> FreeCapacity:
    # What is in quarantine is counted by its allotment, whether or not its window stands yet.
    names = {row.name for row in run.in_phase(Phase.QUARANTINED)}
    windows = (w for w in run.windows if not any(is_quarantine(w, name) for name in names))
    return FreeCapacity(run.pool, windows, run.now)
