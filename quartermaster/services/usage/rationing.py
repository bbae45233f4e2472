"""Work out each part's share of a pool if it were rationed at its latest samples."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np

from quartermaster.forecast.overuse import LONGEST_GAP
from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.delivery.usage import Share
from quartermaster.model.errors import unknown_pool
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import NEVER, to_time
from quartermaster.planner.overload.rationing import Claim, ration
from quartermaster.planner.probability.declarations import declared_in
from quartermaster.services.site import Site
from quartermaster.services.usage.stored_usage import read_usage
from quartermaster.store.database import Repositories
from quartermaster.store.usage.series import SeriesKey


class Latest(NamedTuple):
    series: SeriesKey
    instant: int
    amount: float


@dataclass(frozen=True)
class PartShare:
    """One part's claim on a pool, and the share that it would be served."""

    agreement: Agreement
    part: str
    claim: Claim
    share: Share


def pool_shares(site: Site, name: str, now: datetime) -> tuple[Pool, list[PartShare]]:
    with site.reading() as records:
        pools = {pool.name: pool for pool in records.pools.all()}
        if name not in pools:
            raise unknown_pool(name, pools)
        latest = _latest(records, name)
        return pools[name], _portions(records, pools[name], latest, now)


def own_shares(
    records: Repositories, agreement: Agreement, now: datetime
) -> dict[tuple[str, str], Share]:
    """Return the agreement's shares, by part and pool."""
    shares: dict[tuple[str, str], Share] = {}
    for pool in records.pools.all():
        if agreement.state is not State.OBSERVED or pool.name not in agreement.pools:
            continue
        latest = _latest(records, pool.name)
        if math.fsum(sample.amount for sample in latest) <= pool.capacity:
            # Everyone is served in full, so the others' terms need not be read.
            latest = [sample for sample in latest if sample.series.agreement == agreement.key]
        for portion in _portions(records, pool, latest, now):
            if portion.agreement.key == agreement.key:
                shares[portion.part, pool.name] = portion.share
    return shares


def _latest(records: Repositories, pool: str) -> list[Latest]:
    """Return each series' newest sample near the pool's newest, a measured one if there is one."""
    since, found = records.usage.newest(pool) - LONGEST_GAP, []
    for key, usage in read_usage(
        records, pool, records.usage.with_usage(pool, since), since, NEVER
    ):
        steps = usage.measured.between(since, NEVER) or usage.steps.between(since, NEVER)
        if steps:
            found.append(Latest(key, int(steps.starts[-1]), float(steps.used[-1])))
    return found


def _portions(
    records: Repositories, pool: Pool, latest: list[Latest], now: datetime
) -> list[PartShare]:
    priorities = records.settings.get().priorities
    claimants, claims = [], []
    for key, samples in groupby(latest, lambda sample: sample.series.agreement):
        agreement = records.agreements.get(key, now)
        if agreement is None or agreement.state is not State.OBSERVED:
            continue
        versions = records.agreements.versions_of(agreement)
        for series, instant, amount in samples:
            floor, _, peak = declared_in(versions, series.part, pool, np.array([instant]))
            priority = priorities.get(agreement.tenant, 0)
            claims.append(Claim(amount, floor.item(), peak.item(), priority))
            claimants.append((agreement, series.part, to_time(instant)))
    return [
        PartShare(agreement, part, claim, Share(time, claim.demand, served))
        for (agreement, part, time), claim, served in zip(
            claimants, claims, ration(pool.capacity, claims), strict=True
        )
    ]
