"""What the report reads, in bulk."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.delivery.status import Cause
from quartermaster.store.agreements.tables import agreements, versions
from quartermaster.store.billing.export import BilledPeriod, billed_periods
from quartermaster.store.capacity.degradations import degradations
from quartermaster.store.delivery.lapses import lapses
from quartermaster.store.documents import TERMS

_KEYS_AT_ONCE = 500


class BookedAgreement(NamedTuple):
    """An agreement's versions, oldest first, and when it was Observed."""

    versions: list[Agreement]
    life: BilledPeriod


def booked_agreements(
    connection: Connection, start: datetime, end: datetime
) -> Iterator[BookedAgreement]:
    """Yield the agreements that may have reserved anything in a span."""
    every = iter(list(billed_periods(connection, start, end, None)))
    while lives := {life.key: life for life in islice(every, _KEYS_AT_ONCE)}:
        terms: dict[str, list[tuple[datetime | None, datetime | None, str]]] = {}
        earlier = select(versions).where(versions.c.agreement.in_(lives))
        for old in connection.execute(earlier.order_by(versions.c.number)):
            since = old.since if old.number > 1 else None
            terms.setdefault(old.agreement, []).append((since, old.expiration_time, old.terms))
        for row in connection.execute(select(agreements).where(agreements.c.key.in_(lives))).all():
            own = [*terms.get(row.key, ()), (row.changed_at, row.expiration_time, row.terms)]
            found = [
                Agreement(
                    **vars(TERMS.read(document)),
                    key=row.key,
                    agreement_id=row.agreement_id,
                    name=row.name,
                    tenant=row.tenant,
                    state=State.OBSERVED,
                    created_at=row.created_at,
                    termination_time=lives[row.key].end,
                    expiration_time=expiration_time,
                    version=number,
                    changed_at=since,
                    preemptible=row.preemptible,
                )
                for number, (since, expiration_time, document) in enumerate(own, start=1)
            ]
            yield BookedAgreement(found, lives[row.key])


def agreements_with_cuts(connection: Connection, since: datetime) -> set[str]:
    """Return the keys of those that were degraded, or that a back end has failed, since then."""
    time, end = degradations.c.replaced_at, lapses.c.end
    degraded = select(degradations.c.agreement).where(or_(time.is_(None), time > since))
    failed = select(lapses.c.agreement).where(
        lapses.c.cause == Cause.BACK_END.value, or_(end.is_(None), end > since)
    )
    return set(connection.scalars(degraded.union(failed)))
