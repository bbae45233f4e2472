"""Reading the agreements that have ended. A tenant of None is everyone."""

import json
from collections.abc import Collection, Iterator
from dataclasses import fields
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, Text, case, cast, func, or_, select, true

from quartermaster.model.accounts import AuditEvent
from quartermaster.model.agreements.agreement import State, state_at
from quartermaster.model.agreements.history import EndedSummary, Ending, Search
from quartermaster.model.billing.money import SMALLEST
from quartermaster.store.accounts.audit import audit
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.billing.bank import transfers
from quartermaster.store.documents import TERMS, Terms
from quartermaster.store.tables import Repository
from quartermaster.store.usage.series import chunks

_ROW = agreements.c
_SUMMARIES = select(*(column for column in _ROW if column.name != "terms"))
_KEYS_AT_ONCE = 500


class Names(NamedTuple):
    agreement_id: str
    name: str | None


class HistoryRepository(Repository):
    def page(
        self,
        tenant: str | None,
        before: EndedSummary | None,
        limit: int,
        now: datetime,
        search: Search | None = None,
    ) -> list[EndedSummary]:
        """Return those that ended before the given one, the latest first."""
        found: list[EndedSummary] = []
        # Those that were ended and those that ran out each have an index in order of time.
        for time, has_ended in (
            (_ROW.ended_at, _ROW.ended_at.is_not(None)),
            (_ROW.termination_time, _ROW.ended_at.is_(None) & (_ROW.termination_time <= now)),
        ):
            query = _SUMMARIES.where(_is_of(tenant), has_ended, *_conditions(search or Search()))
            if before:
                at = before.ending.at
                query = query.where(time <= at, or_(time < at, _ROW.key < before.key))
            query = query.order_by(time.desc(), _ROW.key.desc()).limit(limit)
            found += (_summary(row, now) for row in self._connection.execute(query))
        return sorted(found, key=lambda each: (each.ending.at, each.key), reverse=True)[:limit]

    def with_key(self, tenant: str | None, key: str, now: datetime) -> list[EndedSummary]:
        return self._ended(_is_of(tenant) & (_ROW.key == key), now)

    def with_id(self, tenant: str | None, agreement_id: str, now: datetime) -> list[EndedSummary]:
        return self._ended(_is_of(tenant) & (_ROW.agreement_id == agreement_id), now)

    def names(self, tenant: str | None, keys: Collection[str]) -> dict[str, Names]:
        """Return the names of the live and ended agreements among these keys."""
        query = select(_ROW.key, _ROW.tenant, _ROW.agreement_id, _ROW.name)
        return {
            row.key: Names(row.agreement_id, row.name)
            for some in chunks(list(keys), _KEYS_AT_ONCE)
            for row in self._connection.execute(query.where(_ROW.key.in_(some)))
            if tenant in (None, row.tenant)
        }

    def terms(self, keys: Collection[str]) -> dict[str, Terms]:
        """Return the present terms of one page of live or ended agreements."""
        query = select(_ROW.key, _ROW.terms).where(_ROW.key.in_(keys))
        return {row.key: TERMS.read(row.terms) for row in self._connection.execute(query)}

    def events(self, key: str, limit: int) -> list[AuditEvent]:
        """Return the last events of the audit log about an agreement, oldest first."""
        query = select(*(audit.c[each.name] for each in fields(AuditEvent)))
        query = query.where(audit.c.subject == key, audit.c.action.startswith("agreement."))
        rows = self._connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
        return [AuditEvent(*row) for row in rows][::-1]

    def withdrawals(self, pool: str, planned_at: datetime) -> list[AuditEvent]:
        """Return the events that cancelled the pool's windows that were planned at that time."""
        plan = audit.alias().c
        windows = select(plan.subject).where(
            plan.action == "maintenance.plan", plan.at == planned_at
        )
        query = select(*(audit.c[each.name] for each in fields(AuditEvent)))
        query = query.where(audit.c.action == "maintenance.cancel", audit.c.subject.in_(windows))
        found = (AuditEvent(*row) for row in self._connection.execute(query))
        # A cancelled window is no longer stored. Only the log's "8 of compute …" has its pool.
        return [each for each in found if each.detail.partition(" ")[2].startswith(f"of {pool} ")]

    def transfers(self, tenant: str, key: str, limit: int) -> list[tuple[datetime, str, Decimal]]:
        """Return the time, kind and amount of the last transfers for an agreement, oldest first."""
        query = select(transfers.c.at, transfers.c.kind, transfers.c.amount)
        query = query.where(transfers.c.tenant == tenant, transfers.c.subject == key)
        rows = self._connection.execute(query.order_by(transfers.c.id.desc()).limit(limit))
        return [(at, kind, amount * SMALLEST) for at, kind, amount in rows][::-1]

    def _ended(self, condition: ColumnElement[bool], now: datetime) -> list[EndedSummary]:
        has_ended = or_(_ROW.ended_at.is_not(None), _ROW.termination_time <= now)
        rows = self._connection.execute(_SUMMARIES.where(condition, has_ended))
        return [_summary(row, now) for row in rows]


def _is_of(tenant: str | None) -> ColumnElement[bool]:
    return true() if tenant is None else _ROW.tenant == tenant


def _conditions(search: Search) -> Iterator[ColumnElement[bool]]:
    """Yield `Search.matches` for rows that have ended, whose state is the one they ended in."""
    pools = cast(_ROW.pools, Text)
    if search.text:
        columns = _ROW.name, _ROW.agreement_id, _ROW.tenant, pools
        yield or_(*(each.icontains(search.text, autoescape=True) for each in columns))
    if search.pool:
        yield pools.contains(json.dumps(search.pool), autoescape=True)
    if search.tenant:
        yield _ROW.tenant == search.tenant
    if search.state:
        completed = (_ROW.state == State.OBSERVED.value) & (_ROW.termination_time == _ROW.end_time)
        ended_as = case(
            (_ROW.ended_at.is_not(None), func.coalesce(_ROW.ended_as, _ROW.state)),
            (completed, State.COMPLETE.value),
            else_=State.EXPIRED.value,
        )
        yield ended_as == search.state.value


def _summary(row: Row[*tuple[Any, ...]], now: datetime) -> EndedSummary:
    state = state_at(State(row.state), row.termination_time, row.end_time, now)
    return EndedSummary(
        key=row.key,
        agreement_id=row.agreement_id,
        name=row.name,
        tenant=row.tenant,
        state=state,
        pools=tuple(row.pools),
        start=row.start_time,
        end=row.end_time,
        termination_time=row.termination_time,
        ending=Ending(
            row.ended_at or row.termination_time, State(row.ended_as or state), row.end_reason
        ),
    )
