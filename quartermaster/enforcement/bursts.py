"""The steps of a pass that meter demand, and that open and narrow bursts at the back end."""

from dataclasses import replace

from quartermaster.enforcement.backend import Backend, BackendError
from quartermaster.enforcement.passes import Pass, one_line
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.enforcement import Allotment, SlurmSetup
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.services.delivery.bursts import Measurement, update_bursts


def decide_bursts(run: Pass, backend: Backend | None) -> None:
    """Meter the pool and decide who has what above the floors. With no back end, it is silent."""
    running = [row for row in run.rows if row.runs_at(run.now)]
    readings = None
    if backend and not run.has_meter:
        try:
            run.readings = backend.demand([_as_metered(run, row) for row in running], run.now)
        except BackendError as error:
            run.problem = one_line(str(error))
        else:
            readings = {
                PartKey(row.agreement, row.part): run.readings[row.name]
                for row in running
                if row.name in run.readings
            }
    lacking = {PartKey(r.agreement, r.part): r.delivered for r in running if r.delivered < r.owed}
    measurement = None if run.has_meter else Measurement(readings, True, lacking)
    step = update_bursts(run.site, run.pool.name, run.now, measurement)
    run.bursts, run.headroom = (step.states, step.headroom) if step else ({}, [])
    run.save((r, {"burst_limit": run.limit(r)}) for r in run.rows if r.burst_limit != run.limit(r))


def _as_metered(run: Pass, row: TrackedAllotment) -> Allotment:
    allotment = row.allotment(run.pool, row.held)
    # A bid has what it has won, and no bursts.
    is_bid = row.agreement in run.bids
    return replace(allotment, floor=row.held, peak=row.held) if is_bid else allotment


def keep_headroom(run: Pass, backend: Backend, coming: float = 0) -> str | None:
    """Return the problem, if it fails: that is the pool's, and holds up no floor.

    `coming` is about to be provided. It stays in the headroom until then, or Slurm would give it
    to ordinary jobs.
    """
    if not run.is_self_service:
        return None
    provided = [row.allotment(run.pool, row.held) for row in run.in_phase(Phase.PROVIDED)]
    headroom = run.headroom
    if (
        coming
        and any(row.burst_limit for row in run.rows)
        and headroom
        and isinstance(run.enforced.setup, SlurmSetup)
    ):
        headroom = [replace(headroom[0], amount=headroom[0].amount + coming), *headroom[1:]]
    try:
        backend.keep_headroom(provided, headroom, run.now)
    except BackendError as error:
        return one_line(f"The headroom for bursts cannot be kept: {error}")
    return None
