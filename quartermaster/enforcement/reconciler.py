"""The reconciler, which makes each back end have what is promised.

A pass starts from the database and the back end's report alone, so any server can run the next.
No back end is called inside a transaction.
"""

from contextlib import suppress
from datetime import datetime

from quartermaster.enforcement.backend import Backend, BackendError, NamesSeries
from quartermaster.enforcement.backends import open_backend
from quartermaster.enforcement.bursts import decide_bursts, keep_headroom
from quartermaster.enforcement.cleanup import clean_up
from quartermaster.enforcement.health import apply_health, observe_health
from quartermaster.enforcement.members import follow_members
from quartermaster.enforcement.pacing import Pace
from quartermaster.enforcement.passes import ConcurrentChange, Pass, one_line
from quartermaster.enforcement.planning import plan
from quartermaster.enforcement.provisioning import provide
from quartermaster.enforcement.quarantine import sync_quarantine_windows
from quartermaster.enforcement.recording import (
    record,
    record_failure,
    record_losses,
    record_rest,
    retire,
)
from quartermaster.enforcement.targets import targets
from quartermaster.enforcement.withdrawal import adopt, remove_strays, withdraw_ended
from quartermaster.model.errors import InvalidRequest, InvalidSite
from quartermaster.services.site import Site


def pools_to_reconcile(site: Site) -> list[str]:
    """Name the pools that are enforced, and those that were and still have allotments."""
    with site.reading() as records:
        return sorted({*records.settings.get().enforcement, *records.allotments.pools.names()})


def reconcile(site: Site, pool_name: str, now: datetime, pace: Pace | None = None) -> None:
    """Run one pass. Whatever stops it becomes the pool's problem; a surprise is raised too."""
    try:
        _run_pass(site, pool_name, now, pace or Pace())
    except Exception as error:
        record_failure(site, pool_name, error)
        raise


def _run_pass(site: Site, pool_name: str, now: datetime, pace: Pace) -> None:
    if (enforced := plan(site, pool_name, now)) is None:
        return
    with suppress(ConcurrentChange):
        run = Pass(site, enforced, now)
        follow_members(run)
        if pace.may_rest(run):
            record_rest(run)
            return
        try:
            _run_steps(run, open_backend(enforced.pool, enforced.setup))
        except (BackendError, InvalidSite) as error:
            run.problem = one_line(str(error))
        if run.bursts is None:
            decide_bursts(run, None)
        apply_health(run)
        record(run)
        pace.note(run)


def _run_steps(run: Pass, backend: Backend) -> None:
    """Run the steps of a pass. Ends go before starts."""
    if isinstance(backend, NamesSeries):
        backend.expect(run.rows)
    run.read_back(backend)
    observe_health(run, backend)
    decide_bursts(run, backend)
    record_losses(run, run.actual)
    adopt(run)
    remove_strays(run, backend)
    withdraw_ended(run, backend, targets(run))
    clean_up(run, backend)
    sync_quarantine_windows(run)
    before, wanted = [(row.name, row.phase, row.held) for row in run.rows], targets(run)
    coming = sum(max(wanted[r.name] - r.held, 0) for r in run.rows if r.runs_at(run.now))
    problem = keep_headroom(run, backend, coming)
    provide(run, backend, wanted)
    if before != [(row.name, row.phase, row.held) for row in run.rows]:
        problem = keep_headroom(run, backend)
    run.problem = run.problem or problem
    if isinstance(backend, NamesSeries):
        backend.keep_names(run.now)


def forget(site: Site, pool: str, now: datetime) -> list[str]:
    """Give up the allotments of a pool that is enforced no longer. Returns their names."""
    with site.writing() as records:
        store = records.allotments
        if pool in records.settings.get().enforcement:
            raise InvalidRequest(
                f'The pool "{pool}" is enforced. First take its enforcement out of the site file.'
            )
        if store.pools.lock(pool) is None:
            raise InvalidRequest(f'The pool "{pool[:80]}" has no allotments to forget.')
        names = [row.name for row in store.in_pool(pool)]
        for name in names:
            store.delete(name)
        for key, part in store.lapses.open_in(pool):
            store.lapses.close(pool, key, part, now)
        retire(records, pool)
        records.audit.add(site.operator, "enforcement.forget", pool, " ".join(names), now)
        records.commit()
        return names
