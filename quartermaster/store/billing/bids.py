"""Stored bids. A bid counts while its agreement is Observed and running."""

from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa
from sqlalchemy import bindparam, select

from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.delivery.allotments import allotments
from quartermaster.store.tables import Repository, UtcTime, metadata

bids = sa.Table(
    "bids",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), nullable=False),
    # For an hour. Text, since SQLite has no exact decimals.
    sa.Column("amount", sa.Text, nullable=False),
    # No renewal goes past this, so the index skips the bids of the past.
    sa.Column("end", UtcTime, nullable=False),
    sa.Index("bids_by_end", "pool", "end"),
)

# Each size that an auction was given. A bid pays less while that is below the size that it met.
auction_sizes = sa.Table(
    "auction_sizes",
    metadata,
    sa.Column("pool", sa.Text, sa.ForeignKey("pools.name"), primary_key=True),
    sa.Column("since", UtcTime, primary_key=True),
    sa.Column("size", sa.Double, nullable=False),
)

IS_BID = select(bids).where(bids.c.agreement == agreements.c.key).exists()
_POOL, _NOW = bindparam("in_pool", type_=sa.Text), bindparam("now", type_=UtcTime)
_LIVE = (
    select(bids.c.agreement, bids.c.amount)
    .join(agreements)
    .where(
        bids.c.pool == _POOL,
        bids.c.end > _NOW,
        agreements.c.state == State.OBSERVED.value,
        agreements.c.termination_time > _NOW,
    )
)
_COUNTING = _LIVE.where(agreements.c.start_time <= _NOW).order_by(
    agreements.c.created_at, agreements.c.key
)
_ALLOTTED = select(allotments.c.agreement).where(
    allotments.c.pool == _POOL,
    select(bids).where(bids.c.agreement == allotments.c.agreement).exists(),
)


class BidRepository(Repository):
    def add(self, agreement: Agreement, amount: Decimal) -> None:
        row = {"agreement": agreement.key, "pool": agreement.pools[0], "end": agreement.end}
        self._connection.execute(bids.insert(), row | {"amount": str(amount)})

    def resize(self, pool: str, size: float, now: datetime) -> None:
        row = auction_sizes.c
        self._connection.execute(auction_sizes.delete().where(row.pool == pool, row.since >= now))
        self._connection.execute(auction_sizes.insert(), {"pool": pool, "since": now, "size": size})

    def sizes(self, pool: str) -> dict[datetime, float]:
        """Return the auction's sizes by when they were set, oldest first."""
        row = auction_sizes.c
        query = select(row.since, row.size).where(row.pool == pool).order_by(row.since)
        return dict(self._connection.execute(query).all())

    def counting(self, pool: str, now: datetime) -> dict[str, Decimal]:
        """Return the hourly amount of each running bid, by agreement key, oldest first."""
        rows = self._connection.execute(_COUNTING, {"in_pool": pool, "now": now})
        return {key: Decimal(amount) for key, amount in rows}

    def total(self, pool: str, now: datetime) -> Decimal:
        """Return the sum of the running bids, for one hour."""
        return sum(self.counting(pool, now).values(), Decimal(0))

    def live(self, pool: str, now: datetime) -> list[str]:
        """Return the keys of the bids that are running or have yet to start."""
        return list(self._connection.scalars(_LIVE, {"in_pool": pool, "now": now}))

    def allotted(self, pool: str) -> set[str]:
        """Return the keys of the bids that have an allotment, even if they have ended."""
        return set(self._connection.scalars(_ALLOTTED, {"in_pool": pool}))
