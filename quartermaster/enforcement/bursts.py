"""The steps of a pass that meter demand, and that open and narrow bursts at the back end."""

from quartermaster.enforcement.backend import Backend, BackendError
from quartermaster.enforcement.passes import Pass, one_line
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.tracking import Phase
from quartermaster.services.delivery.bursts import Measurement, update_bursts


def decide_bursts(run: Pass, backend: Backend | None) -> None:
    """Meter the pool and decide who has what above the floors. With no back end, it is silent."""
    running = [row for row in run.rows if row.runs_at(run.now)]
    readings = None
    if backend and not run.has_meter:
        run.readings = backend.demand(
            [row.allotment(run.pool, row.held) for row in running], run.now
        )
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


def keep_headroom(run: Pass, backend: Backend) -> None:
    """A failure here is the pool's problem, and holds up no floor."""
    if run.is_self_service:
        provided = [row.allotment(run.pool, row.held) for row in run.in_phase(Phase.PROVIDED)]
        try:
            backend.keep_headroom(provided, run.headroom, run.now)
        except BackendError as error:
            run.problem = one_line(f"The headroom for bursts cannot be kept: {error}")
