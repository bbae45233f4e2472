"""Taking away what is promised no longer."""

import logging
from collections.abc import Mapping

from quartermaster.enforcement.backend import Backend, BackendError
from quartermaster.enforcement.passes import SOUND, Overtaken, Pass, one_line
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.model.log_events import LogEvent

log = logging.getLogger(__name__)


def adopt(run: Pass) -> None:
    """What the back end has under a planned name, as it does after a restore, is ours."""
    standing = run.standing or {}
    run.save(
        (row, {"phase": Phase.PROVIDED, "held": standing[row.name].amount})
        for row in run.in_phase(Phase.PLANNED)
        if row.name in standing
    )


def withdraw_ended(run: Pass, backend: Backend, targets: Mapping[str, float]) -> None:
    ended = [row for row in run.in_phase(Phase.PROVIDED) if not targets.get(row.name)]
    withdraw(run, backend, [*run.in_phase(Phase.WITHDRAWING), *ended])


def withdraw(run: Pass, backend: Backend, rows: list[TrackedAllotment]) -> None:
    run.save(
        (row, {"phase": Phase.WITHDRAWING, **SOUND}) for row in rows if row.phase is Phase.PROVIDED
    )
    for row in filter(run.may_try, rows):
        with run.trying(row):
            if not backend.withdraw(row.name, run.now):
                continue
            _gone(run, row.name)
            if row.start <= run.now:
                run.save([(row, {"phase": Phase.CLEANING, **SOUND})])
            else:
                run.finish(row)


def remove_strays(run: Pass, backend: Backend) -> None:
    expected = {row.name for row in run.in_phase(Phase.PROVIDED, Phase.WITHDRAWING)}
    strays = sorted((run.standing or {}).keys() - expected)
    if not strays:
        return
    with run.site.reading() as records:
        # They may be another server's work of a moment ago.
        if records.allotments.in_pool(run.pool.name) != run.rows:
            raise Overtaken
    for name in strays:
        try:
            if run.has_time() and backend.withdraw(name, run.now):
                log.warning(LogEvent("stray_removed", pool=run.pool.name, allotment=one_line(name)))
                _gone(run, name)
        except BackendError as error:
            run.problem = one_line(f"The stray {name} cannot be removed: {error}")


def _gone(run: Pass, name: str) -> None:
    (run.standing or {}).pop(name, None)
