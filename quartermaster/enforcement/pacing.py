"""When a pass may leave a cluster alone: while nothing is due there and nobody can burst."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from quartermaster.enforcement.passes import Pass
from quartermaster.enforcement.targets import targets
from quartermaster.model.delivery.bursts import Headroom
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment
from quartermaster.services.delivery.bursts import update_bursts

# The longest time between two looks at a cluster. A measurement is current for a minute.
LONGEST_REST = timedelta(seconds=30)
# On Slurm, a running allotment waits for a look to have a lost node replaced.
RUNNING_REST = timedelta(seconds=15)
_FIRST_RETRY = timedelta(seconds=1)


@dataclass
class Pace:
    """What one pool's task remembers of its last full pass. A new one starts with a full pass."""

    _promised: object = None
    _asked_at: datetime | None = None
    _checked_at: datetime | None = None
    _rest: timedelta = timedelta(0)

    def may_rest(self, run: Pass) -> bool:
        """Whether the database asks nothing new of the back end, and no look at it is due."""
        if self._asked_at is None or not timedelta(0) <= run.now - self._asked_at < self._rest:
            return False
        # If the last check is not ours, another server has had the task meanwhile.
        if run.enforced.checked_at != self._checked_at or not _is_settled(run):
            return False
        step = update_bursts(run.site, run.pool.name, run.now)
        return _promised(run, step.headroom if step else []) == self._promised

    def note(self, run: Pass) -> None:
        """After a full pass, decide how long the back end is left alone if nothing changes."""
        promised = _promised(run, run.headroom)
        # A second pass confirms what the first one changed.
        is_steady = promised == self._promised and _is_settled(run) and _is_delivered(run)
        if not is_steady or (run.problem and run.rows):
            self._rest = timedelta(0)
        elif run.problem:
            self._rest = min(max(2 * self._rest, _FIRST_RETRY), LONGEST_REST)
        elif isinstance(run.enforced.setup, SlurmSetup) and any(row.owed for row in run.rows):
            self._rest = RUNNING_REST
        else:
            self._rest = LONGEST_REST
        self._promised, self._asked_at = promised, run.now
        self._checked_at = run.now if run.has_report else run.enforced.checked_at


def _promised(run: Pass, headroom: list[Headroom]) -> object:
    """Return a value that changes whenever the back end should."""
    # The first step of the headroom starts now, and the last ends with the lead time.
    steps = [(each.amount, each.start if nth else None) for nth, each in enumerate(headroom)]
    rows = {row.name: (row, row.runs_at(run.now)) for row in run.rows}
    return run.pool, run.enforced.setup, rows, targets(run), run.windows, steps


def _is_settled(run: Pass) -> bool:
    """Whether the stored allotments need no step. A webhook may state new demand at any time."""
    if not run.is_self_service or run.enforced.retiring:
        return False
    return all(_needs_no_step(run, row) for row in run.rows)


def _needs_no_step(run: Pass, row: TrackedAllotment) -> bool:
    if row.phase is Phase.QUARANTINED:
        return row.retry_at is not None and run.now < row.retry_at
    if row.over or row.problem or row.phase not in (Phase.PLANNED, Phase.PROVIDED):
        return False
    if row.members_changed and row.phase is Phase.PROVIDED:
        return False
    if not row.runs_at(run.now):
        return row.held >= row.floor
    may_burst = row.peak > row.floor and row.agreement not in run.bids
    return not may_burst and row.delivered == row.held == row.owed


def _is_delivered(run: Pass) -> bool:
    """Whether the back end has no stray, and no tenant's work waits for what it is owed."""
    owed = {row.name: row.owed for row in run.rows}
    return run.actual.keys() <= owed.keys() and not any(
        reading.available < min(owed.get(name, 0), reading.demand)
        for name, reading in run.readings.items()
    )
