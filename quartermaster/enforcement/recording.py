"""Recording what a pass found: deliveries, lapses and the pool's health."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.enforcement.backend import ActualState
from quartermaster.enforcement.passes import Pass
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment, round_amount
from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.notifications import Event
from quartermaster.services.delivery.lapses import GRACE, tell_of_shortfall
from quartermaster.services.delivery.status import FAILED_PASS, deliveries_in
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

log = logging.getLogger(__name__)

_REFUNDED_EVERY = timedelta(hours=1)


def record_losses(run: Pass, actual: Mapping[str, ActualState]) -> None:
    """Record a lapse for what vanished from the back end, counted from when it was last seen."""
    losses = []
    for row in run.in_phase(Phase.PROVIDED):
        left = round_amount(actual[row.name].amount) if row.name in actual else 0
        if left < row.delivered and left < (owed := run.owed(row)):
            since = max(run.enforced.checked_at or run.now, row.start)
            log.warning(LogEvent("allotment_lost", pool=row.pool, allotment=row.name, left=left))
            lapse = Lapse(part=row.part, start=since, end=run.now, owed=owed, delivered=left)
            losses.append((row, lapse))
    if losses:
        with run.writing() as records:
            for row, lapse in losses:
                records.allotments.lapses.add(row.pool, row.agreement, lapse)


def record(run: Pass) -> None:
    name, now = run.pool.name, run.now
    with run.writing() as records:
        store = records.allotments
        for row in run.rows:
            owed, delivered, was_ready = run.owed(row), _delivered(run, row), row.ready
            ready = row.runs_at(now) and row.peak > 0 and delivered >= row.floor
            ready = ready and (delivered > 0 or row.agreement not in run.bids)
            store.change(row, owed=owed, delivered=delivered, ready=ready)
            if ready != was_ready:
                notify_state_change(records, row, now)
        _record_lapses(records, run)
        before = store.pools.get(name) or run.enforced
        failed = (f"{row.name}: {row.problem}" for row in run.rows if row.problem)
        problem = run.problem or next(failed, None)
        if run.problem and run.problem != before.problem:
            log.warning(LogEvent("enforcement_failed", pool=name, message=run.problem))
        checked_at = now if run.has_report else before.checked_at
        store.pools.put(replace(before, planned_at=now, checked_at=checked_at, problem=problem))
        if before.retiring and not run.rows:
            retire(records, name)
        _ask_for_refunds(records, run)


def record_failure(site: Site, pool: str, error: Exception) -> None:
    """Show that a pass did not finish. The error's text, which can hold a secret, is left out."""
    problem = f"{FAILED_PASS} with {type(error).__name__}. The server's log has the details."
    with suppress(Unavailable), site.writing() as records:
        if (known := records.allotments.pools.lock(pool)) and known.problem != problem:
            records.allotments.pools.put(replace(known, problem=problem))
            records.commit()


def record_rest(run: Pass) -> None:
    """Record a pass that saw every agreement and had nothing to ask of the back end."""
    with run.writing() as records:
        pools = records.allotments.pools
        pools.put(replace(pools.get(run.pool.name) or run.enforced, planned_at=run.now))


def retire(records: Repositories, pool: str) -> None:
    records.allotments.watches.clear(pool)
    records.allotments.pools.delete(pool)


def notify_state_change(records: Repositories, row: TrackedAllotment, now: datetime) -> None:
    if agreement := records.agreements.get(row.agreement, now):
        states = (d.state for d in deliveries_in(records, agreement, now) if d.part == row.part)
        detail = f'Part "{row.part}" is {next(states, "Completed")}.'
        notify(records, agreement, Event.SERVICE_STATE_CHANGED, detail, now)


def _delivered(run: Pass, row: TrackedAllotment) -> float:
    if row.phase is not Phase.PROVIDED or row.over:
        return 0
    if not run.has_report:
        # A back end that does not answer is taken to have what it had.
        return row.delivered
    found = run.actual.get(row.name)
    return min(round_amount(found.amount), row.held) if found and found.intact else 0


def _owed_and_delivered(run: Pass, row: TrackedAllotment) -> tuple[float, float]:
    """Return what the back end must deliver of the assured demand, and what it does."""
    burst = run.burst_of(row)
    owed = round_amount(row.floor + min(burst.granted, burst.assured)) if burst else row.owed
    if row.delivered < min(row.owed, owed) or not run.is_self_service:
        return owed, row.delivered
    reading = run.readings.get(row.name)
    is_blocked = reading is not None and reading.available < min(owed, reading.demand)
    return owed, round_amount(reading.available) if reading and is_blocked else owed


def _record_lapses(records: Repositories, run: Pass) -> None:
    store, name = records.allotments.lapses, run.pool.name
    lacking = {
        (row.agreement, row.part): amounts
        for row in run.rows
        if (amounts := _owed_and_delivered(run, row))[1] < amounts[0] and not run.enforced.retiring
    }
    for (key, part), lapse in store.open_in(name).items():
        if lacking.get((key, part)) == (lapse.owed, lapse.delivered):
            del lacking[key, part]
            is_news = run.enforced.planned_at <= lapse.start + GRACE < run.now
            if is_news and (agreement := records.agreements.get(key, run.now)):
                tell_of_shortfall(records, agreement, lapse, run.pool.units, run.now)
        else:
            store.close(name, key, part, run.now)
    for (key, part), (owed, delivered) in lacking.items():
        lapse = Lapse(part=part, start=run.now, end=None, owed=owed, delivered=delivered)
        store.add(name, key, lapse)


def _ask_for_refunds(records: Repositories, run: Pass) -> None:
    """Have the bank settle each lapse that has begun to count, ended or lasted another hour."""
    before, now = run.enforced.planned_at, run.now
    for key, lapses in records.allotments.lapses.in_pool(run.pool.name, before, now).items():
        for lapse in (each for each in lapses if each.cause is Cause.BACK_END):
            hours = [(time - lapse.start - GRACE) // _REFUNDED_EVERY for time in (before, now)]
            if hours[1] >= 0 and (lapse.end or hours[0] < hours[1]):
                records.bank.make_due(key.agreement, now)
                break
