"""Bring a calibration into a pool's admission, and say what the pool then lacks."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

import numpy as np

from quartermaster.forecast.patterns import HOURS_A_WEEK, wall_hours
from quartermaster.model.calibration import Calibration, Shortage
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, WEEK, to_instant
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.probability.distributions import Floats
from quartermaster.services.capacity.overload import assured_in
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.store.capacity.entries import CALIBRATION
from quartermaster.store.database import Repositories


def entries_of(records: Repositories, pool: str, members: Collection[PartKey]) -> frozenset[int]:
    """Return the ids of the members' ledger entries. Read them with the terms that were judged.

    A change of terms makes a new entry, so a part that changes meanwhile counts as declared.
    """
    wanted = set(members)
    owners = {member.agreement for member in wanted}
    ids = [ref.id for ref in records.entries.refs(pool) if ref.owner in owners]
    found = records.entries.with_ids(ids)
    return frozenset(entry.id for entry in found if (entry.owner, entry.part.name) in wanted)


def install(
    work: UnitOfWork, pool: str, calibration: Calibration | None, entries: Collection[int] = ()
) -> bool:
    """Make a locked pool admit by this calibration of these entries; with None, as declared.

    Return False, and do nothing, if the pool is gone or has a fixed correlation.
    """
    if pool not in work.ledgers or not work.ledgers[pool].pool.calibrates:
        return False
    work.calibrate(pool, calibration, entries)
    return True


def store_calibration(
    records: Repositories,
    pool: Pool,
    version: int,
    calibration: Calibration | None,
    entries: Collection[int],
) -> None:
    """Store a calibration in a pool that is locked at this version, with no ledger open."""
    before, after = records.entries.calibrated(pool.name), set(entries if calibration else ())
    records.entries.set_calibrated(after - before, True)
    records.entries.set_calibrated(before - after, False)
    records.calibrations.put(pool.name, calibration)
    records.entries.log(pool.name, version, [CALIBRATION])


def lapsed(
    records: Repositories, pool: Pool, calibration: Calibration, now: datetime
) -> tuple[Calibration, frozenset[int]]:
    """Return the calibration raised to what its members declared, and its entries, to install."""
    ids, forecast = records.entries.calibrated(pool.name), calibration.forecast
    _, most = declared_by_hour(records, pool, ids, forecast.time_zone, now)
    steps = tuple(
        replace(step, hourly=tuple(np.maximum(step.hourly, most).tolist()))
        for step in forecast.steps
    )
    raised = replace(calibration, forecast=replace(forecast, steps=steps), has_lapsed=True)
    return raised, frozenset(ids)


def declared_by_hour(
    records: Repositories, pool: Pool, ids: Collection[int], time_zone: str, now: datetime
) -> tuple[Floats, Floats]:
    """Return the least and the most that entries need as declared, in each hour of the week."""
    declared, start = Ledger(pool), to_instant(now)
    for entry in records.entries.with_ids(sorted(ids)):
        declared.add(entry.id, replace(entry.part, spikes=(), skips=()), entry.tenant)
    # Two weeks show every hour, also one that a clock change leaves out.
    totals = declared.totals(start, start + 2 * WEEK)
    instants = np.union1d(totals.starts, np.arange(start, totals.end, HOUR // 4))
    needs = totals.needs[totals.starts.searchsorted(instants, "right") - 1]
    hours = wall_hours(instants, time_zone) % HOURS_A_WEEK
    least, most = np.full(HOURS_A_WEEK, np.inf), np.zeros(HOURS_A_WEEK)
    np.minimum.at(least, hours, needs)
    np.maximum.at(most, hours, needs)
    return least, most


def shortage(site: Site, name: str, now: datetime) -> Shortage | None:
    """Return what the pool lacks for all that it still assures. It takes no database lock."""
    with site.question(now) as work:
        work.read([name])
        if (ledger := work.ledgers.get(name)) is None:
            return None
        work.lift_limit()
        with assured_in(work.records, ledger, work.records.entries.expired(name, now)):
            return ledger.shortage(now)
