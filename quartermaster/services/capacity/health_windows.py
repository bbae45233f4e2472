"""Keeping the maintenance windows that stand for a pool's lost nodes."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from quartermaster.model.agreements.degradations import HEALTH_KEY, Maintenance
from quartermaster.model.time.text import describe_span
from quartermaster.model.units import format_amount
from quartermaster.services.billing import payments
from quartermaster.services.capacity.maintenance import (
    changing_capacity,
    enter_auction,
    enter_window,
    release_window,
)
from quartermaster.services.capacity.overload import (
    note_overselling,
    resolve_in_steps,
    taking_turn,
)
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.degradations import Overload
from quartermaster.store.database import Repositories

Wanted = Callable[[Repositories], Sequence[Maintenance]]


def set_health_windows(site: Site, pool: str, wanted: Wanted, now: datetime) -> None:
    """Replace the pool's health windows, and move, degrade or restore its agreements.

    Old and new are swapped in one transaction, so that no booking gets in between. `wanted` is
    asked again under the pool's lock, so that two servers never both add a window.
    """
    with site.reading() as records:
        if not any(_changes(records, pool, wanted, now)):
            return
    with taking_turn(site):
        with changing_capacity(site, now, [pool]) as work:
            ended, added = _changes(work.records, pool, wanted, now)
            if pool not in work.pools or not (ended or added):
                return
            note_overselling(work, [pool])
            for window in ended:
                work.records.maintenance.cancel(window, now)
                release_window(work, window)
                _audit(work, "health.restore", window)
            for window in added:
                _add(work, replace(window, key=HEALTH_KEY + secrets.token_hex(4)))
            enter_auction(work, pool)
            payments.update_for_cuts(work, work.records.bids.live(pool, now))
            work.commit()
        resolve_in_steps(site, pool, now)


def _changes(
    records: Repositories, pool: str, wanted: Wanted, now: datetime
) -> tuple[list[Maintenance], list[Maintenance]]:
    """Return the windows to end, and those to add."""
    standing = [w for w in records.maintenance.current(now) if w.pool == pool and w.is_automatic]
    added, ended = list(wanted(records)), []
    for window in standing:
        if (rest := replace(window, key="", start=max(window.start, now))) in added:
            added.remove(rest)
        else:
            ended.append(window)
    return ended, added


def _add(work: UnitOfWork, window: Maintenance) -> None:
    pool = window.pool
    work.records.maintenance.add(window)
    enter_window(work, window)
    cause = f'The pool "{pool}" has nodes out of service.'
    overload = Overload(pool, cause, window.start, window.end)
    work.records.degradations.add_overload(replace(overload, share=work.shares_before.get(pool, 1)))
    _audit(work, "health.lower", window)


def _audit(work: UnitOfWork, action: str, window: Maintenance) -> None:
    size, span = format_amount(window.amount or 0), describe_span(window.start, window.end)
    work.audit("reconciler", action, window.key, f"{size} of {window.pool} {span} {window.reason}")
