"""Every shortfall in a span: recorded lapses, missed starts, and floors that a cut took."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.agreements.agreement import Agreement, earliest
from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.report import DEGRADATION, ReportedShortfall
from quartermaster.model.delivery.status import Cause
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import Span, joined, to_instant, to_time
from quartermaster.services.delivery.lapses import GRACE, lapses
from quartermaster.services.delivery.schedules import Schedule
from quartermaster.services.usage.history import PoolHistory
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.report import (
    BookedAgreement,
    agreements_with_cuts,
)


def parts_in_force(
    booked: BookedAgreement, start: datetime, end: datetime
) -> Iterator[tuple[Agreement, Part, datetime, datetime]]:
    """Yield each version's parts at this site, with the time in a span for which they hold."""
    versions, life = booked
    for version, until in zip(versions, [*(v.changed_at for v in versions[1:]), end], strict=True):
        for part in version.parts:
            opens = max(start, life.start, version.changed_at or start, part.start)
            closes = earliest(end, life.end, until, part.end) or end
            if opens < closes and part.name not in version.sites:
                yield version, part, opens, closes


def pool_shortfalls(
    records: Repositories,
    history: PoolHistory,
    agreements: Sequence[BookedAgreement],
    now: datetime,
) -> list[ReportedShortfall]:
    """Return a pool's shortfalls, cut to the history's span. One that goes on now has no end."""
    pool, start, end = history.pool, history.start, history.end
    is_unwatched = pool.name in records.settings.get().enforcement and (
        (seen := records.allotments.pools.get(pool.name)) is None or end - seen.planned_at > GRACE
    )
    found = [
        replace(
            _shortfall(each.agreement, each.part, each.start, each.end, each.cause.value),
            end=None if each.is_open else each.end,
            short_by=round_amount(each.owed - each.delivered),
            self_reported=each.self_reported,
        )
        for each in history.shortfalls
        if not (is_unwatched and each.cause is Cause.BACK_END)
    ]
    degraded = agreements_with_cuts(records.connection, start)
    # Just past now, which tells what goes on from what has this moment ended.
    until = now + timedelta.resolution
    for booked in agreements:
        latest, more = booked.versions[-1], list[ReportedShortfall]()
        if is_unwatched and any(pool.name in version.pools for version in booked.versions):
            more += _back_end_lapses(records, booked, pool, start, until)
        if latest.key in degraded and not latest.preemptible and not latest.bid:
            more += _cut_floors(records, booked, pool, start, until)
        found += (
            replace(each, end=min(each.end, end) if each.end and each.end <= now else None)
            for each in more
            if each.start < end or each.start == end == now
        )
    return found


def _shortfall(
    agreement: Agreement, part: str, start: datetime, end: datetime, cause: str, short_by: float = 0
) -> ReportedShortfall:
    return ReportedShortfall(
        tenant=agreement.tenant,
        agreement=agreement.agreement_id,
        key=agreement.key,
        part=part,
        start=start,
        end=end,
        short_by=round_amount(short_by),
        cause=cause,
    )


def _back_end_lapses(
    records: Repositories, booked: BookedAgreement, pool: Pool, start: datetime, until: datetime
) -> Iterator[ReportedShortfall]:
    """Yield the recorded lapses, and those since the reconciler last ran."""
    for lapse in lapses(records, booked.life.key, start, until):
        if lapse.cause is not Cause.BACK_END:
            continue
        for version, part, opens, closes in parts_in_force(booked, lapse.start, lapse.end or until):
            if (part.name, part.pool) == (lapse.part, pool.name):
                short_by = lapse.owed - lapse.delivered
                yield _shortfall(version, part.name, opens, closes, lapse.cause.value, short_by)


def _cut_floors(
    records: Repositories, booked: BookedAgreement, pool: Pool, start: datetime, until: datetime
) -> Iterator[ReportedShortfall]:
    spans: dict[tuple[str, float], list[Span]] = defaultdict(list)
    for name, cut in records.degradations.shortened(booked.life.key, start, until):
        for version, part, opens, closes in parts_in_force(booked, cut.start, cut.end or until):
            if (part.name, part.pool) != (name, pool.name):
                continue
            schedule = Schedule(replace(version, termination_time=closes), part, pool)
            for level in (lv for period in schedule.periods(opens, closes) for lv in period.levels):
                if level.floor > cut.left:
                    span = to_instant(max(level.start, opens)), to_instant(level.end)
                    spans[name, level.floor - cut.left].append(span)
    latest = booked.versions[-1]
    for (name, short_by), own in spans.items():
        for first, last in joined(own):
            yield _shortfall(latest, name, to_time(first), to_time(last), DEGRADATION, short_by)
