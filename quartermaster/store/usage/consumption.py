"""What tenants have booked or held in a pool, and their demand that found no room."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import bindparam, or_, select

from quartermaster.model.agreements.agreement import State, earliest
from quartermaster.model.agreements.parts import Part, constant_part
from quartermaster.model.time.instants import LAST_INSTANT, to_time
from quartermaster.store.agreements.queue import NEVER_BOOKED
from quartermaster.store.agreements.tables import agreements, versions
from quartermaster.store.billing.best_effort import BestEffortRepository, best_effort
from quartermaster.store.billing.bids import IS_BID
from quartermaster.store.capacity.entries import entries
from quartermaster.store.documents import PART, TERMS
from quartermaster.store.tables import Repository, UtcTime, metadata

unmet = sa.Table(
    "unmet_demands",
    metadata,
    sa.Column("pool", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, primary_key=True),
    sa.Column("start", UtcTime, primary_key=True),
    sa.Column("end", UtcTime),
    sa.Column("expires_at", UtcTime, nullable=False),
)

_terms, _part = lru_cache(maxsize=4096)(TERMS.read), lru_cache(maxsize=1024)(PART.read)
_FOREVER = to_time(LAST_INSTANT)

_ROW = agreements.c
_KEYS = bindparam("keys", type_=sa.String, expanding=True)
_TENANTS = bindparam("tenants", type_=sa.String, expanding=True)
_NOW, _SINCE = bindparam("now", type_=UtcTime), bindparam("since", type_=UtcTime)
_KEYS_AT_ONCE = 500
# JSON holds no control character.
_SEPARATOR = "\x1e"


def _word(value: sa.ColumnElement[Any], when: sa.ColumnElement[bool]) -> sa.ColumnElement[str]:
    return sa.case((when, " " + sa.cast(value, sa.Text)), else_=" ")


_IS_CHANGED, _HAS_LAPSED = _ROW.version > 1, _ROW.termination_time <= _NOW
# A key stands for the first terms. A later version's number can come again after a rollback.
_REVISION = sa.case(
    (
        or_(_IS_CHANGED, _HAS_LAPSED, _ROW.ended_at.is_not(None)),
        _ROW.key
        + _word(_ROW.termination_time, _HAS_LAPSED)
        + _word(_ROW.version, _IS_CHANGED)
        + _word(_ROW.ended_at, _ROW.ended_at.is_not(None))
        + _word(_ROW.changed_at, _ROW.changed_at.is_not(None))
        + _word(_ROW.expiration_time, _ROW.expiration_time.is_not(None))
        + _word(_ROW.terms, _IS_CHANGED),
    ),
    else_=_ROW.key,
)
_COUNTS = (_ROW.state != State.REJECTED.value) & ~IS_BID & ~NEVER_BOOKED
# As one text, since thousands of rows would cost more than the booking.
_REVISIONS = select(sa.func.aggregate_strings(_REVISION, _SEPARATOR)).where(
    _ROW.tenant.in_(_TENANTS),
    _COUNTS,
    *(or_(time.is_(None), time > _SINCE) for time in (_ROW.termination_time, _ROW.ended_at)),
)
_AGREED = select(agreements, _REVISION.label("revision")).where(_ROW.key.in_(_KEYS), _COUNTS)
_EARLIER = select(versions).where(versions.c.agreement.in_(_KEYS)).order_by(versions.c.number)
# Appending "" keeps SQLite on the index of slots. Comparing with it skips the rows without one.
_HELD = select(entries).where(
    entries.c.slot > "",
    entries.c.pool + "" == bindparam("in_pool"),
    (entries.c.tenant + "").in_(_TENANTS),
    entries.c.owner != entries.c.slot,
    entries.c.expires_at > _NOW,
)
_ANY_BESIDE = select(
    sa.exists().where(entries.c.slot > "", entries.c.pool + "" == bindparam("in_pool"))
    | sa.exists().where(best_effort.c.pool == bindparam("in_pool"), best_effort.c.end > _SINCE)
)


class Taken(NamedTuple):
    """A part, for the time in which it counts."""

    tenant: str
    # An agreement's key, or a hold's name.
    owner: str
    # Of the owners in one slot, only one will be used.
    slot: str
    part: Part
    since: datetime | None
    until: datetime | None
    # Best effort lies within a peak that is counted already, so it adds only to the level.
    is_best_effort: bool = False

    def counts_after(self, time: datetime) -> bool:
        return self.until is None or self.until > time


class Unmet(NamedTuple):
    tenant: str
    start: datetime
    end: datetime | None


def _taken_by(row: Any, earlier: list[Any], pool: str, now: datetime) -> Iterator[Taken]:
    # A short life can be renewed, so until it has run out it counts in full.
    lapsed = row.termination_time and row.termination_time <= now
    end = earliest(row.ended_at, row.termination_time if lapsed else None, row.expiration_time)
    lives = [
        (v.since if v.number > 1 else None, v.terms) for v in earlier if v.number < row.version
    ]
    lives.append((row.changed_at, row.terms))
    ends = [*(start for start, _ in lives[1:]), end]
    for (start, terms), until in zip(lives, ends, strict=True):
        for part in _terms(terms).parts:
            if part.pool == pool:
                yield Taken(row.tenant, row.key, row.key, part, start, until)


class ConsumptionRepository(Repository):
    @property
    def database(self) -> object:
        """What tells this database from others, as a key for caches."""
        return self._connection.engine.url

    def taken(
        self, pool: str, tenants: Collection[str], since: datetime, now: datetime
    ) -> Iterator[Taken]:
        """Yield the parts of every version in force from `since` on, best effort and live holds."""
        for own in self.agreed(pool, sorted(self.revisions(tenants, since, now)), now).values():
            yield from (each for each in own if each.counts_after(since))
        yield from self.beside_agreements(pool, tenants, since, now)

    def revisions(
        self,
        tenants: Collection[str],
        since: datetime,
        now: datetime,
        without: Collection[str] = (),
    ) -> set[str]:
        """Return a text for each agreement in force from `since` on, which changes with its use."""
        query = _REVISIONS.where(_ROW.key.not_in(without)) if without else _REVISIONS
        values = {"tenants": list(tenants), "since": since, "now": now}
        listed = self._connection.scalar(query, values)
        return set(listed.split(_SEPARATOR)) if listed else set()

    def agreed(
        self,
        pool: str,
        revisions: Collection[str],
        now: datetime,
        tenants: Collection[str] | None = None,
    ) -> dict[str, list[Taken]]:
        """Return the parts of every version of these agreements, by their present revision.

        A key will do in place of a revision.
        """
        keys, run = [text.partition(" ")[0] for text in revisions], self._connection.execute
        query = _AGREED if tenants is None or not keys else _AGREED.where(_ROW.tenant.in_(tenants))
        found = {}
        for first in range(0, len(keys), _KEYS_AT_ONCE):
            rows = run(query, {"keys": keys[first : first + _KEYS_AT_ONCE], "now": now}).all()
            earlier: dict[str, list[Any]] = {}
            if changed := [row.key for row in rows if row.version > 1]:
                for version in run(_EARLIER, {"keys": changed}):
                    earlier.setdefault(version.agreement, []).append(version)
            for row in rows:
                found[row.revision] = list(_taken_by(row, earlier.get(row.key, []), pool, now))
        return found

    def beside_agreements(
        self, pool: str, tenants: Collection[str], since: datetime, now: datetime
    ) -> Iterator[Taken]:
        """Yield best effort from `since` on, and the parts of live holds."""
        values = {"in_pool": pool, "tenants": list(tenants), "now": now, "since": since}
        if not self._connection.scalar(_ANY_BESIDE, {"in_pool": pool, "since": since}):
            return
        for use in BestEffortRepository(self._connection).in_pool(pool, since, _FOREVER, tenants):
            amount = use.unit_hours / ((use.end - use.start) / timedelta(hours=1))
            name, part = (
                f"{use.agreement} best effort",
                constant_part(pool, amount, use.start, use.end),
            )
            yield Taken(use.tenant, name, name, part, None, None, is_best_effort=True)
        for hold in self._connection.execute(_HELD, values).all():
            yield Taken(hold.tenant, hold.owner, hold.slot, _part(hold.part), now, None)

    def unmet(self, pool: str, now: datetime) -> list[Unmet]:
        query = select(unmet.c.tenant, unmet.c.start, unmet.c.end)
        rows = self._connection.execute(query.where(unmet.c.pool == pool, unmet.c.expires_at > now))
        return [Unmet(*row) for row in rows]

    def add_unmet(self, pool: str, demand: Unmet, expires_at: datetime, now: datetime) -> None:
        """Record demand that found no room, and drop expired records. Hold the pool's lock."""
        same = (unmet.c.tenant == demand.tenant) & (unmet.c.start == demand.start)
        run = self._connection.execute
        run(unmet.delete().where(unmet.c.pool == pool, or_(same, unmet.c.expires_at <= now)))
        run(unmet.insert(), {"pool": pool, "expires_at": expires_at, **demand._asdict()})

    def forget_unmet(self, pool: str, tenant: str) -> None:
        self._connection.execute(
            unmet.delete().where(unmet.c.pool == pool, unmet.c.tenant == tenant)
        )
