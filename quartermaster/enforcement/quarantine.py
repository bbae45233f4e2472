"""Quarantine: a maintenance window keeps capacity whose clean-up failed from being sold."""

from contextlib import suppress
from datetime import datetime

from quartermaster.enforcement.passes import NO_FAILURE, Pass, one_line
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.delivery.tracking import Phase
from quartermaster.model.errors import InvalidRequest, LimitReached
from quartermaster.services.capacity import maintenance
from quartermaster.services.site import Site


def is_quarantine(window: Maintenance, allotment: str) -> bool:
    return window.reason == _reason(allotment)


def sync_quarantine_windows(run: Pass) -> None:
    """Give each allotment in quarantine one window, and cancel those of any that leaves it."""
    rows = run.in_phase(Phase.QUARANTINED, Phase.RETURNING)
    for row in rows:
        windows = [window for window in run.windows if is_quarantine(window, row.name)]
        _cancel(run.site, windows if row.phase is Phase.RETURNING else windows[1:], run.now)
        if row.phase is Phase.RETURNING:
            run.finish(row)
        elif not windows:
            try:
                maintenance.plan(
                    *(run.site, row.pool, run.now, None, run.now),
                    amount=row.held,
                    reason=_reason(row.name),
                    displace=True,
                )
            except (InvalidRequest, LimitReached) as error:
                run.problem = one_line(f"What {row.name} held can still be sold: {error}")
    if rows:
        with run.site.reading() as records:
            run.windows = records.maintenance.current(run.now)


def return_to_use(site: Site, name: str, now: datetime) -> None:
    """End a quarantine on the operator's word. The next pass hands the capacity out again."""
    with site.writing() as records:
        store = records.allotments
        if row := store.get(name):
            store.pools.lock(row.pool)
            row = store.get(name)
        if row is None or row.phase not in (Phase.QUARANTINED, Phase.RETURNING):
            raise InvalidRequest(
                f'No allotment "{name[:80]}" is in quarantine. `enforcement` lists those that are.'
            )
        store.change(row, phase=Phase.RETURNING, **NO_FAILURE)
        records.audit.add(site.operator, "enforcement.return", row.pool, name, now)
        records.commit()
    _cancel(site, [w for w in maintenance.list_windows(site, now) if is_quarantine(w, name)], now)


def _cancel(site: Site, windows: list[Maintenance], now: datetime) -> None:
    for window in windows:
        # Someone else may just have cancelled it.
        with suppress(InvalidRequest):
            maintenance.cancel(site, window.key, now)


def _reason(allotment: str) -> str:
    return f"The clean-up of {allotment} failed"
