"""The queue: requests that wait for room. A request's row goes when it is booked."""

import zlib
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import bindparam, func, select

from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.capacity.degradations import DegradationRepository
from quartermaster.store.capacity.pools import pools as pool_table
from quartermaster.store.documents import OFFER
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime, metadata

queue = sa.Table(
    "queued_requests",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    # In order of arrival. None once it is known to have lapsed or ended.
    sa.Column("position", sa.BigInteger),
    sa.Column("offer", sa.Text, nullable=False),
    # Every pool that could take one of its parts.
    sa.Column("pools", sa.JSON, nullable=False),
    # The last try: its time, the state of the pools, and why it failed.
    sa.Column("tried_at", UtcTime),
    sa.Column("stamp", sa.BigInteger),
    sa.Column("obstacle", sa.Text, nullable=False),
    sa.Index("queue_by_position", "position"),
)

NEVER_BOOKED = agreements.c.key.in_(select(queue.c.agreement))
_IS_OPEN = queue.c.position > 0
_ANY = Precompiled(select(queue.c.position).where(_IS_OPEN))
_OPEN = (
    select(
        *queue.c["agreement", "pools", "tried_at", "stamp", "obstacle"],
        *agreements.c["tenant", "state", "termination_time"],
    )
    .join(agreements, agreements.c.key == queue.c.agreement)
    .where(_IS_OPEN)
    .order_by(queue.c.position, queue.c.agreement)
)
_OF = queue.c.agreement == bindparam("of")
_OFFER = select(queue.c.offer).where(_OF, _IS_OPEN)


class QueuedRequest(NamedTuple):
    key: str
    pools: list[str]
    tried_at: datetime | None
    stamp: int | None
    obstacle: str
    tenant: str
    state: str
    deadline: datetime

    def waits_at(self, now: datetime) -> bool:
        return self.state == State.PENDING and now < self.deadline


class QueueRepository(Repository):
    def add(self, key: str, offer: Offer, pools: Collection[str], obstacle: str) -> None:
        last = self._connection.scalar(select(func.max(queue.c.position))) or 0
        row = {"agreement": key, "position": last + 1, "offer": OFFER.write(offer)}
        self._connection.execute(
            queue.insert(), row | {"pools": sorted(pools), "obstacle": obstacle}
        )

    def open(self) -> list[QueuedRequest]:
        """Return the requests in order, with those that have lapsed or ended and are not closed."""
        if _ANY.first(self._connection) is None:
            return []
        return [QueuedRequest(*row) for row in self._connection.execute(_OPEN)]

    def waiting(self, now: datetime) -> list[QueuedRequest]:
        return [request for request in self.open() if request.waits_at(now)]

    def places(self, now: datetime) -> dict[str, tuple[int, str]]:
        """Return each waiting request's place among those for its pools, and its obstacle."""
        ahead: dict[str, set[str]] = {}
        found = {}
        for request in self.waiting(now):
            lines = [ahead.setdefault(pool, set()) for pool in request.pools]
            for line in lines:
                line.add(request.key)
            place = len(lines[0] if len(lines) == 1 else set().union(*lines))
            found[request.key] = place, request.obstacle
        return found

    def offer(self, key: str) -> Offer | None:
        document = self._connection.scalar(_OFFER, {"of": key})
        return OFFER.read(document) if document else None

    def stamps(self, requests: Collection[QueuedRequest], now: datetime) -> dict[str, int]:
        """Return a number for each request, which changes when its pools may have gained room."""
        if not requests:
            return {}
        stored = select(pool_table.c.definition, pool_table.c.removed).order_by(pool_table.c.name)
        definitions = zlib.crc32(repr(self._connection.execute(stored).all()).encode())
        releases = DegradationRepository(self._connection).releases
        stamps = {
            names: definitions + releases(names, now)
            for names in {tuple(request.pools) for request in requests}
        }
        return {request.key: stamps[tuple(request.pools)] for request in requests}

    def is_owed_a_turn(self, pools: Collection[str], now: datetime) -> bool:
        """Whether a request for these pools has not been tried since they last gained room."""
        here = [each for each in self.waiting(now) if any(name in pools for name in each.pools)]
        stamps = self.stamps(here, now)
        return any(request.stamp != stamps[request.key] for request in here)

    def tried(self, key: str, stamp: int, obstacle: str, now: datetime) -> None:
        values = {"of": key, "stamp": stamp, "obstacle": obstacle, "tried_at": now}
        self._connection.execute(queue.update().where(_OF), values)

    def close(self, key: str) -> bool:
        """Take a request out of the queue unbooked. Return whether it was still there."""
        update = queue.update().where(_OF, _IS_OPEN).values(position=None)
        return bool(self._connection.execute(update, {"of": key}).rowcount)

    def remove(self, key: str) -> bool:
        """Take a request out of the queue to book it. Return whether it was still there."""
        delete = queue.delete().where(_OF, _IS_OPEN)
        return bool(self._connection.execute(delete, {"of": key}).rowcount)
