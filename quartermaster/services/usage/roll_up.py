"""Pack samples into days, and average old days, so that storage grows slowly."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from quartermaster.model.delivery.usage_steps import UsageSource
from quartermaster.model.time.instants import DAY, HOUR, NEVER, to_instant
from quartermaster.services.site import Site
from quartermaster.services.usage.stored_usage import live_steps, usage_of
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey, chunks

# A tenant's samples stay as they were sent for longer than a usual review looks back.
_REPORTS_KEPT = 35 * DAY
# A month's report has two weeks in which to see all of that month in detail.
_DETAIL_KEPT = 45 * DAY
_DAYS_AT_ONCE = 25


def roll_up(site: Site, now: datetime) -> None:
    """Roll up every pool's usage, in short transactions."""
    instant = to_instant(now)
    midnight, hour = instant // DAY * DAY, (instant - HOUR // 2) // HOUR * HOUR
    with site.reading() as records:
        pools = records.usage.pools()
    for pool in pools:
        with site.reading() as records:
            live = records.usage.oldest(UsageSource.LIVE, pool, hour)
            reported = records.usage.oldest(UsageSource.TENANT, pool, midnight - _REPORTS_KEPT)
        backlog = (hour - min(live.values(), default=hour)) // DAY + 1
        for keys in chunks(sorted(live), max(_DAYS_AT_ONCE // backlog, 1)):
            with pool_turn(site, pool) as records:
                _pack_readings(records, pool, keys, hour)
        for key in reported:
            with pool_turn(site, pool) as records:
                _pack_reports(records, key, midnight - _REPORTS_KEPT, now)
        count = _DAYS_AT_ONCE
        while count == _DAYS_AT_ONCE:
            with pool_turn(site, pool) as records:
                count = records.usage.days.average_some(pool, midnight - _DETAIL_KEPT, count)


@contextmanager
def pool_turn(site: Site, pool: str) -> Iterator[Repositories]:
    """Run one of many transactions under a pool's lock, commit it, and let others have a turn."""
    with site.writing() as records:
        began = time.monotonic()
        records.clock.check()
        records.pools.lock([pool])
        yield records
        records.commit()
    # Other processes poll for SQLite's write lock, and would starve without a gap.
    time.sleep(time.monotonic() - began)


def _pack_readings(
    records: Repositories, pool: str, keys: Sequence[SeriesKey], before: int
) -> None:
    ids = records.usage.ids(keys)
    found = live_steps(records, pool, list(ids.values()), -NEVER, before)
    old = {k: found[id].where(found[id].starts < before) for k, id in ids.items() if id in found}
    records.usage.days.put(UsageSource.LIVE, old)
    records.usage.forget(UsageSource.LIVE, list(ids.values()), before)


def _pack_reports(records: Repositories, key: SeriesKey, before: int, now: datetime) -> None:
    if agreement := records.agreements.get(key.agreement, now):
        records.accounts.lock(agreement.tenant)
        steps = usage_of(records, key, before, before).reported
        records.usage.days.put(UsageSource.TENANT, {key: steps.where(steps.starts < before)})
        records.usage.forget(UsageSource.TENANT, list(records.usage.ids([key]).values()), before)
