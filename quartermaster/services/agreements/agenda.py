"""What is reserved in a span, occurrence by occurrence."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Agreement, State, Version, earliest
from quartermaster.model.agreements.degradations import Maintenance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.time.occurrences import Occurrence, occurrences
from quartermaster.services.site import Site
from quartermaster.store.billing.export import BilledPeriod, billed_periods, every_pool
from quartermaster.store.database import Repositories

# Each is read and unrolled by itself, so this bounds the time of a request.
MOST_AGREEMENTS = 2_000


@dataclass(frozen=True)
class Reserved:
    agreement: Agreement
    part: Part
    occurrence: Occurrence


@dataclass(frozen=True)
class Agenda:
    # By start.
    reserved: list[Reserved]
    windows: list[Maintenance]
    # By pool.
    units: dict[str, str]
    # False if a limit left some out.
    is_whole: bool


def read_agenda(
    site: Site, caller: Account, start: datetime, end: datetime, now: datetime, limit: int
) -> Agenda:
    """Return the first `limit` occurrences that touch the span, each from its own start.

    An operator gets everyone's, and maintenance. The past is as it was agreed then.
    """
    tenant = None if caller.role is Role.OPERATOR else caller.name
    with site.snapshot() as records:
        found = _lives(records, tenant, start, end, now)
        streams = [
            _reserved(agreement, version, part, until, life, start, end)
            for life in found[:MOST_AGREEMENTS]
            if (agreement := records.agreements.get(life.key, now)) and not agreement.bid
            for version, until in _terms(records, agreement)
            for part in version.parts
        ]
        windows = [] if tenant else [w for w in records.maintenance.current(start) if w.start < end]
        units = {name: pool.units for name, pool in every_pool(records.connection).items()}
    merged = heapq.merge(*streams, key=lambda each: each.occurrence.start)
    reserved = list(islice(merged, limit + 1))
    is_whole = len(found) <= MOST_AGREEMENTS and len(reserved) <= limit
    return Agenda(reserved[:limit], windows, units, is_whole)


def _lives(
    records: Repositories, tenant: str | None, start: datetime, end: datetime, now: datetime
) -> list[BilledPeriod]:
    pending = (
        BilledPeriod(each.key, each.start, each.end)
        for each in records.agreements.known_to(tenant, now)
        if each.state is State.PENDING and not each.place
        if each.start < end and _outlasts(each.end, start)
    )
    return [*pending, *billed_periods(records.connection, start, end, tenant)]


def _terms(
    records: Repositories, agreement: Agreement
) -> Iterator[tuple[Version, datetime | None]]:
    """Pair each version with the time at which the next replaced it."""
    versions = records.agreements.versions_of(agreement)
    return zip(versions, [*(version.since for version in versions[1:]), None], strict=True)


def _reserved(
    agreement: Agreement,
    version: Version,
    part: Part,
    until: datetime | None,
    life: BilledPeriod,
    start: datetime,
    end: datetime,
) -> Iterator[Reserved]:
    """Yield the part's occurrences in the span that end while this version is in force."""
    opens, closes = max(start, version.since), min(filter(None, (end, until, life.end)))
    for each in _whole_occurrences(part, opens) if opens < closes else ():
        if each.start >= closes:
            return
        last = earliest(each.end, life.end)
        if until is None or not _outlasts(last, until):
            yield Reserved(agreement, part, Occurrence(each.start, last, each.quantity))


def _whole_occurrences(part: Part, after: datetime) -> Iterator[Occurrence]:
    """Like `occurrences`, but one that is under way keeps its start."""
    regular, reach = replace(part, spikes=()) if part.spikes else part, timedelta(hours=1)
    while True:
        since = after - min(reach, after - part.start)
        first = next(occurrences(regular, since), None)
        is_clipped = first and first.start == since > part.start and _outlasts(first.end, after)
        if not is_clipped:
            break
        reach *= 16
    spikes = (Occurrence(spike.start, spike.end, spike.quantity) for spike in part.spikes)
    merged = heapq.merge(occurrences(regular, since), spikes, key=lambda each: each.start)
    return (each for each in merged if _outlasts(each.end, after))


def _outlasts(end: datetime | None, time: datetime) -> bool:
    return end is None or end > time
