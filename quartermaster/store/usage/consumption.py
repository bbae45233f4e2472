"""What tenants have booked or held in a pool, and their demand that found no room."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import or_, select

from quartermaster.model.agreements.agreement import State, earliest
from quartermaster.model.agreements.parts import Part, constant_part
from quartermaster.model.time.instants import LAST_INSTANT, to_time
from quartermaster.store.agreements.tables import agreements, versions
from quartermaster.store.billing.best_effort import BestEffortRepository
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

# A tenant under a rule has all its terms read for each offer.
_terms, _part = lru_cache(maxsize=4096)(TERMS.read), lru_cache(maxsize=1024)(PART.read)
_FOREVER = to_time(LAST_INSTANT)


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


class Unmet(NamedTuple):
    tenant: str
    start: datetime
    end: datetime | None


class ConsumptionRepository(Repository):
    def taken(
        self, pool: str, tenants: Collection[str], since: datetime, now: datetime
    ) -> Iterator[Taken]:
        """Yield the parts of every lease version in force from `since` on, and of live holds."""
        row = agreements.c
        mine = (
            row.tenant.in_(tenants),
            row.state != State.REJECTED.value,
            ~IS_BID,
            *(or_(time.is_(None), time > since) for time in (row.termination_time, row.ended_at)),
        )
        earlier: dict[str, list[tuple[datetime | None, str]]] = {}
        past = select(versions).join(agreements).where(*mine, row.changed_at > since)
        for version in self._connection.execute(past.order_by(versions.c.number)):
            start = version.since if version.number > 1 else None
            earlier.setdefault(version.agreement, []).append((start, version.terms))
        for found in self._connection.execute(select(agreements).where(*mine)).all():
            # A short life can be renewed, so until it has run out it counts in full.
            lapsed = found.termination_time and found.termination_time <= now
            end = earliest(
                found.ended_at, found.termination_time if lapsed else None, found.expiration_time
            )
            lives = [*earlier.get(found.key, ()), (found.changed_at, found.terms)]
            ends = [*(start for start, _ in lives[1:]), end]
            for (start, terms), until in zip(lives, ends, strict=True):
                for part in _terms(terms).parts:
                    if part.pool == pool:
                        yield Taken(found.tenant, found.key, found.key, part, start, until)
        for use in BestEffortRepository(self._connection).in_pool(pool, since, _FOREVER, tenants):
            amount = use.unit_hours / ((use.end - use.start) / timedelta(hours=1))
            name, part = (
                f"{use.agreement} best effort",
                constant_part(pool, amount, use.start, use.end),
            )
            yield Taken(use.tenant, name, name, part, None, None, is_best_effort=True)
        held = select(entries).where(
            entries.c.pool == pool,
            entries.c.tenant.in_(tenants),
            entries.c.owner != entries.c.slot,
            entries.c.expires_at > now,
        )
        for hold in self._connection.execute(held).all():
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
