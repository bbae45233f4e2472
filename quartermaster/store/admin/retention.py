"""Finding and deleting old rows, each with the rows that refer to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, func, or_, select, tuple_

from quartermaster.model.settings import Retention
from quartermaster.model.time.instants import DAY, to_instant, to_time
from quartermaster.store.accounts.audit import audit
from quartermaster.store.accounts.signing_keys import seen_requests
from quartermaster.store.agreements.negotiations import negotiations
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.billing.bank import charges
from quartermaster.store.billing.export import LIFE_EVENTS
from quartermaster.store.capacity.entries import changes
from quartermaster.store.capacity.pools import pools
from quartermaster.store.delivery.allotments import allotments
from quartermaster.store.delivery.bursts import measured_spans
from quartermaster.store.delivery.verdicts import verdicts
from quartermaster.store.replies import replies
from quartermaster.store.tables import Repository, metadata
from quartermaster.store.usage.days import days
from quartermaster.store.usage.samples import readings, samples
from quartermaster.store.usage.series import series

Key = tuple[Any, ...]

_KEYS_AT_ONCE, _ROWS_AT_ONCE = 500, 5000
# For each pool. A server that is further behind reads the ledger anew.
_CHANGES_KEPT = 10_000
# Until then, a commit that is sent again gets its agreement rather than a fault.
_NEGOTIATIONS_KEPT = timedelta(days=7)
# Far more than the clocks of two servers differ.
_REQUESTS_KEPT = timedelta(hours=1)
# Until then, a request that is sent again with its MessageID counts once.
_REPLIES_KEPT = timedelta(days=1)


@dataclass(frozen=True)
class OldRows:
    table: Table
    condition: ColumnElement[bool]


def old_rows(retention: Retention, now: datetime) -> dict[str, OldRows]:
    newest = select(pools.c.version).where(pools.c.name == changes.c.pool).scalar_subquery()
    found = {
        "ledger_changes": OldRows(changes, changes.c.version <= newest - _CHANGES_KEPT),
        "negotiations": OldRows(negotiations, negotiations.c.expires_at < now - _NEGOTIATIONS_KEPT),
        "replies": OldRows(replies, replies.c.at < now - _REPLIES_KEPT),
        "seen_requests": OldRows(seen_requests, seen_requests.c.expires_at < now - _REQUESTS_KEPT),
    }
    if retention.usage:
        before = to_instant(now - retention.usage)
        for table, is_old in (
            (samples, samples.c.instant < before),
            (readings, readings.c.instant < before),
            (days, days.c.day <= before - DAY),
        ):
            # Naming the series lets the database go straight to the old end of each.
            found[table.name] = OldRows(table, table.c.series.in_(select(series.c.id)) & is_old)
        found["measured_spans"] = OldRows(measured_spans, measured_spans.c.end < to_time(before))
    if retention.agreements:
        found["agreements"] = OldRows(agreements, _done_with(now - retention.agreements))
    if retention.audit:
        is_stored = select(agreements).where(agreements.c.key == audit.c.subject).exists()
        is_billed_by = audit.c.action.in_(LIFE_EVENTS) & is_stored
        found["audit_events"] = OldRows(audit, (audit.c.at < now - retention.audit) & ~is_billed_by)
    return found


def _done_with(before: datetime) -> ColumnElement[bool]:
    """Match agreements that ended before then, with nothing left to clean up, judge or settle."""
    unclean = select(allotments).where(allotments.c.agreement == agreements.c.key)
    unjudged = select(verdicts).where(
        verdicts.c.agreement == agreements.c.key, verdicts.c.due_at.is_not(None)
    )
    unsettled = select(charges).where(charges.c.subject == agreements.c.key)
    ended = or_(agreements.c.ended_at < before, agreements.c.termination_time < before)
    return ended & ~unclean.exists() & ~unjudged.exists() & ~unsettled.exists()


class RetentionRepository(Repository):
    def count(self, old: OldRows) -> int:
        query = select(func.count()).select_from(old.table).where(old.condition)
        return self._connection.execute(query).scalar_one()

    def find(self, old: OldRows, after: Key | None) -> list[Key]:
        """Return the next few keys. This may take long, so run it outside a write transaction."""
        key = old.table.primary_key.columns
        query = select(*key).where(old.condition).order_by(*key).limit(_KEYS_AT_ONCE)
        if after is not None:
            query = query.where(tuple_(*key) > after)
        return list(map(tuple, self._connection.execute(query)))

    def delete(self, old: OldRows, keys: Sequence[Key]) -> int | None:
        """Delete the rows and return their count. None means that dependants remain: repeat."""
        # What another purge has locked is left to it.
        claim = select(*old.table.primary_key).where(_among(old.table, keys), old.condition)
        claimed = self._connection.execute(claim.with_for_update(skip_locked=True)).all()
        if not claimed:
            return 0
        doomed = OldRows(old.table, _among(old.table, claimed) & old.condition)
        room = _ROWS_AT_ONCE
        for rows in _dependants(doomed):
            key = rows.table.primary_key.columns
            some = select(*key).where(rows.condition).limit(room).correlate(None)
            delete = rows.table.delete().where(tuple_(*key).in_(some))
            if not (room := room - self._connection.execute(delete).rowcount):
                return None
        return self._connection.execute(old.table.delete().where(doomed.condition)).rowcount


def _among(table: Table, keys: Sequence[Sequence[Any]]) -> ColumnElement[bool]:
    """Match these primary keys column by column, since SQLite uses no index for tuples."""
    columns = enumerate(table.primary_key)
    return and_(*(column.in_({key[nth] for key in keys}) for nth, column in columns))


def _dependants(parents: OldRows) -> Iterator[OldRows]:
    """Yield the rows that refer to these by foreign keys, at any depth, children first."""
    for table in metadata.sorted_tables:
        for link in table.foreign_key_constraints:
            if link.referred_table is parents.table:
                targets = select(*(e.column for e in link.elements)).where(parents.condition)
                children = OldRows(table, tuple_(*link.columns).in_(targets.correlate(None)))
                yield from _dependants(children)
                yield children
