"""Release bookings that were measured as idle, after a notice, in the pools that ask for it."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from quartermaster.market.pricing import cost, period_after
from quartermaster.model import limits
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Agreement, Offer, State, earliest, end_of
from quartermaster.model.agreements.degradations import Cut
from quartermaster.model.agreements.idleness import IdleNotice
from quartermaster.model.agreements.parts import Part, Recurrence
from quartermaster.model.billing.prices import Price
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.notices import NoticeKind
from quartermaster.model.notifications import Event
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import NEVER, to_instant, to_time
from quartermaster.model.time.occurrences import occurrences
from quartermaster.model.time.text import describe_length, format_time
from quartermaster.planner.overload.victim_selection import outside
from quartermaster.services.agreements.changes import amend
from quartermaster.services.agreements.holds import entries_in_slot
from quartermaster.services.agreements.lifetime import end
from quartermaster.services.billing import payments
from quartermaster.services.delivery.schedules import FOREVER, Schedule
from quartermaster.services.notifications.personal import tell
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.services.short_transactions import loading_outside_locks
from quartermaster.services.site import Site
from quartermaster.services.unit_of_work import UnitOfWork
from quartermaster.services.usage.stored_usage import usage_of
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey

log = logging.getLogger(__name__)

# An older measurement does not say that a booking is idle now.
_FRESH_FOR = timedelta(minutes=2)


@dataclass(frozen=True)
class _Step:
    """What is due for an agreement in a pool."""

    agreement: Agreement
    # The notice to give. None withdraws the one that stands.
    notice: IdleNotice | None = None
    releases: bool = False


def release_idle(site: Site, now: datetime) -> None:
    """Give notice to idle bookings, withdraw it from those in use again, and release the rest."""
    with site.reading() as records:
        pools = records.settings.get().idle_release
        begun = [
            (key, pool) for pool in pools for key in records.allotments.watches.begun(pool, now)
        ]
    for key, pool in begun:
        try:
            with site.snapshot() as records:
                step = _due(records, key, pool, now)
            if step:
                _take_step(site, step.agreement, pool, now)
        except Unavailable:
            raise
        except Exception:
            # One agreement must not hold up those after it.
            log.exception(LogEvent("duty_failed", duty="release_idle", agreement=key))


@loading_outside_locks
def _take_step(site: Site, seen: Agreement, pool: str, now: datetime) -> None:
    with site.transaction(now, seen.tenant) as work:
        work.lock({*seen.pools, *(entry.pool for entry in entries_in_slot(work, seen.key))})
        work.records.clock.check()
        # Another server, a reading or the tenant may have come between.
        step = _due(work.records, seen.key, pool, now)
        if step is None or step.agreement.version != seen.version:
            return
        work.records.idle_notices.put(seen.key, pool, step.notice)
        if step.notice:
            _give_notice(work, step.agreement, pool, step.notice)
        elif step.releases:
            _release(work, step.agreement, pool)
        work.commit()


def _due(records: Repositories, key: str, pool_name: str, now: datetime) -> _Step | None:
    rule = records.settings.get().idle_release.get(pool_name)
    pool = next((pool for pool in records.pools.all() if pool.name == pool_name), None)
    agreement = records.agreements.get(key, now)
    if not (rule and pool and agreement and agreement.state is State.OBSERVED):
        return None
    notice = records.idle_notices.get(key, pool_name)
    since = notice.given_at - _FRESH_FOR if notice else now - rule.after - _FRESH_FOR
    idle_since, measured_until = _idle_span(records, agreement, pool, since, now)
    if notice:
        if idle_since > notice.given_at:
            return _Step(agreement)
        is_over = measured_until >= max(notice.release_at, now - _FRESH_FOR)
        return _Step(agreement, releases=True) if is_over else None
    if measured_until - idle_since < rule.after or measured_until < now - _FRESH_FOR:
        return None
    notice = IdleNotice(now, now + rule.notice)
    ends = (_occurrence_end(agreement, part, pool, now) for part in _running(agreement, pool, now))
    is_worth_it = notice.release_at < min(max(ends), agreement.termination_time or FOREVER)
    return _Step(agreement, notice) if is_worth_it else None


def _idle_span(
    records: Repositories, agreement: Agreement, pool: Pool, since: datetime, now: datetime
) -> tuple[datetime, datetime]:
    """Return the latest unbroken time, from `since` on, in which the booking was measured as idle.

    Without any, the span is empty and lies in the far future.
    """
    running = _running(agreement, pool, now)
    if not running or agreement.bid or agreement.sites or agreement.degradations:
        return FOREVER, FOREVER
    starts, measured_until = [since], now
    # Time in which the site fell short says nothing about the tenant.
    lapses = records.allotments.lapses.in_pool(pool.name, since, now)
    for part in agreement.parts:
        series = SeriesKey(agreement.key, part.name, part.placed_in)
        steps = usage_of(records, series, to_instant(since)).measured
        steps = steps.between(to_instant(since), NEVER)
        # Use of any of its parts, in any pool, is use of the booking.
        starts += map(to_time, steps.ends[(steps.wanted > 0) | (steps.highest > 0)][-1:].tolist())
        if part not in running:
            continue
        if not len(steps):
            return FOREVER, FOREVER
        after_gaps = np.flatnonzero(np.append(True, steps.starts[1:] != steps.ends[:-1]))
        periods = Schedule(agreement, part, pool).periods(since, now)
        starts += [
            to_time(int(steps.starts[after_gaps[-1]])),
            next((period.start for period in periods if now < period.end), FOREVER),
            *(each.end or FOREVER for each in lapses.get(PartKey(agreement.key, part.name), ())),
        ]
        measured_until = min(measured_until, to_time(int(steps.ends[-1])))
    return max(starts), measured_until


def _running(agreement: Agreement, pool: Pool, now: datetime) -> list[Part]:
    here = (part for part in agreement.parts if part.pool == pool.name)
    return [p for p in here if (first := next(occurrences(p, now), None)) and first.start <= now]


def _occurrence_end(agreement: Agreement, part: Part, pool: Pool, now: datetime) -> datetime:
    """Return when a series' occurrence ends or, for a running part that is no series, its run."""
    if part.recurrence is Recurrence.NONE:
        period = Schedule(replace(agreement, termination_time=None), part, pool).next_period(now)
        return period.end if period else now
    return next(occurrences(part, now)).end or FOREVER


def _give_notice(work: UnitOfWork, agreement: Agreement, pool: str, notice: IdleNotice) -> None:
    idle_for = describe_length(work.records.settings.get().idle_release[pool].after)
    detail = (
        f'Nothing has used it in the pool "{pool}" for {idle_for}. Unless it is used by '
        f"{format_time(notice.release_at)}, the occurrence under way will be released."
    )
    notify(work.records, agreement, Event.IDLE, detail, work.now)
    tell(
        work.records, agreement, NoticeKind.UNUSED, "is idle and will be released", detail, work.now
    )
    work.audit("site", "agreement.idle", agreement.key, detail)


def _release(work: UnitOfWork, agreement: Agreement, pool_name: str) -> None:
    """Hand back the occurrence under way, and end the agreement if nothing is left of it."""
    pool, now, last = work.pools[pool_name], work.now, agreement.last_moment or FOREVER
    running = _running(agreement, pool, now)
    parts = tuple(
        _paused(part, now, _occurrence_end(agreement, part, pool, now)) if part in running else part
        for part in agreement.parts
    )
    reason = f'The site released it because nothing used it in the pool "{pool_name}".'
    if not any((first := next(occurrences(p, now), None)) and first.start < last for p in parts):
        end(work, agreement, State.TERMINATED, reason)
        tell(work.records, agreement, NoticeKind.UNUSED, "was released", reason, now)
        work.audit("site", "agreement.release", agreement.key, reason)
        return
    terms = Offer(
        parts,
        zone_rules=agreement.zone_rules,
        foreign=agreement.foreign,
        ignored=agreement.ignored,
    )
    # What is held for a change of the old version goes too.
    payments.release_holds(work, entries_in_slot(work, agreement.key))
    note = f'The site released the occurrence under way in the pool "{pool_name}", as it was idle.'
    price = _at_agreed_rates(agreement, parts, now)
    amend(work, Account(agreement.tenant), agreement.key, terms, price, note, "agreement.release")
    tell(work.records, agreement, NoticeKind.UNUSED, "has lost an idle occurrence", note, now)


def _paused(part: Part, now: datetime, until: datetime) -> Part:
    if len(part.skips) + len(part.spikes) >= limits.DEVIATIONS - 1:
        # Earlier versions keep the skips that have passed.
        part = replace(part, skips=tuple(skip for skip in part.skips if now < skip.end))
    return outside(part, [Cut(now, None if until == FOREVER else until, 0)]) or part


def _at_agreed_rates(agreement: Agreement, parts: tuple[Part, ...], now: datetime) -> Price | None:
    """Price what is left without today's tariff, since the tenant did not ask for the change."""
    if not ((price := agreement.price) and price.basis):
        return price
    last = earliest(end_of(parts), agreement.expiration_time)
    until = period_after(now, last) if price.per else last or price.basis.end
    basis = replace(price.basis, start=now, end=until)
    return replace(price, amount=cost(parts, basis, now, until), basis=basis)
