"""The stretches in which an enforced part got less than it was owed."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

from quartermaster.model.agreements.agreement import Agreement, State, earliest
from quartermaster.model.agreements.degradations import Cut, Degradation
from quartermaster.model.delivery.enforcement import Setup
from quartermaster.model.delivery.status import Cause, Lapse
from quartermaster.model.delivery.tracking import EnforcedPool, TrackedAllotment, Watch
from quartermaster.model.notifications import Event
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import format_time
from quartermaster.model.units import format_amount, format_with_units
from quartermaster.services.delivery.schedules import FOREVER, Schedule
from quartermaster.services.notifications.subscriptions import notify
from quartermaster.store.database import Repositories

# The time that a change may take to reach a back end.
GRACE = timedelta(seconds=5)


def lapses(
    records: Repositories, agreement_key: str, since: datetime, until: datetime
) -> list[Lapse]:
    """Return an agreement's lapses by part and start, cut to a span that is not in the future."""
    agreement = records.agreements.get(agreement_key, until)
    if agreement is None:
        return []
    first = since - GRACE if since.year > 1 else since
    found = []
    for pool, recorded in records.allotments.lapses.by_pool(agreement, first).items():
        enforced = _enforced(records, pool, until)
        if enforced and until - (seen := seen_until(records, agreement, enforced)) > GRACE:
            recorded = [
                replace(lapse, end=lapse.end or seen) if lapse.cause is Cause.BACK_END else lapse
                for lapse in recorded
            ]
            recorded += missed(records, agreement, enforced, max(seen, first), until)
        found += recorded
    found.sort(key=lambda lapse: (lapse.part, lapse.start))
    return [
        replace(lapse, start=max(lapse.start, since), end=lapse.end and min(lapse.end, until))
        for _, of_part in groupby(found, lambda lapse: lapse.part)
        for run in _runs(of_part)
        for lapse in run
        if lapse.cause is Cause.CAPACITY or (run[-1].end or until) - run[0].start > GRACE
        if lapse.start < until and since < (lapse.end or FOREVER)
    ]


def tell_of_shortfall(
    records: Repositories, agreement: Agreement, lapse: Lapse, units: str, now: datetime
) -> None:
    why = "Its back end did not deliver." if lapse.cause is Cause.BACK_END else "The pool is full."
    detail = (
        f'Part "{lapse.part}" has had {format_amount(lapse.delivered)} of the '
        f"{format_with_units(lapse.owed, units)} that it is assured of since "
        f"{format_time(lapse.start)}. {why}"
    )
    notify(records, agreement, Event.SHORTFALL, detail, now)


def newly_enforced(records: Repositories, pool: Pool, setup: Setup, now: datetime) -> EnforcedPool:
    """Return a pool that no reconciler has seen, as enforced since the settings last changed."""
    since = min([now, *(event.at for event in records.audit.latest(1, None, None, "site"))])
    return EnforcedPool(pool=pool, setup=setup, since=since, planned_at=since)


def seen_until(records: Repositories, agreement: Agreement, enforced: EnforcedPool) -> datetime:
    """Return the time up to which a reconciler has accounted for the agreement in this pool."""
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
    """Yield the lapses of a span in which no reconciler ran, and the back end stayed as seen."""
    pool, store = enforced.pool, records.allotments
    if agreement.version == 1 and until <= agreement.start:
        return
    life = store.watches.life_of(agreement.key)
    if life is None or not _was_observed(store.watches.get(pool.name, agreement.key), enforced):
        return
    tracked = [row for row in store.of_agreement(agreement.key) if row.pool == pool.name]
    # With the cuts that held then, which may have been lifted since.
    cuts: dict[str, list[Cut]] = {}
    for name, cut in records.degradations.shortened(agreement.key, since, until):
        cuts.setdefault(name, []).append(cut)
    degradations = tuple(
        Degradation(part=name, pool=pool.name, since=since, cause="", cuts=tuple(own))
        for name, own in cuts.items()
    )
    versions = records.agreements.all_versions(replace(agreement, degradations=degradations))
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
    for period in schedule.periods(since, until):
        if period.start >= until:
            return
        row = next((row for row in rows if row.runs_at(max(period.start, since))), None)
        delivered, acquired = (row.delivered, max(row.owed - row.floor, 0)) if row else (0, 0)
        for level in period.levels:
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
    """Whether it counts as active. An approval's time is not kept, so a pass must have seen it."""
    return watch.state is State.OBSERVED if watch else not enforced.pool.approval


def _enforced(records: Repositories, name: str, now: datetime) -> EnforcedPool | None:
    setup = records.settings.get().enforcement.get(name)
    pool = next((pool for pool in records.pools.all() if pool.name == name), None)
    if setup is None or pool is None:
        return None
    return records.allotments.pools.get(name) or newly_enforced(records, pool, setup, now)


def _runs(in_order: Iterator[Lapse]) -> Iterator[list[Lapse]]:
    """Group lapses that have no gap between them, cutting overlaps and joining equal neighbours."""
    run: list[Lapse] = []
    for lapse in in_order:
        reached = (run[-1].end or FOREVER) if run else lapse.start
        if (lapse.end or FOREVER) <= reached:
            continue
        if reached < lapse.start:
            yield run
            run = [lapse]
        elif run and replace(run[-1], start=lapse.start, end=lapse.end) == lapse:
            run[-1] = replace(run[-1], end=lapse.end)
        else:
            run.append(replace(lapse, start=reached))
    if run:
        yield run
