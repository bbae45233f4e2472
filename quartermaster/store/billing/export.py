"""What the usage export reads."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, case, func, or_, select, true

from quartermaster.model.agreements.agreement import State, earliest
from quartermaster.model.pools import Pool
from quartermaster.store.accounts.audit import audit
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.capacity.pools import pools
from quartermaster.store.documents import POOL

# An agreement's own row does not say when it was approved, and a Destroy overwrites how it ended.
LIFE_EVENTS = ("agreement.approve", "agreement.reject", "agreement.terminate", "agreement.withdraw")
_ROWS_AT_ONCE = 500


class BilledPeriod(NamedTuple):
    """When an agreement was Observed."""

    key: str
    start: datetime
    end: datetime | None


def billed_periods(
    connection: Connection, start: datetime, end: datetime, tenant: str | None
) -> Iterator[BilledPeriod]:
    """Yield the agreements that may have reserved anything in a span, by tenant and AgreementId."""
    times = (func.min(case((audit.c.action == name, audit.c.at))) for name in LIFE_EVENTS)
    events = (
        select(audit.c.subject, *(time.label(f"time{nth}") for nth, time in enumerate(times)))
        .where(audit.c.action.in_(LIFE_EVENTS))
        .group_by(audit.c.subject)
        .subquery()
    )
    _, approved, rejected, terminated, withdrawn = events.c
    row = agreements.c
    query = (
        select(row.key, approved, row.created_at, terminated, row.ended_at, row.termination_time)
        .outerjoin(events, events.c.subject == row.key)
        .where(
            true() if tenant is None else row.tenant == tenant,
            row.state.not_in([State.PENDING.value, State.REJECTED.value]),
            rejected.is_(None),
            withdrawn.is_(None),
            row.created_at < end,
            # An earlier version may have begun sooner.
            or_(row.start_time < end, row.version > 1),
            *(or_(time.is_(None), time > start) for time in (row.ended_at, row.termination_time)),
        )
        .order_by(row.tenant, row.agreement_id)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    with connection.execute(query) as result:
        for key, approved_at, created_at, *ends in result:
            yield BilledPeriod(key, approved_at or created_at, earliest(*ends))


def every_pool(connection: Connection) -> dict[str, Pool]:
    """Return all pools by name, including removed ones."""
    return {row.name: POOL.read(row.definition) for row in connection.execute(select(pools))}
