"""Bringing each allotment to its amount: down first, and up only into room that is free."""

from collections.abc import Mapping

from quartermaster.enforcement.backend import ActualState, Backend
from quartermaster.enforcement.passes import NO_FAILURE, Change, ConcurrentChange, Pass
from quartermaster.enforcement.targets import free
from quartermaster.enforcement.withdrawal import withdraw
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment, round_amount
from quartermaster.model.units import format_amount, format_with_units
from quartermaster.planner.bursts.grants import at_most


def provide(run: Pass, backend: Backend, targets: Mapping[str, float]) -> None:
    # What has just become due is tried at once, whatever failed before.
    run.save(
        (row, {"retry_at": None})
        for row in run.in_phase(Phase.PROVIDED)
        if row.retry_at and row.owed != run.owed(row)
    )
    tried = _send_amounts(run, backend, _lowered(run, targets))
    tried |= _admit(run, backend, targets)
    raised = _raise(run, targets)
    due = [row for row in run.in_phase(Phase.PROVIDED) if row.name in raised or _differs(run, row)]
    if due and free(run, run.rows).is_overdrawn:
        # Room that was set aside for one, but never reached it, may have gone since.
        short = [r for r in due if r.start <= run.now and _actual_amount(run, r) < r.held]
        due = [row for row in due if row not in short]
        # A change of members does not wait for that room.
        kept = [(r, has) for r in short if r.members_changed and (has := _actual_amount(run, r))]
        _send_amounts(run, backend, kept)
    due = [row for row in due if row.name in raised or row.name not in tried]
    due.sort(key=lambda row: row.start > run.now)
    _send_amounts(run, backend, [(row, row.held) for row in due])
    run.save(
        (row, NO_FAILURE)
        for row in run.in_phase(Phase.PROVIDED)
        if row.problem and not _differs(run, row) and row.held <= targets[row.name]
        if row.admitted or row.start > run.now
    )


def _lowered(run: Pass, targets: Mapping[str, float]) -> list[tuple[TrackedAllotment, float]]:
    """Return the allotments to lower, with their amounts, even those raised at the back end."""
    return [
        (row, amount)
        for row in run.in_phase(Phase.PROVIDED)
        if (amount := min(row.held, targets[row.name])) < max(row.held, _actual_amount(run, row))
        if amount or row.burst_limit
    ]


def _admit(run: Pass, backend: Backend, targets: Mapping[str, float]) -> set[str]:
    """Start the allotments that were provided ahead, each with only what is clean by now."""
    arriving = [r for r in run.in_phase(Phase.PROVIDED) if not r.admitted and r.start <= run.now]
    if not arriving:
        return set()
    setup, limits = run.enforced.setup, {row.name: targets[row.name] for row in arriving}
    # With no clean-up to wait for, the back end's own hand-over is all there is.
    if setup.clean_up_time or setup.clean_up_command:
        room = free(run, (row for row in run.rows if row.name not in limits))
        for row in _by_priority(run, arriving):
            limits[row.name] = at_most(min(row.held, limits[row.name]), room.most(row.each))
            room.take(limits[row.name], row.each)
    # One with no floor stands at nothing, for its bursts.
    kept = [row for row in arriving if limits[row.name] or (row.burst_limit and not row.floor)]
    withdraw(run, backend, [row for row in arriving if row not in kept])
    cut = [(r, limits[r.name]) for r in kept if limits[r.name] < r.held]
    tried = _send_amounts(run, backend, cut)
    run.save((r, {"admitted": True}) for r in kept if r.held <= limits[r.name])
    return tried


def _raise(run: Pass, targets: Mapping[str, float]) -> set[str]:
    """Record higher amounts in the database, before the back end hears. Returns their names."""
    wanting = [
        row
        for row in run.in_phase(Phase.PLANNED, Phase.PROVIDED)
        if (row.held < targets.get(row.name, 0) or _opens_empty(row)) and run.may_try(row)
    ]
    if not wanting:
        return set()
    room, amounts = free(run, run.rows), {row.name: row.held for row in wanting}
    running = _by_priority(run, [row for row in wanting if row.start <= run.now])
    floors = [(row, min(row.floor, targets[row.name])) for row in running]
    auction_left = run.auction_left()
    for row, wanted in (*floors, *((row, targets[row.name]) for row in running)):
        had, is_bid = amounts[row.name], row.agreement in run.bids
        most = min(room.most(row.each), auction_left) if is_bid else room.most(row.each)
        amounts[row.name] = max(had, at_most(wanted, had + most))
        auction_left -= amounts[row.name] - had if is_bid else 0
        room.take(amounts[row.name] - had, row.each)
    amounts |= {row.name: targets[row.name] for row in wanting if row.start > run.now}
    changes: list[Change] = [
        (row, {"phase": Phase.PROVIDED, "held": amount, "admitted": row.start <= run.now})
        for row in wanting
        if (amount := amounts[row.name]) > row.held or _opens_empty(row)
    ]
    if changes:
        with run.writing() as records:
            if records.allotments.in_pool(run.pool.name) != run.rows:
                raise ConcurrentChange
            for row, values in changes:
                records.allotments.change(row, **values)
    return {row.name for row, _ in changes}


def _opens_empty(row: TrackedAllotment) -> bool:
    """Whether an allotment with no floor is yet to be made, so that its tenant can burst in it."""
    return row.phase is Phase.PLANNED and not row.floor and row.burst_limit > 0


def _send_amounts(
    run: Pass, backend: Backend, amounts: list[tuple[TrackedAllotment, float]]
) -> set[str]:
    """Send the amounts and read back, since a back end may give less. Returns the names tried."""
    tried, taken = set(), []
    for row, amount in amounts:
        if run.may_try(row):
            tried.add(row.name)
            with run.trying(row):
                backend.provide(row.allotment(run.pool, amount), run.now)
                taken.append((row, amount))
    run.save(
        (row, {"held": amount, "members_changed": False})
        for row, amount in taken
        if amount != row.held or row.members_changed
    )
    actual = run.read_back(backend) if tried else {}
    for row, _ in taken:
        if _differs(run, row):
            run.fail(row, _difference(run, row, actual.get(row.name)))
    return tried


def _actual_amount(run: Pass, row: TrackedAllotment) -> float:
    found = run.actual.get(row.name)
    return round_amount(found.amount) if found else 0


def _differs(run: Pass, row: TrackedAllotment) -> bool:
    found = run.actual.get(row.name)
    if found is None or row.members_changed:
        return True
    return not found.intact or round_amount(found.amount) != row.held


def _difference(run: Pass, row: TrackedAllotment, found: ActualState | None) -> str:
    if found is None:
        return "The back end accepted it, but does not report it."
    if round_amount(found.amount) == row.held:
        return "The back end accepted it, but reports another user, end or size."
    return (
        f"The back end was asked for {format_with_units(row.held, run.pool.units)}, "
        f"and reports {format_amount(found.amount)}."
    )


def _by_priority(run: Pass, rows: list[TrackedAllotment]) -> list[TrackedAllotment]:
    return sorted(rows, key=lambda row: -run.priorities.get(row.tenant, 0))
