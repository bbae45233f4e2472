"""The steps of a pass that meter demand, and that open and narrow bursts at the back end."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache

from quartermaster.enforcement.backend import Backend, BackendError
from quartermaster.enforcement.passes import Pass, one_line
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.enforcement import Allotment, SlurmSetup
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from quartermaster.store.delivery.bursts import STATE


def decide_bursts(run: Pass, backend: Backend | None) -> None:
    """Meter the pool and decide who has what above the floors. With no back end, it is silent."""
    running = [row for row in run.rows if row.runs_at(run.now)]
    readings = None
    if backend and not run.has_meter:
        try:
            run.readings = backend.demand(_as_metered(run, running), run.now)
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


def _as_metered(run: Pass, rows: list[TrackedAllotment]) -> list[Allotment]:
    """Add what a back end needs to split one tenant's demand among its parts."""
    parts, documents = Counter(row.identity for row in rows), dict[PartKey, str]()
    if any(parts[row.identity] > 1 and row.peak > row.floor for row in rows):
        with run.site.reading() as records:
            documents = records.bursts.documents(run.pool.name)
    allotments = []
    for row in rows:
        allotment = row.allotment(run.pool, row.held)
        if row.agreement in run.bids:
            # A bid has what it has won, and no bursts.
            allotment = replace(allotment, floor=row.held, peak=row.held)
        elif parts[row.identity] > 1 and (text := documents.get(PartKey(row.agreement, row.part))):
            allotment = replace(allotment, assured=min(row.floor + _assured(text), row.peak))
        allotments.append(allotment)
    return allotments


@lru_cache(maxsize=4096)
def _assured(document: str) -> float:
    return STATE.read(document).assured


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
