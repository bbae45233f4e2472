"""Withdrawing allotments that have ended, and strays that no agreement accounts for."""

import logging
from collections.abc import Mapping

from quartermaster.enforcement.backend import Backend, BackendError
from quartermaster.enforcement.passes import NO_FAILURE, ConcurrentChange, Pass, one_line
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.model.log_events import LogEvent

log = logging.getLogger(__name__)


def adopt(run: Pass) -> None:
    """Mark as provided what the back end already has under a planned name, as after a restore."""
    run.save(
        (row, {"phase": Phase.PROVIDED, "held": run.actual[row.name].amount})
        for row in run.in_phase(Phase.PLANNED)
        if row.name in run.actual
    )


def withdraw_ended(run: Pass, backend: Backend, targets: Mapping[str, float]) -> None:
    provided = run.in_phase(Phase.PROVIDED)
    ended = [row for row in provided if not (targets.get(row.name) or row.burst_limit)]
    withdraw(run, backend, [*run.in_phase(Phase.WITHDRAWING), *ended])


def withdraw(run: Pass, backend: Backend, rows: list[TrackedAllotment]) -> None:
    run.save(
        (row, {"phase": Phase.WITHDRAWING, **NO_FAILURE})
        for row in rows
        if row.phase is Phase.PROVIDED
    )
    for row in filter(run.may_try, rows):
        with run.trying(row):
            if not backend.withdraw(row.name, run.now):
                continue
            run.actual.pop(row.name, None)
            if row.start <= run.now:
                run.save([(row, {"phase": Phase.CLEANING, **NO_FAILURE})])
            else:
                run.finish(row)


def remove_strays(run: Pass, backend: Backend) -> None:
    expected = {row.name for row in run.in_phase(Phase.PROVIDED, Phase.WITHDRAWING)}
    strays = sorted(run.actual.keys() - expected)
    if not strays:
        return
    with run.site.reading() as records:
        # They may be another server's work of a moment ago.
        if records.allotments.in_pool(run.pool.name) != run.rows:
            raise ConcurrentChange
    for name in strays:
        try:
            if run.has_time() and backend.withdraw(name, run.now):
                log.warning(LogEvent("stray_removed", pool=run.pool.name, allotment=one_line(name)))
                run.actual.pop(name, None)
        except BackendError as error:
            run.problem = one_line(f"The stray {name} cannot be removed: {error}")
