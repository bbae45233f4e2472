"""Store a tenant's usage samples, and log a part that they put over its declaration."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache

import numpy as np

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Version
from quartermaster.model.delivery.usage import REVIEW_DAYS, Sample, check_batch, check_samples
from quartermaster.model.log_events import LogEvent
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import to_instant
from quartermaster.model.units import conversion
from quartermaster.services.agreements.queries import own_agreement, tenant_to_lock
from quartermaster.services.repeats import record_reply
from quartermaster.services.site import Site
from quartermaster.services.usage.review import excess_of_part, review_samples, review_start
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey

log = logging.getLogger(__name__)


def report_usage(
    site: Site,
    caller: Account,
    key: str,
    samples: Sequence[Sample],
    units: str | None,
    now: datetime,
) -> None:
    """Store all the samples or none. `units` of None means those of each part's pool."""
    check_batch(len(samples))
    tenant = tenant_to_lock(site, caller, key, now)
    with site.writing() as records:
        records.accounts.lock(tenant)
        agreement = own_agreement(records, caller, key, now)
        check_samples(samples, agreement, now)
        pools = {pool.name: pool for pool in records.pools.all()}
        versions = records.agreements.versions_of(agreement)
        newly_over = [
            series
            for series, amounts in by_series(key, versions, samples, units, pools).items()
            if _store(records, series, amounts, versions, pools[series.pool], now)
        ]
        record_reply(records)
        records.commit()
    for series in newly_over:
        log.warning(
            LogEvent(
                "usage_over_declaration",
                tenant=agreement.tenant,
                agreement=series.agreement,
                part=series.part,
                pool=series.pool,
            ),
        )


def by_series(
    key: str,
    versions: Sequence[Version],
    samples: Sequence[Sample],
    units: str | None,
    pools: Mapping[str, Pool],
) -> dict[SeriesKey, dict[int, float]]:
    """Group samples by part and by the pool that it was in then, among the site's pools."""
    placements: dict[str, list[tuple[datetime, str]]] = defaultdict(list)
    for version in versions:
        for part in version.parts:
            if part.pool in pools:
                placements[part.name].append((version.since, part.placed_in))
    found: dict[SeriesKey, dict[int, float]] = defaultdict(dict)
    factor = cache(lambda pool: float(conversion(units, pools[pool].units)))
    for sample in samples:
        moves = placements[sample.part]
        pool = next((p for since, p in reversed(moves) if since <= sample.time), moves[0][1])
        amount = sample.amount * factor(pool)
        found[SeriesKey(key, sample.part, pool)][to_instant(sample.time)] = amount
    return found


def _store(
    records: Repositories,
    series: SeriesKey,
    amounts: Mapping[int, float],
    versions: Sequence[Version],
    pool: Pool,
    now: datetime,
) -> bool:
    """Store the samples, and return whether they put the part over its declaration."""

    def is_over() -> bool:
        stored = review_samples(records, series, review_start(now, REVIEW_DAYS))
        return excess_of_part(versions, series.part, pool, *stored)[1].over

    # Most reports are within the declaration, and need no look at what is stored.
    instants = np.array(sorted(amounts))
    batch = np.array([amounts[instant] for instant in instants.tolist()])
    _, found = excess_of_part(versions, series.part, pool, instants, batch)
    may_go_over = found.above_quantile > 0 and not is_over()
    records.usage.put(series, amounts)
    return may_go_over and is_over()
