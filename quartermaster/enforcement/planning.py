"""Deriving from agreements the allotments that a pool should have. No back end is called here."""

import logging
import time
from collections.abc import Container
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from quartermaster.enforcement.backends import address_of
from quartermaster.enforcement.recording import notify_state_change
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.delivery.enforcement import Setup, SlurmSetup
from quartermaster.model.delivery.names import allotment_name, name_in_series
from quartermaster.model.delivery.tracking import EnforcedPool, Phase, TrackedAllotment, Watch
from quartermaster.model.log_events import LogEvent
from quartermaster.services.delivery.lapses import GRACE, missed, newly_enforced, seen_until
from quartermaster.services.delivery.schedules import FOREVER, ActivePeriod, Schedule
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

log = logging.getLogger(__name__)

# So that no transaction keeps SQLite's other writers waiting for long.
_AGREEMENTS_AT_ONCE = 100
# Between transactions, since those writers poll for the lock, at worst this often.
_PAUSE_SECONDS = 0.1
# Of one part, however many start within the lead time.
_PERIODS_AT_ONCE = 32


def plan(site: Site, name: str, now: datetime) -> EnforcedPool | None:
    """Bring the pool's stored allotments up to now. None if there is nothing to enforce."""
    with site.reading() as records:
        known = records.allotments.pools.get(name)
        enforced = _as_configured(records, name, known, now)
    if enforced != known:
        enforced = _adopt(site, name, now)
    if enforced is None:
        return None
    with site.reading() as records:
        stale = records.allotments.watches.stale(name, now)
    for first in range(0, len(stale), _AGREEMENTS_AT_ONCE):
        if first:
            time.sleep(_PAUSE_SECONDS)
        with site.writing() as records:
            if (enforced := records.allotments.pools.lock(name)) is None:
                return None
            for key, stamp in stale[first : first + _AGREEMENTS_AT_ONCE]:
                _sync_agreement(records, enforced, key, stamp, now)
            records.commit()
    return enforced


def _as_configured(
    records: Repositories, name: str, known: EnforcedPool | None, now: datetime
) -> EnforcedPool | None:
    setup = records.settings.get().enforcement.get(name)
    pool = next((pool for pool in records.pools.all() if pool.name == name), None)
    if setup is None or pool is None:
        return known and replace(known, pool=pool or known.pool, retiring=True)
    if known and not known.retiring:
        return replace(known, pool=pool, setup=setup)
    return newly_enforced(records, pool, setup, now)


def _adopt(site: Site, name: str, now: datetime) -> EnforcedPool | None:
    with site.writing() as records:
        store = records.allotments
        if (known := store.pools.lock(name)) is None:
            # There is no row of our own to lock yet.
            records.pools.lock([name])
            known = store.pools.get(name)
        if (enforced := _as_configured(records, name, known, now)) is None:
            return None
        if known and address_of(known.setup) != address_of(enforced.setup):
            left = sum(row.phase is not Phase.PLANNED for row in store.in_pool(name))
            detail = f"{left} allotments may be left at the earlier back end; remove them there"
            log.warning(LogEvent("back_end_changed", pool=name, message=detail))
            records.audit.add("reconciler", "enforcement.change", name, detail, now)
        store.pools.put(enforced)
        store.watches.make_due(name, now)
        records.commit()
        return enforced


def _sync_agreement(
    records: Repositories, enforced: EnforcedPool, key: str, stamp: int | None, now: datetime
) -> None:
    store, pool = records.allotments, enforced.pool
    # In this order, a change between the two reads shows as a change on the next pass.
    life, agreement = store.watches.life_of(key), records.agreements.get(key, now)
    if life is None or agreement is None:
        return
    since = min(seen_until(records, agreement, enforced), now)
    if now - since > GRACE and not enforced.retiring:
        store.lapses.close(pool.name, key, None, since)
        for lapse in list(missed(records, agreement, enforced, since, now)):
            store.lapses.add(pool.name, key, replace(lapse, end=lapse.end or now))
    schedules = [
        Schedule(agreement, part, pool, enforced.setup.clean_up_time)
        for part in agreement.parts
        if part.pool == pool.name and agreement.state is State.OBSERVED
    ]
    due = _sync_allotments(records, enforced, agreement, schedules, since, now)
    for acquisition in store.acquisitions.of_agreement(key).values():
        own = (s for s in schedules if s.part.name == acquisition.part)
        if any(schedule.still_has(acquisition, now) for schedule in own):
            store.acquisitions.confirm(acquisition, now)
        elif acquisition.pool == pool.name and acquisition.at <= now:
            store.acquisitions.drop(acquisition)
    watch = Watch(
        stamp=stamp,
        state=life.state,
        termination_time=life.termination_time,
        seen_at=now,
        due_at=due if due < FOREVER else None,
    )
    store.watches.put(pool.name, key, watch)


def _sync_allotments(
    records: Repositories,
    enforced: EnforcedPool,
    agreement: Agreement,
    schedules: list[Schedule],
    since: datetime,
    now: datetime,
) -> datetime:
    """Make the agreement's rows match its periods. Returns when they next change by the clock."""
    store, setup = records.allotments, enforced.setup
    lead = setup.lead_time if isinstance(setup, SlurmSetup) else timedelta(0)
    rows = {r.name: r for r in store.of_agreement(agreement.key) if r.pool == enforced.pool.name}
    due, kept = FOREVER, set[str]()
    for schedule in schedules:
        live = (row for row in rows.values() if row.part == schedule.part.name and not row.over)
        begun = [row for row in live if row.start <= since]
        for nth, period in enumerate(s for s in schedule.periods(since, now) if s.end > now):
            if period.start > now + lead or nth >= _PERIODS_AT_ONCE:
                due = min(due, period.start - lead if period.start > now + lead else period.start)
                break
            is_begun = begun and period.start <= since
            name = begun[0].name if is_begun else _name(schedule, period, setup, rows)
            row = rows.get(name)
            if enforced.retiring and not (row and row.admitted and not row.over):
                continue
            _put(records, enforced, schedule, period, name, row, now)
            kept.add(name)
            due = min(due, period.start if period.start > now else period.level_at(now).end)
    for row in rows.values():
        if row.name not in kept and not row.over:
            _end(records, row, now)
    return due


def _put(
    records: Repositories,
    enforced: EnforcedPool,
    schedule: Schedule,
    period: ActivePeriod,
    name: str,
    row: TrackedAllotment | None,
    now: datetime,
) -> None:
    agreement, level = schedule.agreement, period.level_at(now)
    terms: dict[str, Any] = {
        "identity": enforced.setup.identities.get(agreement.tenant, agreement.tenant),
        "end": period.end if period.end < FOREVER else None,
        "floor": level.floor,
        "peak": level.peak,
        "each": schedule.each,
        "over": False,
    }
    if row:
        records.allotments.change(row, **terms)
        return
    terms.update(agreement=agreement.key, part=schedule.part.name, tenant=agreement.tenant)
    row = TrackedAllotment(name=name, pool=enforced.pool.name, start=period.start, **terms)
    records.allotments.add(row)


def _end(records: Repositories, row: TrackedAllotment, now: datetime) -> None:
    was_ready = row.ready
    records.allotments.change(row, over=True, ready=False, owed=0, delivered=0)
    if row.phase is Phase.PLANNED:
        records.allotments.delete(row.name)
    if was_ready:
        notify_state_change(records, row, now)


def _name(schedule: Schedule, period: ActivePeriod, setup: Setup, stored: Container[str]) -> str:
    """Name an allotment. One that is stored keeps its name, under which jobs may be waiting."""
    key = schedule.pool.name, schedule.agreement.key, schedule.part.name, period.start
    plain, in_series = allotment_name(*key), name_in_series(*key)
    if plain in stored or in_series in stored:
        return plain if plain in stored else in_series
    return in_series if isinstance(setup, SlurmSetup) else plain
