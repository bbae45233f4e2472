"""Calibrate pools: forecast the need of their measured parts, and store it for admission."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from quartermaster.forecast.calibration import MEMORY, forecast_need, need_at
from quartermaster.model.calibration import Calibration, NeedForecast
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.usage_steps import SAMPLE_STEP, UsageSource
from quartermaster.model.errors import unknown_pool
from quartermaster.model.log_events import LogEvent
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import DAY, HOUR, WEEK, to_instant
from quartermaster.model.units import format_with_units
from quartermaster.services.capacity.calibrated_admission import (
    declared_by_hour,
    entries_of,
    install,
    lapsed,
    shortage,
    store_calibration,
)
from quartermaster.services.capacity.calibration_status import basis_text
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.services.usage.measured_total import MeasuredTotal, measured_total
from quartermaster.store.database import Repositories

log = logging.getLogger(__name__)

# The actor in the audit log.
_SITE = "site"
# A smaller move of the need is audited only once a day.
_NOTABLE_MOVE = 0.1


class _Outcome(NamedTuple):
    before: Calibration | None
    after: Calibration | None
    # The ledger entries of its members.
    entries: frozenset[int]
    is_change: bool
    # When it is to be made again, even if nothing is reported or booked.
    due: int


@dataclass
class _LastPass:
    """What this process last calibrated a pool from."""

    inputs: object = None
    due: int = 0
    is_oversold: bool = False


def calibrate_due(site: Site, now: datetime) -> None:
    """Calibrate each pool hourly, and after an operator's report or a change to a member."""
    with site.reading() as records:
        pools = [pool for pool in records.pools.all() if pool.calibrates]
    for pool in pools:
        last = site.view_of(pool.name, _LastPass)
        with site.reading() as records:
            since = to_instant(now) // DAY * DAY - MEMORY
            files = records.usage.days.checksum(pool.name, UsageSource.OPERATOR, since)
            entries = frozenset(records.entries.calibrated(pool.name))
        is_due = last.inputs != (pool, files, entries) or last.due <= to_instant(now)
        if is_due and (outcome := _calibrate(site, pool.name, now)):
            last.inputs, last.due = (pool, files, outcome.entries), outcome.due
            if outcome.after or last.is_oversold:
                _log_shortage(site, pool, last, now)


def calibrate_pool(site: Site, pool_name: str, now: datetime) -> Calibration | None:
    """Calibrate a pool now, and return what it then admits by. Only storing takes its lock."""
    _calibrate(site, pool_name, now)
    with site.reading() as records:
        return records.calibrations.get(pool_name)


def recalibrate(work: UnitOfWork, pool_name: str, actor: str) -> Calibration | None:
    """Calibrate a locked pool from what this transaction sees, without committing."""
    outcome = _learn(work.records, work.pools[pool_name], work.now)
    if outcome.is_change and install(work, pool_name, outcome.after, outcome.entries):
        _audit(work.records, work.pools[pool_name], outcome, actor, work.now)
    return outcome.after


def _calibrate(site: Site, name: str, now: datetime) -> _Outcome | None:
    """Return None if the pool or its calibration was changed meanwhile by someone else."""
    with site.snapshot() as records:
        pools = {pool.name: pool for pool in records.pools.all()}
        if name not in pools:
            raise unknown_pool(name, pools)
        outcome = _learn(records, pools[name], now)
    if not outcome.is_change:
        return outcome
    # No ledger is touched: each process installs it outside the locks, before its next change.
    with site.writing() as records:
        locked = records.pools.lock([name])
        current = [pool for pool, _ in locked], records.calibrations.get(name)
        if current != ([pools[name]], outcome.before):
            return None
        store_calibration(records, *locked[0], outcome.after, outcome.entries)
        _audit(records, pools[name], outcome, _SITE, now)
        records.commit()
    if _has_lapsed(outcome.after) and not _has_lapsed(outcome.before):
        log.warning(LogEvent("calibration_lapsed", pool=name))
    return outcome


def _learn(records: Repositories, pool: Pool, now: datetime) -> _Outcome:
    due = (to_instant(now) // HOUR + 1) * HOUR
    if not pool.calibrates:
        return _Outcome(None, None, frozenset(), False, due)
    before = records.calibrations.get(pool.name)
    installed = frozenset(records.entries.calibrated(pool.name))
    total = measured_total(records, pool, now)
    after, entries = None, frozenset[int]()
    if forecast := _forecast(records, pool, total, now):
        members = tuple(PartKey(key.agreement, key.part) for key in total.members)
        after = Calibration(
            forecast=forecast, members=members, assurance=pool.assurance, made_at=now
        )
        entries = entries_of(records, pool.name, members)
    elif before and _any_runs(records, pool, installed, now):
        # Its members still run on the same terms, and are no longer measured.
        after, entries = before, installed
        if not before.has_lapsed or before.assurance != pool.assurance:
            renewed = replace(before, assurance=pool.assurance, made_at=now)
            after, entries = lapsed(records, pool, renewed, now)
    is_same = before == (after and before and replace(after, made_at=before.made_at))
    is_change = not is_same or entries != installed
    return _Outcome(before, after, entries, is_change, min(due, total.next_start))


def _any_runs(records: Repositories, pool: Pool, ids: frozenset[int], now: datetime) -> bool:
    live = sorted(ids.difference(records.entries.expired(pool.name, now)))
    ends = [to_instant(entry.part.end) for entry in records.entries.with_ids(live)]
    return max(ends, default=0) > to_instant(now)


def _forecast(
    records: Repositories, pool: Pool, total: MeasuredTotal, now: datetime
) -> NeedForecast | None:
    if not len(total.instants):
        return None
    terms = pool.assurance, int(total.instants[-1]) + SAMPLE_STEP, total.time_zone
    forecast = forecast_need(total.instants, total.totals, *terms)
    whole = forecast_need(total.instants, total.with_stale, *terms) if total.stale else None
    if forecast is None or whole is None:
        return forecast
    # Silent parts count as declared again. Where that is less than they needed, the rest stays.
    ids = entries_of(records, pool.name, [PartKey(key.agreement, key.part) for key in total.stale])
    declared, _ = declared_by_hour(records, pool, ids, total.time_zone, now)
    steps = tuple(
        replace(own, hourly=tuple(np.maximum(own.hourly, both.hourly - declared).tolist()))
        for own, both in zip(forecast.steps, whole.steps, strict=True)
    )
    return replace(forecast, steps=steps)


def _audit(records: Repositories, pool: Pool, outcome: _Outcome, actor: str, now: datetime) -> None:
    if _is_notable(outcome.before, after := outcome.after):
        detail = basis_text(after, pool)
        if after:
            need = format_with_units(round(_highest(after, now), 2), pool.units)
            detail += f" The forecast for the next week is up to {need}."
        records.audit.add(actor, "pool.calibrate", pool.name, detail, now)


def _is_notable(before: Calibration | None, after: Calibration | None) -> bool:
    if before is None or after is None:
        return before is not after
    old, new = (_highest(each, after.made_at) for each in (before, after))
    return (
        (before.members, before.has_lapsed) != (after.members, after.has_lapsed)
        or abs(new - old) > _NOTABLE_MOVE * old
        or before.made_at.date() != after.made_at.date()
    )


def _highest(calibration: Calibration, now: datetime) -> float:
    hours = np.arange(to_instant(now), to_instant(now) + WEEK, HOUR)
    return float(need_at(calibration.forecast, hours).max())


def _has_lapsed(calibration: Calibration | None) -> bool:
    return calibration is not None and calibration.has_lapsed


def _log_shortage(site: Site, pool: Pool, last: _LastPass, now: datetime) -> None:
    found = shortage(site, pool.name, now)
    if found and not last.is_oversold:
        fields = {"missing": found.amount, "units": pool.units, "since": found.since.isoformat()}
        log.warning(LogEvent("pool_oversold", pool=pool.name, **fields))
    elif last.is_oversold and not found:
        log.info(LogEvent("pool_no_longer_oversold", pool=pool.name))
    last.is_oversold = found is not None
