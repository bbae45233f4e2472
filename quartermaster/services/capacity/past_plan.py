"""What was booked in a pool in the past, rebuilt from the stored agreements."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby, islice, pairwise

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.errors import InvalidOffer, LimitReached
from quartermaster.model.pools import Pool
from quartermaster.planner.ledger import Ledger
from quartermaster.planner.step_budget import REQUEST_STEPS, StepBudget
from quartermaster.planner.timeline.outlook import Bucket, worst_of
from quartermaster.services.site import Site
from quartermaster.store.billing.export import BilledPeriod, billed_periods
from quartermaster.store.database import Repositories

# Each is read and planned again, so this bounds the time of a page.
MOST_AGREEMENTS = 500


def past_outlook(site: Site, pool: Pool, times: Sequence[datetime], now: datetime) -> list[Bucket]:
    """Return the totals between each time and the next, up to now, as booked at the end of each.

    Only leases and maintenance count. The list is empty if there are too many to read.
    """
    if now <= times[0]:
        return []
    edges = [*(time for time in times[:-1] if time < now), min(times[-1], now)]
    with site.snapshot() as records:
        found = billed_periods(records.connection, edges[0], edges[-1], None)
        lives = list(islice(found, MOST_AGREEMENTS + 1))
        if len(lives) > MOST_AGREEMENTS:
            return []
        windows = records.maintenance.between(pool.name, edges[0], edges[-1])
        # Need and maintenance are compared only where they hold at the same time.
        sides = (time for each in windows for time in (each.start, each.end or now))
        fine = sorted({*edges, *(time for time in sides if edges[0] < time < edges[-1])})
        booked = [each for life in lives for each in _booked(records, life, pool, fine[1:], now)]
    with suppress(LimitReached):
        pieces = [_with_maintenance(each, pool, windows) for each in _replay(pool, booked, fine)]
        groups = groupby(pieces, lambda piece: bisect_right(edges, piece.start))
        return [worst_of(list(group)) for _, group in groups]
    return []


def _with_maintenance(bucket: Bucket, pool: Pool, windows: Sequence[Maintenance]) -> Bucket:
    during = (each for each in windows if each.start <= bucket.start < (each.end or bucket.end))
    closed = min(sum(each.amount or pool.capacity for each in during), pool.capacity)
    # The replay knows neither the calibration nor the capacity of the time, so it could be wrong
    # to call the pool short for any other reason.
    is_certain = closed and bucket.exact and not pool.calibrates
    short = round_amount(max(bucket.needed - (pool.capacity - closed), 0)) if is_certain else 0
    return replace(bucket, maintenance=closed, free=max(bucket.free - closed, 0), short=short)


def _booked(
    records: Repositories, life: BilledPeriod, pool: Pool, ends: Sequence[datetime], now: datetime
) -> Iterator[tuple[range, Part, str]]:
    """Yield each version's parts in the pool, each with its buckets and its tenant."""
    agreement = records.agreements.get(life.key, now)
    if agreement is None or agreement.bid:
        return
    versions: list[Agreement] = records.agreements.all_versions(agreement)
    firsts = [bisect_left(ends, version.changed_at or life.start) for version in versions]
    # One that ran its course also counts in the bucket in which it ended.
    stopped = life.end if life.end and not (agreement.end and agreement.end <= life.end) else None
    last = bisect_left(ends, stopped) if stopped else len(ends)
    for version, span in zip(versions, pairwise([*firsts, last]), strict=True):
        for part in version.parts:
            if part.pool == pool.name and range(*span):
                yield range(*span), part, agreement.tenant


def _replay(
    pool: Pool, booked: Sequence[tuple[range, Part, str]], edges: Sequence[datetime]
) -> list[Bucket]:
    ledger, buckets = Ledger(pool), []
    ledger.limit(StepBudget(REQUEST_STEPS))
    changes = defaultdict[int, list[int]](list)
    for id, (span, _, _) in enumerate(booked):
        changes[span.start].append(id)
        changes[span.stop].append(id)
    for first, last in pairwise(sorted({0, len(edges) - 1, *changes})):
        for id in changes[first]:
            span, part, tenant = booked[id]
            if first in span:
                # The pool may since have lost the part's units or dimensions.
                with suppress(InvalidOffer):
                    ledger.add(id, part, tenant)
            else:
                ledger.remove(id)
        buckets += ledger.outlook(edges[first : last + 1], ())
    return buckets
