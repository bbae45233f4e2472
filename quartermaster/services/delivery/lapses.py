"""The stretches in which an enforced part got less than it was owed."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.agreements.degradations import Degradation
from quartermaster.model.delivery.status import Lapse
from quartermaster.model.delivery.tracking import EnforcedPool, TrackedAllotment, Watch
from quartermaster.services.delivery.schedules import FOREVER, Schedule
from quartermaster.store.database import Repositories

# The time that a change may take to reach a back end.
GRACE = timedelta(seconds=5)


def lapses(
    records: Repositories, agreement_key: str, since: datetime, until: datetime
) -> list[Lapse]:
    """By part and start, cut to the span. `until` must not be in the future."""
    agreement = records.agreements.get(agreement_key, until)
    if agreement is None:
        return []
    first = since - GRACE if since.year > 1 else since
    found = []
    for pool, recorded in records.allotments.lapses.by_pool(agreement, first).items():
        enforced = _enforced(records, pool, until)
        if enforced and until - (seen := seen_until(records, agreement, enforced)) > GRACE:
            recorded = [replace(lapse, end=lapse.end or seen) for lapse in recorded]
            recorded += missed(records, agreement, enforced, max(seen, first), until)
        found += recorded
    found.sort(key=lambda lapse: (lapse.part, lapse.start))
    return [
        replace(lapse, start=max(lapse.start, since), end=lapse.end and min(lapse.end, until))
        for _, of_part in groupby(found, lambda lapse: lapse.part)
        for run in _runs(of_part)
        if (run[-1].end or until) - run[0].start > GRACE
        for lapse in run
        if lapse.start < until and since < (lapse.end or FOREVER)
    ]


def enforced_since(records: Repositories, now: datetime) -> datetime:
    """For a pool that no reconciler has seen yet: when the settings last changed."""
    return min([now, *(event.at for event in records.audit.latest(1, None, None, "site"))])


def seen_until(records: Repositories, agreement: Agreement, enforced: EnforcedPool) -> datetime:
    """Up to when a reconciler has accounted for the agreement in this pool."""
    if watch := records.allotments.watches.get(enforced.pool.name, agreement.key):
        return max(watch.seen_at, enforced.planned_at)
    # One that has no entries left came and went while no reconciler ran.
    is_new = records.entries.owned_by(agreement.key)
    return max(agreement.created_at, enforced.planned_at if is_new else enforced.since)


def missed(
    records: Repositories,
    agreement: Agreement,
    enforced: EnforcedPool,
    since: datetime,
    until: datetime,
) -> Iterator[Lapse]:
    """For a span in which no reconciler ran, so that the back end stayed as it was last seen."""
    pool, store = enforced.pool, records.allotments
    if agreement.version == 1 and until <= agreement.start:
        return
    life = store.watches.life_of(agreement.key)
    if life is None or not _was_observed(store.watches.get(pool.name, agreement.key), enforced):
        return
    tracked = [row for row in store.of_agreement(agreement.key) if row.pool == pool.name]
    # With the cuts that held then, which may have been lifted since.
    degradations = tuple(
        Degradation(
            part=part, pool=pool.name, since=since, cause="", cuts=tuple(c for _, c in cuts)
        )
        for part, cuts in groupby(
            sorted(records.degradations.shortened(agreement.key, since, until), key=itemgetter(0)),
            itemgetter(0),
        )
    )
    versions = records.agreements.as_it_was(replace(agreement, degradations=degradations))
    ends = [*(version.changed_at for version in versions[1:]), life.ended_at]
    for version, end in zip(versions, ends, strict=True):
        first = max(since, version.changed_at or since)
        version = replace(version, termination_time=earliest(life.termination_time, end))
        for part in version.parts:
            if part.pool == pool.name:
                schedule = Schedule(version, part, pool, enforced.setup.clean_up_time)
                rows = [row for row in tracked if row.part == part.name and not row.over]
                yield from _missed_by(schedule, rows, first, until)


def _missed_by(
    schedule: Schedule, rows: list[TrackedAllotment], since: datetime, until: datetime
) -> Iterator[Lapse]:
    for stay in schedule.periods(since, until):
        if stay.start >= until:
            return
        row = next((row for row in rows if row.runs_at(max(stay.start, since))), None)
        delivered, acquired = (row.delivered, max(row.owed - row.floor, 0)) if row else (0, 0)
        for level in stay.levels:
            owed = level.floor + level.extra(acquired)
            if delivered < owed and since < level.end and level.start < until:
                yield Lapse(
                    part=schedule.part.name,
                    start=max(level.start, since),
                    end=level.end if level.end <= until else None,
                    owed=owed,
                    delivered=delivered,
                )


def _was_observed(watch: Watch | None, enforced: EnforcedPool) -> bool:
    """The time of an approval is not kept, so nothing is owed until a reconciler has seen it."""
    return watch.state is State.OBSERVED if watch else not enforced.pool.approval


def _enforced(records: Repositories, name: str, now: datetime) -> EnforcedPool | None:
    setup = records.settings.get().enforcement.get(name)
    pool = next((pool for pool in records.pools.all() if pool.name == name), None)
    if setup is None or pool is None:
        return None
    if known := records.allotments.pools.get(name):
        return known
    since = enforced_since(records, now)
    return EnforcedPool(pool=pool, setup=setup, since=since, planned_at=since)


def _runs(in_order: Iterator[Lapse]) -> Iterator[list[Lapse]]:
    """Lapses with no gap between them. Overlaps are cut off, and equal neighbours joined."""
    run: list[Lapse] = []
    for lapse in in_order:
        reached = (run[-1].end or FOREVER) if run else lapse.start
        if (lapse.end or FOREVER) <= reached:
            continue
        if reached < lapse.start:
            yield run
            run = [lapse]
        elif run and (run[-1].owed, run[-1].delivered) == (lapse.owed, lapse.delivered):
            run[-1] = replace(run[-1], end=lapse.end)
        else:
            run.append(replace(lapse, start=reached))
    if run:
        yield run
