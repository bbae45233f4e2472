"""Reading the agreements that have ended. A tenant of None is everyone."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, or_, select, true

from quartermaster.model.agreements.agreement import State, state_at
from quartermaster.model.agreements.history import EndedSummary, Ending
from quartermaster.store.agreements.tables import agreements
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
        self, tenant: str | None, before: EndedSummary | None, limit: int, now: datetime
    ) -> list[EndedSummary]:
        """Return those that ended before the given one, the latest first."""
        found: list[EndedSummary] = []
        # Those that were ended and those that ran out each have an index in order of time.
        for time, has_ended in (
            (_ROW.ended_at, _ROW.ended_at.is_not(None)),
            (_ROW.termination_time, _ROW.ended_at.is_(None) & (_ROW.termination_time <= now)),
        ):
            query = _SUMMARIES.where(_is_of(tenant), has_ended)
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

    def _ended(self, condition: ColumnElement[bool], now: datetime) -> list[EndedSummary]:
        has_ended = or_(_ROW.ended_at.is_not(None), _ROW.termination_time <= now)
        rows = self._connection.execute(_SUMMARIES.where(condition, has_ended))
        return [_summary(row, now) for row in rows]


def _is_of(tenant: str | None) -> ColumnElement[bool]:
    return true() if tenant is None else _ROW.tenant == tenant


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
