"""Store a tenant's usage samples, and log a part that they put over its declaration."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache

import numpy as np

from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Version
from quartermaster.model.delivery.usage import REVIEW_DAYS, Sample, check_batch, check_samples
from quartermaster.model.errors import Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import to_instant
from quartermaster.model.units import conversion
from quartermaster.services.agreements.queries import own_agreement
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
    with site.snapshot() as records:
        agreement = own_agreement(records, caller, key, now)
        pools = {pool.name: pool for pool in records.pools.all()}
        versions = records.agreements.versions_of(agreement)
        check_samples(samples, agreement, now)
        found = by_series(key, versions, samples, units, pools)
        may_go_over = [
            series
            for series, amounts in found.items()
            if _exceeds(series, amounts, versions, pools[series.pool])
            and not _is_over(records, series, versions, pools[series.pool], now)
        ]
    with site.writing() as records:
        records.accounts.lock(agreement.tenant)
        if (current := own_agreement(records, caller, key, now)) != agreement:
            check_samples(samples, current, now)
            pools = {pool.name: pool for pool in records.pools.all()}
            found = by_series(key, records.agreements.versions_of(current), samples, units, pools)
        for series, amounts in found.items():
            records.usage.put(series, amounts)
        record_reply(records)
        records.commit()
    newly_over = []
    if may_go_over:
        # The report is stored, so it must not fail for the sake of a warning.
        with suppress(Unavailable), site.reading() as records:
            newly_over = [
                series
                for series in may_go_over
                if _is_over(records, series, versions, pools[series.pool], now)
            ]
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


def _exceeds(
    series: SeriesKey, amounts: Mapping[int, float], versions: Sequence[Version], pool: Pool
) -> bool:
    """Return whether any sample is above the declaration, which in most reports none is."""
    instants = np.array(sorted(amounts))
    batch = np.array([amounts[instant] for instant in instants.tolist()])
    return excess_of_part(versions, series.part, pool, instants, batch)[1].above_quantile > 0


def _is_over(
    records: Repositories, series: SeriesKey, versions: Sequence[Version], pool: Pool, now: datetime
) -> bool:
    stored = review_samples(records, series, review_start(now, REVIEW_DAYS))
    return excess_of_part(versions, series.part, pool, *stored)[1].over
