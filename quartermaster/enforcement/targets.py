"""How much each running allotment should have, and how much the pool has free right now."""

import math
from collections.abc import Iterable

from quartermaster.enforcement.passes import Pass
from quartermaster.enforcement.quarantine import is_quarantine
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment, round_amount
from quartermaster.planner.overload.rationing import Claim, ration
from quartermaster.services.capacity.free_capacity import FreeCapacity, even_share


def targets(run: Pass) -> dict[str, float]:
    """Return the target amount of each allotment that is not over. Floors come before extras."""
    shares = {row.name: row.floor for row in run.rows if not row.over and row.start > run.now}
    owed = [(row, run.owed(row)) for row in run.rows if row.runs_at(run.now)]
    shares |= {row.name: amount for row, amount in owed}
    usable, spare = _usable(run), _usable(run)
    # Leases are rationed within their own part of the pool.
    spare.take(run.auction_size, even_share(run.pool))
    for row in run.in_phase(Phase.QUARANTINED):
        spare.take(row.held, row.each)
    for dimension, capacity in usable.left.items():
        users = [
            (row, amount, size)
            for row, amount in owed
            if row.agreement not in run.bids
            if (size := row.each.get(dimension, 0) if dimension else 1)
        ]
        if math.fsum(amount * size for _, amount, size in users) <= spare.left[dimension]:
            continue
        claims = [
            Claim(amount * size, row.floor * size, amount * size, run.priorities.get(row.tenant, 0))
            for row, amount, size in users
        ]
        # Whose floor a quarantine takes is for degradation to say, so only extras yield to it here.
        floors = min(capacity, math.fsum(claim.floor for claim in claims))
        served = ration(max(spare.left[dimension], floors), claims)
        for (row, amount, size), share in zip(users, served, strict=True):
            shares[row.name] = min(shares[row.name], at_most(amount, share / size))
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


def at_most(wanted: float, limit: float) -> float:
    """Cap an amount at the limit. Whoever wants whole units, such as nodes, gets whole units."""
    if wanted <= (limit := round_amount(limit)):
        return wanted
    return math.floor(limit) if float(wanted).is_integer() else limit


def _usable(run: Pass) -> FreeCapacity:
    # What is in quarantine is counted by its allotment, whether or not its window stands yet.
    names = {row.name for row in run.in_phase(Phase.QUARANTINED)}
    windows = (w for w in run.windows if not any(is_quarantine(w, name) for name in names))
    return FreeCapacity(run.pool, windows, run.now)
