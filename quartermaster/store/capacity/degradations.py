"""Stored degradations, and overloads that are still to become some.

Past degradations stay, as the record of what was not delivered.
"""

import secrets
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, exists, func, or_, select

from quartermaster.model.agreements.agreement import State, earliest
from quartermaster.model.agreements.degradations import MAINTENANCE, Cut, Degradation
from quartermaster.model.time.instants import LAST_INSTANT, SECOND, to_instant, to_time
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.capacity.entries import RankedEntry, entries, entry_from
from quartermaster.store.capacity.pools import pools
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import Repository, UtcTime, metadata

degradations = sa.Table(
    "degradations",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), nullable=False),
    sa.Column("part", sa.Text, nullable=False),
    sa.Column("pool", sa.Text, nullable=False),
    # When other cuts, or none, took the place of these.
    sa.Column("replaced_at", UtcTime),
    # The state of the pools in which these cuts were last found right, and until when they are.
    sa.Column("stamp", sa.BigInteger),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("degradations_by_agreement", "agreement"),
    sa.Index("degradations_by_pool", "replaced_at", "pool"),
)

overloads = sa.Table(
    "overloads",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("start", UtcTime, nullable=False),
    sa.Column("end", UtcTime),
    sa.Column("share", sa.Double, nullable=False),
)

_DEGRADATION = JsonFormat(TypeAdapter(Degradation))
# The low bits of a stamp, enough for the minutes from 1970 to the year 9999.
_MINUTES = 2**32
_CURRENT = degradations.c.replaced_at.is_(None)
_RANKING = agreements.c.created_at, agreements.c.preemptible, agreements.c.state
# For a query on agreements.
IS_DEGRADED = (
    exists().where(_CURRENT, degradations.c.agreement == agreements.c.key).label("degraded")
)


@dataclass(frozen=True)
class Overload:
    """A change that took room from a pool in a span, for which agreements may have to give way."""

    pool: str
    # One sentence for the tenants.
    cause: str
    start: datetime
    end: datetime | None
    # How much of a calibrated pool's need above the floors had room before the change.
    share: float = 1
    id: int = field(default_factory=lambda: secrets.randbits(63))


class DegradationRepository(Repository):
    """Writers hold the lock of the degradation's pool."""

    def add_overload(self, overload: Overload) -> None:
        self._connection.execute(overloads.insert(), vars(overload))

    def unresolved(self, pool: str | None = None) -> list[Overload]:
        """Return the stored overloads of one pool, or of all."""
        query = select(overloads).order_by(overloads.c.start, overloads.c.id)
        rows = self._connection.execute(query.where(overloads.c.pool == pool) if pool else query)
        return [Overload(**row._asdict()) for row in rows]

    def mark_resolved(self, resolved: Collection[Overload]) -> None:
        if ids := [each.id for each in resolved]:
            self._connection.execute(overloads.delete().where(overloads.c.id.in_(ids)))

    def of(self, key: str, now: datetime) -> tuple[Degradation, ...]:
        query = select(degradations.c.document).where(_CURRENT, degradations.c.agreement == key)
        found = map(_DEGRADATION.read, self._connection.scalars(query.order_by("part")))
        return tuple(each for each in found if now < _last_moment(each))

    def in_pool(self, pool: str) -> dict[tuple[str, str], Degradation]:
        """Return the pool's current degradations, by agreement key and part."""
        rows = self._connection.execute(
            select(degradations).where(_CURRENT, degradations.c.pool == pool)
        )
        return {(row.agreement, row.part): _DEGRADATION.read(row.document) for row in rows}

    def put(self, key: str, part: str, new: Degradation | None, now: datetime) -> None:
        self._close(key, now, part)
        if new:
            row = {"agreement": key, "part": part, "pool": new.pool}
            self._connection.execute(
                degradations.insert(), row | {"document": _DEGRADATION.write(new)}
            )

    def clear(self, key: str, now: datetime) -> None:
        self._close(key, now)

    def shortened(self, key: str, since: datetime, until: datetime) -> list[tuple[str, Cut]]:
        """Return each part's cuts, past and present, clipped to this span."""
        rows = self._connection.execute(select(degradations).where(degradations.c.agreement == key))
        held = (
            (row.part, max(cut.start, since), earliest(cut.end, row.replaced_at, until), cut)
            for row in rows
            for cut in _DEGRADATION.read(row.document).cuts
        )
        return [
            (part, replace(cut, start=start, end=end))
            for part, start, end, cut in held
            if end and start < end
        ]

    def count_by_pool(self, now: datetime) -> dict[str, int]:
        """Count the live degraded agreements in each pool."""
        time = agreements.c.termination_time
        query = (
            select(degradations.c.pool, func.count(degradations.c.agreement.distinct()))
            .join(agreements)
            .where(_CURRENT, or_(time.is_(None), time > now))
            .group_by(degradations.c.pool)
        )
        return dict(self._connection.execute(query).all())

    def tenants_by_pool(self) -> dict[str, set[str]]:
        query = select(degradations.c.pool, agreements.c.tenant).join(agreements).where(_CURRENT)
        found: dict[str, set[str]] = {}
        for pool, tenant in self._connection.execute(query.distinct()):
            found.setdefault(pool, set()).add(tenant)
        return found

    def first_start(self, pool: str) -> datetime | None:
        """Return the earliest start of the agreements that are degraded in the pool."""
        query = select(func.min(agreements.c.start_time)).join_from(degradations, agreements)
        first: datetime | None = self._connection.scalar(
            query.where(_CURRENT, degradations.c.pool == pool)
        )
        return first

    def releases(self, names: Collection[str], now: datetime) -> int:
        """Return a counter that grows only when an entry leaves these pools or expires."""
        changes = select(func.sum(pools.c.version)).where(pools.c.name.in_(names))
        stored = select(func.count()).where(entries.c.pool.in_(names))
        expired = stored.where(entries.c.expires_at <= now)
        counts = select(*(query.scalar_subquery() for query in (changes, stored, expired)))
        changed, there, due = (int(n or 0) for n in self._connection.execute(counts).one())
        # Deleting one that has expired will add a change and take an entry: the sum then stays.
        return changed - there + 2 * due

    def all_stamped(self, pool: str, state: int, now: datetime) -> bool:
        """Return whether every degradation was checked in this pool state, and is still valid."""
        stamp = func.coalesce(degradations.c.stamp, -1)
        holds = stamp.between(_stamp(state, now) + 1, _stamp(state, to_time(LAST_INSTANT)))
        other = select(degradations.c.id).where(_CURRENT, degradations.c.pool == pool, ~holds)
        return self._connection.scalar(other.limit(1)) is None

    def stamp(self, pool: str, state: int, until: datetime) -> None:
        """Mark the pool's degradations as valid in this state until then, rounded to a minute."""
        current = degradations.update().where(_CURRENT, degradations.c.pool == pool)
        self._connection.execute(current, {"stamp": _stamp(state, until)})

    def _close(self, key: str, now: datetime, part: str | None = None) -> None:
        update = degradations.update().where(_CURRENT, degradations.c.agreement == key)
        update = update if part is None else update.where(degradations.c.part == part)
        self._connection.execute(update, {"replaced_at": now})


def _stamp(state: int, time: datetime) -> int:
    return state % 2**31 * _MINUTES + to_instant(time) // (60 * SECOND)


def _last_moment(degradation: Degradation) -> datetime:
    return max(cut.end or to_time(LAST_INSTANT) for cut in degradation.cuts)


class Standing(NamedTuple):
    """What decides an entry's rank when its pool cannot keep them all."""

    id: int
    tenant: str
    # None if its owner is no agreement.
    created_at: datetime | None
    preemptible: bool
    pending: bool


class RankedEntryRepository(Repository):
    """Finds the entries that an overloaded pool may degrade or preempt."""

    def standings(self, pool: str) -> list[Standing]:
        """Return what ranks each entry of an agreement or hold, without reading its part."""
        query = (
            select(entries.c.id, entries.c.tenant, *_RANKING)
            .outerjoin(agreements, agreements.c.key == entries.c.owner)
            .where(entries.c.pool == pool, ~entries.c.owner.startswith(MAINTENANCE))
        )
        return [
            Standing(id, tenant, created_at, bool(preemptible), state == State.PENDING)
            for id, tenant, created_at, preemptible, state in self._connection.execute(query).all()
        ]

    def of_degraded(self, pool: str) -> Iterator[RankedEntry]:
        """Return all entries of degraded agreements, including their healthy parts."""
        return self._where(pool, IS_DEGRADED.element)

    def preemptible(self, pool: str, tenants: Collection[str]) -> Iterator[RankedEntry]:
        return self._where(pool, agreements.c.preemptible & agreements.c.tenant.in_(tenants))

    def tenants_in(self, pools: Collection[str]) -> list[str]:
        query = select(entries.c.tenant).where(entries.c.pool.in_(pools)).distinct()
        return list(self._connection.scalars(query))

    def _where(self, pool: str, condition: ColumnElement[bool]) -> Iterator[RankedEntry]:
        query = (
            select(entries, *_RANKING)
            .outerjoin(agreements, agreements.c.key == entries.c.owner)
            .where(entries.c.pool == pool, condition)
        )
        for row in self._connection.execute(query).all():
            is_pending = row.state == State.PENDING
            yield RankedEntry(entry_from(row), row.created_at, bool(row.preemptible), is_pending)
